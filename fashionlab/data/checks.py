"""The one way in which every source's rows are checked, split and made a Dataset."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fashionlab import folds
from fashionlab.data.classes import LISTING, Classes
from fashionlab.data.dataset import Dataset, Split
from fashionlab.encoders.encoder import Encoder
from fashionlab.errors import UserError
from fashionlab.text import some

# Within a release, well under 1% of test images are also training images. Across the two, most are.
MAX_SHARED = 0.1


def checked(
    train: Split, test: Split | None, place: Path, classes: Classes, encoder: Encoder
) -> Dataset:
    encoder = encoder.fitted(train.images, train.labels, train.known_groups)
    dataset = Dataset(train, test or train, place.resolve(), classes, encoder, _naming(classes))
    dataset.reader_warnings.extend(_filed_twice([train, test] if test else [train]))
    if not test:
        return _in_folds(dataset)

    if dataset.shared > MAX_SHARED * len(test):
        advice = "Keep each image in one of the two only."
        if classes.are_clothes:
            advice = (
                "Is it one file twice, or Kaggle's release mixed with Zalando's? "
                "Take both files from one source."
            )
        raise UserError(
            f"{place}: {dataset.overlap}, so the test would flatter the model. {advice}"
        )
    if test.files:
        near = np.isin(test.groups, train.groups) & ~np.isin(test.hashes, train.hashes)
        if names := [f"{file.parent.name}/{file.name}" for file in test.take(near).files]:
            dataset.reader_warnings.append(
                f"{len(names):,} of the {len(test):,} test images look like near copies of "
                f"training images: {some(names, 3)}. If they are, the test flatters the model."
            )
    if odd := encoder.transformation(test.images, test.labels):
        dataset.reader_warnings.append(f"beside the training images, the test images look {odd}.")
    return dataset


def _in_folds(dataset: Dataset) -> Dataset:
    rows, names = dataset.train, dataset.classes.names
    found = folds.assign(rows.labels, rows.groups)
    dataset = replace(dataset, test=rows.take(found != folds.UNTESTED), folds=found)
    if lone := np.setdiff1d(rows.labels, dataset.test.labels).tolist():
        dataset.reader_warnings.append(
            f"{some([names[label] for label in lone])} cannot be tested: in each, all the pictures "
            "show one thing, as a burst does. They are trained on. Add other things or places."
        )
    if len(rows) <= folds.MOST_IN_FOLDS:
        return dataset
    dataset.notes.append("There is no test set, so a fifth of each class is held out.")
    return dataset.first_fold()


def _filed_twice(splits: list[Split]) -> list[str]:
    first: dict[int, tuple[Path, int]] = {}
    pairs = []
    for split in splits:
        for file, content_hash, label in zip(split.files, split.hashes, split.labels, strict=False):
            other, its_label = first.setdefault(content_hash, (file, label))
            if its_label != label:
                pairs.append(f"{other} and {file}")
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
