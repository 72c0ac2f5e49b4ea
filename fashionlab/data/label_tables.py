"""Read somebody's own table of pictures into rows, whatever its columns are called."""

import unicodedata
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

from fashionlab.data import picture_table
from fashionlab.data.classes import identity
from fashionlab.data.columns import LABEL_HEADERS, counts_rows, is_index
from fashionlab.data.csv_file import MISSING
from fashionlab.data.picture_table import Row, path_in, split_in, split_of
from fashionlab.errors import UserError, note
from fashionlab.text import some

CLASS_HEADERS = *LABEL_HEADERS, "category", "class_name", "class_id", "classid", "species", "breed"
SPLIT_HEADERS = ("split", "set", "subset", "usage", "partition")


class NoLabelsError(UserError):
    """A table that may be about something else."""


class Index:
    """The pictures, under each name that a table may give them."""

    def __init__(self, list_pictures: Callable[[], list[Path]]) -> None:
        self.list_pictures = list_pictures  # called only if a name is no whole path

    @cached_property
    def names(self) -> dict[str, list[Path]]:
        names: dict[str, list[Path]] = {}
        for file in self.list_pictures():
            for path in (file, file.with_suffix("")):
                for name in {_key(path.parts[-count:]) for count in (0, 1, 2, 3)}:
                    names.setdefault(name, []).append(file)
        return names

    def find(self, table: Path, cell: str) -> list[Path]:
        path = path_in(table, cell)
        if path.suffix and path.is_file():
            return [path]
        typed = tuple(cell.replace("\\", "/").split("/"))
        keys = map(_key, (path.parts, typed[-3:], typed[-2:], typed[-1:]))
        return next(filter(None, map(self.names.get, keys)), [])


def _key(parts: tuple[str, ...]) -> str:
    """A spreadsheet turns the name 007 into 7."""
    name = unicodedata.normalize("NFC", "/".join(parts)).lower()
    return name.lstrip("0") or "0" if name.isdigit() else name


def read(table: Path, index: Index, guesses: dict[Path, str]) -> list[Row]:
    """`guesses` are labels from folders or names. A missing picture keeps the table's path."""
    if picture_table.is_ours(table):
        return picture_table.read(table)
    lines = picture_table.cells(table)
    file_at = _file_column(table, lines, index)
    first = next((at for at, line in enumerate(lines) if index.find(table, line[file_at])), None)
    top = [
        line
        for line in lines[:first]
        if line[file_at] and sum(map(bool, line)) >= min(2, len(line))
    ]
    header = [name.lower() for name in top[0]] if top else [""] * len(lines[0])
    if first is None:
        is_meant_to = set(header) & set(CLASS_HEADERS) and len(lines) > len(guesses) / 2
        raise (UserError if is_meant_to else NoLabelsError)(f"{table} names none of the pictures.")
    body = [line for line in lines[lines.index(top[0]) + 1 if top else 0 :] if line[file_at]]

    columns = {at: [line[at] for line in body] for at in range(len(header)) if at != file_at}
    splits = groups = [""] * len(body)
    if (split_at := _split_column(header, columns)) is not None:
        splits = [split_of(cell, table) for cell in columns.pop(split_at)]
    if "group" in header and len(columns) > 1:
        groups = columns.pop(header.index("group"), groups)
    guessed = [""] * len(body)
    if any(guesses.values()):  # finding a picture asks the disk
        files = (index.find(table, line[file_at]) for line in body)
        guessed = [guesses.get(found[0], "") if found else "" for found in files]
    labels = _labels(table, top[0] if top else header, columns, guessed) or [""] * len(body)
    rows = []
    for line, label, split, group in zip(body, labels, splits, groups, strict=True):
        label = "" if label.lower() in MISSING else label
        split = split or split_in(table.stem)
        rows.append(Row(_file(table, line[file_at], label, split, index), label, split, group))
    if not any(row.label or row.split for row in rows):
        raise NoLabelsError(f"{table} has no column of labels.")
    return rows


