"""Fill in the table of pictures, from a folder or from a CSV. Every file is accounted for."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice, pairwise
from pathlib import Path

from fashionlab.data import classes, finding, folders, label_tables, masks, picture_table
from fashionlab.data.classes import identity
from fashionlab.data.files import MAX_FILES, DataFile, Disk
from fashionlab.data.label_tables import Index, NoLabelsError
from fashionlab.data.picture_table import TO_MEND, UNUSED, Row
from fashionlab.errors import UserError, note
from fashionlab.paths import ANSWERS_MARK, is_marked
from fashionlab.text import some

OWN_TABLE = "labels.csv"  # with our header, it is taken as it stands


@dataclass
class Layout:
    top: Path
    disk: Disk
    rows: list[Row] = field(default_factory=list)
    listing: DataFile | None = None  # classes.txt
    is_own_table: bool = False


class LayoutError(UserError):
    """It keeps the rows as far as they were guessed, for --list to write."""

    def __init__(self, cause: str, layout: Layout) -> None:
        super().__init__(f"{cause} {TO_MEND}" if layout.rows else cause)
        self.cause, self.layout = cause, layout


class NoClassesError(LayoutError):
    """There are no pictures, or nothing says what they show."""


def rows_in(folder: Path) -> list[Row]:
    """A row for every picture, with a label if anything gives one."""
    try:
        return of_folder(folder).rows
    except NoClassesError as error:
        return error.layout.rows


def of_table(table: Path) -> Layout:
    table = table.parent.resolve() / table.name
    layout, listing = Layout(table.parent, Disk()), table.with_name(classes.LISTING)
    layout.listing = DataFile(listing) if listing.is_file() else None
    layout.is_own_table = picture_table.is_ours(table)
    rows = label_tables.read(table, Index(lambda: _pictures(_files(table.parent))), {})
    if len(rows) > MAX_FILES:
        raise UserError(f"{table} is past the limit of {MAX_FILES:,} files. Use a part of them.")
    rows = [row._replace(file=layout.disk.file(row.file)) for row in rows]
    layout.rows = list(_existing(table.name, rows).values())
    return layout


def of_folder(place: Path) -> Layout:
    """`place` may be a zip."""
    disk, place = Disk(), place.resolve()
    top = disk.folder(place) if place.is_file() else place
    files = _files(top)
    layout = Layout(top, disk, [Row(file) for file in _pictures(files)])
    if picture_table.is_ours(top / OWN_TABLE):
        note(f"{OWN_TABLE} says which picture is what.")
        listed = of_table(top / OWN_TABLE)
        known = {row.file for row in listed.rows}
        listed.rows += [row for row in layout.rows if row.file not in known]
        listed.disk.folders |= disk.folders
        return listed
    if not layout.rows:
        names = [str(file.relative_to(top)) for file in files]
        only = f", only {some(names, 5)}" if names else ""
        raise NoClassesError(f"It holds no pictures{only}.", layout)
    if listings := [file for file in files if file.name.lower() == classes.LISTING]:
        layout.listing = DataFile(min(listings, key=lambda file: len(file.parts)))
    try:
        _guess(layout, files)
    except UserError as error:
        raise LayoutError(f"{place}: {error}".replace(f"{top}/", ""), layout) from error
    if not any(row.label for row in layout.rows):
        names = [str(row.file.relative_to(top)) for row in layout.rows]
        raise NoClassesError(
            f"Nothing gives two or more classes to its {len(names):,} pictures ({some(names, 3)}). "
            "Put them in a folder for each class, or label them with examples/label.py.",
            layout,
        )
    return layout


def _files(top: Path) -> list[Path]:
    files = list(islice(finding.walk(top), MAX_FILES + 1))
    if len(files) > MAX_FILES:
        raise UserError(f"{top} is past the limit of {MAX_FILES:,} files. Use a part of them.")
    return files


def _pictures(files: list[Path]) -> list[Path]:
    return list(filter(finding.is_picture, files))


def _guess(layout: Layout, files: list[Path]) -> None:
    top, pictures = layout.top, [row.file for row in layout.rows]
    places = {file: file.parent.relative_to(top).parts for file in pictures}
    rows = [
        Row(f, split=UNUSED if any(map(folders.is_unsorted, places[f])) else "") for f in pictures
    ]
    layout.rows = rows = folders.with_splits(rows, places)
    placed = folders.by_folder(rows, places)
    layout.rows = placed or folders.by_name(rows) or rows

    listed, used = _listed(files, {row.file: row.label for row in layout.rows})
    others = set(files) - {*pictures, *used, layout.listing and layout.listing.path}
    if names := sorted(str(file.relative_to(top)) for file in others):
        note(f"Not used, being no pictures and giving no labels: {some(names, 3)}.")
    layout.rows = _with_tables(layout.rows, listed)
    if not any(row.label for row in listed.values()):  # else a table has confirmed the guess
        if placed:
            folders.check_folders(rows, places)
        elif any(row.label for row in layout.rows):
            folders.check_names(layout.rows)
    masks.check([row for row in layout.rows if row.label and row.file not in listed])


def _listed(files: list[Path], guesses: dict[Path, str]) -> tuple[dict[Path, Row], list[Path]]:
    """What the tables say of each picture, and which tables say anything."""
    index, stems = Index(lambda: list(guesses)), {*guesses, *(p.with_suffix("") for p in guesses)}
    found: dict[Path, list[Row]] = {}
    for table in (file for file in files if file.suffix.lower() in (".csv", ".tsv")):
        # One with a picture's name is about that picture. A sample submission's labels are made
        # up, and those that `predict` wrote are guesses.
        is_made_up = re.search("submi|sample.?sub", table.name.lower()) or is_marked(
            table, ANSWERS_MARK
        )
        if not is_made_up and table.with_suffix("") not in stems:
            with suppress(NoLabelsError):
                found[table] = label_tables.read(table, index, guesses)
    words = {table.name: {row.label for row in rows} - {""} for table, rows in found.items()}
    for one, other in pairwise(name for name in words if len(words[name]) > 1):
        if not words[one] & words[other]:
            raise UserError(f"{one} and {other} have no class in common. Name one with --data.")
    return _existing(some(list(words), 3), list(chain(*found.values()))), list(found)


def _existing(tables: str, rows: list[Row]) -> dict[Path, Row]:
    """One row for each picture that exists."""
    found: dict[Path, Row] = {}
    labels, missing = {row.label for row in rows}, []
    for row in rows:
        whole = re.sub(r"\.0+$", "", row.label)  # a column of numbers may have both 1 and 1.0
        row = row._replace(label=whole) if whole in labels else row
        if row.file.is_file():
            found[row.file] = _merged_row(found.get(row.file, row), row, f"{tables} lists")
        else:
            missing.append(row)
    if missing:
        names = some([row.file.name for row in missing], 3)
        text = f"{tables} lists {len(missing):,} pictures that are missing: {names}."
        kept = {identity(row.label) for row in found.values()}
        if lost := {r.label for r in missing if r.label and identity(r.label) not in kept}:
            raise UserError(f"{text} That leaves none of {some(sorted(lost), 5)}.")
        note(text)
    return found


def _merged_row(one: Row, other: Row, sources: str) -> Row:
    """What either says of a picture. They may not contradict each other."""
    for ours, theirs in zip(one[1:], other[1:], strict=True):
        if ours and theirs and identity(str(ours)) != identity(str(theirs)):
            raise UserError(f"{sources} {one.file} both as {ours} and as {theirs}.")
    return Row(
        one.file, one.label or other.label, one.split or other.split, one.group or other.group
    )


def _with_tables(rows: list[Row], listed: dict[Path, Row]) -> list[Row]:
    """The guesses and the tables as one. A table may have other words for the same classes."""
    both = [(row.label, listed[row.file].label) for row in rows if row.file in listed]
    pairs = {(ours, theirs) for ours, theirs in both if ours and theirs}
    ours, theirs = ({identity(pair[side]) for pair in pairs} for side in (0, 1))
    renamed = {}
    if pairs and not ours & theirs:
        if not label_tables.are_alike(*zip(*pairs, strict=True)):
            raise UserError(
                f"by their folders or names, the classes are {some(sorted(ours), 4)}, but a table "
                f"says {some(sorted(theirs), 4)}. To go by the table, name it with --data."
            )
        renamed = {theirs: ours for ours, theirs in sorted(pairs)}
        note(f"In the table, {some([f'{a} is {b}' for a, b in renamed.items()], 3)}.")
    joined = []
    for row in rows:
        other = listed.get(row.file, row)
        if row.file in listed:
            # A folder called train may hold the pictures of every split.
            row = row._replace(split="") if row.split == "train" and other.split else row
            other = other._replace(label=renamed.get(other.label, other.label))
        joined.append(_merged_row(row, other, "its folder and a table give"))
    return joined
