"""Tell whether an array is one picture or several, and make each a Pillow image."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fashionlab.arrays import PIXELS, SIDE, to_numpy
from fashionlab.errors import UserError

CHANNELS = (1, 3, 4)


def as_list(pictures: Any) -> list[Any]:
    """One entry for each picture in whatever was given."""
    if isinstance(pictures, str | Path | Image.Image):
        return [pictures]
    if not hasattr(pictures, "shape"):
        return list(pictures)
    array = to_numpy(pictures)
    if array.shape[1:] == (PIXELS + 1,):
        raise UserError("this array's rows have 785 numbers. Take the label out of each.")
    return [array] if array.dtype.kind in "buif" and _is_one(array) else list(array)


def _is_one(array: NDArray[Any]) -> bool:
    if array.ndim == 2:
        return bool(array.shape[1] != PIXELS)
    if array.ndim == 3:
        return array.shape[2] in CHANNELS or _has_channels_first(array)
    return array.ndim < 2


def _has_channels_first(array: NDArray[Any]) -> bool:
    """PyTorch's order. Three 28x28 planes that differ are three of the dataset's images."""
    if array.ndim != 3 or array.shape[2] in CHANNELS or len(array) not in CHANNELS:
        return False
    if len(array) == 4 and np.ptp(array[3].astype(float)):  # a fourth picture, not an opacity
        return False
    return array.shape[1:] != (SIDE, SIDE) or bool((array[:3] == array[0]).all())


def as_image(picture: Any) -> Image.Image:
    """Grey, RGB or RGBA values from 0 to 255 or from 0 to 1, or 16-bit ones."""
    array = to_numpy(picture)
    top = 65535 if array.dtype == np.uint16 else 255
    if array.dtype.kind not in "buif" or not array.size:
        raise UserError("an array must hold numbers.")
    if not 0 <= array.min() <= array.max() <= top:
        raise UserError("an array must hold numbers from 0 to 255, or from 0 to 1.")
    if _has_channels_first(array):
        array = np.moveaxis(array, 0, 2)
    if array.squeeze().shape == (PIXELS,):
        array = array.reshape(SIDE, SIDE)
    if array.shape[2:] == (1,):
        array = array[:, :, 0]
    if array.ndim != 2 and array.shape[2:] not in ((3,), (4,)):
        raise UserError(f"an array of shape {array.shape} is not one grey, RGB or RGBA picture.")
    white = next(level for level in (1, 255, 65535) if array.max() <= level)
    return Image.fromarray(np.rint(array * (255 / white)).astype(np.uint8))
