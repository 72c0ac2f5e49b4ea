"""Write a run's record, its arrays, evaluation.txt and its plots. They say what really ran."""

import math
import platform
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fashionlab.arrays import Arrays
from fashionlab.data.dataset import Dataset
from fashionlab.errors import UserError
from fashionlab.evaluation import Evaluation, wilson_interval
from fashionlab.paths import checksum, user_path
from fashionlab.runs import drafts, reporting, spreadsheet
from fashionlab.runs.folder import ARRAYS, EVALUATION, MISTAKES, write_record
from fashionlab.runs.record import FORMAT, DataFacts, Metrics, ModelFacts, Record, Times

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from fashionlab.training.outcome import Outcome, TestResult

LIBRARIES = ("torch", "numpy", "pandas", "matplotlib")


def write(folder: Path, evaluation: Evaluation, outcome: Outcome, result: TestResult) -> Record:
    """Describe a trained network's run, in the folder where its weights were saved."""
    from fashionlab.runs import describing  # needs torch

    if (dataset := outcome.examples.dataset) is None:
        raise UserError("to save a run, give experiments.run the dataset too.")
    used = describing.data_used(dataset, outcome, result, evaluation.labels)
    record, arrays = _described(evaluation, used, dataset)
    arrays |= describing.describe(record, dataset, outcome, result, folder)
    _finish(folder, record, arrays, evaluation, used.test.files)
    return record


def save_run(
    folder: str | Path,
    evaluation: Evaluation,
    dataset: Dataset,
    name: str,
    train_seconds: float | None = None,
) -> Path:
    """Save any classifier's test as a run without weights, for `compare` and `report`."""
    from fashionlab import plots

    test = dataset.test.take(np.arange(min(len(evaluation.labels), len(dataset.test))))
    if not test.has(evaluation.labels):
        raise UserError("these labels are not the test set's. Evaluate on y_test, in its order.")
    used = replace(dataset, test=test)
    record, arrays = _described(evaluation, used, used)
    record.model.title, record.times.train_seconds = str(name), train_seconds
    pictures = test.files or test.images
    output = drafts.choose_folder(user_path(folder), dataset)
    with drafts.draft(output) as draft:
        # Their logarithms are scores whose softmax is these probabilities.
        arrays["scores"] = np.log(evaluation.probabilities.astype(np.float64).clip(1e-300))
        _finish(draft, record, arrays, evaluation, test.files)
        for file, figure in {
            "confusion_matrix.png": plots.confusion_matrix(evaluation),
            "roc_curves.png": plots.roc_curves(evaluation),
            "predictions.png": plots.predictions(evaluation, pictures),
            "mistakes.png": plots.mistakes(evaluation, pictures),
        }.items():
            save_plot(figure, draft / file, record.caption)
    return output


def save_plot(figure: Figure, path: Path, caption: str = "") -> None:
    from fashionlab.plots import style  # Matplotlib is slow to import

    path.write_bytes(style.rendered(figure, caption, path.suffix[1:].lower() or "png"))


def _described(evaluation: Evaluation, used: Dataset, whole: Dataset) -> tuple[Record, Arrays]:
    """All that can be said without the model. `used` is the part of the data that it had."""
    classes = len(used.classes.names)
    if len(evaluation.class_names) != classes:
        raise UserError(
            f"the evaluation has {len(evaluation.class_names)} classes and the data {classes}. "
            "Evaluate with CLASS_NAMES."
        )
    train_counts = np.bincount(used.train.labels, minlength=classes)
    test_counts = np.bincount(used.test.labels, minlength=classes)
    groups = len(np.unique(used.test.groups))
    accuracy, loss, error = (
        None if math.isnan(figure) else figure
        for figure in (evaluation.accuracy, evaluation.loss, evaluation.calibration_error)
    )
    versions = {name: version(name) for name in LIBRARIES}
    encoder, arrays = used.encoder.describe()
    arrays["train_hashes"] = used.train.hashes
    arrays["labels"], arrays["probabilities"] = evaluation.labels, evaluation.probabilities
    record = Record(
        format=FORMAT,
        created=datetime.now(UTC).replace(microsecond=0),
        model=ModelFacts(key="", title="", parameters=None),
        class_names=evaluation.class_names,
        input=encoder,
        data=DataFacts(
            source=used.source,
            folder=str(used.folder),
            release=whole.release,
            is_sample=whole.is_sample,
            fingerprint=whole.fingerprint,
            test_fingerprint=used.test.fingerprint,
            train_counts=train_counts.tolist(),
            test_counts=test_counts.tolist(),
            validation_images=0,
            are_clothes=used.classes.are_clothes,
            labels=used.classes.written,
            warnings=used.warnings,
            in_folds=used.folds is not None,
            test_groups=groups,
        ),
        times=Times(train_seconds=None),
        versions={"python": platform.python_version(), **versions},
        arrays_sha256="",
        metrics=Metrics(
            accuracy=accuracy,
            interval=wilson_interval(evaluation.accuracy, groups),
            baseline_accuracy=float(test_counts[train_counts.argmax()] / max(len(used.test), 1)),
            loss=loss,
            mean_auc=evaluation.mean_auc,
            classes=evaluation.classes,
            confusion=evaluation.confusion.tolist(),
            calibration_error=error,
        ),
        files=[],
    )
    return record, arrays


def _finish(
    folder: Path, record: Record, arrays: Any, evaluation: Evaluation, files: list[Path]
) -> None:
    np.savez(folder / ARRAYS, **arrays)
    record.arrays_sha256 = checksum(folder / ARRAYS)
    content = reporting.evaluation_text(record, evaluation.table)
    (folder / EVALUATION).write_text(content, "utf-8", errors="backslashreplace")
    if files:
        (folder / MISTAKES).write_bytes(spreadsheet.mistakes(evaluation, files))
    write_record(folder, record)
