"""Tell a photograph that is unlike all the training photographs."""

import numpy as np
from numpy.typing import NDArray

from fashionlab.pictures.features import TOKEN, Rows

FALSE_ALARMS = 1.25  # percent of pictures of the training kind that may be turned away
COPY = 0.98  # a similarity that only the same picture reaches
# Several shots of each item are all very like one another, and would set a bar that no new item
# could reach. Photographs of different garments set it a little under this.
HIGHEST_BAR = 0.6
BLOCK = 250


def directions(rows: Rows) -> Rows:
    """The whole-picture half of each row, at length 1: their products are cosine similarities."""
    tokens = rows[:, :TOKEN].astype(np.float32)
    return np.asarray(tokens / np.linalg.norm(tokens, axis=1, keepdims=True))


def nearest(rows: Rows, known: Rows) -> NDArray[np.float32]:
    """Each picture's similarity to the training picture that is most like it."""
    return np.asarray((directions(rows) @ known.T).max(axis=1))


def threshold(known: Rows) -> float:
    """The similarity that nearly every training picture has to some other one."""
    some, highest = known[:: max(len(known) // 2_000, 1)], []
    for start in range(0, len(some), BLOCK):
        similarities = some[start : start + BLOCK] @ known.T
        highest += np.where(similarities < COPY, similarities, 0).max(axis=1).tolist()
    return min(float(np.percentile(highest, FALSE_ALARMS)), HIGHEST_BAR)
