"""Lesson 1: find Fashion-MNIST, check it, and scale it for training.

    python data_prep.py                      describes the data
    from data_prep import X_train, y_train   uses it

The variable FASHION_DATA chooses the source: kaggle, zalando, sample, or a folder of your own.
"""

import functools
import os
from pathlib import Path
from typing import Any

from fashionlab import cli

with cli.starting(__name__):  # so that Ctrl-C during these imports is no crash
    import numpy as np
    import pandas as pd
    from numpy.typing import NDArray

    from fashionlab.data import sources
    from fashionlab.data.dataset import Dataset, Split
    from fashionlab.paths import BASE_DIR as BASE_DIR

Prepared = tuple[NDArray[np.float32], "pd.Series[int]", "pd.Index[str]"]


def find_data() -> Dataset:
    """Download the data if need be, read it, and check it.

    Every row must have 784 pixels from 0 to 255 and a known label, and the test images must not be
    the training images. A wrong cell would not stop training: it would only spoil the result.
    """
    return _load_once(os.environ.get("FASHION_DATA"))


def prepare(split: Split) -> Prepared:
    """X, y and the names of X's columns."""
    if split.are_photos:
        X, column = split.images, "feature"  # a pretrained network has made each into 768 numbers
    else:
        # Inputs near 1 keep the gradients a sensible size. Dividing by a constant learns nothing
        # from the data, so there is no scaler to save: new images only need the same division.
        X, column = np.divide(split.images, 255, dtype=np.float32), "pixel"
    # The label is the answer, so it stays out of X.
    y = pd.Series(split.labels, name="label")
    return X, y, pd.Index([f"{column}{i + 1}" for i in range(X.shape[1])])


def arrays(dataset: Dataset) -> dict[str, Any]:
    """What `from data_prep import ...` gives."""
    # The dataset comes already split. Keeping that split keeps scores comparable with others'.
    X_train, y_train, train_columns = prepare(dataset.train)
    X_test, y_test, test_columns = prepare(dataset.test)
    return {
        "X_train": X_train,
        "X_test": X_test,
        "y_train": y_train,
        "y_test": y_test,
        "train_columns": train_columns,
        "test_columns": test_columns,
        "CLASS_NAMES": list(dataset.classes.names),
        "DATA_DIR": dataset.folder,
        "DATASET": dataset,
    }


def load_csv(filename: str | Path) -> Prepared:
    """X, y and the pixel columns of a file in DATA_DIR, or at an absolute path."""
    return prepare(sources.split_in(Path(filename), find_data))


@cli.command
def main() -> None:
    flags = cli.data_flags()
    forget()
    dataset = find_data()
    data = arrays(dataset)
    print(dataset)

    print("\nShapes")
    for name in ("X_train", "X_test", "y_train", "y_test"):
        print(f"{name:7}: {data[name].shape}")

    kind = "feature" if dataset.train.are_photos else "pixel"
    print(f"\nTraining {kind} range: {data['X_train'].min()} to {data['X_train'].max()}")

    print("\nImages in each class   train    test")
    for label, name in enumerate(data["CLASS_NAMES"]):
        train, test = (data["y_train"] == label).sum(), (data["y_test"] == label).sum()
        if train or test:
            print(f"{f'{label}: {name}':20} {train:7} {test:7}")

    if flags.show is not None:
        from fashionlab.cli.showing import show_training_rows  # Matplotlib is slow to import

        show_training_rows(dataset, flags.show)


# The rest loads these names on first use, so that `--help` and a bare import download nothing.
X_train: NDArray[np.float32]  # (60000, 784): a row for each image, a column for each pixel
X_test: NDArray[np.float32]  # (10000, 784)
y_train: "pd.Series[int]"  # (60000,): each image's class, as a position in CLASS_NAMES
y_test: "pd.Series[int]"  # (10000,)
train_columns: "pd.Index[str]"  # pixel1 to pixel784, row by row from the top left
test_columns: "pd.Index[str]"
CLASS_NAMES: list[str]  # T-shirt/top, Trouser, ..., or your own data's
DATA_DIR: Path
DATASET: Dataset  # the unscaled arrays, their source and their release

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

_load_once = functools.lru_cache(maxsize=1)(sources.load)
_arrays_once = functools.lru_cache(maxsize=1)(arrays)


def forget() -> None:
    """Have the next import read the data again."""
    _load_once.cache_clear()


def __getattr__(name: str) -> Any:
    """Python calls this for a name that the module lacks: here, an array not yet loaded."""
    if name in __all__:
        return _arrays_once(find_data())[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


if __name__ == "__main__":
    main()
