"""From a model's answers on the test set to metrics."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax
from sklearn import metrics

from fashionlab.classes import CLASS_NAMES, CLASSES
from fashionlab.runs import Run

LABELS = list(range(CLASSES))
Curve = tuple[NDArray[np.float64], NDArray[np.float64]]  # false and true positive rates


def measure(run: Run) -> dict[str, Any]:
    labels, scores = run.arrays["labels"], run.arrays["scores"].astype(np.float64)
    confusion = metrics.confusion_matrix(labels, run.predictions, labels=LABELS)
    right = int(confusion.trace())
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        labels, run.predictions, labels=LABELS, zero_division=0
    )
    aucs = {label: float(metrics.auc(*curve)) for label, curve in roc_curves(run).items()}
    loss = -log_softmax(scores, axis=1)[np.arange(len(labels)), labels].mean()
    most_frequent = np.argmax(run.record["data"]["train_counts"])
    return {
        "accuracy": right / len(labels),
        "interval": wilson_interval(right, len(labels)),
        "baseline_accuracy": float(np.mean(labels == most_frequent)),
        "loss": None if run.record["model"]["caveat"] else float(loss),
        "mean_auc": float(np.mean(list(aucs.values()))) if aucs else None,
        "classes": [
            {"precision": precision[c], "recall": recall[c], "f1": f1[c], "auc": aucs.get(c)}
            for c in LABELS
        ],
        "confusion": confusion.tolist(),
    }


def roc_curves(run: Run) -> dict[int, Curve]:
    """Each class against the rest. A curve needs test images both in the class and outside it."""
    labels, probabilities = run.arrays["labels"], run.arrays["probabilities"]
    return {
        label: metrics.roc_curve(labels == label, probabilities[:, label])[:2]
        for label in LABELS
        if 0 < np.sum(labels == label) < len(labels)
    }


def classification_text(run: Run) -> str:
    report: str = metrics.classification_report(
        run.arrays["labels"],
        run.predictions,
        labels=LABELS,
        target_names=CLASS_NAMES,
        zero_division=0,
    )
    return report


def wilson_interval(right: int, total: int) -> list[float]:
    """Where the accuracy on endless such images lies, with 95% confidence."""
    z = 1.959964
    centre = (right + z**2 / 2) / (total + z**2)
    margin = z * math.sqrt(right * (total - right) / total + z**2 / 4) / (total + z**2)
    return [max(centre - margin, 0.0), min(centre + margin, 1.0)]
