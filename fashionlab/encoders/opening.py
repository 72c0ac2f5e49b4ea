"""Open any picture as upright, 8-bit RGB."""

import importlib
import os
import struct
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from fashionlab.encoders import from_arrays
from fashionlab.errors import UserError, explain, reported_as
from fashionlab.paths import user_path

type Colours = NDArray[np.uint8]  # (height, width, 3)

# Pillow reads these by itself. For EPS and some others it would run another program.
FORMATS = "JPEG PNG WEBP BMP GIF TIFF AVIF PPM JPEG2000 PSD QOI SGI DDS PCX ICO TGA".split()  # noqa: SIM905
SUFFIXES = (  # noqa: SIM905
    ".jpg .jpeg .jpe .jfif .png .webp .avif .bmp .gif .tif .tiff .heic .heif .ppm .pgm .pbm .pnm "
    ".jp2 .j2k .psd .qoi .sgi .dds .pcx .ico .tga"
).split()
TURNS = {  # by EXIF orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
MOST_WORKERS = min(os.process_cpu_count() or 1, 8)
MAX_PIXELS = 250_000_000
WORKING_SIZE = 448
PACKAGES = {"cv2": "opencv-python-headless", "pillow_heif": "pillow-heif"}


def extra(module: str) -> Any:
    """A library of the `pictures` extra."""
    package = PACKAGES.get(module, "transformers")  # which brings the others
    advice = f"Install it: python -m pip install {package}"
    with reported_as(lambda error: f"this needs {package} ({explain(error)}). {advice}"):
        return importlib.import_module(module)


def each[Result](
    work: Callable[[Any], Result], pictures: Sequence[Any], workers: int = MOST_WORKERS
) -> Iterator[Result | UserError]:
    """`work` done on each picture, in order, or why that one failed."""

    def attempt(picture: Any) -> Result | UserError:
        try:
            return work(picture)
        except UserError as error:
            if isinstance(error.__cause__, ImportError):
                raise  # every other picture would fail the same way
            return UserError(str(error))  # without its traceback, which holds the picture

    # OpenCV and Pillow let go of the interpreter while they work, so threads use every core.
    with ThreadPoolExecutor(workers) as pool:
        yield from pool.map(attempt, pictures, buffersize=64)


def opened(picture: Any) -> Colours:
    """A path, a Pillow image or an array, shrunk to the working size."""
    image = as_rgb(picture, may_shrink=True)
    image.thumbnail((WORKING_SIZE, WORKING_SIZE))
    return np.asarray(image)


def as_rgb(picture: Any, may_shrink: bool = False) -> Image.Image:
    """A new image. With `may_shrink`, a large JPEG is decoded at a fraction of its size."""
    if isinstance(picture, str | Path):
        return _from_file(user_path(picture), may_shrink)
    return _from_image(
        picture if isinstance(picture, Image.Image) else from_arrays.as_image(picture)
    )


def _from_file(path: Path, may_shrink: bool) -> Image.Image:
    def fault(error: Exception) -> str:
        if isinstance(error, UnidentifiedImageError):
            return f"{path} is not a picture. JPEG, PNG, WebP and HEIC all work."
        cause = getattr(error, "strerror", None) or f"damaged or cut short ({explain(error)})"
        return f"{path}: {cause}."

    # From an open file: given a path, Pillow scrambles a TIFF whose tag says to turn it.
    with reported_as(fault), path.open("rb") as stream, _our_limit(), _decoder(stream) as image:
        if image.width * image.height > MAX_PIXELS:
            raise UserError(f"{path} has over 250 megapixels, the limit. Save it smaller.")
        if may_shrink:
            image.draft(None, (WORKING_SIZE, WORKING_SIZE))
        is_deep_colour = image.mode.startswith("RGB") and ";16" in str(getattr(image, "tile", ""))
        colours = _from_image(image)
        # Pillow keeps only the high byte of 16-bit colour, which is near black for 12-bit values.
        if is_deep_colour and np.max(np.asarray(image)[..., :3]) < 128:
            return _from_image(_deep_colour(path))
        return colours


def _deep_colour(path: Path) -> Image.Image:
    cv2 = extra("cv2")
    values = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH)
    return Image.fromarray(_eight_bits(values))


def _decoder(stream: IO[bytes]) -> Image.Image:
    try:
        return Image.open(stream, formats=FORMATS)
    except UnidentifiedImageError:
        stream.seek(4)
        if stream.read(8) not in (b"ftypheic", b"ftypheix", b"ftyphevc", b"ftypmif1", b"ftypmsf1"):
            raise
    stream.seek(0)
    try:
        image: Image.Image = extra("pillow_heif").HeifImageFile(stream)
    except UserError as error:  # only this kind of file needs it, so the job goes on
        raise UserError(f"{stream.name}: {error}") from None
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


def _from_image(image: Image.Image) -> Image.Image:
    image.load()  # which turns a TIFF
    # Not ImageOps.exif_transpose: it rewrites every tag, and fails on those of many cameras.
    with suppress(KeyError, SyntaxError, TypeError, struct.error):
        image = image.transpose(TURNS[image.getexif()[ExifTags.Base.Orientation]])
    if image.mode[0] in "IF":
        values, clear = np.asarray(image), image.info.get("transparency")
        image = Image.fromarray(_eight_bits(values))
        if clear is not None:
            image.putalpha(Image.fromarray(values != clear).convert("L"))
    if image.has_transparency_data:
        image = _flatten(image.convert("RGBA"))
    return image.convert("RGB")


def _eight_bits(values: NDArray[Any]) -> NDArray[np.uint8]:
    """Scale 16-bit, 32-bit or float values, which convert() would clip."""
    values = np.nan_to_num(values, posinf=0, neginf=0)
    levels = values.astype(np.float32) - min(values.min(), 0)
    # The values tell the scale, and the mode does not: a 16-bit file may hold 8, 10 or 12 bits.
    top = float(levels.max())
    white = max(2 ** int(top).bit_length() - 1, 255) if top > 16 else max(top, 1)
    return np.asarray((levels * (255 / white) + 0.5).clip(0, 255), np.uint8)


def _flatten(image: Image.Image) -> Image.Image:
    """On white, as in a catalogue, unless the item itself is white."""
    greys = image.convert("L").histogram(mask=image.getchannel("A"))
    is_white = sum(greys[245:]) > 0.8 * sum(greys)
    backdrop = Image.new("RGB", image.size, "black" if is_white else "white")
    backdrop.paste(image, mask=image)
    return backdrop
