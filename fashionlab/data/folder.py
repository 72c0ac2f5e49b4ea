"""Find the training and test files in a folder, and read them into a checked Dataset."""

import re
from collections.abc import Callable
from contextlib import suppress
from itertools import product
from pathlib import Path

from fashionlab.console import UserError, explain
from fashionlab.data import cache, csv_file, idx
from fashionlab.data.dataset import Dataset, Split, check_separate
from fashionlab.data.files import DataFile, contents

CSV_NAMES = ("fashion-mnist_train.csv", "fashion-mnist_test.csv")
IDX_NAMES = (
    "train-images-idx3-ubyte",
    "train-labels-idx1-ubyte",
    "t10k-images-idx3-ubyte",
    "t10k-labels-idx1-ubyte",
)
_STEM = r"(fashion[-_ ]?mnist[-_ ])?{}( ?\(\d+\))?"  # a browser numbers a second download

# Each form: its reader, and a pattern for each file, training files first. CSV leads, as in the
# tutorial: Kaggle's archive holds both forms. Workbooks are found only to be refused by name.
FORMS: list[tuple[Callable[..., Split], list[str], tuple[str, ...]]] = [
    (csv_file.read_split, [_STEM.format(s) + r"\.[ct]sv" for s in ("train", "test")], CSV_NAMES),
    (idx.read_split, [name.replace("-idx", "[-.]idx") for name in IDX_NAMES], IDX_NAMES),
    (
        csv_file.read_split,
        [_STEM.format(s) + r"\.(xlsx?|csv)" for s in ("train", "test")],
        CSV_NAMES,
    ),
]


def read(place: Path) -> Dataset:
    """The data in a folder or a zip."""
    reader, copies = _find(place)
    key = cache.key([file for role in copies for file in role])
    splits = cache.load(key)
    if splits is None:
        half = len(copies) // 2
        splits = _read_copies(reader, copies[:half]), _read_copies(reader, copies[half:])
        check_separate(*splits, place)
        cache.store(key, *splits)
    return Dataset(*splits, folder=copies[0][0].path.parent.resolve())


def _read_copies(reader: Callable[..., Split], copies: list[list[DataFile]]) -> Split:
    """A file often lies beside its packed copy. That is no choice to make if they agree."""
    first, *others = product(*copies)
    split = reader(*first)
    for files in others:
        with suppress(UserError):
            if reader(*files).fingerprint == split.fingerprint:
                continue
        raise _two_candidates(*next(p for p in zip(first, files, strict=True) if p[0] != p[1]))
    return split


def _two_candidates(one: DataFile, other: DataFile) -> UserError:
    return UserError(f"two candidates for the same data: {one} and {other}. Move one of them away.")


def _find(place: Path) -> tuple[Callable[..., Split], list[list[DataFile]]]:
    files, unreadable = _listing(place)
    lacking = CSV_NAMES[0] + " and " + CSV_NAMES[1] + ", or the four IDX files"
    for reader, patterns, names in FORMS:
        roles = [[f for f in files if re.fullmatch(pattern, f.name)] for pattern in patterns]
        if all(roles):
            for first, *others in roles:
                if rivals := [other for other in others if other.name != first.name]:
                    raise _two_candidates(first, rivals[0])
            return reader, roles
        if any(roles):
            lacking = " and ".join(n for n, role in zip(names, roles, strict=True) if not role)
    raise unreadable or UserError(f"{place} lacks {lacking}.")


def _listing(place: Path) -> tuple[list[DataFile], UserError | None]:
    """The files at hand, and why a zip would not open: it matters only if data is missing."""
    if place.is_file():
        if place.suffix.lower() != ".zip":
            raise UserError(
                f"{place} is one file. Name the folder with the training and test data."
            )
        return contents(place), None
    files, unreadable = [], None
    for folder in (place, place / "raw", place / "FashionMNIST" / "raw"):  # torchvision's layout
        for path in sorted(filter(Path.is_file, folder.iterdir())) if folder.is_dir() else []:
            try:
                files += contents(path)
            except (UserError, OSError) as error:
                unreadable = UserError(explain(error))
    return sorted(files, key=lambda file: bool(file.member)), unreadable  # loose files first
