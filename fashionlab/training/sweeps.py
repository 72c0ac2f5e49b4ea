"""Choose among recipes that were trained on one split, and say how they differ."""

from typing import Any

import numpy as np

from fashionlab.errors import UserError
from fashionlab.training.adapting import name_of
from fashionlab.training.history import Candidate, short
from fashionlab.training.log import Log


def best(logs: list[Log]) -> Log:
    finished = [log for log in logs if not log.diverged]
    if not finished:
        raise UserError(
            "training diverged: the loss is no longer finite. Nothing was saved or replaced. "
            "Try a lower --lr."
        )
    if len(finished) == 1:
        return finished[0]
    if any(log.recipe.loss is not logs[0].recipe.loss for log in logs):  # not comparable
        return max(finished, key=lambda log: log.best.validation_accuracy or 0)
    return min(finished, key=lambda log: log.best.validation_loss or 0)


def candidates(logs: list[Log], winner: Log) -> list[Candidate]:
    has_sizes = len({len(log.training) for log in logs}) > 1
    settings, found = list(map(_settings, logs)), []
    for log, own, name in zip(logs, settings, _names(settings, has_sizes), strict=True):
        candidate = Candidate(own["lr"], own["decay"], log.diverged, log is winner)
        candidate.differences = name if log.optimizers else f"recipe's {name}"
        if log.validation and has_sizes:
            candidate.images = len(log.training)
            candidate.validation_groups = len(np.unique(log.validation.groups))
        if log.history and not log.diverged:
            epoch, candidate.history = log.best, log.history
            for figure in ("epoch", "loss", "accuracy", "validation_loss", "validation_accuracy"):
                setattr(candidate, figure, getattr(epoch, figure))
        found.append(candidate)
    return found


def _settings(log: Log) -> dict[str, Any]:
    """The recipe's, with those of the optimizer that the log was handed in their place."""
    settings = {"model": name_of(log.recipe.model), **log.recipe.settings()}
    settings["decay"] = settings.pop("weight_decay")
    del settings["train_size"]
    for optimizer in log.optimizers[:1]:
        for number, group in enumerate(optimizer.groups, 1):
            # A scheduler keeps the rate that it was given under one of the first two keys.
            rate = group.get("max_lr") or group.get("initial_lr") or group.get("lr") or 0
            settings["lr" if number == 1 else f"group {number}'s lr"] = rate
        group = optimizer.groups[0]
        settings["decay"] = group.get("weight_decay", 0)
        settings["optimizer"] = "Nesterov SGD" if group.get("nesterov") else optimizer.name
    return settings


def _names(settings: list[dict[str, Any]], has_sizes: bool) -> list[str]:
    """What differs. Candidates that would read the same are numbered."""
    order = dict.fromkeys(["model", "optimizer", *settings[0]])
    varying = [key for key in order if any(own.get(key) != settings[0][key] for own in settings)]
    names = []
    for own in settings:
        words = [
            own[key] if key in ("model", "optimizer") else f"{key} {short(own.get(key))}"
            for key in varying or ["lr"]
        ]
        names.append(", ".join(words))
    if len(set(names)) < len(names) and not has_sizes:
        return [f"{number}. {name}" for number, name in enumerate(names, 1)]
    return names
