"""Guess pictures' splits and labels from their folders and names. Refuse what has two readings."""

import functools
import re
from collections import Counter
from collections.abc import Iterable
from itertools import combinations
from pathlib import Path
from statistics import median

from fashionlab.data.classes import identity
from fashionlab.data.picture_table import ENDINGS, SPLITS, UNUSED, Row, split_in
from fashionlab.errors import UserError
from fashionlab.text import readable, some

STRANGERS = "strangers"  # where examples/sort_photos.py puts what it cannot sort
CONTAINERS = "images?|imgs?|jpegimages|data|annotations?|labels"
CAMERA = r"|img|image|dsc[nf]?|pxl|gopr|p|photo|pic|frame|screen ?shot.*|whatsapp.*|\d{4}.*"
type Folders = dict[Path, tuple[str, ...]]  # each picture's folders, but for its split's


def with_splits(rows: list[Row], folders: Folders) -> list[Row]:
    """Find the shallowest level of folders that are splits, and take it out of `folders`."""
    used = [row for row in rows if row.split != UNUSED]
    for depth in range(max((len(folders[row.file]) for row in used), default=0)):
        below = [folders[row.file][depth:] for row in used if len(folders[row.file]) > depth]
        splits = {names[0]: split_in(names[0]) for names in below}
        kinds, nested = Counter(splits.values()), {names[0] for names in below if names[1:]}
        trains = [name for name in splits if splits[name] == "train"]
        has_test = kinds["test"] or kinds["val"]
        # Among buses and boats, a folder called train is a class, as are two kinds of train.
        only_splits = not kinds[""] and len(kinds) == len(splits)
        train_is_a_split = any(name in nested or _is_only_a_split(name) for name in trains)
        if trains and (
            (has_test and (only_splits or train_is_a_split))
            or (only_splits and len(below) == len(used))
        ):
            return [_in_split(row, folders, depth, splits) for row in rows]
        if not trains and nested and all(map(splits.get, nested)):
            raise UserError(f"there is {some(sorted(splits), 5)}, and no folder for training.")
    return rows


def _in_split(row: Row, folders: Folders, depth: int, splits: dict[str, str]) -> Row:
    own = folders[row.file]
    folders[row.file] = own[:depth] + own[depth + 1 :]
    return row._replace(split=row.split or (own[depth:] and splits[own[depth]]) or UNUSED)


def _is_only_a_split(name: str) -> bool:
    pattern = f"({'|'.join(SPLITS.values())}){ENDINGS}"
    return bool(re.fullmatch(pattern, re.sub(r"[\W_\d]", "", name.lower())))


@functools.cache
def is_unsorted(name: str) -> bool:
    """Whether a folder's name says that its pictures have no class."""
    return name == STRANGERS or (_is_only_a_split(name) and split_in(name) == UNUSED)


def _training(rows: list[Row]) -> list[Row]:
    return [row for row in rows if row.split in ("", "train")]


def by_folder(rows: list[Row], folders: Folders) -> list[Row] | None:
    """The classes are the first folders in which the training pictures differ."""
    depth, inside = _first_difference([folders[row.file] for row in _training(rows)])
    if not inside:
        return None

    def label(row: Row) -> str:
        own = folders[row.file]
        if row.split in ("", "train"):
            return own[depth] if own[depth:] and identity(own[depth]) in inside else ""
        # A test set may be wrapped in more folders, or fewer.
        known = (name for name in own[depth:] + own if identity(name) in inside)
        return next(known, own[-1] if own else "")

    return _splits_from_labels([row._replace(label=readable(label(row))) for row in rows])


