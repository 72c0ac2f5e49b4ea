"""The one table that every layout of pictures becomes: file, label, split and group."""

import csv
import io
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fashionlab import spreadsheet
from fashionlab.data.csv_file import MISSING, SEPARATORS, separator_in
from fashionlab.data.files import DataFile
from fashionlab.errors import UserError, reported_as
from fashionlab.paths import write_whole

LARGEST = 50_000_000  # bytes: far more than a line for each picture allowed
TO_MEND = (
    "`python data_prep.py --data ... --list FILE.csv` writes a table of the pictures. "
    "Correct that, and train with --data FILE.csv."
)
UNUSED = "unused"
TESTS = ("test", "val")  # in order of preference
SPLITS = {
    "train": "train(ing)?",
    "test": "test(ing)?|t10k|holdout|heldout",
    "val": "val(id|idation)?|dev|eval(uation)?",
    UNUSED: "pred(ict(ions?)?)?|unlabell?ed|unsorted",
}
ENDINGS = "(set|data|images|imgs|dir|folder|split|val)?"


class Row(NamedTuple):
    file: Path
    label: str = ""  # a picture without one is not used
    split: str = ""  # train, test, val or unused. Empty is train.
    group: str = ""  # equal for pictures that must stay on one side. Empty is found by content.


def split_in(name: str) -> str:
    """The split that a name speaks of, as do seg_train, TestSet and valid, but not contest."""
    words = re.findall(r"(?i:t10k|h[eo]ld[-_ ]?out)|[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    words = [re.sub("[-_ ]", "", word.lower()) for word in words]
    found = [
        split
        for split, pattern in SPLITS.items()
        if any(re.fullmatch(f"({pattern}){ENDINGS}", word) for word in words)
    ]
    return found[0] if len(found) == 1 or found == ["train", "val"] else ""


def split_of(cell: str, table: Path) -> str:
    if cell.lower() in MISSING:
        return ""
    if re.fullmatch(r"unused|exclude|excluded|ignore|ignored|skip", cell.lower()):
        return UNUSED
    if not (split := split_in(cell)):
        raise UserError(f"{table}: found the split {cell!r}, expected train, test, val or unused.")
    return split


def cells(table: Path) -> list[list[str]]:
    """Its lines that hold something, all of one length."""
    if table.stat().st_size > LARGEST:
        raise UserError(f"{table} is over 50 MB, the limit for a list of pictures.")
    text = re.sub(r"\Asep=.\s", "", DataFile(table).text(LARGEST))  # a hint for Excel
    separator = separator_in(text[:2000]) if set(SEPARATORS) & set(text) else " "
    lines = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    with reported_as(lambda error: f"{table} cannot be read as a CSV: {error}."):
        rows = [[cell.strip() for cell in row] for row in lines if any(map(str.strip, row))]
    width = max(map(len, rows), default=0)
    return [row + [""] * (width - len(row)) for row in rows]


def is_ours(table: Path) -> bool:
    """Whether it has the columns that `write` gives, in any order and perhaps among others."""
    with suppress(OSError), table.open("rb") as stream:
        line = b"".join(stream.read(1000).replace(b"\0", b"").splitlines()[:1])
        return set(Row._fields) <= set(re.findall(r"\w+", line.lower().decode("ascii", "ignore")))
    return False


def path_in(table: Path, cell: str) -> Path:
    return Path(os.path.normpath(table.parent / cell.replace("\\", "/")))


def read(table: Path) -> list[Row]:
    """A table with our columns, as it stands."""
    table, rows = table.parent.resolve() / table.name, []
    header, *lines = cells(table)
    header = [name.lower() for name in header]
    if missing := [name for name in Row._fields if name not in header]:
        raise UserError(f"{table} has no column {missing[0]!r}.")
    width = max(at for at, name in enumerate(header) if name) + 1
    for line in lines:
        file, label, split, group = (line[header.index(name)] for name in Row._fields)
        if any(line[width:]):
            raise UserError(f"{table}: the row of {file} is too long. Quote a cell with a comma.")
        label, group = map(spreadsheet.name_in, (label, "" if group.lower() in MISSING else group))
        rows.append(Row(path_in(table, file), label, split_of(split, table), group))
    return rows


def content(table: Path, rows: Iterable[Row]) -> bytes:
    lines, folder = [list(Row._fields)], table.parent.resolve()
    for file, *words in rows:
        file = file.absolute()
        name = Path(os.path.relpath(file, folder)) if file.anchor == folder.anchor else file
        lines.append([spreadsheet.path(name.as_posix()), *map(spreadsheet.name, words)])
    return spreadsheet.content(lines)


def write(table: Path, rows: Iterable[Row]) -> None:
    write_whole(table, content(table, rows))
