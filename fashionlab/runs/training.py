"""Put into a record which network was trained, and how."""

import inspect
import math
import time
from functools import partial
from pathlib import Path
from typing import Any

import torch
from numpy.typing import NDArray
from torch import nn, optim

from fashionlab import networks
from fashionlab.experiments import Outcome
from fashionlab.models import MODELS, score
from fashionlab.paths import checksum
from fashionlab.runs.record import Model, Record, Setting, Times, Weights


def describe(record: Record, outcome: Outcome, folder: Path, X: NDArray[Any]) -> None:
    """`X` is a few test rows."""
    winner = outcome.winner
    record.recipe = outcome.recipe.name
    record.model = _model(outcome, torch.tensor(X).float())
    record.settings = _settings(outcome)
    record.data.validation_images = len(winner.held_out[1]) if winner.held_out else 0
    record.history, record.best_epoch = winner.history, winner.best_epoch
    record.sweep = outcome.sweep
    record.times = Times(outcome.seconds, time.perf_counter() - outcome.started)
    record.device = outcome.data[0].device.type
    record.loop = outcome.loop_code
    if record.model.one_vs_rest:  # its probabilities are not meant to be read as such
        record.metrics.loss = record.metrics.calibration_error = None

    # The script may have saved them under another name, or not at all.
    saved = [folder / outcome.weights_file, *sorted(folder.glob("*.pt*"))]
    if weights := next(filter(Path.is_file, saved), None):
        record.weights = Weights(weights.name, checksum(weights))


def _model(outcome: Outcome, X: torch.Tensor) -> Model:
    network, calibration = outcome.model, outcome.calibration
    model = Model(
        key=_built_in(outcome, X),
        title=outcome.name,
        parameters=sum(weights.numel() for weights in network.parameters()),
        layers=str(network),
        code=outcome.model_code,
        one_vs_rest=calibration.one_vs_rest,
        smoothing=calibration.smoothing,
        temperature=calibration.temperature,
    )
    if model.key:
        model.title, model.method = MODELS[model.key].title, MODELS[model.key].method
    elif isinstance(outcome.recipe.model, str) or model.title == "lambda":
        model.title = type(network).__name__
    if model.one_vs_rest:
        classes = outcome.recipe.classes
        most = math.e / (math.e + classes - 1)
        model.caveat = f"A softmax over {classes} probabilities cannot pass {most:.3f}."
    return model


def _built_in(outcome: Outcome, X: torch.Tensor) -> str:
    """The key of the built-in model that gives the same scores with these weights, if one does.

    Names and shapes cannot tell: a changed `forward` keeps both.
    """
    recipe, state = outcome.recipe, outcome.model.state_dict()
    key = recipe.model if isinstance(recipe.model, str) else "softmax"
    if key in ("softmax", "ovr"):  # one network, named for its loss
        key = "ovr" if recipe.calibration.one_vs_rest else "softmax"
    twin: nn.Module = networks.spare(key, X.shape[1], recipe.classes)
    if networks.shapes_of(twin.state_dict()) != networks.shapes_of(state):
        return ""
    twin.load_state_dict(state)
    return key if networks.gives(twin, X, score(outcome.model, X.clone())) else ""


def _settings(outcome: Outcome) -> dict[str, Setting]:
    recipe, optimizer = outcome.recipe, outcome.winner.optimizer
    assert optimizer
    # The optimizer's own, since a function that makes one may ignore the recipe's.
    group = optimizer.param_groups[0]
    return {
        "epochs": recipe.epochs if recipe.patience else len(outcome.history),
        "batch_size": recipe.batch_size,
        "lr": float(group.get("initial_lr", group.get("lr")) or 0),
        "weight_decay": float(group.get("weight_decay", 0)),
        "optimizer": _optimizer(optimizer),
        "loss": _callable(recipe.loss),
        "label_smoothing": recipe.calibration.smoothing or None,
        "schedule": _callable(recipe.schedule),
        "augment": _callable(recipe.augment),
        "skip": recipe.skip or None,
        "precision": "bfloat16" if recipe.bfloat16 else None,
        "seed": int(recipe.seed),
        "validation": recipe.validation,
        "patience": recipe.patience,
    }


def _optimizer(optimizer: optim.Optimizer) -> str:
    """Its class, with the options that are not that class's defaults."""
    changed = []
    for name, parameter in inspect.signature(type(optimizer)).parameters.items():
        value = optimizer.defaults.get(name, parameter.default)
        if name not in ("lr", "weight_decay") and value != parameter.default:
            changed.append(f"{name}={value}")
    kind = type(optimizer).__name__
    return f"{kind}({', '.join(changed)})" if changed else kind


def _callable(setting: Any) -> str | None:
    if isinstance(setting, partial):
        keywords = ", ".join(f"{name}={value}" for name, value in setting.keywords.items())
        return f"{_callable(setting.func)}({keywords})"
    return None if setting is None else getattr(setting, "__name__", str(setting))
