"""Compare 28x28 images with each class's mean image."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fashionlab.arrays import PIXELS, SIDE, Images, Labels, evenly_spaced, normalised

ENOUGH = 2_000  # images to judge by
CLEARLY = 0.1  # a difference in correlation


def class_means(images: Images, labels: Labels, classes: int) -> Images:
    """One image for each class; black for a class that has none."""
    means = np.zeros((classes, PIXELS), np.uint8)
    for label in np.unique(labels):
        means[label] = images[np.flatnonzero(labels == label)[:ENOUGH]].mean(axis=0)
    return means


def transformation(images: Images, labels: Labels | None, means: Images) -> str:
    """How these images were turned or inverted, if that plainly explains them. Else nothing."""
    some = evenly_spaced(len(images), ENOUGH)
    rows, labels = standardised(images[some]), None if labels is None else labels[some]
    squares = means.reshape(-1, SIDE, SIDE)
    changes = {"inverted (light and dark are swapped)": 255 - squares}
    if len(images) >= 10:  # a single image may fit better on its side by chance
        changes["transposed (rows and columns are swapped)"] = squares.swapaxes(1, 2)
        changes["mirrored"] = squares[:, :, ::-1]
        changes["upside down"] = squares[:, ::-1]
        for turns, name in ((1, "turned left"), (2, "turned half round"), (3, "turned right")):
            changes[name] = np.rot90(squares, turns, axes=(1, 2))
    fits = {name: correlations(rows, labels, changed).mean() for name, changed in changes.items()}
    best = max(fits, key=fits.__getitem__)
    return best if fits[best] > correlations(rows, labels, means).mean() + CLEARLY else ""


def standardised(images: NDArray[Any]) -> NDArray[np.float32]:
    """Rows whose products are correlations."""
    rows = images.reshape(len(images), -1).astype(np.float32)
    return normalised(rows - rows.mean(axis=1, keepdims=True))


def correlations(
    rows: NDArray[np.float32], labels: Labels | None, means: Images
) -> NDArray[np.float32]:
    """Each standardised row's correlation with its class's mean or, lacking labels, the nearest."""
    matrix = rows @ standardised(means).T
    if labels is None:
        return np.asarray(matrix.max(axis=1))
    return np.asarray(matrix[np.arange(len(labels)), labels])
