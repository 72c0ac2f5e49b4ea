"""From labels and probabilities to metrics, whatever model gave them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from fashionlab.arrays import Labels, to_numpy
from fashionlab.errors import UserError
from fashionlab.text import percent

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
    groups: int  # how many different ones the pictures show
    accuracy: float  # NaN, like the other means, if nothing could be tested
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

    def with_interval(self, accuracy: float) -> str:
        if not self.groups:
            return "unknown, since no picture could be tested"
        share, low, high = (percent(each, len(self.labels)) for each in (accuracy, *self.interval))
        return f"{share}, 95% interval {low} to {high}"

    @property
    def mistakes(self) -> Labels:
        """The rows that it got wrong, those whose truth it found least likely first."""
        wrong = np.flatnonzero(self.predictions != self.labels)
        return wrong[np.argsort(self.probabilities[wrong, self.labels[wrong]], kind="stable")]


def evaluate(
    labels: Any, probabilities: Any, class_names: Sequence[str], groups: Any = None
) -> Evaluation:
    """`labels` are positions in `class_names`, and `probabilities` has a column for each name.

    `things` is equal for the rows that show one thing. Those are no independent trials.
    """
    names = [str(name) for name in class_names]
    labels, probabilities = _checked(to_numpy(labels), to_numpy(probabilities), len(names))
    predictions = probabilities.argmax(axis=1)
    right, present = predictions == labels, np.unique(labels)
    confusion = np.zeros((len(names), len(names)), np.int64)
    np.add.at(confusion, (labels, predictions), 1)

    # Each class against the rest. A curve needs images both in the class and outside it.
    curves = {
        int(label): _roc_curve(labels == label, probabilities[:, label])
        for label in present
        if len(present) > 1
    }
    aucs = {label: float(np.trapezoid(found, alarms)) for label, (alarms, found) in curves.items()}
    hits, actual, answered = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    # Precision, recall and F1, for each class.
    figures = hits[:, None] / np.stack([answered, actual, (answered + actual) / 2], 1).clip(0.5)
    own_share = probabilities[np.arange(len(labels)), labels].astype(np.float64)
    count = len(labels) or math.nan
    is_grouped = groups is not None and len(groups) == len(labels)
    different = len(np.unique(groups)) if is_grouped else len(labels)
    accuracy = int(right.sum()) / count
    return Evaluation(
        labels=labels,
        probabilities=probabilities,
        class_names=names,
        predictions=predictions,
        groups=different,
        accuracy=accuracy,
        interval=wilson_interval(accuracy, different),
        loss=float(-np.log(own_share.clip(1e-15)).sum()) / count,
        calibration_error=_calibration_error(probabilities.max(axis=1), right) / count,
        confusion=confusion,
        classes=[ClassScores(p, r, f, aucs.get(c)) for c, (p, r, f) in enumerate(figures.tolist())],
        curves=curves,
        mean_auc=float(np.mean(list(aucs.values()))) if aucs else None,
        # An absent class would count as 0 in the averages.
        table=_table([names[c] for c in present], figures[present], actual[present], accuracy),
    )


def _roc_curve(is_member: NDArray[np.bool_], shares: NDArray[Any]) -> Curve:
    """Lower a threshold past each different probability in turn, counting what passes it."""
    _, steps = np.unique(-shares, return_inverse=True)
    alarms, found = (np.bincount(steps + 1, kind).cumsum() for kind in (~is_member, is_member))
    return alarms / alarms[-1], found / found[-1]


def _table(names: list[str], figures: NDArray[Any], counts: Labels, accuracy: float) -> str:
    """As scikit-learn's classification_report, whose import would take a sixth of a short run."""
    if not names:
        return ""
    width = max(map(len, [*names, "weighted avg"]))

    def line(name: str, *cells: object) -> str:
        texts = [f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells]
        return f"{name:>{width}} " + "".join(f" {text:>9}" for text in texts) + "\n"

    return (
        line("", "precision", "recall", "f1-score", "support")
        + "\n"
        + "".join(map(line, names, *figures.T, counts, strict=True))
        + "\n"
        + line("accuracy", "", "", accuracy, counts.sum())
        + line("macro avg", *figures.mean(axis=0), counts.sum())
        + line("weighted avg", *np.average(figures, 0, counts), counts.sum())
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


def wilson_interval(accuracy: float, trials: int) -> tuple[float, float]:
    """Where the accuracy on endless such images lies, with 95% confidence."""
    if not trials:
        return 0, 1
    z = 1.959964
    centre = (accuracy * trials + z**2 / 2) / (trials + z**2)
    margin = z * math.sqrt(accuracy * (1 - accuracy) * trials + z**2 / 4) / (trials + z**2)
    return max(centre - margin, 0.0), min(centre + margin, 1.0)


def _calibration_error(confidence: NDArray[Any], right: NDArray[np.bool_]) -> float:
    """Among answers given with like confidence, how many more or fewer are right than it says."""
    bins = np.minimum((confidence * BINS).astype(int), BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - right)).sum())


def is_near_baseline(accuracy: float, trials: int, baseline: float) -> bool:
    """Whether an accuracy could be luck, or closes little of the gap from the baseline to 100%."""
    could_be_luck = wilson_interval(accuracy, trials)[0] <= baseline
    return could_be_luck or accuracy < baseline + 0.2 * (1 - baseline)
