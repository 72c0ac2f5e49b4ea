"""Find the data in a folder, a zip or a file, and read it into a checked Dataset."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from fashionlab import cache
from fashionlab.arrays import row_hashes
from fashionlab.data import classes, csv_file, idx, npz, pictures
from fashionlab.data.checks import checked
from fashionlab.data.columns import NoPixelsError
from fashionlab.data.dataset import Dataset, Split
from fashionlab.data.files import ZIPS, DataFile, contents, unpacked
from fashionlab.data.layout import split_in
from fashionlab.data.table import Label, Table
from fashionlab.encoders.encoder import Encoder
from fashionlab.encoders.framing import Look
from fashionlab.encoders.pixels import Pixels
from fashionlab.errors import UserError, explain
from fashionlab.paths import checksum

READER_VERSION = 3  # raise it when a reader changes its verdict on any file, since they are cached
CSV_NAMES = ("fashion-mnist_train.csv", "fashion-mnist_test.csv")
IDX_NAMES = (
    "train-images-idx3-ubyte",
    "train-labels-idx1-ubyte",
    "t10k-images-idx3-ubyte",
    "t10k-labels-idx1-ubyte",
)
_USUAL = r"(fashion[-_ ]?mnist[-_ ])?{}( ?\(\d+\))?\.[ct]sv"  # a browser numbers a second download
_TRAIN, _TEST = r".*train.*", r".*((?<!la)(?<!con)test|t10k).*"  # but not "latest" or "contest"
_IMAGES, _LABELS = r"images[-.]idx3-ubyte", r"labels[-.]idx1-ubyte"

Reader = Callable[..., Any]
# Each form: its reader, and a pattern for each file, training files first. The first that fits is
# taken. CSV leads, as in the tutorial: Kaggle's archive holds both. Workbooks are found only to be
# refused by name.
FORMS: list[tuple[Reader, list[str]]] = [
    (csv_file.read_labelled, [_USUAL.format("train"), _USUAL.format("test")]),
    (idx.read, [name.replace("-idx", "[-.]idx") for name in IDX_NAMES]),
    (csv_file.read_labelled, [_TRAIN + r"\.[ct]sv", _TEST + r"\.[ct]sv"]),
    (idx.read, [_TRAIN + _IMAGES, _TRAIN + _LABELS, _TEST + _IMAGES, _TEST + _LABELS]),
    (csv_file.read_labelled, [_TRAIN + r"\.[ct]sv", r"(.*[-_ ])?val(id|idation)?\.[ct]sv"]),
    (csv_file.read_labelled, [_TRAIN + r"\.(xlsx?|csv)", _TEST + r"\.(xlsx?|csv)"]),
]


def read(place: Path, features: Encoder) -> Dataset:
    """`features` is the encoder to use if these are photographs."""
    files, failure = _listing(place)
    listing = next((file for file in files if file.name == classes.LISTING), None)
    try:
        if parts := _find(files) or _alone(place, files):
            return _read_tables(*parts, listing)
    except NoPixelsError as error:
        failure = error  # a list of the picture files beside it, perhaps
    if place.is_file() and place.suffix.lower() not in ZIPS:
        raise failure or UserError(
            f"{place} is not a CSV, an .npz or a zip. Name the data's folder."
        )

    packed = {file.path for file in files if file.member}
    try:
        if place.is_file() or (len(packed) == 1 and len(list(place.glob("[!.]*"))) == 1):
            return pictures.read(unpacked(packed.pop() if packed else place), features)
        return pictures.read(place, features)
    except pictures.NoClassesError as error:
        inside = list(place.glob("[!._]*"))
        if len(inside) == 1 and inside[0].is_dir() and not inside[0].is_symlink():
            with suppress(pictures.NoClassesError):
                return read(inside[0], features)
        start = failure or f"{place} lacks {_lacking(files)}."
        raise pictures.NoClassesError(f"{start} {error}") from None


def _alone(place: Path, files: list[DataFile]) -> tuple[Reader, list[list[DataFile]]] | None:
    """One file that holds all the data. Left alone in a folder, a train.csv lacks its test."""
    tables = [file for file in files if file.name.endswith((".csv", ".tsv", ".npz"))]
    if len(tables) != 1 or (
        place.is_dir() and tables[0].name[-1] == "v" and split_in(tables[0].name)
    ):
        return None
    return npz.read if tables[0].name.endswith(".npz") else csv_file.read_labelled, [tables]


def _read_tables(reader: Reader, copies: list[list[DataFile]], listing: DataFile | None) -> Dataset:
    files = [file for role in copies for file in role]
    digests = {path: checksum(path) for path in {file.path for file in files}}
    entry = cache.entry("parsed", READER_VERSION, [(str(f), digests[f.path]) for f in files])
    if not (arrays := cache.load(entry)):
        tables = _parsed(reader, copies)
        arrays = {"words": np.array(json.dumps([(each.labels, each.remark) for each in tables]))}
        for at, table in enumerate(tables):
            arrays |= {f"images{at}": table.images, f"codes{at}": table.codes}
            arrays[f"hashes{at}"] = row_hashes(table.images)
        cache.store(entry, **arrays)
        cache.keep_latest(entry.parent, 6)

    tables = [
        Table(
            arrays[f"images{at}"], [Label(*each) for each in labels], arrays[f"codes{at}"], remark
        )
        for at, (labels, remark) in enumerate(json.loads(str(arrays["words"])))
    ]
    found = classes.of(tables, listing)
    train, *test = (
        Split(table.images, found.labels_of(table), known_as=arrays[f"hashes{at}"])
        for at, table in enumerate(tables)
    )
    encoder = Pixels(Look(found.are_clothes))
    dataset = checked(train, test[0] if test else None, files[0].path.parent, found, encoder)
    for name, table in zip(("Training", "Test"), tables, strict=False):
        if table.remark:
            dataset.notes.append(f"{name} data: {table.remark}")
    return dataset


def _parsed(reader: Reader, copies: list[list[DataFile]]) -> list[Table]:
    if len(copies) == 1:
        return npz.read(copies[0][0]) if reader is npz.read else [reader(copies[0][0])]
    half = len(copies) // 2
    test_reader = partial(reader, like=copies[0][0]) if half == 1 else reader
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
    for folder in (place, place / "raw", *sorted(place.glob("*MNIST/raw"))):  # as torchvision's
        for path in sorted(filter(Path.is_file, folder.iterdir())) if folder.is_dir() else []:
            try:
                if not path.name.startswith((".", "~$")):  # hidden, or Excel's lock
                    files += contents(path)
            except (UserError, OSError) as error:
                unreadable = UserError(explain(error))
    return sorted(files, key=lambda file: bool(file.member)), unreadable  # loose files first
