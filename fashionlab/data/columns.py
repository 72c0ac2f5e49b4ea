"""Work out from a CSV's first rows which column holds the label, and which holds each pixel."""

import math
import re
from collections import Counter
from dataclasses import dataclass

from fashionlab.classes import CLASS_NAMES, CLASSES, PIXELS, SIDE
from fashionlab.console import UserError

LABEL_HEADERS = ("label", "labels", "class", "target")
# R puts an X before a name that starts with a digit, and calls unnamed columns V1, V2, ...
NUMBERED = re.compile(r"(?:pixel|px|[pxv])?[ _.]?(\d{1,4})")
ROW_BY_COLUMN = re.compile(r"x?(\d\d?)x(\d\d?)")


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.lower())


LABEL_BY_NAME = {_letters(name): label for label, name in enumerate(CLASS_NAMES)} | {"tshirt": 0}


@dataclass(frozen=True)
class Columns:
    names: list[str]  # of every column, for error messages
    pixels: list[int]  # positions, in the image's order
    label: int | None
    has_header: bool


def number(cell: str) -> float:
    """A cell's value, written with a decimal point or comma, or NaN if it has none."""
    try:
        return math.nan if "_" in cell else float(cell.replace(",", "."))
    except ValueError:
        return math.nan


def label(cell: str) -> int:
    """The class that a cell names by number or in words, or -1 if it names none."""
    value = number(cell)
    return int(value) if value in range(CLASSES) else LABEL_BY_NAME.get(_letters(cell), -1)


def identify(rows: list[list[str]], where: str) -> Columns:
    first = [cell.strip("# ") for cell in rows[0]]
    while not first[-1]:  # a trailing separator
        first.pop()
    mostly_words = sum(bool(re.search("[a-df-zA-DF-Z]", cell)) for cell in first) > len(first) / 2
    # pandas heads unnamed columns 0, 1, 2, ..., and no row of pixels counts that high.
    if mostly_words or {str(n) for n in range(1, PIXELS)} <= set(first):
        return _by_name(first, rows[1:], where)
    names = [str(position + 1) for position in range(len(first))]
    return Columns(names, *_by_content(list(range(len(first))), rows, where), has_header=False)


def _by_name(names: list[str], rows: list[list[str]], where: str) -> Columns:
    lower = [name.lower() for name in names]
    for name, count in Counter(filter(None, lower)).items():
        if count > 1:
            raise UserError(f"{where}: duplicate column name {name!r}. Each must appear once.")
    numbered = sorted((n, at) for at, name in enumerate(lower) if (n := _pixel_number(name)) >= 0)
    numbers, positions = [n for n, _ in numbered], [at for _, at in numbered]
    label_at = next((lower.index(name) for name in LABEL_HEADERS if name in lower), None)
    in_sequence = numbers in (list(range(len(numbers))), list(range(1, len(numbers) + 1)))
    if in_sequence and len(numbers) == PIXELS:
        return Columns(names, positions, label_at, has_header=True)
    if in_sequence and len(numbers) == PIXELS + 1 and label_at is None:  # the label is numbered too
        return Columns(names, *_by_content(positions, rows, where), has_header=True)
    start = 0 if 0 in numbers else 1
    absent = sorted(set(range(start, start + PIXELS)) - set(numbers))
    raise UserError(
        f"{where}: found {len(numbers):,} pixel columns"
        + (f", none for pixel {absent[0]}" if absent and numbers else "")
        + ". Expected 784, named pixel1 to pixel784, pixel0 to pixel783, or 1x1 to 28x28."
    )


def _pixel_number(name: str) -> int:
    if match := NUMBERED.fullmatch(name):
        return int(match[1])
    if (match := ROW_BY_COLUMN.fullmatch(name)) and 1 <= int(match[2]) <= SIDE:
        return (int(match[1]) - 1) * SIDE + int(match[2])
    return -1


def _by_content(
    positions: list[int], rows: list[list[str]], where: str
) -> tuple[list[int], int | None]:
    """The pixel columns and the label column, when no name tells them apart."""

    def column(at: int) -> list[str]:
        return [row[at] for row in rows if at < len(row)]

    def counts_rows(at: int) -> bool:
        values = [number(cell) for cell in column(at)]
        return len(values) > 1 and all(value == values[0] + i for i, value in enumerate(values))

    def holds_labels(at: int) -> bool:
        # A corner pixel is nearly always 0, which is also a label. So most must be 1 to 9.
        return sum(label(cell) > 0 for cell in column(at)) > len(rows) / 2

    if len(positions) == PIXELS + 2 and counts_rows(positions[0]):
        positions = positions[1:]
    if len(positions) == PIXELS and not (holds_labels(positions[0]) or holds_labels(positions[-1])):
        return positions, None
    if len(positions) != PIXELS + 1:
        raise UserError(
            f"{where}: found {len(positions):,} columns and no header. "
            "Expected a label and 784 pixels."
        )
    ends = [at for at in (positions[0], positions[-1]) if holds_labels(at)]
    if len(ends) != 1 or counts_rows(ends[0]):
        raise UserError(
            f"{where}: cannot tell whether the first or the last column holds the labels. "
            "Add a header: label,pixel1,...,pixel784."
        )
    return [at for at in positions if at != ends[0]], ends[0]
