"""From the table of pictures to a Dataset: choose the rows, read them, and group them."""

import os
from collections import Counter
from pathlib import Path

import numpy as np
from tqdm import tqdm

from fashionlab.arrays import Hashes, lowest_hashes
from fashionlab.data import classes
from fashionlab.data.classes import Classes, identity
from fashionlab.data.dataset import Dataset, Split
from fashionlab.data.layout import Layout, LayoutError
from fashionlab.data.picture_table import TESTS, Row
from fashionlab.data.table import MAX_CLASSES, Label, Table
from fashionlab.encoders import framing, opening
from fashionlab.encoders.encoder import Encoder, Prepared
from fashionlab.encoders.pixels import Pixels, as_prepared
from fashionlab.errors import UserError, note
from fashionlab.text import some


def read(layout: Layout, features: Encoder) -> Dataset:
    try:  # before the slow part
        rows = _chosen(layout)
        _print_counts(rows, classes_of(rows, layout))
    except UserError as error:
        raise LayoutError(str(error), layout) from error
    encoder, rows, prepared = _prepared(rows, features)
    _check_classes(layout.top, rows)

    table = _table(rows, np.array([each.row for each in prepared]))
    found = classes.of([table], layout.listing)
    is_test = np.array([row.split in TESTS for row in rows])
    groups = hashes = np.array([each.content_hash for each in prepared])
    if not all(row.group for row in rows):
        groups = encoder.groups(prepared, has_test_set=bool(is_test.any()))
    if any(row.group for row in rows):
        groups = _with_given(rows, hashes, groups)
    files = [row.file for row in rows]
    split = Split(table.images, found.labels_of(table), files, hashes, groups)
    encoder = encoder.suited_to(prepared, found.are_clothes)
    dataset = Dataset(split.take(~is_test), split.take(is_test), layout.top, found, encoder)
    dataset.origins.update({file: layout.disk.origin(file) for file in files})
    if (count := len(np.unique(groups))) < len(rows):
        dataset.notes.append(
            f"{len(rows):,} pictures in {count:,} groups. A group, such as a picture and its "
            "copies, stays on one side of every split and counts once."
        )
    unlabelled = sum(not row.label and row.split in ("", "train") for row in layout.rows)
    if unlabelled and layout.is_own_table and not dataset.test:
        dataset.reader_warnings.append(
            f"{unlabelled:,} more pictures have no label. If those that have one were chosen for "
            "being hard, as label.py offers them, this accuracy is lower than the model's own."
        )
    return dataset


def classes_of(rows: list[Row], layout: Layout) -> Classes:
    return classes.of([_table(rows, np.zeros((0, 0)))], layout.listing)


def _chosen(layout: Layout) -> list[Row]:
    """The labelled pictures for training, then those for the test. It says what is left over."""
    rows = [row for row in layout.rows if row.label and row.split in ("", "train")]
    _check_classes(layout.top, rows)
    known = {identity(row.label) for row in rows}
    for split in TESTS:
        labelled = [row for row in layout.rows if row.split == split and row.label]
        strays = [row for row in labelled if identity(row.label) not in known]
        # One name for them all, such as unknown/, is how unlabelled pictures are kept.
        if len(strays) == len(labelled) and len({row.label for row in strays}) < 2:
            continue
        if strays:
            raise UserError(f"{strays[0].file}: {strays[0].label} is a class of the test set only.")
        training = {row.group for row in rows if row.group}
        if shared := sorted({row.group for row in labelled} & training):
            raise UserError(
                f"group {some(shared, 3)} is in both train and {split}. "
                "Choose one, or empty the group column."
            )
        rows += labelled
        if split != "test":
            note(f"The validation pictures ({_places(layout, labelled)}) serve as the test set.")
        break
    used = {row.file for row in rows}
    if unused := [row for row in layout.rows if row.file not in used]:
        note(
            f"{len(unused):,} picture(s) are unused, being unlabelled, excluded, or outside the "
            f"training and test sets: {_places(layout, unused)}."
        )
    return rows


def _places(layout: Layout, rows: list[Row]) -> str:
    """A few names that cover these pictures and no others."""
    others = {row.file for row in layout.rows} - {row.file for row in rows}
    taken = {layout.top, *(folder for file in others for folder in file.parents)}
    tops = [[row.file, *(p for p in row.file.parents if p not in taken)][-1] for row in rows]
    return some([os.path.relpath(top, layout.top) for top in dict.fromkeys(tops)], 3)


def _check_classes(top: Path, rows: list[Row]) -> None:
    names = list({identity(r.label): r.label for r in rows if r.split not in TESTS}.values())
    if not 2 <= len(names) <= MAX_CLASSES:
        raise UserError(
            f"{top} has readable training pictures of {len(names):,} class(es): {some(names)}. "
            f"Expected 2 to {MAX_CLASSES}."
        )


def _print_counts(rows: list[Row], found: Classes) -> None:
    counts = Counter(identity(row.label) for row in rows if row.split not in TESTS)
    listed = [f"{name} {counts[identity(name)]:,}" for name in found.written]
    note(f"Training pictures of {len(listed)} classes: {some(listed, MAX_CLASSES)}.")


def _table(rows: list[Row], images: np.ndarray) -> Table:
    places = {row.label: str(row.file) for row in reversed(rows)}
    code_of = {text: code for code, text in enumerate(places)}
    codes = np.array([code_of[row.label] for row in rows])
    return Table(images, [Label(*pair) for pair in places.items()], codes)


def _with_given(rows: list[Row], hashes: Hashes, detected: Hashes) -> Hashes:
    """The table's own groups stand. Equal files, and copies of one that has no group, join them."""
    from scipy.sparse import coo_array, csgraph  # slow to import

    # Each picture is linked to the first one that has the same file, group or detected group.
    firsts: dict[tuple[str, object], int] = {}
    open_groups, links = {detected[at] for at, row in enumerate(rows) if not row.group}, []
    for at, row in enumerate(rows):
        keys: list[tuple[str, object]] = [("file", hashes[at])]
        keys += [("given", row.group)] if row.group else []
        keys += [("detected", detected[at])] if detected[at] in open_groups else []
        links += [(at, firsts.setdefault(key, at)) for key in keys]
    graph = coo_array((np.ones(len(links)), np.transpose(links)), shape=(len(rows), len(rows)))
    return lowest_hashes(csgraph.connected_components(graph, directed=False)[1], hashes)


def _prepared(rows: list[Row], features: Encoder) -> tuple[Encoder, list[Row], list[Prepared]]:
    """The encoder that suits these pictures, those that could be read, and their numbers."""
    files = [row.file for row in rows]
    small = _as_pixels(files)
    results = features.prepare(files) if small is None else small
    progress = tqdm(results, "Reading", len(files), False, unit=" pictures", delay=1, disable=None)
    kept, prepared = [], []
    for result, row in zip(progress, rows, strict=True):
        if isinstance(result, UserError):
            progress.clear()
            note(f"Left out: {result}")
        else:
            kept.append(row)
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
