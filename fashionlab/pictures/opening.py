"""Open any picture as small, upright, 8-bit RGB."""

import functools
import importlib
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from fashionlab.console import UserError, explain

Colours = NDArray[np.uint8]  # (height, width, 3)

HEIC = (".heic", ".heif")
SUFFIXES = (
    ".jpg",
    ".jpeg",
    ".jfif",
    ".png",
    ".webp",
    ".avif",
    ".bmp",
    ".gif",
    ".tif",
    ".tiff",
    *HEIC,
)
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "AVIF", "HEIF")
MAX_PIXELS = 250_000_000
WORKING_SIZE = 448


class MissingExtraError(UserError):
    """Stops the whole job, since every other picture would fail the same way."""


def extra(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            "pictures need two more libraries. Install them with: "
            "python -m pip install opencv-python-headless pillow-heif"
        ) from error


@functools.cache
def _set_up_pillow() -> None:
    extra("pillow_heif").register_heif_opener()
    # Pillow warns above this figure and refuses twice as much, from the header alone.
    Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2
    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def from_file(path: Path) -> Colours:
    _set_up_pillow()
    try:
        with Image.open(path, formats=FORMATS) as image:
            image.draft(None, (WORKING_SIZE, WORKING_SIZE))  # a JPEG can be decoded small
            return from_image(image)
    except Image.DecompressionBombError as error:
        raise UserError(f"{path} has over 250 megapixels, the limit. Save it smaller.") from error
    except UnidentifiedImageError as error:
        raise UserError(f"{path} is not a picture. JPEG, PNG, WebP and HEIC all work.") from error
    except Exception as error:  # each decoder fails in ways of its own
        cause = getattr(error, "strerror", None) or f"damaged or cut short ({explain(error)})"
        raise UserError(f"{path}: {cause}.") from error


def from_array(array: NDArray[Any]) -> Colours:
    """Grey, RGB or RGBA values from 0 to 255, or from 0 to 1."""
    if (
        array.dtype.kind not in "buif"
        or not array.size
        or not 0 <= array.min() <= array.max() <= 255
    ):
        raise UserError("an array must hold numbers from 0 to 255, or from 0 to 1.")
    if array.size == 784 and array.squeeze().shape in ((784,), (28, 28)):
        array = array.reshape(28, 28)
    if array.ndim != 2 and array.shape[2:] not in ((3,), (4,)):
        raise UserError(f"an array of shape {array.shape} is not one grey, RGB or RGBA picture.")
    levels = array * 255.0 if array.max() <= 1 else array
    return from_image(Image.fromarray(np.rint(levels).astype(np.uint8)))


def from_image(image: Image.Image) -> Colours:
    image = ImageOps.exif_transpose(image)
    if image.mode[0] in "IF":
        image = _eight_bits(image)
    if image.has_transparency_data:
        image = _flatten(image.convert("RGBA"))
    image = image.convert("RGB")
    image.thumbnail((WORKING_SIZE, WORKING_SIZE))
    return np.asarray(image)


def _eight_bits(image: Image.Image) -> Image.Image:
    """Scale 16-bit, 32-bit or float greys, which convert() would clip."""
    values = np.asarray(image)
    white = 65535 if "16" in image.mode or values.max() > 255 else 255 if values.max() > 1 else 1
    grey = Image.fromarray((values.clip(0, white) * np.float32(255 / white) + 0.5).astype(np.uint8))
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(values != image.info["transparency"]).convert("L"))
    return grey


def _flatten(image: Image.Image) -> Image.Image:
    """On white, as in a catalogue, unless the item itself is white."""
    greys = image.convert("L").histogram(mask=image.getchannel("A"))
    is_white = sum(greys[245:]) > 0.8 * sum(greys)
    backdrop = Image.new("RGB", image.size, "black" if is_white else "white")
    backdrop.paste(image, mask=image)
    return backdrop
