"""The checks of a training set against its test set, for every source."""

from pathlib import Path

import numpy as np

from fashionlab.data import copies, likeness
from fashionlab.data.classes import LISTING, Classes
from fashionlab.data.dataset import Dataset, Split
from fashionlab.errors import UserError
from fashionlab.text import some

# Within a release, well under 1% of test images are also training images. Across the two, most are.
MAX_SHARED = 0.1


def checked(train: Split, test: Split, folder: Path, classes: Classes, notes: list[str]) -> Dataset:
    if (shared := _shared(train, test)) > MAX_SHARED * len(test):
        advice = "Keep each image in one of the two only."
        if classes.are_clothes:
            advice = (
                "Is it one file twice, or Kaggle's release mixed with Zalando's? "
                "Take both files from one source."
            )
        raise UserError(
            f"{folder}: {_overlap(shared, test)}, so the test would flatter the model. {advice}"
        )
    if not classes.are_clothes:
        notes = [*notes, _naming(classes)]
    return Dataset(train, test, folder.resolve(), classes, notes, warnings(train, test, classes))


def _naming(classes: Classes) -> str:
    count = len(classes.names)
    if classes.names != classes.written:
        pairs = [f"{a} is {b}" for a, b in zip(classes.written, classes.names, strict=True)]
        return f"{LISTING} names the {count} classes: {some(pairs)}."
    return (
        f"This is not Fashion-MNIST. It has {count} classes: {some(classes.names)}. "
        f"To name them, put a {LISTING} beside the data, with one name a line."
    )


def warnings(train: Split, test: Split, classes: Classes) -> list[str]:
    """What could make a test of one after training on the other mislead."""
    found = []
    if shared := _shared(train, test):
        found.append(f"{_overlap(shared, test)}, which flatters the test.")
    if unseen := [classes.names[label] for label in np.setdiff1d(test.labels, train.labels)]:
        found.append(f"the test set has {some(unseen)}, but no training image does.")
    if train.are_photos:
        # No error, since different pictures from a fixed camera look like copies too.
        if (alike := copies.count_in(test.pixels, train.pixels) - shared) > 0:
            found.append(f"{alike:,} of the test images look like copies of training images.")
    elif len(train.images) == len(train) and len(test.images) == len(test):
        means = likeness.class_means(train.images, train.labels, len(classes.names))
        if odd := likeness.oddity(test.images, test.labels, means):
            found.append(f"beside the training images, the test images look {odd}.")
    return found


def _shared(train: Split, test: Split) -> int:
    return int(np.isin(test.hashes, train.hashes).sum())


def _overlap(shared: int, test: Split) -> str:
    return f"{shared:,} of the {len(test):,} test images are also training images"
