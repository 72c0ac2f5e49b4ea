"""Work out, from where each picture lies, whether it is for training or the test, and its class."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from fashionlab.data.classes import identity
from fashionlab.errors import UserError, note
from fashionlab.text import readable, some

SPLITS = {
    "train": "train(ing)?",
    "test": "test(ing)?|t10k",
    "val": "val(id|idation)?|dev|eval(uation)?",
}
ENDINGS = "(set|data|images|imgs|dir|folder|split|val)?"
TESTS = ("test", "val")  # in order of preference
CAMERA = re.compile(
    r"|img|image|dsc[nf]?|pxl|gopr|p|photo|pic|frame|screen ?shot.*|whatsapp.*|\d{4}.*"
)


class Entry(NamedTuple):
    file: Path
    folders: tuple[str, ...]  # from the top down to it, less the one that named its split
    split: str = "train"
    label: str = ""


def split_in(name: str) -> str:
    """The split that a name speaks of, as do seg_train, TestSet and valid, but not contest."""
    words = re.findall(r"t10k|[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    found = [
        split
        for split, word in SPLITS.items()
        if any(re.fullmatch(f"({word}){ENDINGS}", each.lower()) for each in words)
    ]
    return found[0] if len(found) == 1 or found == ["train", "val"] else ""


def with_splits(top: Path, entries: list[Entry]) -> list[Entry]:
    """Find the shallowest level of folders that are splits. Pictures outside those get none."""
    for depth in range(max(len(entry.folders) for entry in entries)):
        names = {entry.folders[depth] for entry in entries if len(entry.folders) > depth}
        splits = {name: split_in(name) for name in names}
        nested = {entry.folders[depth] for entry in entries if len(entry.folders) > depth + 1}
        kinds, nested_kinds = Counter(splits.values()), {splits[name] for name in nested}
        # Among buses and boats, a folder called train is a class, as are two kinds of train.
        stand_alone = not kinds[""] and len(kinds) == len(splits)
        has_rival = kinds["test"] or kinds["val"]
        hold_classes = "train" in nested_kinds and (has_rival or "" not in nested_kinds)
        if kinds["train"] and (stand_alone or hold_classes):
            return [_without(entry, depth, splits) for entry in entries]
        if not kinds["train"] and nested_kinds and "" not in nested_kinds:
            raise UserError(f"{top} has {some(sorted(nested))}, but no folder for training.")
    return entries


def _without(entry: Entry, depth: int, splits: dict[str, str]) -> Entry:
    split = splits[entry.folders[depth]] if len(entry.folders) > depth else ""
    return entry._replace(folders=entry.folders[:depth] + entry.folders[depth + 1 :], split=split)


def by_folder(top: Path, entries: list[Entry]) -> list[Entry] | None:
    """The classes are the first folders in which the training pictures differ."""
    training = [entry.folders for entry in entries if entry.split == "train"]
    for depth in range(max(map(len, training))):
        inside: dict[str, Counter[str]] = {}  # each folder's pictures, by its own subfolders
        for name, *deeper in (folders[depth:] for folders in training if len(folders) > depth):
            inside.setdefault(identity(name), Counter())[identity(deeper[0]) if deeper else ""] += 1
        if len(inside) > 1:
            break
    else:
        return None
    # A folder that holds all the others again is a second copy of the data.
    copies = [name for name in inside if inside.keys() - {name} <= inside[name].keys()]
    names = inside.keys() - (copies if len(copies) == 1 and len(inside) > 2 else [])
    largest = max(names, key=lambda name: inside[name].total())
    rest = sum(inside[name].total() for name in names - {largest})
    own = inside[largest]
    if len(own) > 1 and "" not in own and rest < min(own.values()):
        raise UserError(
            f"{top}: are the classes {some(sorted(names))}, or the folders in {largest}: "
            f"{some(sorted(own))}? Name {largest} with --data, or merge its folders."
        )

    def label(entry: Entry) -> str:
        if entry.split == "train":
            name = entry.folders[depth] if len(entry.folders) > depth else ""
            return name if identity(name) in names else ""
        # A test set may be wrapped in more folders, or fewer.
        known = (name for name in entry.folders[depth:] + entry.folders if identity(name) in names)
        return next(known, entry.folders[-1] if entry.folders else "")

    return [entry._replace(label=readable(label(entry))) for entry in entries]


def by_name(entries: list[Entry]) -> list[Entry] | None:
    """As in cat.12.jpg, dog_7.jpg or Teachable Machine's Class 1-!-0.jpg."""

    def label(stem: str) -> str:
        if "-!-" in stem:
            return stem.rpartition("-!-")[0]
        start = re.match(r"[^.]+?(?=\.|[-_ (]+[a-f]*\d)|\D+(?=\d)", stem)
        return start[0] if start and not CAMERA.fullmatch(start[0].lower()) else ""

    entries = [entry._replace(label=readable(label(entry.file.stem))) for entry in entries]
    counts = Counter(identity(entry.label) for entry in entries if entry.split == "train")
    return entries if len(counts) > 1 and min(counts.values()) > 1 and "" not in counts else None


def _parted(entries: list[Entry]) -> list[Entry]:
    """Classes such as hat_train and hat_test are one class, in two splits."""

    def rest_of(label: str) -> str:
        rest = re.sub(r"[^-_ ]+", lambda word: "" if split_in(word[0]) else word[0], label)
        return rest.strip("-_ ")

    labels = {entry.label for entry in entries if entry.label}
    if not all(map(split_in, labels)) or len(set(map(rest_of, labels))) == len(labels):
        return entries
    return [e._replace(label=rest_of(e.label), split=split_in(e.label)) for e in entries]


def chosen(top: Path, entries: list[Entry]) -> tuple[list[Entry], list[Entry]]:
    """The labelled pictures for training, and those for the test. It says what is left over."""
    entries = _parted(entries)
    training = [entry for entry in entries if entry.split == "train" and entry.label]
    classes, testing = {identity(entry.label) for entry in training}, []
    for split in TESTS:
        labelled = [entry for entry in entries if entry.split == split and entry.label]
        strays = [entry for entry in labelled if identity(entry.label) not in classes]
        # One name for them all, such as unknown/, is how unlabelled pictures are kept.
        if len(strays) == len(labelled) and len({entry.label for entry in strays}) < 2:
            continue
        if strays:
            raise UserError(
                f"{strays[0].file}: {strays[0].label} is a class of the test set only. "
                "Give it training pictures too, or move it away."
            )
        testing = labelled
        if split != "test":
            note(f"{_places(top, testing)} serves as the test set.")
        break
    used = {entry.file for entry in training + testing}
    if unused := [entry for entry in entries if entry.file not in used]:
        note(
            f"{_places(top, unused)} is unused ({len(unused):,} pictures): "
            "unlabelled, or outside the training and test sets."
        )
    return training, testing


def _places(top: Path, entries: list[Entry]) -> str:
    """A few names that cover these pictures."""
    folders = [entry.file.parent.relative_to(top) for entry in entries]
    shared = os.path.commonpath(folders)
    return shared or some(list(dict.fromkeys(e.file.relative_to(top).parts[0] for e in entries)), 3)
