"""Turn a file's pixel values into grey levels, whether they run to 255 or are scaled to 1."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fashionlab.arrays import Images
from fashionlab.errors import UserError

# Pixels divided by their standard deviation reach about 3. No true picture is this dark.
DIMMEST = 16


class Levels:
    """Collects rows a chunk at a time, one byte a pixel. The whole file decides the scale."""

    def __init__(self) -> None:
        self.chunks: list[tuple[Images, NDArray[Any], NDArray[np.bool_]]] = []

    def add(self, values: NDArray[Any]) -> None:
        peak = values.max(axis=1)
        dim = peak <= 1
        values[dim] *= 255  # undone in `finish` if the file is not scaled
        whole, fractional = values, np.zeros(len(values), bool)
        if values.dtype != np.uint8:
            whole = np.rint(values)
            fractional = (values != whole).any(axis=1)
        fractional[dim] = (whole[dim] % 255 != 0).any(axis=1)
        self.chunks.append((whole.astype(np.uint8, copy=False), peak, fractional))

    def finish(self, file: str, place: Callable[[int, int], str]) -> tuple[Images, str]:
        """The images, and a remark on them. `place` names a row's pixel, for an error."""
        images, peak, fractional = map(np.concatenate, zip(*self.chunks, strict=True))
        dim = peak <= 1
        if dim.all():
            remark = "its pixels are already scaled to 0..1, so they are not divided again."
            return images, remark if peak.any() else ""
        scaled = dim & fractional
        if scaled.any():
            odd = int(np.argmax(scaled if scaled.sum() < (~dim).sum() else ~dim))
            raise UserError(
                f"{file}, {place(odd, int(images[odd].argmax()))}: the "
                f"row's brightest pixel is {peak[odd]:g}, but the file mixes rows scaled to "
                "0..1 with rows that are not. Use one scale throughout."
            )
        if fractional.any() and peak.max() < DIMMEST:
            raise UserError(
                f"{file}: its pixels are fractions up to {peak.max():g}, so they look "
                "standardised. Use the original values, from 0 to 255."
            )
        images[dim] //= 255
        return images, ""
