"""From metrics and images to Figures. Nothing here writes a file."""

from fashionlab.plots.charts import confusion_matrix, roc_curves, training_loss
from fashionlab.plots.comparisons import sweep
from fashionlab.plots.sheets import classes, heat_map, mistakes, predictions, training_rows, weights

__all__ = [
    "classes",
    "confusion_matrix",
    "heat_map",
    "mistakes",
    "predictions",
    "roc_curves",
    "sweep",
    "training_loss",
    "training_rows",
    "weights",
]
