"""data_prep.py --list: write the table of pictures, for the user to see and to correct."""

from itertools import count
from pathlib import Path

import numpy as np

from fashionlab.data import picture_table, pictures, reading, sources
from fashionlab.data.dataset import Dataset
from fashionlab.data.layout import Layout, LayoutError
from fashionlab.data.picture_table import Row
from fashionlab.errors import UserError, note
from fashionlab.paths import write_replaceable


def write_listing(source: str | None, features: str, table: Path) -> None:
    if table.suffix.lower() != ".csv":
        raise UserError("--list writes a CSV, so its name must end in .csv.")
    cause = ""
    try:
        layout = reading.locate(sources.find(source).place)
    except LayoutError as error:
        if not error.layout.rows:
            raise
        layout, cause = error.layout, error.cause
    if not isinstance(layout, Layout):
        raise UserError("--list is for picture files, and this data is a table of pixels already.")

    _write(table, layout, layout.rows)  # at once, since the groups need every picture read
    if not cause:
        try:
            _write(
                table, layout, _completed(layout, pictures.read(layout, sources.encoder(features)))
            )
        except UserError as error:
            cause = error.cause if isinstance(error, LayoutError) else str(error)
    if cause:
        note(f"Warning: {cause} The table is a first guess, with no groups: check every column.")
    print(f"Table of {len(layout.rows):,} pictures saved: {table}")
    print(f"Correct it as you like, and train with --data {table}")


def _write(table: Path, layout: Layout, rows: list[Row]) -> None:
    rows = [row._replace(file=layout.disk.origin(row.file)) for row in rows]
    rows = [row._replace(split=row.split or "train") for row in rows]
    write_replaceable(table, picture_table.content(table, rows))


def _completed(layout: Layout, dataset: Dataset) -> list[Row]:
    """With the classes' final names, and a number for each group that was found."""
    both = dataset.train, dataset.test
    found = {file: group for s in both for file, group in zip(s.files, s.groups, strict=True)}
    shared = set(np.intersect1d(dataset.train.groups, dataset.test.groups))
    names = {found[row.file]: row.group for row in layout.rows if row.group and row.file in found}
    taken = {row.group for row in layout.rows}
    numbers = (str(number) for number in count(1) if str(number) not in taken)
    rows = []
    for row in layout.rows:
        # A group on both sides is left empty, so that it is found and reported again.
        if not row.group and row.file in found and found[row.file] not in shared:
            if found[row.file] not in names:
                names[found[row.file]] = next(numbers)
            row = row._replace(group=names[found[row.file]])
        if layout.listing and (label := dataset.classes.find(row.label)) is not None:
            row = row._replace(label=dataset.classes.names[label])
        rows.append(row)
    return rows
