"""The arrays that all the parts pass around."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

SIDE = 28
PIXELS = SIDE * SIDE

type Rows = NDArray[Any]  # one for each picture: 784 grey levels, or a photograph's features
type Images = NDArray[np.uint8]  # (N, 784), 0..255
type Labels = NDArray[np.int64]  # (N,), positions in a list of names
type Hashes = NDArray[np.uint64]  # (N,), an identifier for each picture, or for its group
type Arrays = dict[str, NDArray[Any]]


def to_numpy(values: Any) -> NDArray[Any]:
    if hasattr(values, "detach"):  # a tensor, perhaps on a GPU
        values = values.detach().cpu()
    return np.asarray(values)


def row_hashes(rows: Rows) -> Hashes:
    digests = (hashlib.blake2b(row.tobytes(), digest_size=8).digest() for row in rows)
    return np.frombuffer(b"".join(digests), "<u8")


def evenly_spaced(count: int, most: int) -> NDArray[np.int64]:
    """Row numbers from all through a file, which may be sorted."""
    return np.linspace(0, count - 1, min(count, most), dtype=int)


def normalised(rows: Rows) -> NDArray[np.float32]:
    """Rows of length 1, whose products are cosines."""
    return np.asarray(rows / (np.linalg.norm(rows, axis=-1, keepdims=True) + 1e-6), np.float32)


def group_weights(groups: NDArray[Any]) -> NDArray[np.float64]:
    """A weight for each row, so that every group of copies counts once."""
    _, positions, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    return np.asarray(1 / sizes[positions])


def lowest_hashes(groups: NDArray[Any], hashes: Hashes) -> Hashes:
    """For each row, the lowest hash in its group: a name that depends on content alone."""
    order = hashes.argsort()
    _, firsts, positions = np.unique(groups[order], return_index=True, return_inverse=True)
    return np.asarray(hashes[order][firsts][positions][order.argsort()])
