"""Read a CSV of images, as Kaggle wrote it or as Excel, R or pandas saved it again."""

import csv
import io
import json
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from itertools import batched, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fashionlab.arrays import PIXELS
from fashionlab.data import columns
from fashionlab.data.files import DataFile
from fashionlab.data.levels import Levels
from fashionlab.data.table import MAX_CLASSES, MAX_ROWS, Label, Table, check_size, is_number, number
from fashionlab.errors import UserError

SEPARATORS = ",;\t"
LONGEST_LINE = 100_000
TITLE_LINES = 20
TITLE_CELLS = 20
CHUNK = 1_000
MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "<na>", "?")

type Line = tuple[int, str]  # its number in the file, and its text


class Dialect(NamedTuple):
    file: DataFile
    separator: str
    columns: columns.Columns
    has_header: bool
    skip: int  # title and header lines


def read(file: DataFile, like: DataFile | None = None, need_labels: bool = True) -> Table:
    """`like` is the training file, if this is the test file."""
    dialect = _dialect(file, like)
    if need_labels and dialect.columns.label is None:
        raise UserError(
            f"{file} has no labels. Expected a column named 'label' beside the pixels. "
            "With no labelled test file, name the training file itself."
        )
    if file.path.stat().st_size > 2 * PIXELS * MAX_ROWS:  # count first, to refuse it quickly
        for count, _ in enumerate(_lines(file), 1 - dialect.skip):
            check_size(count, file)

    levels, labels, numbers = Levels(), LabelColumn(dialect), list[int]()
    lines = islice(_lines(file), dialect.skip, None)
    for chunk in batched(lines, CHUNK, strict=False):
        values, cells = _parse_quickly(chunk, dialect) or _parse_slowly(chunk, dialect)
        numbers += [line_number for line_number, _ in chunk]
        levels.add(values.take(dialect.columns.pixels, axis=1))
        labels.add(cells, numbers[-len(chunk) :])
        check_size(len(numbers), file)
    if not numbers:
        raise UserError(f"{file} is empty below its header.")
    names = [dialect.columns.names[at] for at in dialect.columns.pixels]
    images, remark = levels.finish(
        str(file), lambda row, at: f"line {numbers[row]:,}, column {names[at]}"
    )
    return file.upright(Table(images, labels.found, np.array(labels.codes, np.int64), remark))


class LabelColumn:
    """Collects each different label once, and a code for each row."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self.found: list[Label] = []
        self.codes: list[int] = []
        self.code_of: dict[str, int] = {}

    def add(self, cells: list[str], lines: list[int]) -> None:
        for cell, line in zip(cells, lines, strict=False):  # a file without labels has no cells
            if cell not in self.code_of:
                self.code_of[cell] = self._code(cell.strip(' "'), line)
            self.codes.append(self.code_of[cell])

    def _code(self, text: str, line: int) -> int:
        column = self.dialect.columns.names[self.dialect.columns.label or 0]
        place = f"{self.dialect.file}, line {line:,}, column {column}"
        is_fraction = is_number(text) and not number(text).is_integer()
        if text.lower() in MISSING or is_fraction:
            raise _wrong(place, text, "a label: a whole number or a name")
        if "\ufffd" in text:
            raise UserError(f"{place}: {text!r} is not in UTF-8. Save the file as CSV UTF-8.")
        if is_number(text):
            text = str(int(number(text)))
        texts = [label.text for label in self.found]
        if text in texts:
            return texts.index(text)
        if len({known.casefold() for known in (*texts, text)}) > MAX_CLASSES:
            raise UserError(f"{place}: {text!r} makes more than {MAX_CLASSES} classes, the limit.")
        self.found.append(Label(text, place))
        return len(texts)


def _lines(file: DataFile) -> Generator[Line]:
    """Every line that holds something."""
    with file.open() as stream:
        encoding = json.detect_encoding(stream.read(4))  # UTF-8, -16 or -32, BOM or none
        stream.seek(0)
        text = io.TextIOWrapper(stream, encoding, errors="replace")
        for at, line in enumerate(iter(lambda: text.readline(LONGEST_LINE), ""), 1):
            if len(line) == LONGEST_LINE:
                raise UserError(f"{file}, line {at:,}: far too long to be a row of 784 pixels.")
            check_size(at // 3, file)  # blank lines count too, but for less
            if line.strip(SEPARATORS + ' "\n'):
                yield at, line.rstrip("\n")


def _cells(line: str, separator: str) -> list[str]:
    if '"' not in line:
        return line.split(separator)  # the same, and several times as fast
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _dialect(file: DataFile, like: DataFile | None = None) -> Dialect:
    (at, line), skip = _first_row(file)
    separator, where = separator_in(line), f"{file}, line {at:,}"
    first = [cell.strip("# ") for cell in _cells(line, separator)]
    while not first[-1]:  # a trailing separator
        first.pop()
    has_header = columns.is_header(first) or not any(map(is_number, first))
    skip += has_header

    def column(position: int) -> list[str]:
        """All of it, since the first rows of a sorted file have just one label."""
        found = []
        for count, (_, text) in enumerate(islice(_lines(file), skip, None), 1):
            check_size(count, file)
            found += _cells(text, separator)[position : position + 1]
        return found

    if has_header:
        return Dialect(file, separator, columns.by_name(first, column, where), True, skip)
    usual = _dialect(like).columns if like else None
    found = columns.without_header(len(first), column, where, usual)
    return Dialect(file, separator, found, False, skip)


def separator_in(line: str) -> str:
    # Decimal commas outnumber semicolons, so a comma separates only where nothing else does.
    return next((s for s in ";\t" if line.count(s) > line.count(",") / 2), ",")


def _first_row(file: DataFile) -> tuple[Line, int]:
    """The table's first line, and how many lines of title stand above it."""
    with closing(_lines(file)) as lines:
        top = list(islice(lines, TITLE_LINES))
    if not top:
        raise UserError(f"{file} is empty. Download or save it again.")
    rows = [
        [cell for cell in _cells(text, separator_in(text)) if cell.strip("# ")] for _, text in top
    ]
    widths = {len(row) for row in rows}
    if len(rows) > 1 and len(widths) == 1 and min(widths) > 1:  # a table, however narrow
        return top[0], 0
    for skip, row in enumerate(rows):
        # A title has few cells, and no run of numbers: that would be a row cut short.
        if len(row) >= TITLE_CELLS or sum(map(is_number, row)) > len(row) / 2:
            return top[skip], skip
    raise columns.NoPixelsError(
        f"{file} does not start with a table of 784 pixels a row, separated by commas, "
        f"semicolons or tabs. It starts with {top[0][1][:40]!a}."
    )


