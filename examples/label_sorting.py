"""How label.py sorts: by the classes' names at first, and more by the labels with each new one."""

import numpy as np
from numpy.typing import NDArray

from fashionlab.arrays import Labels, Rows
from fashionlab.encoders.names import trust

UNLABELLED = -1
# Chosen by simulated clicks on photographs of garments and of hands.
PENALTY = 230  # on the squared weights
BIAS = 20  # the constant input, once every picture is labelled
NAME_SCALE = 0.1  # from the names' logits to targets of 0 and 1
HEAD_START = 5  # the names count as right on so many pictures, so one miss does not discard them


def scores(X: Rows, by_name: Rows, labels: Labels) -> NDArray[np.float32]:
    """Each picture's score for each class, from standardised rows and the names' own scores.

    Ridge regression learns what the names get wrong. It takes one step, so a click need not wait
    for a training loop. A labelled picture is scored as if its own label were unknown
    (leave-one-out), so one that is misfiled scores higher for another class.
    """
    known, classes = labels != UNLABELLED, by_name.shape[1]
    right = np.sum(by_name[known].argmax(axis=1) == labels[known])
    accuracy = float((right + HEAD_START) / (known.sum() + HEAD_START))
    start = by_name * NAME_SCALE * trust(accuracy, classes)

    # The bias learns how common each class is, which a few hard pictures cannot tell it.
    X = np.pad(X, ((0, 0), (0, 1)), constant_values=BIAS * known.mean())
    targets = np.eye(classes, dtype=np.float32)[labels[known]] - 1 / classes
    penalty = PENALTY * np.eye(X.shape[1], dtype=np.float32)
    solver = np.linalg.solve(X[known].T @ X[known] + penalty, X[known].T)
    result: NDArray[np.float32] = start + X @ (solver @ (targets - start[known]))

    # A picture's leverage is the share of its own target in its score. This takes that out.
    leverage = np.sum(X[known] * solver.T, axis=1, keepdims=True)
    result[known] = (result[known] - leverage * targets) / (1 - leverage)
    return result


def ranked(scores: Rows, labels: Labels) -> tuple[Labels, Labels, NDArray[np.float32]]:
    """Each picture's class (its label, else the likeliest), the best other one, and the margin.

    The margin is the first's score less the second's: near 0 is unsure, below 0 is likely misfiled.
    """
    first = np.where(labels == UNLABELLED, scores.argmax(axis=1), labels)
    is_first = first[:, None] == np.arange(scores.shape[1])
    others = np.where(is_first, -np.inf, scores)
    return first, others.argmax(axis=1), scores[is_first] - others.max(axis=1)
