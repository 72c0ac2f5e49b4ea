"""Read a folder that holds a folder of pictures for each class."""

from collections import Counter
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from fashionlab.data import classes, copies
from fashionlab.data.checks import checked
from fashionlab.data.classes import identity
from fashionlab.data.dataset import Dataset, Split
from fashionlab.data.files import DataFile
from fashionlab.data.table import MAX_CLASSES, Label, Table
from fashionlab.errors import UserError, note
from fashionlab.pictures import features, finding, opening, pixels
from fashionlab.text import readable, some

MAX_PICTURES = 100_000
TRAINING = ("train", "training")
TESTING = ("test", "testing", "val", "valid", "validation")  # in order of preference


class Entry(NamedTuple):
    file: Path
    folder: Path  # its class's
    is_test: bool

    @property
    def label(self) -> str:
        return readable(self.folder.name)


def has_class_folders(place: Path) -> bool:
    return any(map(finding.has_pictures, finding.subfolders(place)))


def read(place: Path, listing: DataFile | None) -> Dataset:
    training, testing = _parts(place)
    entries = _entries(training, testing)
    _check_classes(entries, training)  # before the slow part, and again on what could be read
    entries, pictures = _read_pictures(entries)
    _check_classes(entries, training)

    folders = {entry.label: entry.folder for entry in reversed(entries)}
    labels = [Label(text, str(folder)) for text, folder in folders.items()]
    code_of = {text: code for code, text in enumerate(folders)}
    table = Table(pictures.images, labels, np.array([code_of[entry.label] for entry in entries]))
    found = classes.of(table, table, listing)
    pictures = Split(pictures.images, found.labels_of(table), pictures.files, pictures.thumbnails)

    notes = []
    is_test = np.array([entry.is_test for entry in entries])
    if not is_test.any():
        is_test = copies.held_out(pictures)
        notes.append("There are no test pictures, so a fifth of each class is held out.")
        if untrained := np.setdiff1d(pictures.labels, pictures.labels[~is_test]).tolist():
            raise _too_small(training, [found.written[label] for label in untrained])
    train, test = (pictures.take(np.flatnonzero(rows)) for rows in (~is_test, is_test))
    return checked(train, test, place, found, notes)


def _parts(place: Path) -> tuple[Path, Path | None]:
    """The folder of training classes, and that of test classes if there is one."""
    inside = {folder.name.lower(): folder for folder in finding.subfolders(place)}
    # One with no class folders in it is itself a class: of trains, perhaps.
    parts = {name: folder for name, folder in inside.items() if has_class_folders(folder)}
    training = next((parts[name] for name in TRAINING if name in parts), None)
    testing = next((parts[name] for name in TESTING if name in parts), None)
    if training is None:
        if testing:
            raise UserError(f"{place} has {testing.name}/, but no train/ with class folders in it.")
        return place, None
    for folder in inside.values():
        if folder not in (training, testing) and finding.has_pictures(folder):
            note(f"{folder} is unused.")
    if testing and not testing.name.lower().startswith("test"):
        note(f"{testing} serves as the test set.")
    return training, testing


def _entries(training: Path, testing: Path | None) -> list[Entry]:
    entries: list[Entry] = []
    for part in filter(None, (training, testing)):
        if loose := [file for file in finding.files_in(part) if finding.is_picture(file)]:
            note(f"Left out, being in no class's folder: {some([f.name for f in loose], 3)}.")
        for folder in finding.subfolders(part):
            if not finding.has_pictures(folder):
                note(f"Left out: {folder} holds no pictures.")
                continue
            files = islice(finding.walk(folder), MAX_PICTURES + 1)
            entries += [Entry(file, folder, part == testing) for file in files]
            if len(entries) > MAX_PICTURES:
                raise UserError(
                    f"{part} takes the count past {MAX_PICTURES:,} pictures, the limit. "
                    "Use a part of them."
                )
    return entries


def _check_classes(entries: list[Entry], training: Path) -> None:
    counts = Counter(identity(entry.label) for entry in entries if not entry.is_test)
    if not 2 <= len(counts) <= MAX_CLASSES:
        raise UserError(
            f"{training} has {len(counts):,} folder(s) of readable pictures. "
            f"Expected one for each class: 2 to {MAX_CLASSES}."
        )
    for entry in entries:
        if identity(entry.label) not in counts:
            raise UserError(
                f"{entry.folder} is a class of the test set only. "
                f"Give it pictures in {training} too, or move it away."
            )
    small = [entry.label for entry in entries if counts[identity(entry.label)] < 2]
    if small and not any(entry.is_test for entry in entries):
        raise _too_small(training, small)


def _too_small(place: Path, names: list[str]) -> UserError:
    return UserError(
        f"{place}: too few pictures of {some(names)} to split for training and test. "
        "A class needs at least 2 that are not copies. Add some, or move the folder away."
    )


def _read_pictures(entries: list[Entry]) -> tuple[list[Entry], Split]:
    """The entries that could be read, and their rows, as yet with no labels."""
    files = [entry.file for entry in entries]
    are_pixels = _are_all_small_and_grey(files)
    results = opening.each(pixels.as_it_is, files) if are_pixels else features.describe(files)
    kept, rows, thumbnails = [], [], []
    progress = tqdm(results, "Reading", len(files), unit=" pictures", delay=1, mininterval=1)
    for result, entry in zip(progress, entries, strict=True):
        if isinstance(result, UserError):
            progress.clear()
            note(f"Left out: {result}")
        else:
            kept.append(entry)
            rows.append(result.row)
            thumbnails.append(result.pixels)
    labels, files = np.zeros(len(kept), np.int64), [entry.file for entry in kept]
    return kept, Split(np.array(rows), labels, files, None if are_pixels else np.array(thumbnails))


def _are_all_small_and_grey(files: list[Path]) -> bool:
    for count, file in enumerate(files):
        try:
            if not pixels.is_small_and_grey(opening.opened(file)):
                if count > 10:
                    note(f"{file} is not grey and 28x28, so all count as photographs.")
                return False
        except UserError:
            continue  # it is named when it is read
    return True
