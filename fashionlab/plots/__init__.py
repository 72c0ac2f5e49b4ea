"""From metrics and images to Figures. Nothing here writes a file."""

from fashionlab.plots.charts import confusion_matrix, roc_curves, training_loss
from fashionlab.plots.comparisons import sweep, sweep_curves
from fashionlab.plots.sheets import classes, heat_map, mistakes, predictions, training_rows, weights

__all__ = [
    "classes",
    "confusion_matrix",
    "heat_map",
    "mistakes",
    "predictions",
    "roc_curves",
    "sweep",
    "sweep_curves",
    "training_loss",
    "training_rows",
    "weights",
]
