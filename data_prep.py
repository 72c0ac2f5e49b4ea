"""Lesson 1: find Fashion-MNIST, check it, and scale it for training.

    python data_prep.py                      describes the data
    from data_prep import X_train, y_train   uses it

The variable FASHION_DATA chooses the source: kaggle, zalando, sample, or a folder of your own.
"""

import functools
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fashionlab import cli
from fashionlab.cli.showing import show_training_rows
from fashionlab.data import sources
from fashionlab.data.dataset import Dataset, Split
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
    DATASET: Dataset  # the unscaled rows, their source, and which of them show one thing


def prepare(split: Split, encoder: Encoder) -> Prepared:
    """X, y and the names of X's columns."""
    # For pixels this is X / 255. Inputs near 1 keep the gradients a sensible size.
    # A saved run keeps its encoder, so that every later picture is scaled in the same way.
    X = encoder.scale(split.images)
    # The label is the answer, so it stays out of X.
    y = pd.Series(split.labels, name="label")
    return X, y, pd.Index([f"{encoder.column}{i + 1}" for i in range(X.shape[1])])


def load(
    source: str | None = None, features: str = "siglip", device: str = "auto", folds: bool = False
) -> Data:
    """Download the data if need be, read it, check it, and scale it.

    Every row must have 784 pixels from 0 to 255 and a known label, and the test images must not be
    the training images. A wrong cell would not stop training: it would only spoil the result.
    """
    dataset = sources.load(source or os.environ.get("FASHION_DATA"), features, device)
    # Fashion-MNIST comes already split, and keeping that split keeps scores comparable. Your own
    # pictures may not: then a fifth is held out or, with `folds`, each fifth in its turn.
    if not folds:
        dataset = dataset.first_fold()
    train, test = prepare(dataset.train, dataset.encoder), prepare(dataset.test, dataset.encoder)
    return Data(*train, *test, list(dataset.classes.names), dataset.folder, dataset)


def load_csv(filename: str | Path) -> Prepared:
    """X, y and the pixel columns of a file in DATA_DIR, or at an absolute path."""
    return prepare(*sources.split_in(Path(filename), lambda: __getattr__("DATASET")))


@cli.command
def main() -> None:
    flags = cli.data_flags()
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


# The rest lets Data's names be imported. They load on first use: a bare import downloads nothing.
__all__ = ["BASE_DIR", "load_csv", *Data._fields]
_load_once = functools.lru_cache(maxsize=1)(load)
forget = _load_once.cache_clear  # has the next import read the data again


def __getattr__(name: str) -> Any:
    """Python calls this for a name that the module lacks."""
    if name in Data._fields:
        return getattr(_load_once(os.environ.get("FASHION_DATA")), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


if __name__ == "__main__":
    main()
