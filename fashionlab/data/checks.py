"""The checks of a training set against its test set, for every source."""

from pathlib import Path

import numpy as np

from fashionlab.data import likeness
from fashionlab.data.classes import LISTING, Classes
from fashionlab.data.dataset import Dataset, Split
from fashionlab.errors import UserError
from fashionlab.text import some

# Within a release, well under 1% of test images are also training images. Across the two, most are.
MAX_SHARED = 0.1


def checked(
    train: Split, test: Split, folder: Path, classes: Classes, notes: list[str], copies: int = 0
) -> Dataset:
    """`copies` counts test photographs that are training ones, resized or saved again."""
    warnings = []
    if shared := max(copies, int(np.isin(test.hashes, train.hashes).sum())):
        overlap = f"{shared:,} of the {len(test):,} test images are also training images"
        if shared > MAX_SHARED * len(test):
            advice = "Keep each image in one of the two only."
            if classes.are_clothes:
                advice = (
                    "Is it one file twice, or Kaggle's release mixed with Zalando's? "
                    "Take both files from one source."
                )
            raise UserError(f"{folder}: {overlap}, so the test would flatter the model. {advice}")
        warnings.append(f"{overlap}, which flatters the test.")

    if unseen := [classes.names[label] for label in np.setdiff1d(test.labels, train.labels)]:
        warnings.append(f"the test set has {some(unseen)}, but no training image does.")
    if not train.are_photos:
        means = likeness.class_means(train.images, train.labels, len(classes.names))
        if odd := likeness.oddity(test.images, test.labels, means):
            warnings.append(f"beside the training images, the test images look {odd}.")

    if not classes.are_clothes:
        line = f"{len(classes.names)} classes: {some(classes.names)}."
        if classes.names == classes.written:
            line += f" To name them, put a {LISTING} beside the data, with one name a line."
        notes = [*notes, f"This is not Fashion-MNIST. It has {line}"]
    return Dataset(train, test, folder.resolve(), classes, notes, warnings)
