"""Find the training and test files in a folder, and read them into a checked Dataset."""

import re
from collections.abc import Callable
from contextlib import suppress
from itertools import product
from pathlib import Path

import numpy as np

from fashionlab.data import cache, classes, csv_file, idx
from fashionlab.data.checks import checked
from fashionlab.data.columns import NoPixelsError
from fashionlab.data.dataset import Dataset, Split
from fashionlab.data.files import DataFile, contents
from fashionlab.data.table import Table
from fashionlab.errors import UserError, explain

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

Reader = Callable[..., Table]
# Each form: its reader, and a pattern for each file, training files first. The first that fits is
# taken. CSV leads, as in the tutorial: Kaggle's archive holds both. Workbooks are found only to be
# refused by name.
FORMS: list[tuple[Reader, list[str]]] = [
    (csv_file.read_labelled, [_USUAL.format("train"), _USUAL.format("test")]),
    (idx.read, [name.replace("-idx", "[-.]idx") for name in IDX_NAMES]),
    (csv_file.read_labelled, [_TRAIN + r"\.[ct]sv", _TEST + r"\.[ct]sv"]),
    (idx.read, [_TRAIN + _IMAGES, _TRAIN + _LABELS, _TEST + _IMAGES, _TEST + _LABELS]),
    (csv_file.read_labelled, [_TRAIN + r"\.(xlsx?|csv)", _TEST + r"\.(xlsx?|csv)"]),
]


def read(place: Path) -> Dataset:
    """The data in a folder or a zip."""
    files, unreadable = _listing(place)
    listing = next((file for file in files if file.name == classes.LISTING), None)
    try:
        if found := _find(files):
            return _read_tables(*found, listing)
        failure = unreadable or UserError(f"{place} lacks {_lacking(files)}.")
    except NoPixelsError as error:
        failure = error  # a list of the picture files beside it, perhaps

    from fashionlab.data import photos  # Pillow is slow to import

    if place.is_dir() and photos.has_class_folders(place):
        return photos.read(place, listing)
    raise failure


def _read_tables(reader: Reader, copies: list[list[DataFile]], listing: DataFile | None) -> Dataset:
    files = [file for role in copies for file in role]
    key, folder = cache.key([*files, listing] if listing else files), files[0].path.parent
    if dataset := cache.load(key, folder):
        return dataset
    half = len(copies) // 2
    train, test = _read_copies(reader, copies[:half]), _read_copies(reader, copies[half:])
    found = classes.of(train, test, listing)
    remarks = {"Training": train.remark, "Test": test.remark}
    dataset = checked(
        Split(train.images, found.labels_of(train)),
        Split(test.images, found.labels_of(test)),
        folder,
        found,
        notes=[f"{name} file: {remark}" for name, remark in remarks.items() if remark],
    )
    cache.store(key, dataset)
    return dataset


def _read_copies(reader: Reader, copies: list[list[DataFile]]) -> Table:
    """A file often lies beside its packed copy. That is no choice to make if they agree."""
    first, *others = product(*copies)
    table = reader(*first)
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
    return (
        "a training and a test CSV, the four IDX files, "
        "or an unpacked folder of pictures for each class"
    )


def _listing(place: Path) -> tuple[list[DataFile], UserError | None]:
    """The files at hand, and why a zip would not open: it matters only if data is missing."""
    if place.is_file():
        if place.suffix.lower() != ".zip":
            raise UserError(
                f"{place} is one file. Name the folder with the training and test data."
            )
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
