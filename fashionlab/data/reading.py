"""Find the data in a folder, a zip or a file, and read it into a Dataset."""

import json
import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from fashionlab import cache
from fashionlab.arrays import Hashes, row_hashes
from fashionlab.data import classes, csv_file, finding, idx, layout, npz, picture_table, pictures
from fashionlab.data.columns import NoPixelsError
from fashionlab.data.dataset import Dataset, Split
from fashionlab.data.files import ZIPS, DataFile, contents
from fashionlab.data.layout import Layout, NoClassesError
from fashionlab.data.picture_table import split_in
from fashionlab.data.table import Label, Table
from fashionlab.encoders.encoder import Encoder
from fashionlab.encoders.framing import ImageStyle
from fashionlab.encoders.pixels import Pixels
from fashionlab.errors import UserError, explain
from fashionlab.paths import checksum

READER_VERSION = 6  # raise it when a reader changes its verdict on any file, since they are cached
CSV_NAMES = ("fashion-mnist_train.csv", "fashion-mnist_test.csv")
IDX_NAMES = (
    "train-images-idx3-ubyte",
    "train-labels-idx1-ubyte",
    "t10k-images-idx3-ubyte",
    "t10k-labels-idx1-ubyte",
)
_USUAL = r"(fashion[-_ ]?mnist[-_ ])?{}( ?\(\d+\))?\.[ct]sv"  # a browser numbers a second download
_TRAIN, _TEST = r".*train.*", r".*((?<!la)(?<!con)test|t10k).*"  # but not "latest" or "contest"
_VALIDATION = r"(.*[-_ ])?val(id|idation)?"
_IMAGES, _LABELS = r"images[-.]idx3-ubyte", r"labels[-.]idx1-ubyte"

type Reader = Callable[..., Any]
# Each form: its reader, and a pattern for each file, training files first. The first that fits is
# taken. CSV leads, as in the tutorial: Kaggle's archive holds both. Workbooks are found only to be
# refused by name.
FORMS: list[tuple[Reader, list[str]]] = [
    (csv_file.read, [_USUAL.format("train"), _USUAL.format("test")]),
    (idx.read, [name.replace("-idx", "[-.]idx") for name in IDX_NAMES]),
    (csv_file.read, [_TRAIN + r"\.[ct]sv", _TEST + r"\.[ct]sv"]),
    (idx.read, [_TRAIN + _IMAGES, _TRAIN + _LABELS, _TEST + _IMAGES, _TEST + _LABELS]),
    (npz.read_split, [_TRAIN + r"\.npz", _TEST + r"\.npz"]),
    (csv_file.read, [_TRAIN + r"\.[ct]sv", _VALIDATION + r"\.[ct]sv"]),
    (npz.read_split, [_TRAIN + r"\.npz", _VALIDATION + r"\.npz"]),
    (csv_file.read, [_TRAIN + r"\.(xlsx?|csv)", _TEST + r"\.(xlsx?|csv)"]),
]


def read(place: Path, features: Encoder) -> Dataset:
    """`features` is the encoder to use if these are photographs."""
    found = locate(place)
    return found if isinstance(found, Dataset) else pictures.read(found, features)


def locate(place: Path) -> Dataset | Layout:
    """Tables of pixels, read, or else the table of picture files."""
    if picture_table.is_ours(place):
        return layout.of_table(place)
    files, failure = _listing(place)
    listing = next((file for file in files if file.name == classes.LISTING), None)
    tables = [file for file in files if file.name.endswith((".csv", ".tsv", ".npz"))]
    try:
        if parts := _find(files):
            return _read_tables(*parts, listing)
        if place.is_file() and len(tables) == 1:
            return _read_alone(tables[0], listing)
    except NoPixelsError as error:
        failure = error  # a list of the picture files beside it, perhaps
    if place.is_file() and place.suffix.lower() not in ZIPS:
        if not failure:
            raise UserError(f"{place} is not a CSV, an .npz or a zip. Name its folder.")
        try:
            return layout.of_table(place)
        except UserError as error:
            raise UserError(f"{failure} As a list of pictures: {error}") from error

    try:
        return layout.of_folder(place)
    except NoClassesError as error:
        start = failure or f"{place} lacks {_lacking(files)}."
        failure = NoClassesError(f"{start} {error.cause}", error.layout)
    # A folder may only wrap the data. A lone train.csv is refused, since its test is missing.
    inside = [path for path in place.glob("[!._]*") if not path.is_symlink()]
    with suppress(NoClassesError, NoPixelsError):
        if len(tables) == 1 and not (tables[0].name.endswith("sv") and split_in(tables[0].name)):
            return _read_alone(tables[0], listing)
        if len(inside) == 1 and (inside[0].is_dir() or inside[0].suffix.lower() in ZIPS):
            return locate(inside[0])
    raise failure


def _read_alone(file: DataFile, listing: DataFile | None) -> Dataset:
    reader = npz.read if file.name.endswith(".npz") else csv_file.read
    return _read_tables(reader, [[file]], listing)


