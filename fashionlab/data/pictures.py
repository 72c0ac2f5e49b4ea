"""Read a folder of picture files into a checked Dataset."""

from collections import Counter
from contextlib import nullcontext, suppress
from itertools import islice
from pathlib import Path

import numpy as np
from tqdm import tqdm

from fashionlab.data import classes, finding, label_tables, layout
from fashionlab.data.checks import checked
from fashionlab.data.classes import identity
from fashionlab.data.dataset import Dataset, Split
from fashionlab.data.files import MAX_FILES, DataFile
from fashionlab.data.layout import Entry
from fashionlab.data.table import MAX_CLASSES, Label, Table
from fashionlab.encoders import framing, opening
from fashionlab.encoders.encoder import Encoder, Prepared
from fashionlab.encoders.pixels import Pixels, as_prepared
from fashionlab.errors import UserError, note
from fashionlab.text import some

LISTS = (".csv", ".tsv", ".txt", ".json")


class NoClassesError(UserError):
    """There are no pictures, or nothing says what they show."""


def read(top: Path, features: Encoder) -> Dataset:
    files = list(islice(finding.walk(top), MAX_FILES + 1))
    if len(files) > MAX_FILES:
        raise UserError(f"{top} is past the limit of {MAX_FILES:,} files. Use a part of them.")
    training, testing = layout.chosen(top, _labelled(top, files))
    listings = [file for file in files if file.name.lower() == classes.LISTING]
    listing = DataFile(min(listings, key=lambda file: len(file.parts))) if listings else None
    folders = {entry.file.parent for entry in training + testing}
    others = [f for f in files if f.parent in folders and not finding.is_picture(f)]
    if names := [file.name for file in others if file.suffix.lower() not in LISTS]:
        note(f"Left out, not being pictures: {some(names, 3)}.")

    # Before the slow part, and again on what could be read.
    counts = Counter(identity(entry.label) for entry in _enough(top, training))
    written = classes.of([_table(training, np.zeros((0, 0)))], listing).written
    listed = [f"{name} {counts[identity(name)]:,}" for name in written]
    note(f"Training pictures of {len(listed)} classes: {some(listed, MAX_CLASSES)}.")
    encoder, entries, prepared = _prepared(training + testing, features)
    _enough(top, [entry for entry in entries if entry.split == "train"])

    table = _table(entries, np.array([each.row for each in prepared]))
    found = classes.of([table], listing)
    hashes, groups = np.array([each.content_hash for each in prepared]), encoder.groups(prepared)
    rows = Split(table.images, found.labels_of(table), [e.file for e in entries], hashes, groups)
    is_test = np.array([entry.split != "train" for entry in entries])
    if isinstance(encoder, Pixels):
        encoder.style = framing.ImageStyle(found.are_clothes)
    dataset = checked(rows.take(~is_test), rows.take(is_test), top, found, encoder)
    if (count := len(np.unique(rows.groups))) < len(rows):
        dataset.notes.append(f"{len(rows):,} photographs of about {count:,} different things.")
    return dataset


def _labelled(top: Path, files: list[Path]) -> list[Entry]:
    entries = [Entry(f, f.parent.relative_to(top).parts) for f in files if finding.is_picture(f)]
    if not entries:
        names = [str(file.relative_to(top)) for file in files]
        raise NoClassesError(f"It holds no pictures{', only ' + some(names, 5) if names else ''}.")
    tables = [file for file in files if file.suffix.lower() in (".csv", ".tsv")]
    split = layout.with_splits(top, entries)
    placed, named = layout.by_folder(top, split), layout.by_name(split)
    if not (listed := label_tables.read(tables, entries, may_guess=False)):
        placed = placed or named
        with suppress(UserError) if placed else nullcontext():  # a table of credits, perhaps
            listed = label_tables.read(tables, entries, may_guess=True)
    if not (placed or listed):
        names = [str(entry.file.relative_to(top)) for entry in entries]
        raise NoClassesError(
            f"Nothing gives two or more classes to its {len(names):,} pictures ({some(names, 3)}). "
            "Put them in a folder for each class, list them in a CSV, or name them as cat.1.jpg."
        )

    # A table may repeat what the folders say, in other words or behind a picture that was moved.
    pairs = {(e.label, listed[e.file][0]) for e in placed or [] if e.file in listed and e.label}
    ours, theirs = ({identity(pair[side]) for pair in pairs} for side in (0, 1))
    if not (ours & theirs or len(pairs) == len(ours) == len(theirs)):
        raise UserError(
            f"{top}: by their folders or names, the classes are {some(sorted(ours), 4)}, "
            f"but a table says {some(sorted(theirs), 4)}. "
            "Move the table away, or put the pictures in one folder and head its column 'label'."
        )
    found, renamed = [], {label: folder for folder, label in pairs if not ours & theirs}
    for entry in placed or split:
        label, part = listed.get(entry.file, ("", ""))
        part = part if part and split is entries else entry.split
        found.append(entry._replace(label=entry.label or renamed.get(label, label), split=part))
    return found


def _enough(top: Path, training: list[Entry]) -> list[Entry]:
    names = list({identity(entry.label): entry.label for entry in training}.values())
    if not 2 <= len(names) <= MAX_CLASSES:
        raise UserError(
            f"{top} has readable training pictures of {len(names):,} class(es): {some(names)}. "
            f"Expected 2 to {MAX_CLASSES}."
        )
    return training


def _table(entries: list[Entry], rows: np.ndarray) -> Table:
    places = {entry.label: str(entry.file) for entry in reversed(entries)}
    code_of = {text: code for code, text in enumerate(places)}
    codes = np.array([code_of[entry.label] for entry in entries])
    return Table(rows, [Label(*pair) for pair in places.items()], codes)


def _prepared(
    entries: list[Entry], features: Encoder
) -> tuple[Encoder, list[Entry], list[Prepared]]:
    """The encoder that suits these pictures, those that could be read, and their rows."""
    files = [entry.file for entry in entries]
    small = _as_pixels(files)
    results = features.prepare(files) if small is None else small
    progress = tqdm(results, "Reading", len(files), False, unit=" pictures", delay=1, disable=None)
    kept, prepared = [], []
    for result, entry in zip(progress, entries, strict=True):
        if isinstance(result, UserError):
            progress.clear()
            note(f"Left out: {result}")
        else:
            kept.append(entry)
            prepared.append(result)
    return features if small is None else Pixels(), kept, prepared


def _as_pixels(files: list[Path]) -> list[Prepared | UserError] | None:
    """Their rows, if all that can be read are grey and 28x28."""
    results: list[Prepared | UserError] = []
    for file in files:
        try:
            colours = opening.opened(file)
        except UserError as error:
            results.append(error)
            continue
        if not framing.is_small_and_grey(colours):
            if len(results) > 10:
                note(f"{file} is not grey and 28x28, so all count as photographs.")
            return None
        results.append(as_prepared(colours[..., 0].copy()))
    return results
