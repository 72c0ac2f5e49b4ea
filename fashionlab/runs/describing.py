"""Put into a record which network was trained, on which rows, and how."""

import math
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from fashionlab.arrays import Arrays, Labels, evenly_spaced, to_numpy
from fashionlab.data.dataset import Dataset, Split
from fashionlab.models import MODELS
from fashionlab.paths import checksum
from fashionlab.runs import weights
from fashionlab.runs.record import OWN_SCALING, ModelFacts, Record, Times, Weights
from fashionlab.training import adapting, networks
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
    record.recipe, record.settings = outcome.recipe.name, log.recipe.settings()
    record.optimizers = log.optimizers
    record.model = _model(outcome, result)
    record.history, record.best_epoch, record.sweep = log.history, log.best_epoch, outcome.sweep
    record.times = Times(outcome.seconds, time.perf_counter() - outcome.started)
    record.device = examples.X.device.type
    if record.model.one_vs_rest:  # its probabilities are not meant to be read as such
        record.metrics.loss = record.metrics.calibration_error = None

    is_whole_test = data.test_fingerprint == dataset.test.fingerprint
    data.rows_are_known = examples.rows is not None and is_whole_test
    if log.validation:
        data.validation_images = len(log.validation)
        record.metrics.validation_accuracy = log.validate(result.model).validation_accuracy
        data.validation_groups = len(np.unique(log.validation.groups))
    record.settings["rows"] = _own_rows(examples, dataset)
    # `predict` can repeat no scaling but the encoder's.
    first = to_numpy(result.probes[0])
    sources = dataset.test.images[:1], dataset.test.images, dataset.train.images
    if not any(_equal(dataset.encoder.scale(rows), first).any() for rows in sources):
        record.input.scaling = OWN_SCALING

    # The script may have saved them under another name, or not at all.
    saved = [folder / outcome.weights_file, *sorted(folder.glob("*.pt*"))]
    if file := next(filter(Path.is_file, saved), None):
        record.weights = Weights(file.name, checksum(file))
        if weights.differ(file, result.state):
            data.warnings.append(f"{file.name} holds other weights than those that were tested.")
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
    """Words for the record, if the script trained on anything but the data as it was given."""
    some = evenly_spaced(len(examples), 1000)
    X, labels = to_numpy(examples.X[some]), examples.labels
    train = dataset.train
    if train.has(labels) and _equal(X, dataset.encoder.scale(train.images[some])).all():
        return None
    return "the script's own"


def _equal(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    if rows.shape[-1] != others.shape[-1]:
        return np.zeros(1, bool)
    return np.asarray((np.abs(rows - others) < 1e-5).all(axis=-1))


def _model(outcome: Outcome, result: TestResult) -> ModelFacts:
    network, calibration, factory = result.model, outcome.calibration, outcome.recipe.model
    model = ModelFacts(
        key=_built_in(outcome, result),
        title=adapting.name_of(factory),
        parameters=sum(each.numel() for each in network.parameters()),
        layers=str(network),
        one_vs_rest=calibration.one_vs_rest,
        smoothing=calibration.smoothing,
        temperature=calibration.temperature,
        is_adapted=any(isinstance(each, adapting.Adapter) for each in network.modules()),
    )
    if model.key:
        model.title, model.method = MODELS[model.key].title, MODELS[model.key].method
    elif isinstance(factory, str) or model.title == "lambda":
        model.title = type(network).__name__
    if model.one_vs_rest:
        classes = outcome.recipe.classes
        most = math.e / (math.e + classes - 1)
        model.caveat = f"A softmax over {classes} probabilities cannot pass {most:.3f}."
    return model


def _built_in(outcome: Outcome, result: TestResult) -> str:
    """The key of the built-in model that gives the same scores with these weights, if one does.

    Names and shapes cannot tell: a changed `forward` keeps both.
    """
    key = outcome.recipe.model
    if not isinstance(key, str) or key in ("softmax", "ovr"):  # one network, named for its loss
        key = "ovr" if outcome.calibration.one_vs_rest else "softmax"
    twin = adapting.spare(key, outcome.examples.X.shape[1], outcome.recipe.classes)
    if (
        not weights.load_into(twin, [result.state])
        or result.probes.shape[1:] != outcome.examples.X.shape[1:]
    ):
        return ""
    return key if networks.reproduces(twin, result.probes, result.probe_scores) else ""