def _file_column(table: Path, lines: list[list[str]], index: Index) -> int:
    if not lines:
        raise NoLabelsError(f"{table} is empty.")
    if "file" in lines[0]:
        return lines[0].index("file")

    def fit(at: int) -> tuple[int, bool, int, bool]:
        """How many pictures a column names. A count of rows may name 0.jpg and 1.jpg by chance."""
        cells = [line[at] for line in lines if index.find(table, line[at])]
        is_a_count = lines[0][at].lower() in ("", "index", "unnamed: 0")
        with_suffix = sum("." in cell for cell in set(cells))
        return with_suffix, bool(cells) and not is_a_count, len(set(cells)), not counts_rows(cells)

    return max(range(len(lines[0])), key=fit)


def _split_column(header: list[str], columns: dict[int, list[str]]) -> int | None:
    """By its name, or else by its cells."""
    for at, cells in columns.items():
        kinds = set(map(split_in, set(cells)))
        has_splits = len(kinds) > 1 and "" not in kinds and header[at] not in CLASS_HEADERS
        if header[at] in SPLIT_HEADERS or has_splits:
            return at
    return None


def _file(table: Path, name: str, label: str, split: str, index: Index) -> Path:
    """Of several pictures with one name, the one that the table's place, split or label means."""
    files = index.find(table, name) or [path_in(table, name)]
    tests: list[Callable[[Path], bool]] = [
        lambda file: file.is_relative_to(table.parent),
        lambda file: not split or split in map(split_in, file.parent.parts[-3:]),
        lambda file: identity(label) in map(identity, file.parent.parts[-3:]),
    ]
    for test in tests:
        if len(files) > 1:
            files = list(filter(test, files)) or files
    if len(files) > 1:
        raise UserError(f"{table}: {name} may be {files[0]} or {files[1]}. Add its folder.")
    return files[0]


def _labels(
    table: Path, header: list[str], columns: dict[int, list[str]], guessed: list[str]
) -> list[str]:
    """From the column that is named for them, the only one that could be, or one-hot columns."""
    named = [at for name in CLASS_HEADERS for at in columns if header[at].lower() == name]
    others = {at: c for at, c in columns.items() if any(c) and not is_index(header[at].lower(), c)}
    is_one_hot = all(header[at] and set(c) <= {"0", "1", "0.0", "1.0"} for at, c in others.items())
    if not named and len(others) > 1 and is_one_hot:
        return _one_hot(table, header, others)
    varying = [at for at in others if len(set(others[at])) > 1]
    agreeing = [at for at in varying if all(guessed) and are_alike(others[at], guessed)]
    chosen = named[:1] or agreeing[:1] or varying or (list(others) if len(others) == 1 else [])
    if len(chosen) > 1:
        raise UserError(
            f"{table}: cannot tell which column holds the labels: "
            f"{some([header[at] or str(at + 1) for at in chosen], 5)}. Name that one 'label'."
        )
    if chosen and (unused := [header[at] for at in varying if header[at] and at not in chosen]):
        note(
            f"{table.name}: not using {some(unused, 5)}. A column 'split' or 'group' would be used."
        )
    return columns[chosen[0]] if chosen else []


def are_alike(one: Sequence[str], other: Sequence[str]) -> bool:
    """Whether two lists of labels make the same classes, in whatever words."""
    ours, theirs = (list(map(identity, labels)) for labels in (one, other))
    return len(set(zip(ours, theirs, strict=True))) == len(set(ours)) == len(set(theirs))


def _one_hot(table: Path, header: list[str], columns: dict[int, list[str]]) -> list[str]:
    labels = []
    for marks in zip(*columns.values(), strict=True):
        marked = [header[at] for at, mark in zip(columns, marks, strict=True) if float(mark)]
        if len(marked) > 1:
            raise UserError(f"{table} gives a picture several classes: {some(marked)}.")
        labels.append(marked[0] if marked and marked != ["Unlabeled"] else "")
    return labels
