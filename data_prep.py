"""Lesson 1: find Fashion-MNIST, check it, and scale it for training.

    python data_prep.py                      describes the data
    from data_prep import X_train, y_train   uses it

The variable FASHION_DATA chooses the source: kaggle, zalando, sample, or a folder of your own.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fashionlab import cli
from fashionlab.cli.showing import show_training_rows
from fashionlab.data import checks, sources
from fashionlab.data.dataset import Dataset, Split
from fashionlab.data.listing import write_listing
from fashionlab.data.on_import import OnImport
from fashionlab.encoders.encoder import Encoder
from fashionlab.paths import BASE_DIR as BASE_DIR

type Prepared = tuple[NDArray[np.float32], pd.Series[int], pd.Index[str]]


class Data(NamedTuple):
    """Each of these can also be imported by itself."""

    X_train: NDArray[np.float32]  # (60000, 784): a row for each image, a column for each pixel
    y_train: pd.Series[int]  # (60000,): each image's class, as a position in CLASS_NAMES
    train_columns: pd.Index[str]  # pixel1 to pixel784, row by row from the top left
    X_test: NDArray[np.float32]  # (10000, 784)
    y_test: pd.Series[int]  # (10000,)
    test_columns: pd.Index[str]
    CLASS_NAMES: list[str]  # T-shirt/top, Trouser, ..., or your own data's
    DATA_DIR: Path
    DATASET: Dataset  # the unscaled rows, their source, and which of them are copies


def prepare(split: Split, encoder: Encoder) -> Prepared:
    """X, y and the names of X's columns."""
    if split.images.dtype == np.uint8:
        # Grey levels run from 0 to 255. Inputs from 0 to 1 keep the gradients a sensible size.
        X = split.images / np.float32(255)
    else:
        # A photograph is a row of features. Each gets a mean of 0 and a standard deviation of 1.
        X = encoder.scale(split.images)
    # The label is the answer, so it stays out of X.
    y = pd.Series(split.labels, name="label")
    return X, y, pd.Index([f"{encoder.column}{i + 1}" for i in range(X.shape[1])])


def load(
    source: str | None = None, features: str = "siglip", device: str = "auto", folds: bool = False
) -> Data:
    """From the name of a source to arrays that are ready to train on."""
    # 1. Find. Look for the files on disk, and download them if need be.
    found = sources.find(source)

    # 2. Read. Every row must have 784 pixels from 0 to 255, and a known label.
    dataset = sources.read(found, features, device)

    # 3. Check that the test images are not the training images, which would flatter the model.
    # Data with no test set is split into fifths. One is held out or, with `folds`, each in turn.
    dataset = checks.check(dataset, folds)

    # 4. Scale.
    train, test = prepare(dataset.train, dataset.encoder), prepare(dataset.test, dataset.encoder)
    return Data(*train, *test, list(dataset.classes.names), dataset.folder, dataset)


# Python calls a module's __getattr__ for a name that the module lacks. So it is the first
# `from data_prep import X_train` that calls `load`, and a bare import downloads nothing.
__getattr__ = OnImport(load, Data._fields)
forget = __getattr__.forget  # has the next import read the data again
__all__ = ["BASE_DIR", "load_csv", *Data._fields]  # what `import *` gives


def load_csv(filename: str | Path) -> Prepared:
    """X, y and the pixel columns of a file in DATA_DIR, or at an absolute path."""
    return prepare(*sources.read_csv(Path(filename), lambda: __getattr__("DATASET")))


@cli.command
def main() -> None:
    flags = cli.data_flags()
    if flags.list:
        write_listing(flags.data, flags.features, flags.list)
        return

    data = load(flags.data, flags.features)
    print(data.DATASET)

    print("\nShapes")
    for name in ("X_train", "X_test", "y_train", "y_test"):
        print(f"{name:7}: {getattr(data, name).shape}")

    kind = data.DATASET.encoder.column
    print(f"\nTraining {kind} range: {data.X_train.min()} to {data.X_train.max()}")

    print("\nImages in each class   train    test")
    for label, name in enumerate(data.CLASS_NAMES):
        train, test = (data.y_train == label).sum(), (data.y_test == label).sum()
        if train or test:
            print(f"{f'{label}: {name}':20} {train:7} {test:7}")

    if flags.show is not None:
        show_training_rows(data.DATASET, flags.show)


if __name__ == "__main__":
    main()
