"""Put into a record which network was trained, on which rows, and how."""

import math
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from torch import Tensor

from fashionlab.arrays import Arrays, Labels, evenly_spaced, to_numpy
from fashionlab.data.dataset import Dataset, Split
from fashionlab.models import MODELS, score, views_of
from fashionlab.paths import checksum
from fashionlab.runs.record import OWN_SCALING, ModelFacts, Record, Times, Weights
from fashionlab.text import digest
from fashionlab.training import adapting, networks, spelling
from fashionlab.training.examples import Examples
from fashionlab.training.outcome import Outcome, TestResult


def data_used(dataset: Dataset, outcome: Outcome, result: TestResult, labels: Labels) -> Dataset:
    """The dataset, cut down to the rows of this run."""
    parts = [part for part in (outcome.log.training, outcome.log.validation) if part]
    given = Split(to_numpy(result.X), labels)
    test = dataset.test if dataset.test.has(labels) else given
    y = np.concatenate([part.labels for part in parts])
    if outcome.examples.rows is not None and test is dataset.test:
        rows = np.concatenate([part.known_rows() for part in parts])
        train = replace(dataset.train.take(np.sort(rows)), labels=y[rows.argsort()])
        return replace(dataset, train=train)
    # The script did not say which rows it took, so look among their own numbers for a leak.
    train = Split(np.concatenate([to_numpy(part.X) for part in parts]), y)
    used = replace(dataset, train=train, test=given)
    return replace(used, test=test, reader_warnings=used.warnings)


def describe(
    record: Record, dataset: Dataset, outcome: Outcome, result: TestResult, folder: Path
) -> Arrays:
    log, examples, data = outcome.log, outcome.examples, record.data
    record.recipe, record.settings = outcome.recipe.name, log.in_use.settings()
    record.model = _model(outcome, result.probes)
    record.history, record.best_epoch, record.sweep = log.history, log.best_epoch, outcome.sweep
    record.times = Times(outcome.seconds, time.perf_counter() - outcome.started)
    record.device, record.loop = examples.X.device.type, outcome.loop_code
    record.test_code = result.code
    if record.model.one_vs_rest:  # its probabilities are not meant to be read as such
        record.metrics.loss = record.metrics.calibration_error = None

    is_whole_test = data.test_fingerprint == dataset.test.fingerprint
    data.rows_are_known = examples.rows is not None and is_whole_test
    data.validation_images = len(log.validation) if log.validation else 0
    record.settings["rows"] = _own_rows(examples, dataset)
    # `predict` can repeat no scaling but the encoder's.
    first = to_numpy(result.probes[0])
    sources = dataset.test.images[:1], dataset.test.images, dataset.train.images
    if not any(_equal(dataset.encoder.scale(rows), first).any() for rows in sources):
        record.input.scaling = OWN_SCALING

    # The script may have saved them under another name, or not at all.
    saved = [folder / outcome.weights_file, *sorted(folder.glob("*.pt*"))]
    if weights := next(filter(Path.is_file, saved), None):
        record.weights = Weights(weights.name, checksum(weights))
    tensors = {
        "scores": result.raw_scores,
        "probe_inputs": result.probes,
        "probe_scores": result.probe_scores,
    }
    arrays = {name: to_numpy(values.float()) for name, values in tensors.items()}
    if not data.rows_are_known:
        arrays["train_hashes"] = dataset.train.hashes
    return arrays


def _own_rows(examples: Examples, dataset: Dataset) -> str | None:
    """A name for them, if the script trained on anything but the data as it was given."""
    some = evenly_spaced(len(examples), 1000)
    X, labels = to_numpy(examples.X[some]), examples.labels
    train = dataset.train
    if train.has(labels) and _equal(X, dataset.encoder.scale(train.images[some])).all():
        return None
    return f"the script's own, {digest(X.tobytes().hex() + labels.tobytes().hex())}"


def _equal(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    if rows.shape[-1] != others.shape[-1]:
        return np.zeros(1, bool)
    return np.asarray((np.abs(rows - others) < 1e-5).all(axis=-1))


def _model(outcome: Outcome, X: Tensor) -> ModelFacts:
    network, calibration = outcome.model, outcome.calibration
    model = ModelFacts(
        key=_built_in(outcome, X),
        title=adapting.name_of(outcome.factory),
        parameters=sum(weights.numel() for weights in network.parameters()),
        layers=str(network),
        code=spelling.own_code(outcome.factory, network),
        one_vs_rest=calibration.one_vs_rest,
        smoothing=calibration.smoothing,
        temperature=calibration.temperature,
        is_adapted=True,
    )
    if model.key:
        model.title, model.method = MODELS[model.key].title, MODELS[model.key].method
    elif isinstance(outcome.factory, str) or model.title == "lambda":
        model.title = type(network).__name__
    if model.one_vs_rest:
        classes = outcome.recipe.classes
        most = math.e / (math.e + classes - 1)
        model.caveat = f"A softmax over {classes} probabilities cannot pass {most:.3f}."
    return model


def _built_in(outcome: Outcome, X: Tensor) -> str:
    """The key of the built-in model that gives the same scores with these weights, if one does.

    Names and shapes cannot tell: a changed `forward` keeps both.
    """
    word = MODELS[outcome.factory].word if isinstance(outcome.factory, str) else "logistic"
    if word in ("logistic", "ovr"):  # one network, named for its loss
        word = "ovr" if outcome.calibration.one_vs_rest else "logistic"
    state, scores = outcome.model.state_dict(), score(outcome.model, X.clone())
    for key in (key for key, built_in in MODELS.items() if built_in.word == word):
        twin = adapting.blueprint(key, X.shape[1], outcome.recipe.classes).spare()
        if networks.shapes_of(twin.state_dict()) == networks.shapes_of(state):
            twin.load_state_dict(state)
            if networks.gives(twin, X, scores) and views_of(twin) == views_of(outcome.model):
                return key
    return ""
