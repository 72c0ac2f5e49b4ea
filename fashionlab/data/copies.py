"""Find the copies among pictures, and split the pictures so that no copy crosses over."""

import numpy as np
from numpy.typing import NDArray

from fashionlab.data.dataset import Split
from fashionlab.data.likeness import standardised
from fashionlab.data.table import Images

HELD_OUT = 0.2
# Between thumbnails. A resized or compressed copy is above it, and another shot of the item below.
COPY_CORRELATION = 0.998
BLOCK = 500  # rows compared at once, which keeps the memory small


def count_in(thumbnails: Images, known: Images) -> int:
    """How many of these photographs look like a copy of a known one."""
    if not len(thumbnails) or not len(known):
        return 0
    rows, others = standardised(thumbnails), standardised(known).T
    blocks = (rows[start : start + BLOCK] @ others for start in range(0, len(rows), BLOCK))
    return sum(int((block.max(axis=1) > COPY_CORRELATION).sum()) for block in blocks)


def _originals(pictures: Split) -> NDArray[np.uint64]:
    """For each picture, a hash that it shares with its copies and with no other."""
    if pictures.thumbnails is None:
        return pictures.hashes
    hashes, firsts, back = np.unique(pictures.hashes, return_index=True, return_inverse=True)
    rows = standardised(pictures.thumbnails[firsts])
    groups = np.arange(len(rows))
    for start in range(0, len(rows), BLOCK):
        alike = rows[start : start + BLOCK] @ rows[: start + BLOCK].T > COPY_CORRELATION
        for row in np.flatnonzero(alike.sum(axis=1) > 1):
            joined = np.unique(groups[np.flatnonzero(alike[row])])
            groups[np.isin(groups, joined)] = joined[0]
    # When most of a class looks the same from afar, that is what the class looks like.
    labels = pictures.labels[firsts]
    size = np.bincount(groups)[groups]
    is_a_look = (size > 3) & (size > np.bincount(labels)[labels] / 2)
    return np.asarray(np.where(is_a_look, hashes, hashes[groups])[back])


def held_out(pictures: Split) -> NDArray[np.bool_]:
    """A fifth of each class, by the order of its hashes: a new picture moves one other at most."""
    hashes = _originals(pictures)
    held = []
    for label in np.unique(pictures.labels):
        different = np.unique(hashes[pictures.labels == label])
        held += list(different[: max(round(HELD_OUT * len(different)), 1)])
    return np.isin(hashes, np.array(held, np.uint64))
