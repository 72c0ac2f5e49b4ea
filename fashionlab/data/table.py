"""What a reader makes of one file: its images, and its labels as they were written."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fashionlab.arrays import Labels, Rows
from fashionlab.errors import UserError

MAX_ROWS = 1_000_000
MAX_CLASSES = 100


class Label(NamedTuple):
    text: str
    place: str  # where it was first seen, for an error message


class Table(NamedTuple):
    images: Rows
    labels: list[Label]  # each different label once; empty if the file has none
    codes: Labels  # for each image, a position in `labels`
    remark: str = ""  # what the reader changed, for the user to know


def table_of(images: Rows, labels: NDArray[Any], where: object) -> Table:
    values, firsts, codes = np.unique(labels, return_index=True, return_inverse=True)
    written = [
        Label(str(value), f"{where}, item {first + 1:,}")
        for value, first in zip(values, firsts, strict=True)
    ]
    return Table(images, written, codes)


def number(cell: str) -> float:
    """A cell's value, written with a decimal point or comma, or NaN if it has none."""
    try:
        return math.nan if "_" in cell else float(cell.replace(",", "."))
    except ValueError:
        return math.nan


def is_number(cell: str) -> bool:
    return math.isfinite(number(cell))


def check_size(rows: int, file: object) -> None:
    if rows > MAX_ROWS:
        raise UserError(f"{file} has more than {MAX_ROWS:,} rows, the limit. Use a part of it.")
