"""Write a run's record, its arrays, evaluation.txt and its plots."""

import math
import platform
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fashionlab import spreadsheet
from fashionlab.arrays import Arrays, group_weights
from fashionlab.data.dataset import Dataset
from fashionlab.errors import UserError
from fashionlab.evaluation import Evaluation, evaluate
from fashionlab.paths import checksum, user_path
from fashionlab.runs import drafts, reporting
from fashionlab.runs.folder import ARRAYS, EVALUATION, MISTAKES, write_record
from fashionlab.runs.invocation import Invocation, package_digest
from fashionlab.runs.record import FORMAT, DataFacts, Metrics, Mistake, ModelFacts, Record, Times

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from fashionlab.training.outcome import Outcome, TestResult

LIBRARIES = ("torch", "numpy", "pandas", "matplotlib", "scikit-learn")
LISTED_MISTAKES = 30


def write(
    folder: Path,
    evaluation: Evaluation,
    outcome: Outcome,
    result: TestResult,
    invocation: Invocation,
) -> Record:
    """Describe a trained network's run, in the folder where its weights were saved."""
    from fashionlab.runs import describing  # needs torch

    if (dataset := outcome.examples.dataset) is None:
        raise UserError("to save a run, give experiments.run the dataset too.")
    used = describing.data_used(dataset, outcome, result, evaluation.labels)
    record, arrays = _described(evaluation, used, dataset)
    record.flags, record.code = invocation.flags, invocation.read_code()
    record.package = package_digest()
    arrays |= describing.describe(record, dataset, outcome, result, folder)
    _finish(folder, record, arrays, evaluation, used)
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
    evaluation = evaluate(
        test.labels, evaluation.probabilities, evaluation.class_names, test.groups
    )
    used = replace(dataset, test=test)
    record, arrays = _described(evaluation, used, used)
    record.model.title, record.times.train_seconds = str(name), train_seconds
    pictures = test.files or test.images
    output = drafts.choose_folder(user_path(folder), dataset)
    with drafts.draft(output) as draft:
        # Their logarithms are scores whose softmax is these probabilities.
        arrays["scores"] = np.log(evaluation.probabilities.astype(np.float64).clip(1e-300))
        _finish(draft, record, arrays, evaluation, used)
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
    different = {group: at for at, group in enumerate(dict.fromkeys(evaluation.groups.tolist()))}
    # The baseline always answers with the class that has the most training groups.
    commonest = np.bincount(used.train.labels, group_weights(used.train.groups)).round(6).argmax()
    accuracy, loss, error = (
        None if math.isnan(figure) else figure
        for figure in (evaluation.accuracy, evaluation.loss, evaluation.calibration_error)
    )
    listed = evaluation.distinct_mistakes[: LISTED_MISTAKES if used.test.files else 0]
    versions = {name: version(name) for name in LIBRARIES}
    encoder, arrays = used.encoder.describe()
    arrays["train_hashes"] = used.train.hashes
    arrays["groups"] = np.array([different[each] for each in evaluation.groups.tolist()], int)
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
            test_groups=len(different),
        ),
        times=Times(train_seconds=None),
        versions={"python": platform.python_version(), **versions},
        arrays_sha256="",
        metrics=Metrics(
            accuracy=accuracy,
            interval=evaluation.interval,
            baseline_accuracy=float(evaluation.confusion[commonest].sum() / max(len(different), 1)),
            loss=loss,
            mean_auc=evaluation.mean_auc,
            classes=evaluation.classes,
            confusion=evaluation.confusion.tolist(),
            calibration_error=error,
        ),
        mistakes=[_mistake(evaluation, row, used.name_of(used.test.files[row])) for row in listed],
        files=[],
    )
    return record, arrays


def _mistake(evaluation: Evaluation, row: int, file: str) -> Mistake:
    names, truth, answer = (
        evaluation.class_names,
        evaluation.labels[row],
        evaluation.predictions[row],
    )
    return Mistake(file, names[truth], names[answer], float(evaluation.probabilities[row, truth]))


def _finish(
    folder: Path, record: Record, arrays: Any, evaluation: Evaluation, dataset: Dataset
) -> None:
    np.savez(folder / ARRAYS, **arrays)
    record.arrays_sha256 = checksum(folder / ARRAYS)
    content = reporting.evaluation_text(record, evaluation.table)
    (folder / EVALUATION).write_text(content, "utf-8", errors="backslashreplace")
    if dataset.test.files:
        rows = [["source", "truth", "answer", "probability"]]
        for row in evaluation.mistakes:
            each = _mistake(evaluation, row, str(dataset.origins[dataset.test.files[row]]))
            names = map(spreadsheet.name, (each.truth, each.answer))
            rows.append([spreadsheet.path(each.file), *names, spreadsheet.share(each.probability)])
        (folder / MISTAKES).write_bytes(spreadsheet.content(rows))
    write_record(folder, record)
