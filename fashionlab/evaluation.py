"""From labels and probabilities to scikit-learn's metrics, whatever model gave them."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from fashionlab.arrays import Labels, group_weights, to_numpy
from fashionlab.errors import UserError
from fashionlab.intervals import Interval, wilson_interval

type Curve = tuple[NDArray[np.float64], NDArray[np.float64]]  # false and true positive rates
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
    groups: NDArray[Any]  # equal for the copies of one picture, which count once in every figure
    accuracy: float  # NaN, like the other means, if nothing could be tested
    loss: float
    calibration_error: float
    confusion: NDArray[Any]  # a row for each true class, a column for each answer
    classes: list[ClassScores]
    curves: dict[int, Curve]
    mean_auc: float | None
    table: str

    def __repr__(self) -> str:
        return self.table

    @property
    def interval(self) -> Interval:
        """Of the accuracy, with 95% confidence."""
        return wilson_interval(self.accuracy, len(np.unique(self.groups)))

    @property
    def mistakes(self) -> Labels:
        """The rows that it got wrong, by the probability of their true class, the lowest first."""
        wrong = np.flatnonzero(self.predictions != self.labels)
        return wrong[np.argsort(self.probabilities[wrong, self.labels[wrong]], kind="stable")]

    @property
    def distinct_mistakes(self) -> Labels:
        """The first of them in each group."""
        _, firsts = np.unique(self.groups[self.mistakes], return_index=True)
        return self.mistakes[np.sort(firsts)]


def evaluate(
    labels: Any,
    probabilities: Any,
    class_names: Sequence[str],
    groups: Any = None,
    accuracy: Any = None,
) -> Evaluation:
    """`labels` are positions in `class_names`, and `probabilities` has a column for each name.

    `groups` is equal for the copies of one picture. Give `accuracy` if you have worked it out.
    """
    from sklearn import metrics  # slow to import, and reading a saved run does not need it

    names = [str(name) for name in class_names]
    labels, probabilities = _checked(to_numpy(labels), to_numpy(probabilities), len(names))
    groups = np.arange(len(labels)) if groups is None else to_numpy(groups)
    if len(groups) != len(labels):
        raise UserError(f"there are {len(groups):,} groups for {len(labels):,} labels.")
    if not len(labels):
        return _untested(labels, probabilities, names)
    predictions, weights = probabilities.argmax(axis=1), group_weights(groups)
    weighted = {"sample_weight": None if (weights == 1).all() else weights}
    if accuracy is None:
        accuracy = metrics.accuracy_score(labels, predictions, **weighted)
    if not 0 <= accuracy <= 1:
        raise UserError(f"the accuracy is {float(accuracy):g}. Expected a share from 0 to 1.")

    # Each class against the rest. A curve needs images both in the class and outside it.
    every, present = np.arange(len(names)), np.unique(labels).tolist()
    curves = {
        label: metrics.roc_curve(labels == label, probabilities[:, label], **weighted)[:2]
        for label in present
        if len(present) > 1
    }
    aucs = {label: float(metrics.auc(*curve)) for label, curve in curves.items()}
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        labels, predictions, labels=every, average=None, zero_division=0, **weighted
    )
    figures = zip(precision.tolist(), recall.tolist(), f1.tolist(), strict=True)
    shown = np.union1d(labels, predictions)  # any other class would count as 0 in the averages
    table = metrics.classification_report(
        labels, predictions, target_names=[names[at] for at in shown], zero_division=0, **weighted
    )
    own_share = probabilities[np.arange(len(labels)), labels].astype(np.float64)
    return Evaluation(
        labels=labels,
        probabilities=probabilities,
        class_names=names,
        predictions=predictions,
        groups=groups,
        accuracy=float(accuracy),
        loss=float(np.average(-np.log(own_share.clip(1e-15)), weights=weights)),
        calibration_error=_calibration_error(probabilities, predictions == labels, weights),
        confusion=metrics.confusion_matrix(labels, predictions, labels=every, **weighted).round(6),
        classes=[ClassScores(*each, aucs.get(label)) for label, each in enumerate(figures)],
        curves=curves,
        mean_auc=float(np.mean(list(aucs.values()))) if aucs else None,
        # A support that is a sum of weights would be printed as 9.999999999999998.
        table=re.sub(r"(?m) +(\d+\.\d+)$", lambda found: f"{float(found[1]):10.0f}", table),
    )


def _untested(labels: Labels, probabilities: NDArray[Any], names: list[str]) -> Evaluation:
    """scikit-learn refuses empty arrays."""
    means, confusion = (math.nan, math.nan, math.nan), np.zeros((len(names), len(names)), int)
    classes = [ClassScores(None, None, None, None) for _ in names]
    return Evaluation(
        labels, probabilities, names, labels, labels, *means, confusion, classes, {}, None, ""
    )


def _checked(
    labels: NDArray[Any], probabilities: NDArray[Any], classes: int
) -> tuple[Labels, NDArray[Any]]:
    if labels.ndim != 1 or not np.isin(labels, np.arange(classes)).all():
        raise UserError(f"the labels must be a list of class numbers, from 0 to {classes - 1}.")
    if probabilities.shape != (len(labels), classes):
        raise UserError(
            f"the probabilities have shape {probabilities.shape}. Expected ({len(labels)}, "
            f"{classes}): a row for each label and a column for each class name. "
            "scikit-learn's predict_proba has columns only for the classes that it trained on."
        )
    if not np.isfinite(probabilities).all():
        raise UserError("the probabilities are not finite. Train with a lower learning rate.")
    if (probabilities < 0).any() or not np.allclose(probabilities.sum(axis=1), 1, atol=0.01):
        raise UserError("each row of probabilities must sum to 1. Scores need a softmax first.")
    return labels.astype(np.int64), probabilities


def _calibration_error(
    probabilities: NDArray[Any], right: NDArray[np.bool_], weights: NDArray[Any]
) -> float:
    """The mean gap between confidence and accuracy, over bins of like confidence."""
    confidence = probabilities.max(axis=1)
    bins = np.minimum((confidence * BINS).astype(int), BINS - 1)
    return float(np.abs(np.bincount(bins, weights * (confidence - right))).sum() / weights.sum())
