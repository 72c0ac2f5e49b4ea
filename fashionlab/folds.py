"""Split rows so that each group of copies stays on one side."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from fashionlab.arrays import Hashes, Labels

FOLDS = 5
MOST_IN_FOLDS = 2_000  # pictures. With more, one fold is a large enough test.
UNTESTED = -1


def groups_by_class(labels: Labels, groups: Hashes) -> Iterator[Hashes]:
    """Each class's groups, in the order of their rows. A group has its first row's class."""
    firsts = np.sort(np.unique(groups, return_index=True)[1])
    for label in np.unique(labels[firsts]):
        yield groups[firsts[labels[firsts] == label]]


def assign(labels: Labels, groups: Hashes) -> NDArray[np.int64]:
    """Each row's fold. Content decides, so that a new picture moves few others."""
    folds = np.zeros(len(labels), np.int64)
    for own in map(np.sort, groups_by_class(labels, groups)):
        rows = np.isin(groups, own)
        folds[rows] = np.searchsorted(own, groups[rows]) * FOLDS // len(own)
    for label in np.unique(labels):
        # With its only fold held out, nothing would be left to learn this class from.
        if np.ptp(folds[labels == label]) == 0:
            folds[np.isin(groups, groups[labels == label])] = UNTESTED
    return folds


def held_out(labels: Labels, groups: Hashes, fraction: float, seed: int) -> NDArray[np.bool_]:
    """A random share of each class: at least one of its groups, and never all."""
    random, held = np.random.default_rng(seed), []
    for own in groups_by_class(labels, groups):
        count = min(max(round(fraction * len(own)), 1), len(own) - 1)
        held.append(random.choice(own, count, replace=False))
    return np.isin(groups, np.concatenate(held))


def stratified_order(labels: Labels, seed: int) -> NDArray[np.int64]:
    """Row numbers, shuffled so that any first few have each class, in about its usual share."""
    random, place = np.random.default_rng(seed), np.zeros(len(labels))
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        place[rows] = random.permutation(len(rows)) / len(rows)
    return np.argsort(place, kind="stable")
