"""Make a dataset image look like a shop's picture: enlarged, dark on light, off centre, a JPEG."""

import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fashionlab.arrays import SIDE

STYLES = ("white", "tinted", "pasted")


def picture(pixels: NDArray[np.uint8], style: str, random: np.random.Generator) -> bytes:
    """`tinted` shows the background's colour through the item; `pasted` keeps the item grey."""
    size = int(random.integers(140, 500))
    item = Image.fromarray(pixels.reshape(SIDE, SIDE)).resize(
        (size, size), Image.Resampling.BICUBIC
    )
    margins = random.integers(4, size // 2, (2, 2))
    ink = np.pad(np.asarray(item), margins.tolist())[..., None] / 255
    colour = np.full(3, 255) if style == "white" else random.integers(140, 256, 3)
    if style == "pasted":
        colours = np.where(ink > 0.05, 255 * (1 - ink), colour)
    else:
        colours = colour * (1 - ink)
    jpeg = io.BytesIO()
    Image.fromarray(colours.astype(np.uint8)).save(
        jpeg, "JPEG", quality=int(random.integers(70, 95))
    )
    return jpeg.getvalue()
