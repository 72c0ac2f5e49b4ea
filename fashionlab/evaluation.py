"""From labels and probabilities to metrics, whatever model gave them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from fashionlab.data.table import Labels, to_numpy
from fashionlab.errors import UserError

Curve = tuple[NDArray[np.float64], NDArray[np.float64]]  # false and true positive rates
BINS = 15


class ClassScores(Struct):
    precision: float | None
    recall: float | None
    f1: float | None
    auc: float | None


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    labels: Labels
    probabilities: NDArray[np.floating[Any]]
    class_names: list[str]
    predictions: Labels
    accuracy: float
    interval: tuple[float, float]  # of the accuracy, with 95% confidence
    loss: float
    calibration_error: float
    confusion: NDArray[np.int64]  # a row for each true class, a column for each answer
    classes: list[ClassScores]
    curves: dict[int, Curve]
    mean_auc: float | None
    table: str

    def __repr__(self) -> str:
        return self.table


def evaluate(labels: Any, probabilities: Any, class_names: Sequence[str]) -> Evaluation:
    """`labels` are positions in `class_names`, and `probabilities` has a column for each name."""
    from sklearn import metrics  # slow to import, and reading a saved run does not need it

    names = [str(name) for name in class_names]
    labels, probabilities = _checked(to_numpy(labels), to_numpy(probabilities), len(names))
    predictions = probabilities.argmax(axis=1)
    right = predictions == labels
    every, present = np.arange(len(names)), np.unique(labels)

    # Each class against the rest. A curve needs images both in the class and outside it.
    curves = {
        int(label): metrics.roc_curve(labels == label, probabilities[:, label])[:2]
        for label in present
        if len(present) > 1
    }
    aucs = {label: float(metrics.auc(*curve)) for label, curve in curves.items()}
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        labels, predictions, labels=every, zero_division=0
    )
    own_share = probabilities[np.arange(len(labels)), labels].astype(np.float64)
    return Evaluation(
        labels=labels,
        probabilities=probabilities,
        class_names=names,
        predictions=predictions,
        accuracy=float(right.mean()),
        interval=wilson_interval(int(right.sum()), len(labels)),
        loss=float(-np.log(own_share.clip(1e-15)).mean()),
        calibration_error=calibration_error(probabilities.max(axis=1), right),
        confusion=metrics.confusion_matrix(labels, predictions, labels=every),
        classes=[
            ClassScores(float(precision[c]), float(recall[c]), float(f1[c]), aucs.get(c))
            for c in range(len(names))
        ],
        curves=curves,
        mean_auc=float(np.mean(list(aucs.values()))) if aucs else None,
        table=metrics.classification_report(
            labels,
            predictions,
            labels=present,  # an absent class would count as 0 in the averages
            target_names=[names[label] for label in present],
            zero_division=0,
        ),
    )


def _checked(
    labels: NDArray[Any], probabilities: NDArray[Any], classes: int
) -> tuple[Labels, NDArray[Any]]:
    if labels.ndim != 1 or not len(labels) or not np.isin(labels, np.arange(classes)).all():
        raise UserError(f"the labels must be a list of class numbers, from 0 to {classes - 1}.")
    if probabilities.shape != (len(labels), classes):
        raise UserError(
            f"the probabilities have shape {probabilities.shape}. Expected ({len(labels)}, "
            f"{classes}): a row for each label and a column for each class name. "
            "scikit-learn's predict_proba has columns only for the classes that it trained on."
        )
    if not np.isfinite(probabilities).all():
        raise UserError("the probabilities are not finite. Train with a lower learning rate.")
    if probabilities.min() < 0 or not np.allclose(probabilities.sum(axis=1), 1, atol=0.01):
        raise UserError("each row of probabilities must sum to 1. Scores need a softmax first.")
    return labels.astype(np.int64), probabilities


def wilson_interval(right: int, total: int) -> tuple[float, float]:
    """Where the accuracy on endless such images lies, with 95% confidence."""
    z = 1.959964
    centre = (right + z**2 / 2) / (total + z**2)
    margin = z * math.sqrt(right * (total - right) / total + z**2 / 4) / (total + z**2)
    return max(centre - margin, 0.0), min(centre + margin, 1.0)


def calibration_error(confidence: NDArray[Any], right: NDArray[np.bool_]) -> float:
    """Among answers given with like confidence, how far that is from the share that are right."""
    bins = np.minimum((confidence * BINS).astype(int), BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))


def is_near_baseline(right: int, total: int, baseline: float) -> bool:
    """Whether an accuracy could be luck, or closes little of the gap from the baseline to 100%."""
    could_be_luck = wilson_interval(right, total)[0] <= baseline
    return could_be_luck or right / total < baseline + 0.2 * (1 - baseline)
