"""Around the training loop: validation, the choice among recipes, and folds.

Nothing here chooses by a test row: a model meets those only in `Outcome.test`.
"""

import copy
import io
import time
from collections.abc import Callable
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
from fashionlab.models import FEWER_VIEWS, MODELS, score
from fashionlab.training import adapting, networks, sweeps
from fashionlab.training.augment import Augment
from fashionlab.training.calibration import Calibration, one_vs_rest_loss
from fashionlab.training.examples import Examples
from fashionlab.training.log import Log
from fashionlab.training.outcome import Outcome
from fashionlab.training.recipes import Recipe

USUAL_VALIDATION = 0.1
SMALL_BATCH = 128
ENOUGH_TO_FIT = 500  # validation rows, for a temperature

type Train = Callable[[Recipe, Tensor, Tensor, Log], nn.Module]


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

    `dataset` is where they came from. It knows the classes, and the groups of copies. If they are
    not its training rows in order, `rows` says which of those each was made from.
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
    outcomes = _train_each(train, recipes, examples)
    at, outcome = _best(outcomes)
    if len(outcomes) > 1:
        outcome.sweep = sweeps.candidates([each.log for each in outcomes.values()], outcome.log)
    if row_folds is not None:
        outcome.returned_scores = outcome.sample_scores(outcome.model)
        if (row_folds != folds.UNTESTED).any():
            print("There is no test set, so each fifth is tested by a model of the other four.")
        _cross_validate(train, recipes, at, outcome, row_folds)
    elif outcome.recipe.fit_temperature:
        row_folds = folds.assign(examples.labels, examples.groups)
        if len(examples) > folds.MOST_IN_FOLDS:
            row_folds[row_folds != 0] = folds.UNTESTED
        _cross_validate(train, [recipes[at]], 0, outcome, row_folds)
    outcome.started, outcome.seconds = started, time.perf_counter() - started
    return outcome


def _train_each(train: Train, recipes: list[Recipe], examples: Examples) -> dict[int, Outcome]:
    """Each recipe's outcome, by its place in the list."""
    seed = recipes[0].seed
    training, validation = examples.split(recipes[0].validation, seed)
    logs: dict[int, Log] = {}
    for at, recipe in enumerate(recipes):
        if recipe.train_size and recipe.train_size > len(training):
            print(f"There are only {len(training):,} images, not {recipe.train_size:,}.")
            recipe = replace(recipe, train_size=len(training))
        if not recipe.train_size or recipe not in [log.recipe for log in logs.values()]:
            logs[at] = Log(recipe, training.first(recipe.train_size, seed), validation)
    threads = {at: _threads_for(log) for at, log in logs.items()}  # finds a wrong network early
    outcomes = {}
    for at, log in logs.items():
        with devices.threads(threads[at]):
            outcomes[at] = _train_one(train, log, examples)
    return outcomes


def _train_one(train: Train, log: Log, examples: Examples) -> Outcome:
    recipe, training, validation = log.recipe, log.training, log.validation
    print(recipe)
    if validation:
        print(f"Training on {len(training):,} images, validating on {len(validation):,}")
    recipe = replace(recipe, first_weights=training.first_weights)
    X, y = training.X, training.y
    with torch.random.fork_rng(devices=[X.device] if X.is_cuda else []), devices.deterministic():
        model = train(recipe, X, y, log)
    log.finish(model)
    calibration = Calibration(recipe.loss is one_vs_rest_loss, recipe.undo_smoothing)
    if validation and calibration.smoothing and len(validation) >= ENOUGH_TO_FIT:
        scores = score(model, validation.X)
        calibration = calibration.fitted(scores, validation.y.cpu(), validation.weights)
    return Outcome(model, calibration, log, examples)


def _best(outcomes: dict[int, Outcome]) -> tuple[int, Outcome]:
    winner = sweeps.best([each.log for each in outcomes.values()])
    return next((at, each) for at, each in outcomes.items() if each.log is winner)


def _cross_validate(
    train: Train, recipes: list[Recipe], chosen: int, outcome: Outcome, row_folds: Any
) -> None:
    """Do it all again without each fold in turn, the choice among recipes included."""
    examples, winners = outcome.examples, {}
    held_out: dict[tuple[int, int], tuple[Tensor, Tensor, Tensor]] = {}  # by recipe and fold
    for fold in np.setdiff1d(row_folds, folds.UNTESTED).tolist():
        rest, rescale = examples.take(row_folds != fold).standardised()
        held = examples.take(row_folds == fold)
        with redirect_stdout(io.StringIO()):
            outcomes = _train_each(train, recipes, rest)
        winners[fold], outcome.folds[fold] = _best(outcomes)
        outcome.folds[fold].rescale = rescale
        for at, each in outcomes.items():
            if not each.log.diverged:
                held_out[at, fold] = score(each.model, rescale(held.X)), held.y.cpu(), held.weights

    def calibrate(each: Outcome, recipe: int, own_fold: int | None) -> None:
        """On the scores of its own recipe, and not on the rows that it will be tested on."""
        parts = [part for (at, fold), part in held_out.items() if at == recipe and fold != own_fold]
        if parts and each.recipe.fit_temperature:
            each.calibration = each.calibration.fitted(*map(torch.cat, zip(*parts, strict=True)))

    calibrate(outcome, chosen, None)
    for fold, each in outcome.folds.items():
        calibrate(each, winners[fold], fold)


def _suited(recipe: Recipe, examples: Examples) -> Recipe:
    """The recipe as it can run on this data and this device."""
    X, dataset, model, augment = examples.X, examples.dataset, recipe.model, recipe.augment
    built_in = MODELS.get(model) if isinstance(model, str) else None
    needs_pixels = isinstance(augment, Augment) or (built_in and built_in.needs_pixels)
    if needs_pixels and X.shape[1] != PIXELS:
        raise UserError(
            f"the recipe {recipe.name} needs 28x28 pixels, but photographs become {X.shape[1]} "
            "features. Use the default recipe, fast, ovr or mlp."
        )
    are_clothes = dataset and dataset.classes.are_clothes
    if isinstance(augment, Augment) and augment.mirror and not are_clothes:
        print("These are not known to be clothes, so nothing is mirrored: a b would become a d.")
        augment = replace(augment, mirror=False)
    if isinstance(model, str):  # averaging over a view that training never showed would mislead
        model = FEWER_VIEWS.get((model, getattr(augment, "views", 1)), model)
    loss = recipe.loss
    if isinstance(loss, nn.Module) and any(each.device != X.device for each in loss.buffers()):
        loss = copy.deepcopy(loss).to(X.device)  # its class weights
    changes = dataset.encoder.recipe_changes if dataset else {}
    return replace(recipe, model=model, augment=augment, loss=loss, **changes)


def _threads_for(log: Log) -> int:
    """One linear layer on small batches is faster on a single thread."""
    recipe = log.recipe
    network = adapting.spare(recipe.model, log.training.X.shape[1], recipe.classes)
    if isinstance(network, adapting.Adapter):
        print(network.describe())
    is_small = min(recipe.batch_size, len(log.training)) < SMALL_BATCH
    return 1 if is_small and networks.only_matrix(network) is not None else torch.get_num_threads()
