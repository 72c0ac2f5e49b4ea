"""Sheets of small pictures with captions."""

import math
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from numpy.typing import NDArray

from fashionlab import figures
from fashionlab.classes import CLASS_NAMES, SIDE
from fashionlab.console import UserError
from fashionlab.data.dataset import Dataset, Images
from fashionlab.figures import BLUE, GREY, ORANGE
from fashionlab.paths import OUTPUT_DIR
from fashionlab.runs import SAMPLE_NOTICE, Run

MOST_ROWS = 100


class Tile(NamedTuple):
    picture: NDArray[Any]  # 784 grey levels, or rows of colours
    caption: str
    colour: str = "black"


def sheet(
    tiles: list[Tile], columns: int, question: str, subtitle: str, notice: str, footer: str = ""
) -> Figure:
    width, cell = 8, min(7.8 / columns, 2.6)
    side = min(cell * 0.88, 1.7)
    step = side + 0.16 + 0.17 * max((tile.caption.count("\n") + 1 for tile in tiles), default=0)
    height = step * math.ceil(len(tiles) / columns) + 0.3
    figure = figures.titled(width, height, question, subtitle, notice)
    # One pair of axes in inches holds them all, and draws much faster than a pair for each.
    page = figures.axes(figure, 0, 0, width, height)
    page.set_axis_off()
    for place, (picture, caption, colour) in enumerate(tiles):
        x, y = width / 2 + (place % columns - (columns - 1) / 2) * cell, place // columns * step
        if picture.ndim == 1:
            picture = picture.reshape(SIDE, SIDE, 1).repeat(3, axis=2)
        tall, wide = np.array(picture.shape[:2]) * side / max(picture.shape[:2])
        top = y + (side - tall) / 2
        extent = (x - wide / 2, x + wide / 2, top + tall, top)
        page.imshow(picture, extent=extent, interpolation="nearest", aspect="auto")
        size = 10 if columns < 5 else 8.5
        page.text(
            x,
            y + side + 0.05,
            caption,
            c=colour,
            size=size,
            ha="center",
            va="top",
            parse_math=False,
        )
    page.text(width / 2, height - 0.12, footer, color=GREY, size=9, ha="center")
    page.set(xlim=(0, width), ylim=(height, 0))
    return figure


def _answers(run: Run, images: Images, rows: NDArray[Any], columns: int, question: str) -> Figure:
    tiles = []
    for row in rows:
        actual, predicted = run.arrays["labels"][row], run.predictions[row]
        answer = f"{CLASS_NAMES[predicted]} {run.arrays['probabilities'][row, predicted]:.1%}"
        if actual == predicted:
            tiles.append(Tile(images[row], f"{answer}\nright", BLUE))
        else:
            tiles.append(Tile(images[row], f"{answer}\nwrong (is {CLASS_NAMES[actual]})", ORANGE))
    footer = run.record["model"]["caveat"] if tiles else "It got every test image right."
    return sheet(tiles, columns, question, run.title, run.notice, footer)


def predictions(run: Run, images: Images) -> Figure:
    # A fixed seed, so that every model is shown the same nine.
    rows = np.random.default_rng(42).choice(len(images), min(9, len(images)), replace=False)
    return _answers(run, images, rows, 3, "What does it call some random test images?")


def mistakes(run: Run, images: Images) -> Figure:
    wrong = np.flatnonzero(run.predictions != run.arrays["labels"])
    confidence = run.arrays["probabilities"][wrong].max(axis=1)
    rows = wrong[np.argsort(-confidence, kind="stable")[:15]]
    return _answers(run, images, rows, 5, "Where is it most sure, and wrong?")


def weights(run: Run, templates: NDArray[np.float32]) -> Figure:
    # A few extreme weights would otherwise wash out the rest.
    scale = np.percentile(np.abs(templates), 99) or 1
    pictures = colormaps["RdBu"](0.5 + templates.reshape(-1, SIDE, SIDE) / scale / 2)
    tiles = [Tile(picture, name) for picture, name in zip(pictures, CLASS_NAMES, strict=True)]
    footer = "A bright pixel counts for the class where the map is blue, and against it where red."
    return sheet(tiles, 5, "What does each class look for?", run.title, run.notice, footer)


def show_training_rows(dataset: Dataset, rows: list[int]) -> None:
    """Save and open a picture of these rows or, with none, of the first few of each class."""
    images, labels = dataset.train.images, dataset.train.labels
    if len(rows) > MOST_ROWS:
        raise UserError(f"--show draws at most {MOST_ROWS} rows.")
    if rows and max(rows) >= len(labels):
        raise UserError(
            f"there is no row {max(rows)}: training rows run from 0 to {len(labels) - 1}."
        )
    name, question = "training_rows.png", "What is in these training rows?"
    tiles = [Tile(images[row], f"{CLASS_NAMES[labels[row]]}\nrow {row}") for row in rows]
    columns = min(len(rows), 5)
    if not rows:
        name, question, columns = "classes.png", "What does each class look like?", 10
        members = [np.flatnonzero(labels == label) for label in range(len(CLASS_NAMES))]
        blank = Tile(np.full(SIDE * SIDE, 255, np.uint8), "")
        tiles = [
            Tile(images[found[n]], f"{label}\n{found[n]}") if n < len(found) else blank
            for n in range(6)
            for label, found in zip(CLASS_NAMES, members, strict=True)
        ]
    footer = "" if rows else "Under each picture: its class and its row, counted from 0."
    notice = SAMPLE_NOTICE * dataset.is_sample
    figures.save(
        sheet(tiles, columns, question, dataset.release, notice, footer), OUTPUT_DIR / name
    )
    print(f"\nPicture saved: {OUTPUT_DIR / name}")
    figures.open_windows([OUTPUT_DIR / name])
