"""Make a picture into 784 grey levels like a run's training images. All zeros means no item."""

import msgspec
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fashionlab.arrays import PIXELS, SIDE, Images
from fashionlab.encoders import cutout, opening, screenshots
from fashionlab.encoders.encoder import Background
from fashionlab.encoders.opening import Colours

# Correlation between neighbouring pixels: near 0 in noise, and above 0.24 in every training image.
LEAST_CORRELATION = 0.15
# Correlation between a pixel's row and its column. Shoes pointing left have about -0.3; clothes, 0.
POINTS_RIGHT = 0.08
SHOE_TILT = 0.15
# Laid flat or hung up, a garment is wider than on a catalogue's mannequin.
FLAT_TO_WORN = 0.85


class ImageStyle(msgspec.Struct, frozen=True):
    """What a run's training images were like. The defaults are Fashion-MNIST's."""

    are_clothes: bool = True
    background: Background = "dark"
    size: int = SIDE  # the item's longest edge


def style_of(images: Images) -> ImageStyle:
    """For images that are not clothes."""
    squares = images[:: max(len(images) // 1000, 1)].reshape(-1, SIDE, SIDE)
    backgrounds = [_background(square) for square in squares]
    background = max(backgrounds, key=backgrounds.count)
    if background == "none" or backgrounds.count(background) < 0.9 * len(backgrounds):
        return ImageStyle(False, "none")
    inked = (squares if background == "dark" else 255 - squares) > 0.15 * 255
    edges = np.maximum(inked.any(axis=1).sum(axis=1), inked.any(axis=2).sum(axis=1))
    return ImageStyle(False, background, max(int(np.median(edges)), 1))


def is_small_and_grey(colours: Colours) -> bool:
    return colours.shape[:2] == (SIDE, SIDE) and bool(np.ptp(colours, axis=2).max() <= 2)


def levels(colours: Colours, style: ImageStyle) -> Images:
    if is_small_and_grey(colours) and _has_the_style(colours[..., 0], style):
        return colours[..., 0].flatten()
    if style.background == "none":  # the training images fill their frames
        grey = Image.fromarray(colours).convert("L")
        return np.asarray(grey.resize((SIDE, SIDE), Image.Resampling.LANCZOS)).flatten()
    row = screenshots.plotted(colours)
    if row is None:
        row = _cut_out(screenshots.without_colour_bar(colours), style).reshape(PIXELS)
    return 255 - row if style.background == "light" else row


def _has_the_style(grey: Images, style: ImageStyle) -> bool:
    if style.are_clothes:
        return _background(grey) == "dark"
    return {_background(grey), style.background} != {"dark", "light"}


def _background(grey: Images) -> Background:
    corners = np.median(grey[:: SIDE - 1, :: SIDE - 1])
    if corners < 64:
        return "dark"
    return "light" if corners > 191 else "none"


def _cut_out(colours: Colours, style: ImageStyle) -> Images:
    nothing = np.zeros((SIDE, SIDE), np.uint8)
    if min(colours.shape[:2]) < SIDE // 4:
        return nothing
    colours = cutout.without_frame(colours)
    if (background := cutout.plain_background(colours)) is not None:
        image = _frame(cutout.from_plain(colours, background), style.size)
    elif _is_noise(colours):
        return nothing
    else:
        image = _from_scene(cutout.from_scene(colours), style)
    if not has_item(image[None])[0]:
        if cutout.is_blank(colours) or _is_noise(colours):
            return nothing
        image = _from_scene(cutout.from_scene(colours, centred=True), style)
        if not has_item(image[None])[0]:
            image = _frame(cutout.from_difference(colours), style.size)
    # Nearly every shoe in the dataset points left.
    return image[:, ::-1] if style.are_clothes and _tilt(image) > POINTS_RIGHT else image


def _from_scene(ink: cutout.Ink, style: ImageStyle) -> Images:
    image = _frame(ink, style.size)
    is_garment = style.are_clothes and abs(_tilt(image)) < SHOE_TILT
    return _frame(ink, style.size, FLAT_TO_WORN) if is_garment else image


def has_item(images: Images, may_be_noisy: bool = False) -> NDArray[np.bool_]:
    """False for each image that is blank or pure noise."""
    squares = images.reshape(-1, SIDE, SIDE)
    visible = np.ptp(squares, axis=(1, 2)) > cutout.FAINTEST
    return np.asarray(visible if may_be_noisy else visible & _has_structure(squares))


def _has_structure(greys: NDArray[np.uint8]) -> NDArray[np.bool_]:
    x = greys - greys.mean(axis=(1, 2), keepdims=True, dtype=np.float32)
    together = (x[:, 1:] * x[:, :-1]).sum((1, 2)) + (x[:, :, 1:] * x[:, :, :-1]).sum((1, 2))
    return np.asarray(together / 2 > LEAST_CORRELATION * (x * x).sum((1, 2)))


def _is_noise(colours: Colours) -> bool:
    # Averaged in blocks, so that a finely patterned carpet does not count as noise.
    coarse = Image.fromarray(colours).convert("L").reduce(max(min(colours.shape[:2]) // SIDE, 1))
    return not _has_structure(np.asarray(coarse)[None])[0]


def _frame(ink: cutout.Ink, size: int, narrowing: float = 1) -> Images:
    """Zalando's steps: trim, scale the longest edge to `size`, sharpen, centre, stretch to 255."""
    image = np.zeros((SIDE, SIDE), np.float32)
    if not ink.any():
        return image.astype(np.uint8)
    # Zalando trimmed at 5%. A JPEG's ringing reaches further.
    inside = ink > 0.15 * ink.max()
    rows, columns = np.flatnonzero(inside.any(axis=1)), np.flatnonzero(inside.any(axis=0))
    item = ink[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]

    shape = item.shape[0], item.shape[1] * narrowing
    height, width = (max(round(n * size / max(shape)), 1) for n in shape)
    small = np.asarray(Image.fromarray(item).resize((width, height), Image.Resampling.LANCZOS))
    top, left = (SIDE - height + 1) // 2, (SIDE - width + 1) // 2
    image[top : top + height, left : left + width] = small
    image += 0.16 * (image - opening.extra("cv2").blur(image, (3, 3)))
    return np.asarray(np.rint(image.clip(0) * 255 / image.max()), np.uint8)


def _tilt(image: Images) -> float:
    moments = opening.extra("cv2").moments(np.sqrt(image, dtype=np.float32))
    return float(moments["mu11"] / np.sqrt(moments["mu20"] * moments["mu02"] + 1e-9))
