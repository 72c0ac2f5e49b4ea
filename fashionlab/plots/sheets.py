"""Sheets of small pictures with captions."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from fashionlab.arrays import PIXELS, SIDE, to_numpy
from fashionlab.encoders import opening
from fashionlab.errors import UserError
from fashionlab.evaluation import Evaluation
from fashionlab.plots.style import BLUE, ORANGE, add_footer, class_labels, plain, titled

MOST_ROWS = 100
type Pictures = Any  # for each image: a row of 784 pixels, an array of colours, or a file's path


class Tile(NamedTuple):
    picture: Any  # None leaves a gap
    lines: list[str]
    colour: str = "black"


def sheet(tiles: list[Tile], columns: int, question: str, names: Sequence[str] = ()) -> Figure:
    rows = max(math.ceil(len(tiles) / columns), 1)
    lines = max((len(tile.lines) for tile in tiles), default=0)
    side, step = min(8 / columns * 0.9, 1.8), 8 / columns  # in inches
    height = side + 0.17 * lines + 0.2
    figure = titled(8.2, rows * height + 1, question, names)
    # One chart for them all, since each costs as much as the rest of its tile.
    chart = figure.subplots()
    size, letters = 10 if columns < 5 else 8.5, _letters(columns)
    for place, tile in enumerate(tiles):
        if tile.picture is not None:
            middle, top = (place % columns + 0.5) * step, place // columns * height
            _show(chart, tile.picture, middle, top + side, side)
            caption = "\n".join(plain(line, letters) for line in tile.lines)
            below: dict[str, Any] = {"ha": "center", "va": "top", "in_layout": False}
            chart.text(middle, top + side + 0.06, caption, color=tile.colour, size=size, **below)
    chart.set(xlim=(0, 8), ylim=(rows * height, 0))
    chart.set_axis_off()
    return figure


def _letters(columns: int) -> int:
    """How many fit in a caption's line."""
    return min((100 if columns < 5 else 120) // columns, 33)


def _show(chart: Any, picture: Any, middle: float, bottom: float, side: float) -> None:
    if isinstance(picture, Path):
        try:
            picture = opening.opened(picture)
        except UserError:  # moved since it was read, which is not worth a run
            return
    values = to_numpy(picture)
    if values.ndim == 1 and len(values) != PIXELS:
        raise UserError(f"rows of {len(values)} are no pictures. Draw DATASET.test.files instead.")
    if values.size == PIXELS:
        values = values.reshape(SIDE, SIDE)
    tall, wide = (length * side / max(values.shape[:2]) for length in values.shape[:2])
    extent = middle - wide / 2, middle + wide / 2, bottom, bottom - tall
    smoothing = "nearest" if len(values) == SIDE else None
    chart.imshow(values, cmap="gray", extent=extent, interpolation=smoothing)


def _answer(evaluation: Evaluation, picture: Any, names: list[str], row: int) -> Tile:
    actual, predicted = evaluation.labels[row], evaluation.predictions[row]
    confidence = f"probability {evaluation.probabilities[row, predicted]:.2f}"
    if actual == predicted:
        return Tile(picture, [f"Right: {names[predicted]}", confidence], BLUE)
    lines = [f"Wrong: {names[predicted]}", confidence, f"Truth: {names[actual]}"]
    lines.append(f"probability {evaluation.probabilities[row, actual]:.2f}")
    if isinstance(picture, Path):
        lines.append(picture.name)
    return Tile(picture, lines, ORANGE)


def _answers(evaluation: Evaluation, pictures: Pictures, rows: Any, columns: int) -> list[Tile]:
    if len(pictures) < len(evaluation.labels):
        raise UserError(f"{len(pictures):,} pictures for {len(evaluation.labels):,} answers.")
    pictures = pictures if isinstance(pictures, list) else to_numpy(pictures)
    names = class_labels(evaluation.class_names, _letters(columns) - len("Wrong: ") - 1)
    return [_answer(evaluation, pictures[row], names, row) for row in rows]


def predictions(evaluation: Evaluation, pictures: Pictures) -> Figure:
    # A fixed seed, so that every model is shown the same nine.
    count = len(evaluation.labels)
    rows = np.random.default_rng(42).choice(count, min(9, count), replace=False)
    question = "What does it call some random test images?"
    return sheet(_answers(evaluation, pictures, rows, 3), 3, question, evaluation.class_names)


def mistakes(evaluation: Evaluation, pictures: Pictures) -> Figure:
    tiles = _answers(evaluation, pictures, evaluation.distinct_mistakes[:15], 5)
    figure = sheet(tiles, 5, "Which true classes did it find least likely?", evaluation.class_names)
    if not tiles:
        add_footer(figure, "It made no mistakes.")
    return figure


def weights(pixel_weights: Any, class_names: Sequence[str]) -> Figure:
    values = to_numpy(pixel_weights).reshape(-1, SIDE, SIDE)
    # A few extreme weights would otherwise wash out the rest.
    scale = np.percentile(np.abs(values), 99) or 1
    maps = colormaps["RdBu"](0.5 + values / scale / 2)
    columns = min(len(maps), 5) if len(maps) <= 15 else min(math.ceil(len(maps) / 4), 10)
    names = class_labels(class_names, _letters(columns))
    tiles = [Tile(picture, [name]) for picture, name in zip(maps, names, strict=True)]
    figure = sheet(tiles, columns, "What does each class look for?", class_names)
    add_footer(figure, "A bright pixel counts for the class where blue, and against it where red.")
    return figure


def classes(pictures: Pictures, labels: Any, class_names: Sequence[str]) -> Figure:
    """The first few pictures of each class."""
    labels = to_numpy(labels)
    members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    columns = len(members) * 3 if len(members) < 4 else min(len(members), 10)
    names = class_labels(class_names, _letters(columns))
    each = 6 if len(members) <= 10 else 1
    tiles = []
    for n in range(each):
        for rows in members:
            if n < len(rows):
                tiles.append(Tile(pictures[rows[n]], [names[labels[rows[n]]], str(rows[n])]))
            else:
                tiles.append(Tile(None, []))
    figure = sheet(tiles, columns, "What does each class look like?", class_names)
    add_footer(figure, "Under each picture: its class and its row, counted from 0.")
    return figure


def training_rows(
    pictures: Pictures, labels: Any, class_names: Sequence[str], rows: list[int]
) -> Figure:
    labels, names = to_numpy(labels), class_labels(class_names, _letters(5))
    if len(rows) > MOST_ROWS:
        raise UserError(f"at most {MOST_ROWS} rows can be drawn.")
    if max(rows) >= len(labels):
        raise UserError(f"there is no row {max(rows)}: the rows run from 0 to {len(labels) - 1}.")
    tiles = [Tile(pictures[row], [names[labels[row]], f"row {row}"]) for row in rows]
    return sheet(tiles, min(len(rows), 5), "What is in these training rows?", class_names)


def heat_map(seen: Any, heat: Any, name: str) -> Figure:
    """Takes the three things that `where_it_looked` returns."""
    figure = titled(7, 4.3, f"What makes it say {plain(name, 30)}?")
    for chart in figure.subplots(1, 2):
        _show(chart, seen, middle=0.5, bottom=1, side=1)
        chart.set_axis_off()
    share = np.clip(heat / max(heat.max(), 1e-6), 0, 1)
    chart.imshow(share, cmap="inferno", vmin=0, vmax=1, alpha=0.7, extent=(0, 1, 1, 0))
    add_footer(figure, "Left: what the model saw. Right: the brighter, the more covering it hurts.")
    return figure
