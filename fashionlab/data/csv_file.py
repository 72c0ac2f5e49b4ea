"""Read a CSV of images, as Kaggle wrote it or as Excel, R or pandas saved it again."""

import csv
import io
import json
import math
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fashionlab.classes import PIXELS
from fashionlab.console import UserError
from fashionlab.data import columns
from fashionlab.data.dataset import Images, Labels, Split, check_size
from fashionlab.data.files import DataFile
from fashionlab.data.levels import Levels

SEPARATORS = ",;\t"
LONGEST_LINE = 100_000
TITLE_LINES = 20
TITLE_CELLS = 20
CHUNK = 1_000

Line = tuple[int, str]  # its number in the file, and its text


class Table(NamedTuple):
    images: Images
    labels: Labels | None
    remark: str


class Layout(NamedTuple):
    file: DataFile
    separator: str
    columns: columns.Columns
    skip: int  # title and header lines


def read_split(file: DataFile) -> Split:
    images, labels, remark = read(file, need_labels=True)
    assert labels is not None
    return Split(images, labels, remark)


def read(file: DataFile, need_labels: bool = False) -> Table:
    layout = _layout(file)
    if need_labels and layout.columns.label is None:
        raise UserError(f"{file} has no labels. Expected a column named 'label' beside the pixels.")
    # Counting first refuses an oversized file before any of it is parsed.
    count = 0
    for count, _ in enumerate(islice(_lines(file), layout.skip, None), 1):
        check_size(count, file)
    if count == 0:
        raise UserError(f"{file} is empty below its header.")

    levels, labels = Levels(count), np.zeros(count, np.int64)
    lines = islice(_lines(file), layout.skip, None)
    for start in range(0, count, CHUNK):
        chunk = list(islice(lines, CHUNK))
        values = _parse_quickly(chunk, layout)
        if values is None:
            values = np.array([_parse_row(line, layout) for line in chunk])
        levels.add(values.take(layout.columns.pixels, axis=1), [number for number, _ in chunk])
        if layout.columns.label is not None:
            labels[start : start + CHUNK] = values[:, layout.columns.label]
    images, remark = levels.finish(
        str(file), [layout.columns.names[at] for at in layout.columns.pixels]
    )
    return Table(images, None if layout.columns.label is None else labels, remark)


def _lines(file: DataFile) -> Generator[Line]:
    """Every line that holds something."""
    with file.open() as stream:
        encoding = json.detect_encoding(stream.read(4))  # UTF-8, -16 or -32, BOM or none
        stream.seek(0)
        text = io.TextIOWrapper(stream, encoding, errors="replace")
        for number, line in enumerate(iter(lambda: text.readline(LONGEST_LINE), ""), 1):
            if len(line) == LONGEST_LINE:
                raise UserError(f"{file}, line {number:,}: far too long to be a row of 784 pixels.")
            check_size(number // 3, file)  # blank lines count too, but for less
            if line.strip(SEPARATORS + ' "\n'):
                yield number, line.rstrip("\n")


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _layout(file: DataFile) -> Layout:
    with closing(_lines(file)) as lines:
        top = list(islice(lines, TITLE_LINES + 200))
    if not top:
        raise UserError(f"{file} is empty. Download or save it again.")
    for skip, (number, line) in enumerate(top[:TITLE_LINES]):
        # Decimal commas outnumber semicolons, so a comma separates only where nothing else does.
        separator = next((s for s in ";\t" if line.count(s) > line.count(",") / 2), ",")
        filled = [cell for cell in _cells(line, separator) if cell.strip("# ")]
        # A title has few cells, and no run of numbers: that would be a row cut short.
        numbers = sum(not math.isnan(columns.number(cell)) for cell in filled)
        if len(filled) >= TITLE_CELLS or numbers > len(filled) / 2:
            rows = [_cells(text, separator) for _, text in top[skip:]]
            found = columns.identify(rows, f"{file}, line {number:,}")
            return Layout(file, separator, found, skip + found.has_header)
    raise UserError(
        f"{file} does not start with a table of 784 pixels a row, separated by commas, "
        f"semicolons or tabs. It starts with {top[0][1][:40]!a}."
    )


def _parse_quickly(chunk: list[Line], layout: Layout) -> NDArray[Any] | None:
    """A chunk's cells by NumPy, or None if one of them needs a closer look."""
    _, separator, found, _ = layout
    texts = [text.rstrip(separator + " ") for _, text in chunk]
    if separator != ",":
        texts = [text.replace(",", ".") for text in texts]
    unused = set(range(len(found.names))) - set(found.pixels)
    converters: dict[Any, Callable[[str], int]] = dict.fromkeys(unused, lambda _: 0)
    if found.label is not None:
        converters[found.label] = columns.label
    for dtype in (np.uint8, np.float64):  # the first is three times as fast
        with suppress(ValueError):
            values = np.loadtxt(texts, dtype, None, separator, converters, ndmin=2, quotechar='"')
            fits = values.shape == (len(chunk), len(found.names))
            return values if fits and values.min() >= 0 and values.max() <= 255 else None
    return None


def _parse_row(line: Line, layout: Layout) -> list[float]:
    """One row, cell by cell: slow, but it can say exactly what is wrong."""
    file, separator, found, _ = layout
    where, cells, width = f"{file}, line {line[0]:,}", _cells(line[1], separator), len(found.names)
    while len(cells) > width and not cells[-1].strip():
        cells.pop()
    if len(cells) != width:
        fault = "shorter. Is the file truncated?" if len(cells) < width else "longer."
        top = "the header" if found.has_header else "the first row"
        raise UserError(
            f"{where}: found {len(cells):,} cells where {top} has {width}: the row is {fault}"
        )

    def wrong(at: int, expected: str) -> UserError:
        cell = repr(cells[at].strip()[:40]) if cells[at].strip() else "an empty cell"
        return UserError(f"{where}, column {found.names[at]}: found {cell}, expected {expected}.")

    values = [0.0] * width
    for at in found.pixels:
        values[at] = columns.number(cells[at])
        if not 0 <= values[at] <= 255:
            standardised = sum(columns.number(cell) < 0 for cell in cells) > PIXELS / 20
            hint = ". These pixels look standardised: use the original values" * standardised
            raise wrong(at, f"a number from 0 to 255{hint}")
    if found.label is not None:
        values[found.label] = columns.label(cells[found.label])
        if values[found.label] < 0:
            raise wrong(found.label, "a label from 0 to 9 or a class name")
    return values
