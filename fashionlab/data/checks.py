"""Check that a dataset's test is a fair one, and split the data if it came with none."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fashionlab import folds
from fashionlab.data.classes import LISTING, Classes
from fashionlab.data.dataset import Dataset
from fashionlab.data.picture_table import TO_MEND
from fashionlab.errors import UserError, note
from fashionlab.text import some

# Within a release, well under 1% of test images are also training images. Across the two, most are.
MAX_SHARED = 0.1


def check(dataset: Dataset, in_folds: bool = True) -> Dataset:
    """Prints what the readers decided, and every warning."""
    train = dataset.train
    dataset = replace(
        dataset,
        encoder=dataset.encoder.fitted(train.images, train.labels, train.known_groups),
        notes=_naming(dataset.classes) + dataset.notes,
        reader_warnings=dataset.reader_warnings + _filed_twice(dataset),
    )
    if dataset.test:
        refuse_leak(dataset)
        dataset.reader_warnings.extend(_test_warnings(dataset))
    else:
        dataset = _with_folds(dataset)
    for line in dataset.notes:
        note(line)
    for line in dataset.warnings:
        note(f"Warning: {line}")
    return dataset if in_folds else dataset.first_fold()


def refuse_leak(dataset: Dataset) -> None:
    if dataset.shared > MAX_SHARED * len(dataset.test):
        advice = "Keep each image in one of the two only."
        if dataset.test.files:
            advice += f" {TO_MEND}"
        elif dataset.classes.are_clothes:
            advice = (
                "Is it one file twice, or Kaggle's release mixed with Zalando's? "
                "Take both files from one source."
            )
        raise UserError(
            f"{dataset.folder}: {dataset.overlap}, so the test would flatter the model. {advice}"
        )


def _test_warnings(dataset: Dataset) -> list[str]:
    train, test, found = dataset.train, dataset.test, []
    if test.files:
        near = np.isin(test.groups, train.groups) & ~np.isin(test.hashes, train.hashes)
        if names := list(map(dataset.name_of, test.take(near).files)):
            found.append(
                f"{len(names):,} of the {len(test):,} test images share a group with training "
                f"images, as near copies do: {some(names, 3)}. That may flatter the model."
            )
    if odd := dataset.encoder.transformation(test.images, test.labels):
        found.append(f"beside the training images, the test images look {odd}.")
    return found


def _with_folds(dataset: Dataset) -> Dataset:
    rows, names = dataset.train, dataset.classes.names
    found = folds.assign(rows.labels, rows.groups)
    dataset = replace(dataset, test=rows.take(found != folds.UNTESTED), folds=found)
    if lone := np.setdiff1d(rows.labels, dataset.test.labels).tolist():
        dataset.reader_warnings.append(
            f"{some([names[label] for label in lone])} cannot be tested: each is a single group, "
            "as one picture, burst or still recording is. They are trained on. For an accuracy, "
            "record each class again several times, with other objects, places or light."
        )
    if len(rows) <= folds.MOST_IN_FOLDS:
        return dataset
    dataset.notes.append("There is no test set, so a fifth of each class is held out.")
    return dataset.first_fold()


def _filed_twice(dataset: Dataset) -> list[str]:
    first: dict[int, tuple[Path, int]] = {}
    pairs = []
    for split in (dataset.train, dataset.test):
        for file, content_hash, label in zip(split.files, split.hashes, split.labels, strict=False):
            other, its_label = first.setdefault(content_hash, (file, label))
            if its_label != label:
                pairs.append(f"{dataset.name_of(other)} and {dataset.name_of(file)}")
    return [f"the same picture is filed under two classes: {some(pairs, 5)}."] if pairs else []


def _naming(classes: Classes) -> list[str]:
    count = len(classes.names)
    if classes.are_clothes:
        return []
    if classes.names != classes.written:
        pairs = [f"{a} is {b}" for a, b in zip(classes.written, classes.names, strict=True)]
        return [f"{LISTING} names the {count} classes: {some(pairs)}."]
    if not all(name.lstrip("-").isdigit() for name in classes.names):
        return []
    return [
        f"This is not Fashion-MNIST. It has {count} classes: {some(classes.names)}. "
        f"To name them, put a {LISTING} beside the data, with one name a line."
    ]
