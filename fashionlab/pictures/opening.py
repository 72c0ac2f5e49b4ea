"""Open any picture as small, upright, 8-bit RGB."""

import importlib
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from fashionlab.errors import UserError, explain, is_out_of_memory
from fashionlab.paths import user_path
from fashionlab.pictures import arrays

Colours = NDArray[np.uint8]  # (height, width, 3)
Result = TypeVar("Result")

FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "AVIF")
MAX_PIXELS = 250_000_000
WORKING_SIZE = 448
PACKAGES = {"cv2": "opencv-python-headless", "pillow_heif": "pillow-heif"}


class Prepared(NamedTuple):
    row: NDArray[Any]  # for the model
    pixels: NDArray[np.uint8]  # to know the picture again by


class MissingExtraError(UserError):
    """Stops the whole job, since every other picture would fail the same way."""


def extra(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        if is_out_of_memory(error):
            raise
        package = PACKAGES.get(module, "transformers")
        raise MissingExtraError(
            f"this needs {package} ({explain(error)}). Install it: python -m pip install {package}"
        ) from error


def each(work: Callable[[Any], Result], pictures: Sequence[Any]) -> Iterator[Result | UserError]:
    """`work` done on each picture, in order, or why that one failed."""

    def attempt(picture: Any) -> Result | UserError:
        try:
            return work(picture)
        except MissingExtraError:
            raise
        except UserError as error:
            return UserError(str(error))  # without its traceback, which holds the picture

    # OpenCV and Pillow let go of the interpreter while they work, so threads use every core.
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        for start in range(0, len(pictures), 64):
            yield from pool.map(attempt, pictures[start : start + 64])


def opened(picture: Any) -> Colours:
    """A path, a Pillow image or an array as RGB."""
    if isinstance(picture, str | Path):
        return _from_file(user_path(picture))
    return _from_image(picture if isinstance(picture, Image.Image) else arrays.as_image(picture))


def _from_file(path: Path) -> Colours:
    try:
        # From an open file: given a path, Pillow scrambles a TIFF whose tag says to turn it.
        with path.open("rb") as stream, _our_limit(), _decoder(stream) as image:
            if image.width * image.height > MAX_PIXELS:
                raise UserError(f"{path} has over 250 megapixels, the limit. Save it smaller.")
            image.draft(None, (WORKING_SIZE, WORKING_SIZE))  # a JPEG can be decoded small
            return _from_image(image)
    except UnidentifiedImageError as error:
        raise UserError(f"{path} is not a picture. JPEG, PNG, WebP and HEIC all work.") from error
    except MissingExtraError as error:  # only this kind of file needs it, so the job goes on
        raise UserError(f"{path}: {error}") from error
    except Exception as error:  # each decoder fails in ways of its own
        if isinstance(error, UserError) or is_out_of_memory(error):
            raise
        cause = getattr(error, "strerror", None) or f"damaged or cut short ({explain(error)})"
        raise UserError(f"{path}: {cause}.") from error


def _decoder(stream: IO[bytes]) -> Image.Image:
    try:
        return Image.open(stream, formats=FORMATS)
    except UnidentifiedImageError:
        stream.seek(4)
        if stream.read(8) not in (b"ftypheic", b"ftypheix", b"ftyphevc", b"ftypmif1", b"ftypmsf1"):
            raise
    stream.seek(0)
    image: Image.Image = extra("pillow_heif").HeifImageFile(stream)
    return image


_lock = threading.Lock()
_limits: list[int | None] = []  # Pillow's own limit, then None for each further reader


@contextmanager
def _our_limit() -> Iterator[None]:
    """Pillow's limit is global, and below a good phone's photograph. Lift it while we read."""
    with _lock:
        _limits.append(Image.MAX_IMAGE_PIXELS)
        Image.MAX_IMAGE_PIXELS = None
    try:
        yield
    finally:
        with _lock:
            Image.MAX_IMAGE_PIXELS = _limits.pop()


def _from_image(image: Image.Image) -> Colours:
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
    # The values tell the scale, and the mode does not: many 16-bit files hold only 0 to 255.
    white = next((top for top in (1, 255) if values.max() <= top), 65535)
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
