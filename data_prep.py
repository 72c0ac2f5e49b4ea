"""Lesson 1: find Fashion-MNIST, check it, and scale it for training.

    python data_prep.py                      describes the data
    from data_prep import X_train, y_train   uses it

The variable FASHION_DATA chooses the source: kaggle, zalando, sample, or a folder.
"""

import functools
import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fashionlab import options
from fashionlab.classes import CLASS_NAMES, PIXELS
from fashionlab.console import command
from fashionlab.data import csv_file, files, sources
from fashionlab.data.dataset import Dataset, Split
from fashionlab.paths import BASE_DIR

__all__ = [
    "BASE_DIR",
    "CLASS_NAMES",
    "DATASET",
    "DATA_DIR",
    "X_test",
    "X_train",
    "load_csv",
    "test_columns",
    "train_columns",
    "y_test",
    "y_train",
]

# Declared here and filled on first use, so that `--help` and a bare import download nothing.
X_train: NDArray[np.float32]  # (60000, 784): a row for each image, a column for each pixel
X_test: NDArray[np.float32]  # (10000, 784)
y_train: "pd.Series[int]"  # (60000,): each image's class, as a position in CLASS_NAMES
y_test: "pd.Series[int]"  # (10000,)
train_columns: "pd.Index[str]"  # pixel1 to pixel784, row by row from the top left
test_columns: "pd.Index[str]"
DATA_DIR: Path
DATASET: Dataset  # the unscaled arrays, their source and their release

Prepared = tuple[NDArray[np.float32], "pd.Series[int]", "pd.Index[str]"]


@functools.cache
def find_data() -> Dataset:
    """Download the data if need be, read it, and check every cell."""
    return sources.load(os.environ.get("FASHION_DATA"))


def prepare(split: Split) -> Prepared:
    # Inputs near 1 keep the gradients a sensible size. Dividing by a constant learns nothing
    # from the data, so there is no scaler to save: new images only need the same division.
    X = np.divide(split.images, 255, dtype=np.float32)
    # The label is the answer, so it stays out of X.
    y = pd.Series(split.labels, name="label")
    return X, y, pd.Index([f"pixel{i}" for i in range(1, PIXELS + 1)])


def load_csv(filename: str | Path) -> Prepared:
    """X, y and the pixel columns of a file in DATA_DIR, or at an absolute path."""
    # Kaggle's two file names stand for the two splits, whichever source they come from.
    if str(filename) == "fashion-mnist_train.csv":
        return prepare(find_data().train)
    if str(filename) == "fashion-mnist_test.csv":
        return prepare(find_data().test)
    path = Path(filename) if Path(filename).is_absolute() else find_data().folder / filename
    return prepare(csv_file.read_split(files.only_file(path)))


@functools.cache
def arrays() -> dict[str, Any]:
    # The dataset comes already split. Keeping that split keeps scores comparable with others'.
    X_train, y_train, train_columns = load_csv("fashion-mnist_train.csv")
    X_test, y_test, test_columns = load_csv("fashion-mnist_test.csv")
    return {
        "X_train": X_train,
        "X_test": X_test,
        "y_train": y_train,
        "y_test": y_test,
        "train_columns": train_columns,
        "test_columns": test_columns,
        "DATA_DIR": find_data().folder,
        "DATASET": find_data(),
    }


def __getattr__(name: str) -> Any:
    """Python calls this for a name that the module lacks: here, an array not yet loaded."""
    if name in __all__:
        return arrays()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


@command
def main() -> None:
    rows_to_show = options.for_data_prep()
    data = arrays()
    print(data["DATASET"])

    print("\nShapes")
    for name in ("X_train", "X_test", "y_train", "y_test"):
        print(f"{name:7}: {data[name].shape}")

    print(f"\nTraining pixel range: {data['X_train'].min()} to {data['X_train'].max()}")

    print("\nImages in each class   train    test")
    for label, name in enumerate(CLASS_NAMES):
        train, test = ((data[y] == label).sum() for y in ("y_train", "y_test"))
        print(f"{label}: {name:17} {train:7} {test:7}")

    if rows_to_show is not None:
        from fashionlab import gallery  # Matplotlib is slow to import, so only when asked

        gallery.show_training_rows(data["DATASET"], rows_to_show)


if __name__ == "__main__":
    main()
