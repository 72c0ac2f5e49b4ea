"""Separate an item from its background.

The result is the item's ink: the negative of how it would look on white, so 0 outside it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fashionlab.encoders.opening import Colours, extra

type Ink = NDArray[np.float32]

FAINTEST = 10  # grey levels; a smaller difference is lighting or compression, not an item
OPAQUE = 50  # a pixel this far from a plain background's colour is wholly the item's
GRABCUT_SIZE = 128  # larger is slower and no better, for a result of 28 pixels


def border(picture: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([picture[0], picture[-1], picture[:, 0], picture[:, -1]])


def plain_background(colours: Colours, share: float = 0.6) -> NDArray[np.float64] | None:
    """The background's colour, if most of the border has just one."""
    edge = border(colours)
    colour: NDArray[np.float64] = np.median(edge, axis=0)
    return colour if np.mean(np.abs(edge - colour).max(axis=1) <= 4) > share else None


def without_frame(colours: Colours) -> Colours:
    """A scan or a screenshot may have a thin outline, which is not its background."""
    inset = max(min(colours.shape[:2]) // 30, 1)
    inner = colours[inset:-inset, inset:-inset]
    inside = plain_background(inner, share=0.9)
    if inside is None or np.mean(np.abs(border(colours) - inside).max(axis=1) > FAINTEST) < 0.2:
        return colours
    return inner


def from_plain(colours: Colours, background: NDArray[np.float64]) -> Ink:
    cv2 = extra("cv2")
    difference = cv2.split(cv2.absdiff(colours, (*background.tolist(), 0)))
    distance: Ink = np.maximum.reduce(difference).astype(np.float32)
    if distance.max() <= FAINTEST:
        return np.zeros_like(distance)
    grey = _grey(colours)
    level = float(np.median(border(grey)))
    if level < 40:  # light on black is a negative already
        ink = distance
    else:
        opacity = np.minimum(distance / min(OPAQUE, float(distance.max()) / 2), 1)
        on_white = grey + (1 - opacity) * (255 - level)
        # A white item on a colour would vanish on white, so it keeps a faint silhouette.
        ink = np.maximum(255 - on_white, 0.3 * distance)
    # A speck or a logo would stretch the frame. The parts of a sandal are kept.
    near_item = cv2.dilate((ink > 0.05 * ink.max()).astype(np.uint8), np.ones((7, 7)))
    return np.asarray(ink * _large_regions(near_item, share=0.15))


def from_scene(colours: Colours, centred: bool = False) -> Ink:
    """GrabCut learns the background's colours from the border, and the item's from the rest."""
    cv2 = extra("cv2")
    grey = _grey(colours)
    size = [max(round(n * GRABCUT_SIZE / max(grey.shape)), 16) for n in grey.shape[::-1]]
    small = cv2.resize(colours, size, interpolation=cv2.INTER_AREA)
    mask = np.full(small.shape[:2], cv2.GC_BGD, np.uint8)
    mask[2:-2, 2:-2] = cv2.GC_PR_FGD
    if centred:  # told that the middle is the item's, it cannot give up on one that blends in
        height, width = mask.shape
        mask[height * 2 // 5 : height * 3 // 5, width * 2 // 5 : width * 3 // 5] = cv2.GC_FGD
    cv2.setRNGSeed(0)  # it starts from random clusters, and a picture should have one answer
    cv2.grabCut(small, mask, None, None, None, 3, cv2.GC_INIT_WITH_MASK)

    nearby = np.ones((3, 3), np.uint8)
    item = np.isin(mask, (cv2.GC_FGD, cv2.GC_PR_FGD)).astype(np.uint8)
    item = cv2.morphologyEx(item, cv2.MORPH_OPEN, nearby)
    item = _large_regions(item, share=1)
    # GrabCut will also cut a patch out of an unevenly lit wall, but that patch has no edge.
    outline = cv2.morphologyEx(item, cv2.MORPH_GRADIENT, nearby) > 0
    contrast = cv2.morphologyEx(cv2.blur(small, (3, 3)), cv2.MORPH_GRADIENT, nearby).max(axis=2)
    if not outline.any() or contrast[outline].mean() < FAINTEST / 2:
        return np.zeros_like(grey)
    return np.asarray(cv2.resize(item.astype(np.float32), grey.shape[::-1]) * (256 - grey))


def from_difference(colours: Colours) -> Ink:
    """The last resort, which always finds something: all that differs from the border."""
    distance = np.abs(colours - np.median(border(colours), axis=0)).max(axis=2)
    return np.asarray(extra("cv2").blur(distance, (5, 5)), np.float32)


def is_blank(colours: Colours) -> bool:
    """Whether a smooth change of light is all there is to see, as on a bare wall."""
    cv2 = extra("cv2")
    coarse = cv2.resize(colours, (16, 16), interpolation=cv2.INTER_AREA).reshape(-1, 3)
    x, y = np.mgrid[-1:1:16j, -1:1:16j].reshape(2, -1)
    lighting = np.polynomial.polynomial.polyvander2d(x, y, [3, 3])
    fitted = lighting @ np.linalg.lstsq(lighting, coarse.astype(float))[0]
    return bool(np.abs(coarse - fitted).max() < FAINTEST / 2)


def _grey(colours: Colours) -> Ink:
    cv2 = extra("cv2")
    return np.asarray(cv2.cvtColor(colours, cv2.COLOR_RGB2GRAY), np.float32)


def _large_regions(mask: NDArray[np.uint8], share: float) -> NDArray[np.uint8]:
    """The mask's connected parts that have at least this share of the largest one's area."""
    cv2 = extra("cv2")
    _, regions, statistics, _ = cv2.connectedComponentsWithStats(mask)
    areas = statistics[:, cv2.CC_STAT_AREA]
    areas[0] = 0  # the background
    return np.asarray((areas >= max(share * areas.max(), 1))[regions], np.uint8)
