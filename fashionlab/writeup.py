"""Finish a draft run: metrics, evaluation.txt, run.json and plots. The helper process does it."""

import json

import numpy as np
from numpy.typing import NDArray

from fashionlab import runs, tables
from fashionlab.console import explain
from fashionlab.data.dataset import Images


def write(run: runs.Run, images: Images, templates: NDArray[np.float32] | None) -> list[str]:
    """Returns a sentence for each plot that failed. A plot is not worth losing a run for."""
    from fashionlab import evaluation  # here, so that the training process never imports it

    names = ["training_loss", "confusion_matrix", "roc_curves", "predictions", "mistakes"]
    names += ["weights"] * (templates is not None) + ["sweep"] * bool(run.record["sweep"])
    record = run.record
    record["metrics"] = evaluation.measure(run)
    record["files"] = [record["weights"]["file"], runs.ARRAYS, runs.EVALUATION]
    record["files"] += [f"{name}.png" for name in names]
    text = tables.evaluation_text(run, evaluation.classification_text(run))
    (run.folder / runs.EVALUATION).write_text(text, "utf-8", errors="backslashreplace")
    (run.folder / runs.RECORD).write_text(json.dumps(record, indent=1, allow_nan=False), "utf-8")

    failures: dict[str, list[str]] = {}
    for name in names:
        try:
            _draw(name, run, images, templates)
        except Exception as error:
            failures.setdefault(explain(error).rstrip("."), []).append(f"{name}.png")
    return [f"{', '.join(files)}: {cause}." for cause, files in failures.items()]


def _draw(name: str, run: runs.Run, images: Images, templates: NDArray[np.float32] | None) -> None:
    from fashionlab import evaluation, figures, gallery, plots

    figure = {
        "training_loss": lambda: plots.training_loss(run),
        "confusion_matrix": lambda: plots.confusion_matrix(run),
        "roc_curves": lambda: plots.roc_curves(run, evaluation.roc_curves(run)),
        "predictions": lambda: gallery.predictions(run, images),
        "mistakes": lambda: gallery.mistakes(run, images),
        "weights": lambda: gallery.weights(run, np.asarray(templates)),
        "sweep": lambda: plots.sweep(run),
    }[name]()
    figures.save(figure, run.folder / f"{name}.png")