def _first_difference(paths: list[tuple[str, ...]]) -> tuple[int, dict[str, Counter[str]]]:
    """Its depth, and each of its folders' pictures, counted by their own subfolders."""
    for depth in range(max(map(len, paths), default=0)):
        inside: dict[str, Counter[str]] = {}
        for name, *deeper in (path[depth:] for path in paths if path[depth:]):
            inside.setdefault(identity(name), Counter())[identity(deeper[0]) if deeper else ""] += 1
        # A folder that holds all the others again is a second copy of the data.
        copies = [n for n in inside if 2 < len(inside) <= len(inside[n]) + 1]
        copies = [n for n in copies if inside.keys() - {n} <= inside[n].keys()]
        if len(copies) == 1:
            del inside[copies[0]]
        if len(inside) > 1:
            return depth, inside
    return 0, {}


def _splits_from_labels(rows: list[Row]) -> list[Row]:
    """Folders such as hat_train and hat_test are one class, in two splits."""

    def rest_of(label: str) -> str:
        rest = re.sub(r"[^-_ ]+", lambda word: "" if split_in(word[0]) else word[0], label)
        return rest.strip("-_ ")

    labels = {row.label for row in rows if row.label}
    if not all(map(split_in, labels)) or len(set(map(rest_of, labels))) == len(labels):
        return rows
    return [row._replace(label=rest_of(row.label), split=split_in(row.label)) for row in rows]


def by_name(rows: list[Row]) -> list[Row] | None:
    """As in cat.12.jpg, dog_7.jpg or Teachable Machine's Class 1-!-0.jpg."""

    def label(stem: str) -> str:
        if "-!-" in stem:
            return stem.rpartition("-!-")[0]
        start = re.match(r"[^.]+?(?=\.|[-_ (]+[a-f]*\d)|\D+(?=\d)", stem)
        return start[0] if start and not re.fullmatch(CAMERA, start[0].lower()) else ""

    rows = [row._replace(label=readable(label(row.file.stem))) for row in rows]
    counts = Counter(identity(row.label) for row in _training(rows))
    if len(counts) > 1 and all(map(_is_only_a_split, counts)):  # as in train_0.jpg and test_0.jpg
        return [row._replace(label="", split=row.split or split_in(row.label)) for row in rows]
    return rows if len(counts) > 1 and min(counts.values()) > 1 and "" not in counts else None


def check_names(rows: list[Row]) -> None:
    """A class's name might also run up to the last number in a file's name."""
    short = {identity(row.label) for row in _training(rows)}
    long = Counter(
        identity(re.sub(r"[-_ .(!]*\d+\)?$", "", row.file.stem)) for row in _training(rows)
    )
    if len(long) > len(short) and median(long.values()) > 1:
        raise _two_readings(short, long)


def check_folders(rows: list[Row], folders: Folders) -> None:
    """The folders that were taken for classes might be splits, batches or wrappers."""
    depth, inside = _first_difference([folders[row.file] for row in _training(rows)])
    divided = [
        subfolders for subfolders in inside.values() if len(subfolders) > 1 and "" not in subfolders
    ]
    are_numbered = len({re.sub(r"\d+", "", name) for name in inside}) == 1
    if divided and (are_numbered or len(divided) < len(inside)):
        raise _two_readings(inside, divided[0])
    for one, other in combinations([each for each in inside.values() if len(each) > 1][:100], 2):
        if len(shared := one.keys() & other.keys() - {""}) > 1:
            raise _two_readings(inside, shared)
    for name in inside:
        if (name != "train" and _is_only_a_split(name)) or re.fullmatch(CONTAINERS, name):
            raise UserError(f"is the folder {name} a class, as are {some(sorted(inside), 5)}?")
    if named := by_name(rows):
        pairs = {(folders[row.file][depth:][:1], row.label) for row in _training(named)}
        names = {name for _, name in pairs}
        is_mixed = (
            len(pairs) > len(names) if are_numbered else len(pairs) == len(names) * len(inside)
        )
        if is_mixed and len(names) > 1 and not any(map(str.isdigit, names)):
            raise _two_readings(inside, names)


def _two_readings(one: Iterable[str], other: Iterable[str]) -> UserError:
    return UserError(f"are the classes {some(sorted(one), 5)}, or {some(sorted(other), 5)}?")