def _read_tables(reader: Reader, copies: list[list[DataFile]], listing: DataFile | None) -> Dataset:
    files = [file for role in copies for file in role]
    tables, hashes = _cached(files, partial(_parsed, reader, copies))
    found = classes.of(tables, listing)
    train, *test = (
        Split(table.images, found.labels_of(table), content_hash=content_hash)
        for table, content_hash in zip(tables, hashes, strict=True)
    )
    encoder = Pixels(ImageStyle(found.are_clothes))
    folder = Path(os.path.commonpath([file.path.parent.resolve() for file in files]))
    dataset = Dataset(train, test[0] if test else train.take(slice(0)), folder, found, encoder)
    for name, table in zip(("Training", "Test"), tables, strict=False):
        if table.remark:
            dataset.notes.append(f"{name} data: {table.remark}")
    return dataset


def _cached(
    files: list[DataFile], parse: Callable[[], list[Table]]
) -> tuple[list[Table], list[Hashes]]:
    """The tables in these files, and their rows' hashes."""
    digests = {path: checksum(path) for path in {file.path for file in files}}
    entry = cache.entry("parsed", READER_VERSION, [(str(f), digests[f.path]) for f in files])
    if not (arrays := cache.load(entry)):
        tables = parse()
        arrays = {"words": np.array(json.dumps([(each.labels, each.remark) for each in tables]))}
        for at, table in enumerate(tables):
            arrays |= {f"images{at}": table.images, f"codes{at}": table.codes}
            arrays[f"hashes{at}"] = row_hashes(table.images)
        cache.store(entry, **arrays)
        cache.keep_latest(entry.parent, 6)
    tables = []
    for at, (labels, remark) in enumerate(json.loads(str(arrays["words"]))):
        labels = [Label(*each) for each in labels]
        tables.append(Table(arrays[f"images{at}"], labels, arrays[f"codes{at}"], remark))
    return tables, [arrays[f"hashes{at}"] for at in range(len(tables))]


def _parsed(reader: Reader, copies: list[list[DataFile]]) -> list[Table]:
    if len(copies) == 1:
        return npz.read(copies[0][0]) if reader is npz.read else [reader(copies[0][0])]
    half = len(copies) // 2
    test_reader = partial(reader, like=copies[0][0]) if reader is csv_file.read else reader
    return [_read_copies(reader, copies[:half]), _read_copies(test_reader, copies[half:])]


def _read_copies(reader: Reader, copies: list[list[DataFile]]) -> Table:
    """A file often lies beside its packed copy. That is no choice to make if they agree."""
    first, *others = product(*copies)
    table: Table = reader(*first)
    for files in others:
        with suppress(UserError):
            if _agree(table, reader(*files)):
                continue
        raise _two_candidates(*next(p for p in zip(first, files, strict=True) if p[0] != p[1]))
    return table


def _agree(one: Table, other: Table) -> bool:
    return (
        np.array_equal(one.images, other.images)
        and np.array_equal(one.codes, other.codes)
        and [label.text for label in one.labels] == [label.text for label in other.labels]
    )


def _two_candidates(one: DataFile, other: DataFile) -> UserError:
    return UserError(f"two candidates for the same data: {one} and {other}. Move one of them away.")


def _roles(files: list[DataFile], patterns: list[str]) -> list[list[DataFile]]:
    """The files that each pattern fits. A name that fits two, like train_test.csv, fits none."""
    roles = [[file for file in files if re.fullmatch(pattern, file.name)] for pattern in patterns]
    return [[file for file in role if sum(file in r for r in roles) == 1] for role in roles]


def _find(files: list[DataFile]) -> tuple[Reader, list[list[DataFile]]] | None:
    for reader, patterns in FORMS:
        if all(roles := _roles(files, patterns)):
            for first, *others in roles:
                if rivals := [other for other in others if other.name != first.name]:
                    raise _two_candidates(first, rivals[0])
            return reader, roles
    return None


def _lacking(files: list[DataFile]) -> str:
    for _, patterns in FORMS:
        if any(roles := _roles(files, patterns)):
            names = CSV_NAMES if len(roles) == len(CSV_NAMES) else IDX_NAMES
            return " and ".join(name for name, role in zip(names, roles, strict=True) if not role)
    return "a table of images (CSV, IDX or .npz), or pictures of several classes"


def _listing(place: Path) -> tuple[list[DataFile], UserError | None]:
    """The files at hand, and why a zip would not open: it matters only if data is missing."""
    if place.is_file():
        return contents(place), None
    files, unreadable = [], None
    splits = [path for path in sorted(place.iterdir()) if split_in(path.name)]
    for folder in (place, place / "raw", *sorted(place.glob("*MNIST/raw")), *splits):
        ours = finding.run_in(folder)
        paths = folder.iterdir() if folder.is_dir() else []
        for path in sorted(p for p in paths if not finding.is_picture(p) and p.is_file()):
            try:
                # Not one that is hidden, Excel's lock, or a result of ours.
                if not path.name.startswith((".", "~$")) and path.name not in ours:
                    files += contents(path)
            except (UserError, OSError) as error:
                unreadable = UserError(explain(error))
    return sorted(files, key=lambda file: bool(file.member)), unreadable  # loose files first