type Parsed = tuple[NDArray[Any], list[str]]  # a number for every cell, and the label cells as text


def _parse_quickly(chunk: Sequence[Line], dialect: Dialect) -> Parsed | None:
    """A chunk's cells by NumPy, or None if one of them needs a closer look."""
    separator, found = dialect.separator, dialect.columns
    texts = [text.rstrip(separator + " ") for _, text in chunk]
    cells: list[str] = []

    def keep(cell: str) -> int:
        cells.append(cell)
        return 0

    unused = set(range(len(found.names))) - set(found.pixels)
    converters: dict[Any, Callable[[str], int]] = dict.fromkeys(unused, lambda _: 0)
    if found.label is not None:
        converters[found.label] = keep
    if separator != ",":
        texts = [text.replace(",", ".") for text in texts]
    for dtype in (np.uint8, np.float64):  # the first is three times as fast
        cells.clear()
        with suppress(ValueError):
            values: NDArray[Any] = np.loadtxt(
                texts, dtype, None, separator, converters, ndmin=2, quotechar='"'
            )
            fits = values.shape == (len(chunk), len(found.names))
            if not (fits and values.min() >= 0 and values.max() <= 255):
                return None
            if separator != "," and any("." in cell and not is_number(cell) for cell in cells):
                return None  # that point in a name may have been a comma
            return values, cells
    return None


def _parse_slowly(chunk: Sequence[Line], dialect: Dialect) -> Parsed:
    """Cell by cell: slow, but it can say exactly what is wrong."""
    found, width = dialect.columns, len(dialect.columns.names)
    values, labels = np.zeros((len(chunk), width)), []
    for row, (line, text) in zip(values, chunk, strict=True):
        where, cells = f"{dialect.file}, line {line:,}", _cells(text, dialect.separator)
        while len(cells) > width and not cells[-1].strip():
            cells.pop()
        if len(cells) != width:
            fault = "shorter. Is the file truncated?" if len(cells) < width else "longer."
            top = "the header" if dialect.has_header else "the first row"
            raise UserError(
                f"{where}: found {len(cells):,} cells where {top} has {width}: the row is {fault}"
            )
        for at in found.pixels:
            row[at] = value = number(cells[at])
            if not 0 <= value <= 255:
                expected = "a number from 0 to 255"
                if sum(number(cell) < 0 for cell in cells) > PIXELS / 20:
                    expected += ". These pixels look standardised: use the original values"
                raise _wrong(f"{where}, column {found.names[at]}", cells[at], expected)
        if found.label is not None:
            labels.append(cells[found.label])
    return values, labels


def _wrong(place: str, cell: str, expected: str) -> UserError:
    shown = repr(cell.strip()[:40]) if cell.strip() else "an empty cell"
    return UserError(f"{place}: found {shown}, expected {expected}.")
