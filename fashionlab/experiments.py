"""Around the training loop: checks before it, validation, the choice among recipes, and folds.

Nothing here chooses by a test row: a model meets those only in `Outcome.examine`.
"""

import io
import time
from contextlib import redirect_stdout
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn, optim

from fashionlab import devices, folds
from fashionlab.arrays import PIXELS
from fashionlab.data.dataset import Dataset
from fashionlab.errors import UserError
from fashionlab.models import MODELS, score
from fashionlab.training import adapting, networks, spelling
from fashionlab.training.augment import Augment
from fashionlab.training.calibration import Calibration
from fashionlab.training.examples import Examples
from fashionlab.training.history import Candidate
from fashionlab.training.log import Log, Train
from fashionlab.training.outcome import Outcome
from fashionlab.training.recipes import Recipe

USUAL_VALIDATION = 0.1
ENOUGH_TO_FIT = 500  # validation rows, for a temperature
SMALL_BATCH = 256  # below this, one layer's step is done before a second core could help


def run(
    train: Train,
    recipes: list[Recipe],
    data: tuple[Any, Any],
    dataset: Dataset | None = None,
    *,
    rows: Any = None,
    classes: int | None = None,
) -> Outcome:
    """Train each recipe on the same split of (X, y), and return the one that validates best.

    `dataset` is where they came from. It knows the classes, and which rows show one thing. If they
    are not its training rows in order, `rows` says which of those each was made from.
    """
    examples = Examples.of(data, dataset, rows)
    classes = classes or (len(dataset.classes.names) if dataset else int(examples.y.max()) + 1)
    fraction = max(recipe.validation for recipe in recipes)
    if not fraction and (len(recipes) > 1 or recipes[0].patience):
        # A curve over sizes must show gains of a few points, which a tenth of few pictures cannot.
        is_curve = len({recipe.train_size for recipe in recipes}) > 1
        fraction = USUAL_VALIDATION * (2 if is_curve and len(examples) < 5000 else 1)
    recipes = [_suited(replace(r, classes=classes, validation=fraction), examples) for r in recipes]
    row_folds = None
    if dataset and dataset.folds is not None:
        row_folds = dataset.folds[examples.known_rows()]
    # The first optimizer makes PyTorch import its compiler, which is no part of training.
    optim.SGD([torch.zeros(1)])

    started = time.perf_counter()
    outcome = _best_of(train, recipes, examples)
    if row_folds is not None:
        print("There is no test set, so each fifth is tested by a model of the other four.")
        _train_folds(train, recipes, outcome, row_folds)
    elif outcome.recipe.fit_temperature:
        row_folds = folds.assign(examples.labels, examples.groups)
        if len(examples) > folds.MOST_IN_FOLDS:
            row_folds[row_folds != 0] = folds.UNTESTED
        _train_folds(train, [outcome.recipe], outcome, row_folds)
    outcome.started, outcome.seconds = started, time.perf_counter() - started
    return outcome


def _best_of(train: Train, recipes: list[Recipe], examples: Examples) -> Outcome:
    seed = recipes[0].seed
    training, validation = examples.split(recipes[0].validation, seed)
    if validation:
        print(f"Training on {len(training):,} images, validating on {len(validation):,}")
    logs: list[Log] = []
    for recipe in recipes:
        if recipe.train_size and recipe.train_size > len(training):
            print(f"There are only {len(training):,} images, not {recipe.train_size:,}.")
            recipe = replace(recipe, train_size=len(training))
        if not recipe.train_size or recipe not in [log.recipe for log in logs]:
            logs.append(Log(recipe, training.first(recipe.train_size, seed), validation))
    spares = [_checked_network(log) for log in logs]

    trained = []
    for log, spare in zip(logs, spares, strict=True):
        if len(logs) > 1:
            print(f"\n{_candidate(log, logs)}")
        has_few_rows = min(log.recipe.batch_size, len(log.training)) < SMALL_BATCH
        is_small = has_few_rows and networks.only_matrix(spare) is not None
        with devices.threads(1 if is_small else torch.get_num_threads()):
            trained.append(log.watch(train))

    best = _best(logs)
    log, model = logs[best], trained[best]
    factory = log.recipe.model if model is log.network else type(model)
    calibration = Calibration.after(log.in_use.loss)
    if validation and calibration.smoothing and len(validation) >= ENOUGH_TO_FIT:
        calibration = calibration.fitted(score(model, validation.X.clone()), validation.y.cpu())
    sweep = [_candidate(each, logs, log) for each in logs] if len(logs) > 1 else []
    return Outcome(
        model, factory, calibration, log, sweep, examples, spelling.code_with_values(train)
    )


