"""Write a run's record, its arrays, evaluation.txt and its plots. They say what really ran."""

import platform
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fashionlab.data import checks, likeness
from fashionlab.data.dataset import Dataset, Split
from fashionlab.data.table import to_numpy
from fashionlab.errors import UserError
from fashionlab.evaluation import Evaluation
from fashionlab.paths import checksum, user_path
from fashionlab.runs import drafts, text
from fashionlab.runs.folder import ARRAYS, EVALUATION, write_record
from fashionlab.runs.record import (
    FORMAT,
    OWN_SCALING,
    PIXEL_SCALING,
    Data,
    Input,
    Metrics,
    Model,
    Record,
    Times,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from fashionlab.experiments import Outcome

LIBRARIES = ("torch", "numpy", "pandas", "scikit-learn", "matplotlib")
PROBES = 16  # test images that are stored, to know the network again by its scores for them

Arrays = dict[str, NDArray[Any]]


def write(
    folder: Path,
    evaluation: Evaluation,
    dataset: Dataset,
    outcome: "Outcome",
    X_test: Any,
    scores: Any,
) -> Record:
    """Describe a trained network's run, in the folder where its weights were saved."""
    from fashionlab.runs import training  # needs torch

    X_test, scores = to_numpy(X_test), to_numpy(scores)
    X, y = outcome.data
    train = dataset.part(dataset.train, X, y)
    test = dataset.part(dataset.test, X_test, evaluation.labels)
    record = _record(evaluation, dataset, train, test)

    probes = (test if len(test.images) else dataset.test).images[: min(PROBES, len(scores))]
    fed = X_test[: len(probes)]
    if fed.shape != probes.shape or not np.allclose(fed, scaled(probes), atol=1e-6):
        record.input.scaling = OWN_SCALING
    training.describe(record, outcome, folder, fed)

    arrays = {"scores": scores, "probes": probes, "train_hashes": train.hashes}
    arrays |= _describe_pictures(record, train if len(train.images) == len(y) else dataset.train)
    _finish(folder, record, evaluation, arrays)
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

    if not dataset.test.starts_with(evaluation.labels):
        raise UserError("these labels are not the test set's. Evaluate on y_test, in its order.")
    test = dataset.test.first(len(evaluation.labels))
    record = _record(evaluation, dataset, dataset.train, test)
    record.model.title, record.times.train_seconds = str(name), train_seconds
    pictures = test.files or test.images
    figures = {
        "confusion_matrix.png": plots.confusion_matrix(evaluation),
        "roc_curves.png": plots.roc_curves(evaluation),
        "predictions.png": plots.predictions(evaluation, pictures),
        "mistakes.png": plots.mistakes(evaluation, pictures),
    }
    output = drafts.choose_folder(user_path(folder), dataset)
    with drafts.draft(output) as draft:
        # Their logarithms are scores whose softmax is these probabilities.
        scores = np.log(evaluation.probabilities.astype(np.float64).clip(1e-300))
        _finish(draft, record, evaluation, {"scores": scores, "train_hashes": dataset.train.hashes})
        for file, figure in figures.items():
            save_plot(figure, draft / file, record.caption)
    return output


def save_plot(figure: "Figure", path: Path, caption: str = "") -> None:
    from fashionlab.plots import style  # Matplotlib is slow to import

    style.add_footer(figure, caption)
    if path.suffix.lower() == ".png":
        path.write_bytes(style.png(figure))
    else:
        figure.savefig(path)


def scaled(rows: NDArray[Any]) -> NDArray[np.float32]:
    """Rows as data_prep.py is shipped to give them: pixels from 0 to 1, features as they are."""
    return np.asarray(np.divide(rows, 255 if rows.dtype == np.uint8 else 1, dtype=np.float32))


def _record(evaluation: Evaluation, dataset: Dataset, train: Split, test: Split) -> Record:
    """All that can be said without the model. `train` and `test` are the parts that were used."""
    classes = len(dataset.classes.names)
    if len(evaluation.class_names) != classes:
        raise UserError(
            f"the evaluation has {len(evaluation.class_names)} classes and the data {classes}. "
            "Evaluate with CLASS_NAMES."
        )
    train_counts = np.bincount(train.labels, minlength=classes)
    row = Input((dataset.train.images.shape[1],), "float32", PIXEL_SCALING)
    if dataset.train.are_photos:
        from fashionlab.pictures import features

        row.features, row.scaling = features.NAME, "none"
    return Record(
        format=FORMAT,
        created=datetime.now(UTC).replace(microsecond=0),
        model=Model(key="", title="", parameters=None),
        class_names=evaluation.class_names,
        input=row,
        data=Data(
            source=dataset.source,
            folder=str(dataset.folder),
            release=dataset.release,
            is_sample=dataset.is_sample,
            fingerprint=replace(dataset, train=train, test=test).fingerprint,
            test_fingerprint=test.fingerprint,
            train_counts=train_counts.tolist(),
            test_counts=np.bincount(evaluation.labels, minlength=classes).tolist(),
            validation_images=0,
            are_clothes=dataset.classes.are_clothes,
            labels=dataset.classes.written,
            warnings=checks.warnings(train, test, dataset.classes),
        ),
        times=Times(train_seconds=None),
        versions={"python": platform.python_version()}
        | {name: version(name) for name in LIBRARIES},
        arrays_sha256="",
        metrics=Metrics(
            accuracy=evaluation.accuracy,
            interval=evaluation.interval,
            baseline_accuracy=float(np.mean(evaluation.labels == train_counts.argmax())),
            loss=evaluation.loss,
            mean_auc=evaluation.mean_auc,
            classes=evaluation.classes,
            confusion=evaluation.confusion.tolist(),
            calibration_error=evaluation.calibration_error,
        ),
        files=[],
    )


def _describe_pictures(record: Record, train: Split) -> Arrays:
    """What `predict` needs to prepare a picture alike, and to tell when one is not alike."""
    from fashionlab.pictures import pixels, strangers

    if train.thumbnails is not None:
        known = strangers.directions(train.images)
        record.input.stranger_below = strangers.threshold(known)
        return {"train_directions": known.astype(np.float16), "thumbnails": train.thumbnails}
    if not record.data.are_clothes:
        look = pixels.look_of(train.images)
        record.input.background, record.input.item_size = look.background, look.size
    classes = len(record.class_names)
    return {"class_means": likeness.class_means(train.images, train.labels, classes)}


def _finish(folder: Path, record: Record, evaluation: Evaluation, arrays: dict[str, Any]) -> None:
    np.savez(
        folder / ARRAYS, labels=evaluation.labels, probabilities=evaluation.probabilities, **arrays
    )
    record.arrays_sha256 = checksum(folder / ARRAYS)
    content = text.evaluation_text(record, evaluation.table)
    (folder / EVALUATION).write_text(content, "utf-8", errors="backslashreplace")
    write_record(folder, record)
