"""Work out which of a table's columns holds the label, and which holds each pixel."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from fashionlab.arrays import PIXELS, SIDE
from fashionlab.data.table import MAX_CLASSES, is_number, number
from fashionlab.errors import UserError
from fashionlab.text import some

LABEL_HEADERS = ("label", "labels", "class", "target")
INDEX_HEADER = re.compile(r"|unnamed: .*|level_\d|index|idx|x|row|(.*[ _.]|image|row)?id")
# R puts an X before a name that starts with a digit, and calls unnamed columns V1, V2, ...
NUMBERED = re.compile(r"(?:pixel|px|[pxv])?[ _.]?(\d{1,4})")
ROW_BY_COLUMN = re.compile(r"x?(\d\d?)x(\d\d?)")

type Column = Callable[[int], list[str]]  # a position -> every cell below the header there


class NoPixelsError(UserError):
    """A table of something else."""


@dataclass(frozen=True)
class Columns:
    names: list[str]  # of every column, for error messages
    pixels: list[int]  # positions, in the image's order
    label: int | None


def is_header(cells: list[str]) -> bool:
    mostly_words = sum(bool(re.search("[a-df-zA-DF-Z]", cell)) for cell in cells) > len(cells) / 2
    # pandas heads unnamed columns 0, 1, 2, ..., and no row of pixels counts that high.
    return mostly_words or {str(n) for n in range(1, PIXELS)} <= set(cells)


def pixels_of(frame: Any) -> Any:
    """A DataFrame is read as a CSV is: by its columns' names, without its labels or its index."""
    if PIXELS not in range(frame.shape[1] - 10, frame.shape[1] + 1):
        return frame
    names = [str(name) for name in frame.columns]
    found = by_name(names, lambda at: list(map(str, frame.iloc[:, at])), "the DataFrame")
    return frame.iloc[:, found.pixels]


def without_header(width: int, column: Column, where: str, like: Columns | None) -> Columns:
    """`like` is the training file's columns, which settle what a few rows cannot."""
    names = [str(position + 1) for position in range(width)]
    if like and len(like.names) == width:
        with suppress(UserError):
            return Columns(names, *_by_content(list(range(width)), column, where))
        return Columns(names, like.pixels, like.label)
    return Columns(names, *_by_content(list(range(width)), column, where))


def by_name(names: list[str], column: Column, where: str) -> Columns:
    lower = [name.lower() for name in names]
    for name, count in Counter(filter(None, lower)).items():
        if count > 1:
            raise UserError(f"{where}: duplicate column name {name!r}. Each must appear once.")
    numbered = sorted((n, at) for at, name in enumerate(lower) if (n := _pixel_number(name)) >= 0)
    numbers, positions = [n for n, _ in numbered], [at for _, at in numbered]
    label_at = next((lower.index(name) for name in LABEL_HEADERS if name in lower), None)
    in_sequence = numbers in (list(range(len(numbers))), list(range(1, len(numbers) + 1)))
    if in_sequence and len(numbers) == PIXELS:
        if label_at is None:
            label_at = _only_other(lower, positions, column, where)
        return Columns(names, positions, label_at)
    if in_sequence and len(numbers) == PIXELS + 1 and label_at is None:  # the label is numbered too
        return Columns(names, *_by_content(positions, column, where))
    if not numbers:
        raise NoPixelsError(
            f"{where}: found no pixel columns, only {some(names, 5)}. Expected a label and 784 "
            "pixels."
        )
    start = 0 if 0 in numbers else 1
    absent = sorted(set(range(start, start + PIXELS)) - set(numbers))
    gap = f", none for pixel {absent[0]}" if absent else ""
    raise UserError(
        f"{where}: found {len(numbers):,} pixel columns{gap}. "
        "Expected 784, named pixel1 to pixel784, pixel0 to pixel783, or 1x1 to 28x28."
    )


def _pixel_number(name: str) -> int:
    if match := NUMBERED.fullmatch(name):
        return int(match[1])
    if (match := ROW_BY_COLUMN.fullmatch(name)) and 1 <= int(match[2]) <= SIDE:
        return (int(match[1]) - 1) * SIDE + int(match[2])
    return -1


def _only_other(names: list[str], pixels: list[int], column: Column, where: str) -> int | None:
    """The one column that is neither a pixel nor an index, whatever its name."""
    others = sorted(set(range(len(names))) - set(pixels))
    others = [at for at in others if not is_index(names[at], column(at))]
    if len(others) > 1:
        raise UserError(
            f"{where}: cannot tell which column holds the labels: "
            f"{some([names[at] for at in others], 5)}. Name that one 'label'."
        )
    return others[0] if others else None


def is_index(name: str, cells: list[str]) -> bool:
    """An index has another value in every row. In a few rows, labels may too."""
    if len(set(cells)) > MAX_CLASSES:
        return True
    if len(set(cells)) < len(cells):
        return False
    return len(cells) > 10 or bool(INDEX_HEADER.fullmatch(name))


def _by_content(positions: list[int], column: Column, where: str) -> tuple[list[int], int | None]:
    """The pixel columns and the label column, when no name tells them apart."""
    first, last = column(positions[0]), column(positions[-1])
    if len(positions) == PIXELS + 2 and counts_rows(first):
        positions = positions[1:]
        first = column(positions[0])
    ends = [(positions[0], first), (positions[-1], last)]
    likely = [(at, cells) for at, cells in ends if _holds_labels(cells)]
    # Two likely ends are the corners of pictures with a light or a busy background.
    if len(positions) == PIXELS and len(likely) != 1:
        return positions, None
    if len(positions) != PIXELS + 1:
        kind = NoPixelsError if len(positions) < SIDE else UserError
        raise kind(
            f"{where}: found {len(positions):,} columns and no header. "
            "Expected a label and 784 pixels."
        )
    if len(likely) != 1 or counts_rows(likely[0][1]):
        raise UserError(
            f"{where}: cannot tell whether the first or the last column holds the labels. "
            "Add a header: label,pixel1,...,pixel784."
        )
    label_at = likely[0][0]
    return [at for at in positions if at != label_at], label_at


def counts_rows(cells: list[str]) -> bool:
    values = [number(cell) for cell in cells]
    return len(values) > 1 and all(value == values[0] + i for i, value in enumerate(values))


def _holds_labels(cells: list[str]) -> bool:
    """A corner pixel is nearly always black or white, which few labels are."""
    if len(set(cells)) > MAX_CLASSES:
        return False
    plausible = [
        cell
        for cell in cells
        if not is_number(cell) or (number(cell).is_integer() and number(cell) not in (0, 255))
    ]
    return len(plausible) > len(cells) / 5
