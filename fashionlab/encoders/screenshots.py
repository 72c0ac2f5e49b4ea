"""Recover a 28x28 image from a plot of it, as Matplotlib's imshow or imsave draws one."""

import functools
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from fashionlab.arrays import PIXELS, SIDE, Images
from fashionlab.encoders import cutout
from fashionlab.encoders.opening import Colours, extra

SAME = 12  # the most that compression moves a flat colour


def plotted(colours: Colours) -> Images | None:
    """The 784 levels, light on black, or None if this is not such a plot."""
    panels = (colours[box] for box in _rectangles(colours))
    # A heat map need not be square, but then its cells must show.
    panel = next((each for each in panels if _is_square(each) or _is_grid(each)), colours)
    if panel is colours and not (_is_square(panel) and _is_grid(panel)):
        return None
    cells = _cells(panel, 0.5).reshape(PIXELS, 3)
    if len(panel) == SIDE and np.ptp(cells, axis=1).max() <= 2:
        return None  # a small grey picture, with no colours to undo
    # The colour of level 0: most of an image's corners are background.
    rim = cutout.border(cells.reshape(SIDE, SIDE, 3))
    shares = (np.abs(rim[:, None] - rim).max(axis=2) <= 3).mean(axis=1)
    if shares.max() < 0.2:
        return None
    levels = _undo_colour_map(cells, rim[shares.argmax()])
    if levels is None and len(panel) > SIDE and _is_grid(panel):
        # A map that Matplotlib lacks. Most move steadily away from their first colour.
        distance = np.linalg.norm(cells - rim[shares.argmax()], axis=1)
        levels = np.asarray(distance * 255 / max(distance.max(), 1), np.uint8)
    return levels if levels is not None and levels.max() > 128 else None


def _is_square(panel: Colours) -> bool:
    height, width = panel.shape[:2]
    return bool(min(height, width) >= SIDE and abs(height - width) <= 2 + height / 50)


def without_colour_bar(colours: Colours) -> Colours:
    """A plot with a white background and no axes has no outline. All that stands out is its bar."""
    for rows, columns in _rectangles(colours):
        is_tall = rows.stop - rows.start > 10 * (columns.stop - columns.start)
        if is_tall and columns.start > 0.6 * colours.shape[1]:
            return colours[:, : columns.start - 2]
    return colours


def _rectangles(colours: Colours) -> Iterator[tuple[slice, slice]]:
    """Those on a plain page, such as a plot without its ticks and title, or a colour bar."""
    page = cutout.plain_background(colours)
    if page is None:
        return
    cv2 = extra("cv2")
    difference = np.maximum.reduce(cv2.split(cv2.absdiff(colours, (*page.tolist(), 0))))
    # The palest colour maps differ from a white page by 4, and a JPEG's ringing by more than that.
    for faintest in (2 * SAME, 2):
        marks = (difference > faintest).astype(np.uint8)
        _, regions, boxes, _ = cv2.connectedComponentsWithStats(marks)
        for number in 1 + np.argsort(-boxes[1:, 2] * boxes[1:, 3])[:2]:  # the two largest
            region = regions == number
            across, down = region.sum(axis=1), region.sum(axis=0)
            rows = np.flatnonzero(across > 0.5 * across.max())
            columns = np.flatnonzero(down > 0.5 * down.max())
            box = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
            inside = region[box]
            # A garment's outline never has four sharp corners.
            corners = [inside[:2, :2], inside[:2, -2:], inside[-2:, :2], inside[-2:, -2:]]
            if len(inside) >= 2 * SIDE and all(corner.mean() >= 0.5 for corner in corners):
                yield box


def _cells(panel: Colours, offset: float) -> NDArray[np.int32]:
    """The colour at the same spot in each of 28x28 cells; 0.5 is the middle."""
    rows, columns = (((np.arange(SIDE) + offset) * n / SIDE).astype(int) for n in panel.shape[:2])
    return np.asarray(panel[np.ix_(rows, columns)], np.int32)


def _is_grid(panel: Colours) -> bool:
    """Whether the colour changes between the cells, and hardly within them."""
    middles = _cells(panel, 0.5)
    between = np.abs(np.diff(middles, axis=0)).mean() + np.abs(np.diff(middles, axis=1)).mean()
    within = np.abs(_cells(panel, 0.25) - _cells(panel, 0.75)).mean()
    return bool(within < between / 10) and min(panel.shape[:2]) >= SIDE


def _undo_colour_map(cells: NDArray[np.int32], background: NDArray[np.int32]) -> Images | None:
    best, least = None, SAME / 2
    for palette in _palettes():
        if np.abs(palette[0] - background).max() <= SAME:
            distances = np.abs(cells[:, None] - palette).sum(axis=2)
            error = distances.min(axis=1).mean() / 3
            if error < least:
                best, least = distances.argmin(axis=1).astype(np.uint8), error
    return best


@functools.cache
def _palettes() -> list[NDArray[np.uint8]]:
    from matplotlib import colormaps  # slow to import

    levels = np.linspace(0, 1, 256)
    return [colour_map(levels, bytes=True)[:, :3] for colour_map in colormaps.values()]
