"""Write a run's record, its arrays, evaluation.txt and its plots. They say what really ran."""

import math
import platform
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fashionlab.data.dataset import Dataset
from fashionlab.errors import UserError
from fashionlab.evaluation import Evaluation, wilson_interval
from fashionlab.paths import checksum, user_path
from fashionlab.runs import drafts, prose, spreadsheet
from fashionlab.runs.folder import ARRAYS, EVALUATION, MISTAKES, write_record
from fashionlab.runs.record import FORMAT, DataFacts, Metrics, ModelFacts, Record, Times

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from fashionlab.training.outcome import Exam, Outcome

LIBRARIES = ("torch", "numpy", "pandas", "matplotlib")


def write(folder: Path, evaluation: Evaluation, outcome: "Outcome", exam: "Exam") -> Record:
    """Describe a trained network's run, in the folder where its weights were saved."""
    from fashionlab.runs import describing  # needs torch

    used = describing.data_used(outcome, exam, evaluation.labels)
    record = _record(evaluation, used)
    arrays = describing.describe(record, outcome, exam, folder)
    _finish(folder, record, evaluation, used, arrays)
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
    record = _record(evaluation, used)
    record.model.title, record.times.train_seconds = str(name), train_seconds
    pictures = test.files or test.images
    output = drafts.choose_folder(user_path(folder), dataset)
    with drafts.draft(output) as draft:
        # Their logarithms are scores whose softmax is these probabilities.
        scores = np.log(evaluation.probabilities.astype(np.float64).clip(1e-300))
        _finish(draft, record, evaluation, used, {"scores": scores})
        for file, figure in {
            "confusion_matrix.png": plots.confusion_matrix(evaluation),
            "roc_curves.png": plots.roc_curves(evaluation),
            "predictions.png": plots.predictions(evaluation, pictures),
            "mistakes.png": plots.mistakes(evaluation, pictures),
        }.items():
            save_plot(figure, draft / file, record.caption)
    return output


def save_plot(figure: "Figure", path: Path, caption: str = "") -> None:
    from fashionlab.plots import style  # Matplotlib is slow to import

    path.write_bytes(style.rendered(figure, caption, path.suffix[1:].lower() or "png"))


def _record(evaluation: Evaluation, used: Dataset) -> Record:
    """All that can be said without the model."""
    classes = len(used.classes.names)
    if len(evaluation.class_names) != classes:
        raise UserError(
            f"the evaluation has {len(evaluation.class_names)} classes and the data {classes}. "
            "Evaluate with CLASS_NAMES."
        )
    train_counts, test_counts = (
        np.bincount(s.labels, minlength=classes) for s in (used.train, used.test)
    )
    things = len(np.unique(used.test.things))
    accuracy, loss, error = (
        None if math.isnan(figure) else figure
        for figure in (evaluation.accuracy, evaluation.loss, evaluation.calibration_error)
    )
    return Record(
        format=FORMAT,
        created=datetime.now(UTC).replace(microsecond=0),
        model=ModelFacts(key="", title="", parameters=None),
        class_names=evaluation.class_names,
        input=used.encoder.describe()[0],
        data=DataFacts(
            source=used.source,
            folder=str(used.folder),
            release=used.release,
            is_sample=used.is_sample,
            fingerprint=used.fingerprint,
            test_fingerprint=used.test.fingerprint,
            train_counts=train_counts.tolist(),
            test_counts=test_counts.tolist(),
            validation_images=0,
            are_clothes=used.classes.are_clothes,
            labels=used.classes.written,
            warnings=used.warnings,
            in_folds=used.folds is not None,
            test_things=things,
        ),
        times=Times(train_seconds=None),
        versions={"python": platform.python_version()}
        | {name: version(name) for name in LIBRARIES},
        arrays_sha256="",
        metrics=Metrics(
            accuracy=accuracy,
            interval=wilson_interval(evaluation.accuracy, things),
            baseline_accuracy=float(test_counts[train_counts.argmax()] / max(len(used.test), 1)),
            loss=loss,
            mean_auc=evaluation.mean_auc,
            classes=evaluation.classes,
            confusion=evaluation.confusion.tolist(),
            calibration_error=error,
        ),
        files=[],
    )


def _finish(
    folder: Path, record: Record, evaluation: Evaluation, used: Dataset, arrays: dict[str, Any]
) -> None:
    arrays = {"train_hashes": used.train.hashes, **used.encoder.describe()[1], **arrays}
    labels, probabilities = evaluation.labels, evaluation.probabilities
    np.savez(folder / ARRAYS, labels=labels, probabilities=probabilities, **arrays)
    record.arrays_sha256 = checksum(folder / ARRAYS)
    content = prose.evaluation_text(record, evaluation.table)
    (folder / EVALUATION).write_text(content, "utf-8", errors="backslashreplace")
    if files := used.test.files:
        names = [spreadsheet.name(name) for name in evaluation.class_names]
        lines = [["source", "truth", "answer", "probability"]]
        for row in evaluation.mistakes:
            truth, answer = labels[row], evaluation.predictions[row]
            share = spreadsheet.share(probabilities[row, truth])
            lines.append(
                [spreadsheet.path(files[row].absolute()), names[truth], names[answer], share]
            )
        (folder / MISTAKES).write_bytes(spreadsheet.content(lines))
    write_record(folder, record)
