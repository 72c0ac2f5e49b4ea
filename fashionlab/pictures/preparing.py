"""Make a picture into 784 grey levels like the dataset's. All zeros means that it shows no item."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fashionlab.classes import PIXELS, SIDE
from fashionlab.data.dataset import Images
from fashionlab.paths import user_path
from fashionlab.pictures import cutout, opening
from fashionlab.pictures.opening import Colours

# Correlation between neighbouring pixels: near 0 in noise, and above 0.24 in every training image.
LEAST_CORRELATION = 0.15
# Correlation between a pixel's row and its column. Shoes pointing left have about -0.3; clothes, 0.
POINTS_RIGHT = 0.08
SHOE_TILT = 0.15
# Laid flat or hung up, a garment is wider than on a catalogue's mannequin.
FLAT_TO_WORN = 0.85


def opened(picture: Any) -> Colours:
    """A path, a Pillow image or an array as RGB."""
    if isinstance(picture, Image.Image):
        return opening.from_image(picture)
    if not isinstance(picture, str | Path):
        return opening.from_array(np.asarray(picture))
    return opening.from_file(user_path(picture))


def prepare(colours: Colours) -> Images:
    if _is_dataset_image(colours):
        return colours[..., 0].reshape(PIXELS)
    if min(colours.shape[:2]) < SIDE // 4:
        return np.zeros(PIXELS, np.uint8)
    colours = cutout.without_frame(colours)
    if (background := cutout.plain_background(colours)) is not None:
        image = _frame(cutout.from_plain(colours, background))
    elif _is_noise(colours):
        return np.zeros(PIXELS, np.uint8)
    else:
        ink = cutout.from_scene(colours)
        image = _frame(ink)
        if abs(_tilt(image)) < SHOE_TILT:
            image = _frame(ink, FLAT_TO_WORN)
    # Nearly every shoe in the dataset points left.
    return (image[:, ::-1] if _tilt(image) > POINTS_RIGHT else image).reshape(PIXELS)


def has_item(images: Images) -> NDArray[np.bool_]:
    """False for each row that is blank or pure noise."""
    visible = np.ptp(images, axis=1) > cutout.FAINTEST
    return np.asarray(visible & _has_structure(images.reshape(-1, SIDE, SIDE)))


def _has_structure(greys: NDArray[np.uint8]) -> NDArray[np.bool_]:
    x = greys - greys.mean(axis=(1, 2), keepdims=True, dtype=np.float32)
    together = (x[:, 1:] * x[:, :-1]).sum((1, 2)) + (x[:, :, 1:] * x[:, :, :-1]).sum((1, 2))
    return np.asarray(together / 2 > LEAST_CORRELATION * (x * x).sum((1, 2)))


def _is_noise(colours: Colours) -> bool:
    # Averaged in blocks, so that a finely patterned carpet does not count as noise.
    coarse = Image.fromarray(colours).convert("L").reduce(max(min(colours.shape[:2]) // SIDE, 1))
    return not _has_structure(np.asarray(coarse)[None])[0]


def _is_dataset_image(colours: Colours) -> bool:
    """28x28, grey, and black in the corners."""
    if colours.shape[:2] != (SIDE, SIDE) or np.ptp(colours, axis=2).max() > 2:
        return False
    return bool(np.median(colours[:: SIDE - 1, :: SIDE - 1]) < 64)


def _frame(ink: cutout.Ink, narrowing: float = 1) -> Images:
    """Zalando's steps: trim, scale the longest edge to 28, sharpen, centre, stretch to 255."""
    image = np.zeros((SIDE, SIDE), np.float32)
    if not ink.any():
        return image.astype(np.uint8)
    # Zalando trimmed at 5%. A JPEG's ringing reaches further.
    inside = ink > 0.15 * ink.max()
    rows, columns = np.flatnonzero(inside.any(axis=1)), np.flatnonzero(inside.any(axis=0))
    item = ink[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]

    shape = item.shape[0], item.shape[1] * narrowing
    height, width = (max(round(n * SIDE / max(shape)), 1) for n in shape)
    small = np.asarray(Image.fromarray(item).resize((width, height), Image.Resampling.LANCZOS))
    top, left = (SIDE - height + 1) // 2, (SIDE - width + 1) // 2
    image[top : top + height, left : left + width] = small
    image += 0.16 * (image - opening.extra("cv2").blur(image, (3, 3)))
    return np.asarray(np.rint(image.clip(0) * 255 / image.max()), np.uint8)


def _tilt(image: Images) -> float:
    moments = opening.extra("cv2").moments(np.sqrt(image, dtype=np.float32))
    return float(moments["mu11"] / np.sqrt(moments["mu20"] * moments["mu02"] + 1e-9))