def _train_folds(train: Train, recipes: list[Recipe], outcome: Outcome, row_folds: Any) -> None:
    """Do it all again without each fold in turn, the choice among recipes included."""
    examples, answers = outcome.examples, {}
    for fold in np.setdiff1d(row_folds, folds.UNTESTED).tolist():
        rest, held = examples.take(row_folds != fold), examples.take(row_folds == fold)
        rescale = rest.own_scaling()
        with redirect_stdout(io.StringIO()):
            found = _best_of(train, recipes, replace(rest, X=rescale(rest.X)))
        outcome.folds[fold] = replace(found, rescale=rescale)
        answers[fold] = score(found.model, rescale(held.X)), held.y.cpu()

    def fit(each: Outcome, parts: list[tuple[Tensor, Tensor]]) -> None:
        if parts and each.recipe.fit_temperature:
            each.calibration = each.calibration.fitted(*map(torch.cat, zip(*parts, strict=True)))

    fit(outcome, list(answers.values()))
    for fold, each in outcome.folds.items():  # not on the rows that it will be tested on
        fit(each, [part for other, part in answers.items() if other != fold])


def _suited(recipe: Recipe, examples: Examples) -> Recipe:
    """The recipe as it can really run, on this data and this device."""
    X, dataset = examples.X, examples.dataset
    built_in = MODELS.get(recipe.model) if isinstance(recipe.model, str) else None
    needs_pixels = isinstance(recipe.augment, Augment) or (built_in and built_in.needs_pixels)
    if needs_pixels and X.shape[1] != PIXELS:
        raise UserError(
            f"the recipe {recipe.name} needs 28x28 pixels, but photographs become {X.shape[1]} "
            "features. Use the default recipe, fast, ovr or mlp."
        )
    are_clothes = dataset and dataset.classes.are_clothes
    if isinstance(recipe.augment, Augment) and recipe.augment.mirror and not are_clothes:
        print("These are not known to be clothes, so nothing is mirrored: a b would become a d.")
        recipe = replace(recipe, augment=replace(recipe.augment, mirror=False))
    if isinstance(recipe.loss, nn.Module):
        recipe.loss.to(X.device)  # its class weights, if it has any
    changes = dataset.encoder.recipe_changes if dataset else {}
    return replace(recipe, bfloat16=recipe.bfloat16 and devices.has_bfloat16(X.device), **changes)


def _checked_network(log: Log) -> nn.Module:
    recipe, count = log.recipe, len(log.training)
    plan = adapting.blueprint(recipe.model, log.training.X.shape[1], recipe.classes)
    if plan.softmax_modes:
        print(
            f"{adapting.name_of(recipe.model)} ends in softmax, which the loss and the test apply "
            "themselves. Its logarithm is taken, so that it is not applied twice."
        )
    network, has_lone_row = plan.spare(), count % recipe.batch_size == 1 or recipe.batch_size == 1
    layers = network.train().modules()
    if has_lone_row and any(isinstance(each, nn.BatchNorm1d) and each.training for each in layers):
        raise UserError(
            f"batches of {recipe.batch_size} leave one of the {count:,} rows on its own, and "
            "batch norm needs two. Choose another --batch-size."
        )
    return network


def _best(logs: list[Log]) -> int:
    finished = [at for at, log in enumerate(logs) if not log.diverged]
    if not finished:
        raise UserError(
            "training diverged: the loss is no longer finite. Nothing was saved or replaced. "
            "Try a lower --lr."
        )
    if len(finished) == 1:
        return finished[0]
    if any(log.in_use.loss is not logs[0].in_use.loss for log in logs):  # not comparable
        return max(finished, key=lambda at: logs[at].best.validation_accuracy or 0)
    return min(finished, key=lambda at: logs[at].best.validation_loss or 0)


def _candidate(log: Log, logs: list[Log], winner: Log | None = None) -> Candidate:
    recipe = log.recipe
    candidate = Candidate(recipe.lr, recipe.weight_decay, log.diverged, log is winner)
    shown: Any = {name: getattr(recipe, name) for name in ("lr", "weight_decay", "train_size")}
    if any(replace(other.recipe, **shown) != recipe for other in logs):
        candidate.name = f"{logs.index(log) + 1}. {adapting.name_of(recipe.model)}"
    if log.validation and len({len(other.training) for other in logs}) > 1:
        candidate.images = len(log.training)
        candidate.validation_groups = len(np.unique(log.validation.groups))
    if log.history and not log.diverged:
        best = log.best
        candidate.epoch, candidate.loss, candidate.accuracy = best.epoch, best.loss, best.accuracy
        candidate.validation_loss = best.validation_loss
        candidate.validation_accuracy = best.validation_accuracy
    return candidate
