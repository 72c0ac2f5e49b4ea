"""Compare images with each class's mean image: are they clothes, and the right way round?"""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fashionlab.data import idx
from fashionlab.data.files import DataFile
from fashionlab.data.table import PIXELS, SIDE, Images, Labels

SAMPLE_DIR = Path(__file__).parent / "sample"
ENOUGH = 2_000  # images to judge by
# Clothes are as like their class's mean as the sample's are. A blurry 0 is 0.8 as like a T-shirt.
LEAST_SHARE = 0.88
CLEARLY = 0.1  # a difference in correlation


def class_means(images: Images, labels: Labels, classes: int) -> Images:
    """One image for each class; black for a class that has none."""
    means = np.zeros((classes, PIXELS), np.uint8)
    for label in np.unique(labels):
        means[label] = images[np.flatnonzero(labels == label)[:ENOUGH]].mean(axis=0)
    return means


def clothes_means() -> Images:
    return class_means(*some_clothes(), 10)


def are_clothes(images: Images, labels: Labels) -> bool:
    """Whether these are Fashion-MNIST's kind of image, with its numbers for the classes."""
    images, labels = _spread(images), _spread(labels)
    clothes, kinds = some_clothes()
    means = class_means(clothes, kinds, 10)
    usual = np.bincount(kinds, _fit(clothes, kinds, means)) / np.bincount(kinds)
    luck = 0.25 / np.sqrt(len(labels))
    if _fit(images, labels, means).mean() < (LEAST_SHARE - luck) * usual[labels].mean():
        return False
    # Garments are all somewhat alike, so see also that no class is plainly another one.
    common = np.flatnonzero(np.bincount(labels) >= 20)
    likeness = standardised(class_means(images, labels, 10)) @ standardised(means).T
    return all(likeness[label, label] > likeness[label].max() - CLEARLY / 2 for label in common)


def oddity(images: Images, labels: Labels | None, means: Images) -> str:
    """How these images were turned or inverted, if that plainly explains them. Else nothing."""
    images, labels = _spread(images), None if labels is None else _spread(labels)
    squares = means.reshape(-1, SIDE, SIDE)
    changes = {"inverted (light and dark are swapped)": 255 - squares}
    if len(images) >= 10:  # a single image may fit better on its side by chance
        changes["transposed (rows and columns are swapped)"] = squares.swapaxes(1, 2)
        changes["mirrored"] = squares[:, :, ::-1]
        changes["upside down"] = squares[:, ::-1]
        for turns, name in ((1, "turned left"), (2, "turned half round"), (3, "turned right")):
            changes[name] = np.rot90(squares, turns, axes=(1, 2))
    fits = {name: _fit(images, labels, changed).mean() for name, changed in changes.items()}
    best = max(fits, key=fits.__getitem__)
    return best if fits[best] > _fit(images, labels, means).mean() + CLEARLY else ""


def standardised(images: NDArray[Any]) -> NDArray[np.float32]:
    """Rows whose products are correlations."""
    rows = images.reshape(len(images), -1).astype(np.float32)
    rows -= rows.mean(axis=1, keepdims=True)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6
    return rows


def _fit(images: Images, labels: Labels | None, means: Images) -> NDArray[np.float32]:
    """Each image's correlation with its class's mean or, without labels, with the nearest."""
    correlations = standardised(images) @ standardised(means).T
    if labels is None:
        return np.asarray(correlations.max(axis=1))
    return np.asarray(correlations[np.arange(len(labels)), labels])


def _spread(rows: NDArray[Any]) -> NDArray[Any]:
    """Enough rows from all through a file, which may be sorted."""
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), ENOUGH), dtype=int)]


def some_clothes() -> tuple[Images, Labels]:
    names = "t10k-images-idx3-ubyte.gz", "t10k-labels-idx1-ubyte.gz"
    table = idx.read(*(DataFile(SAMPLE_DIR / name) for name in names))
    return table.images, table.codes
