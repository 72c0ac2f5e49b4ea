"""Turn a CSV's pixel values into grey levels, whether they run to 255 or are scaled to 1."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fashionlab.arrays import PIXELS, Images
from fashionlab.errors import UserError

# Pixels divided by their standard deviation reach about 3. No true picture is this dark.
DIMMEST = 16


class Levels:
    """Collects rows a chunk at a time, one byte a pixel. The whole file decides the scale."""

    def __init__(self, count: int) -> None:
        self.images = np.empty((count, PIXELS), np.uint8)
        self.peak = np.empty(count)
        self.fractional = np.zeros(count, bool)
        self.lines: list[int] = []

    def add(self, values: NDArray[Any], lines: list[int]) -> None:
        rows = slice(len(self.lines), len(self.lines) + len(lines))
        self.lines += lines
        self.peak[rows] = values.max(axis=1)
        dim = self.peak[rows] <= 1
        values[dim] *= 255  # undone in `finish` if the file is not scaled
        whole = values
        if values.dtype != np.uint8:
            whole = np.rint(values)
            self.fractional[rows] = (values != whole).any(axis=1)
        self.images[rows] = whole
        self.fractional[rows][dim] = (whole[dim] % 255 != 0).any(axis=1)

    def finish(self, file: str, names: list[str]) -> tuple[Images, str]:
        dim = self.peak <= 1
        if dim.all():
            remark = "its pixels are already scaled to 0..1, so they are not divided again."
            return self.images, remark if self.peak.any() else ""
        scaled = dim & self.fractional
        if scaled.any():
            odd = np.argmax(scaled if scaled.sum() < (~dim).sum() else ~dim)
            raise UserError(
                f"{file}, line {self.lines[odd]:,}, column {names[self.images[odd].argmax()]}: the "
                f"row's brightest pixel is {self.peak[odd]:g}, but the file mixes rows scaled to "
                "0..1 with rows that are not. Use one scale throughout."
            )
        if self.fractional.any() and self.peak.max() < DIMMEST:
            raise UserError(
                f"{file}: its pixels are fractions up to {self.peak.max():g}, so they look "
                "standardised. Use the original values, from 0 to 255."
            )
        self.images[dim] //= 255
        return self.images, ""
