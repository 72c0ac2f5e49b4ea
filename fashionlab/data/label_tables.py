"""Read pictures' classes from a table beside them: in one column, or in a column for each."""

import csv
import io
import unicodedata
from pathlib import Path

from fashionlab.data.columns import LABEL_HEADERS, counts_rows, is_index
from fashionlab.data.csv_file import MISSING, separator_in
from fashionlab.data.files import DataFile
from fashionlab.data.layout import Entry, split_in
from fashionlab.errors import UserError, reported_as
from fashionlab.paths import ANSWERS_MARK, is_marked
from fashionlab.text import some

LARGEST = 50_000_000  # bytes: far more than a line for each picture allowed
CLASS_HEADERS = *LABEL_HEADERS, "category", "class_name", "class_id", "classid", "species", "breed"
SPLIT_HEADERS = ("split", "set", "subset", "usage")
type Found = dict[Path, tuple[str, str]]  # for each picture: its label, and the split of its table


def read(tables: list[Path], entries: list[Entry], may_guess: bool) -> Found:
    """With `may_guess`, a column may hold the labels though its name does not say so."""
    found: Found = {}
    for table in tables:
        # A sample submission's labels are made up, and those that `predict` wrote are guesses.
        if "submission" in table.name.lower() or is_marked(table, ANSWERS_MARK):
            continue
        for file, label, split in _labels(table, entries, may_guess):
            known, its_split = found.get(file, (label, ""))
            if known != label:
                raise UserError(f"{table} calls {file} {label}, but it is listed as {known} too.")
            found[file] = label, its_split or split
    return found


def _labels(table: Path, entries: list[Entry], may_guess: bool) -> list[tuple[Path, str, str]]:
    try:
        rows = _rows(table)
    except UserError:
        if may_guess:
            raise
        return []  # it may be about something else
    width = max(map(len, rows), default=0)
    rows = [row + [""] * (width - len(row)) for row in rows]
    files = _files_by_name(table, entries)

    def named(cell: str) -> list[Path]:
        parts = cell.lower().replace("\\", "/").split("/")
        return next(filter(None, (files.get("/".join(parts[-n:])) for n in (3, 2, 1))), [])

    def fit(at: int) -> tuple[int, bool, int, bool]:
        """How many pictures a column names. A count of rows may name 0.jpg and 1.jpg by chance."""
        cells = [row[at] for row in rows if named(row[at])]
        is_a_count = rows[0][at].lower() in ("", "index", "unnamed: 0")
        with_suffix = sum("." in cell for cell in set(cells))
        return with_suffix, bool(cells) and not is_a_count, len(set(cells)), not counts_rows(cells)

    file_at = max(range(width), key=fit, default=0)
    listing = [at for at, row in enumerate(rows) if named(row[file_at])]
    if width < 2 or not listing:
        return []
    above = [row for row in rows[: listing[0]] if row[file_at] and sum(map(bool, row)) > 1]
    header = above[0] if above else rows[0] if listing[0] else [""] * width
    body = [rows[at] for at in listing]
    pairs = []
    split_at = next((at for at, name in enumerate(header) if name.lower() in SPLIT_HEADERS), None)
    labels = _column(table, header, body, {file_at, split_at}, may_guess)
    for row, label in zip(body, labels, strict=False):
        name = row[file_at]
        file, *others = named(name)
        if others:
            raise UserError(f"{table}: {name} may be {file} or {others[0]}. Add its folder.")
        if label.lower() not in MISSING:
            pairs.append((file, label, split_in(table.stem if split_at is None else row[split_at])))
    return pairs


def _rows(table: Path) -> list[list[str]]:
    if table.stat().st_size > LARGEST:
        raise UserError(f"{table} is over 50 MB, the limit for a list of pictures.")
    text = unicodedata.normalize("NFC", DataFile(table).text(LARGEST))
    separator = separator_in(text[:2000])
    lines = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    with reported_as(lambda error: f"{table} cannot be read as a CSV: {error}."):
        return [[cell.strip() for cell in row] for row in lines if any(map(str.strip, row))]


def _files_by_name(table: Path, entries: list[Entry]) -> dict[str, list[Path]]:
    """The pictures that this table may speak of, under each name that it may give them."""
    near = [entry for entry in entries if entry.file.is_relative_to(table.parent)] or entries
    of_its_split = [e for e in near if split_in(table.stem) in map(split_in, e.folders)]
    files: dict[str, list[Path]] = {}
    for entry in of_its_split if split_in(table.stem) and of_its_split else near:
        parts = [unicodedata.normalize("NFC", part).lower() for part in entry.file.parts]
        for name in {Path(parts[-1]).stem, *("/".join(parts[-n:]) for n in (1, 2, 3))}:
            files.setdefault(name, []).append(entry.file)
    return files


def _column(
    table: Path, header: list[str], body: list[list[str]], taken: set[int | None], may_guess: bool
) -> list[str]:
    """Each row's label."""
    cells = {at: [row[at] for row in body] for at in range(len(header)) if at not in taken}
    for name in CLASS_HEADERS:
        for at in cells:
            if header[at].lower() == name:
                return cells[at]
    cells = {at: c for at, c in cells.items() if any(c) and not is_index(header[at].lower(), c)}
    has_marks = all(header[at] and set(c) <= {"0", "1", "0.0", "1.0"} for at, c in cells.items())
    if len(cells) < 2:
        return next(iter(cells.values()), []) if may_guess else []
    if not has_marks and not may_guess:
        return []
    if not has_marks:
        raise UserError(
            f"{table}: cannot tell which column holds the labels: "
            f"{some([header[at] or str(at + 1) for at in cells], 5)}. Name that one 'label'."
        )
    labels = []
    for row in body:
        marked = [header[at] for at in cells if float(row[at]) and header[at] != "Unlabeled"]
        if len(marked) > 1:
            raise UserError(f"{table} gives a picture several classes: {some(marked)}.")
        labels.append(marked[0] if marked else "")
    return labels
