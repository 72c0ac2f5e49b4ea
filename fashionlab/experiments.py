"""Around the training loop: checks before it, the validation split, and the choice among recipes.

Nothing here is given the test set, so nothing here can be chosen by it.
"""

import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn, optim
from tqdm import tqdm

from fashionlab import devices, networks
from fashionlab.augment import Vary
from fashionlab.calibration import Calibration
from fashionlab.data import likeness
from fashionlab.data.table import PIXELS
from fashionlab.errors import UserError
from fashionlab.history import Candidate, Epoch
from fashionlab.models import MODELS, score
from fashionlab.recipes import Recipe
from fashionlab.trial import Data as Data
from fashionlab.trial import Trial

OnEpoch = Callable[[nn.Module, optim.Optimizer, Tensor, Tensor], bool]  # rows, scores -> stop?
Train = Callable[[Recipe, Data, OnEpoch], nn.Module]

USUAL_VALIDATION = 0.1
SMALL = 30_000  # weights: a linear layer's step is then done before a second core could help


@dataclass(frozen=True)
class Outcome:
    model: nn.Module  # with the winner's best weights
    calibration: Calibration
    winner: Trial
    sweep: list[Candidate]  # empty unless there was a choice
    data: Data  # all that it was given, validation rows included
    started: float  # by time.perf_counter
    seconds: float
    name: str  # of the network
    loop_code: str
    model_code: str

    @property
    def recipe(self) -> Recipe:
        return self.winner.recipe

    @property
    def history(self) -> list[Epoch]:
        return self.winner.history

    @property
    def weights_file(self) -> str:
        if isinstance(self.recipe.model, str) and self.name == MODELS[self.recipe.model].title:
            return MODELS[self.recipe.model].weights_file
        if self.name == "FashionLogisticRegression":
            return MODELS["softmax"].weights_file
        word = re.sub(r"\W", "", self.name.lower())
        return f"fashion_{word}_model.pth"


def run(train: Train, recipes: list[Recipe], data: Data, classes: int | None = None) -> Outcome:
    """Train each recipe on the same split, and return the one that validates best."""
    X, y = (part if isinstance(part, Tensor) else torch.tensor(np.asarray(part)) for part in data)
    data = X, y
    if len(X) != len(y) or not len(y):
        raise UserError(f"X has {len(X):,} rows and y has {len(y):,}. Take the same rows of both.")
    fraction = max(recipe.validation for recipe in recipes)
    if len(recipes) > 1 or recipes[0].patience:
        fraction = fraction or USUAL_VALIDATION
    training, held_out = split(data, fraction, recipes[0].seed)
    if held_out:
        print(f"Training on {len(training[1]):,} images, validating on {len(held_out[1]):,}")
    if not classes:  # some of Fashion-MNIST's classes are still numbered among its ten
        classes = 10 if X.shape[1] == PIXELS and _are_clothes(data) else int(y.max()) + 1
    recipes = [_suited(replace(r, classes=classes, validation=fraction), data) for r in recipes]
    spares = [_checked_network(recipe, training[0]) for recipe in recipes]
    # Now, since their files may be edited while they train.
    loop_code = networks.code_of(train)
    codes = [_own_code(recipe.model, spare) for recipe, spare in zip(recipes, spares, strict=True)]
    # The first optimizer makes PyTorch import its compiler, which is no part of training.
    optim.SGD([torch.zeros(1)])

    trials, models = [Trial(recipe, training, held_out) for recipe in recipes], []
    started = time.perf_counter()
    for trial, spare in zip(trials, spares, strict=True):
        if len(trials) > 1:
            print(f"\n{_candidate(trial, trials)}")
        if trial.recipe.patience and trial.patient_until:
            print(f"The learning rate falls, so patience counts from epoch {trial.patient_until}.")
        with _threads_for(spare), torch.random.fork_rng(devices=[]):
            models.append(train(trial.recipe, training, trial.on_epoch))
            trial.finish(models[-1])
    seconds = time.perf_counter() - started

    best = _best(trials)
    winner, model = trials[best], models[best]
    name, code = networks.name_of(winner.recipe.model), codes[best]
    if str(model) != str(spares[best]):  # the loop made a network of its own
        name, code = type(model).__name__, _own_code("", model)
    sweep = [_candidate(trial, trials, winner) for trial in trials] if len(trials) > 1 else []
    calibration = winner.recipe.calibration
    if held_out and calibration.smoothing:
        calibration = calibration.fitted(score(model, held_out[0].clone()), held_out[1].cpu())
    return Outcome(model, calibration, winner, sweep, data, started, seconds, name, loop_code, code)


def split(data: Data, fraction: float, seed: int) -> tuple[Data, Data | None]:
    """Hold out the same share of every class."""
    if not fraction:
        return data, None
    X, y = data
    labels, random = y.cpu().numpy(), np.random.default_rng(seed)
    held = np.zeros(len(y), bool)
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        held[random.choice(rows, round(fraction * len(rows)), replace=False)] = True
    if held.all() or not held.any():
        raise UserError(
            f"--validation {fraction:g} of {len(y):,} rows leaves none "
            f"to {'train' if held.all() else 'validate'} on."
        )
    mask = torch.from_numpy(held).to(y.device)
    return (X[~mask], y[~mask]), (X[mask], y[mask])


def progress(batches: tuple[Tensor, ...]) -> Iterable[Tensor]:
    """The same batches. On a terminal, an epoch that takes a while shows a bar."""
    layout = "{percentage:3.0f}% |{bar:30}| {remaining} left in this epoch"
    return tqdm(batches, bar_format=layout, leave=False, disable=None, delay=1)


def _suited(recipe: Recipe, data: Data) -> Recipe:
    """The recipe as it can really run, on this data and this device."""
    X, y = data
    built_in = MODELS.get(recipe.model) if isinstance(recipe.model, str) else None
    needs_pixels = isinstance(recipe.augment, Vary) or (built_in and built_in.needs_pixels)
    if needs_pixels and X.shape[1] != PIXELS:
        raise UserError(
            f"the recipe {recipe.name} needs 28x28 pixels, but photographs become {X.shape[1]} "
            "features. Use the default recipe, fast, ovr or mlp."
        )
    if isinstance(recipe.augment, Vary) and recipe.augment.mirror and not _are_clothes(data):
        print("These are not clothes, so nothing is mirrored: a b would become a d.")
        recipe = replace(recipe, augment=replace(recipe.augment, mirror=False))
        if built_in and built_in.unmirrored:
            recipe = replace(recipe, model=built_in.unmirrored)
    return replace(recipe, bfloat16=recipe.bfloat16 and devices.has_bfloat16(y.device))


def _are_clothes(data: Data) -> bool:
    X, y = (part[:: max(len(part) // likeness.ENOUGH, 1)].cpu().numpy() for part in data)
    levels = (X - X.min()) * 255 / (np.ptp(X) or 1)  # however they were scaled
    return bool(y.max() < 10) and likeness.are_clothes(levels.astype(np.uint8), y)


def _checked_network(recipe: Recipe, X: Tensor) -> nn.Module:
    network = networks.spare(recipe.model, X.shape[1], recipe.classes)
    networks.check_shapes(network, networks.name_of(recipe.model), X, recipe.classes)
    has_lone_row = len(X) % recipe.batch_size == 1 or recipe.batch_size == 1
    if has_lone_row and any(isinstance(layer, nn.BatchNorm1d) for layer in network.modules()):
        raise UserError(
            f"batches of {recipe.batch_size} leave one of the {len(X):,} rows on its own, and "
            "batch norm needs two. Choose another --batch-size."
        )
    return network


def _own_code(maker: networks.Maker, network: nn.Module) -> str:
    """The text of what builds the network, and of each part that the user wrote."""
    kinds = [type(layer) for layer in network.modules()]
    own = [kind for kind in kinds if not kind.__module__.startswith(("torch.", "fashionlab."))]
    return "\n\n".join(filter(None, dict.fromkeys(map(networks.code_of, [maker, *own]))))


def _best(trials: list[Trial]) -> int:
    finished = [at for at, trial in enumerate(trials) if not trial.diverged]
    if not finished:
        raise UserError(
            "training diverged: the loss is no longer finite. Nothing was saved or replaced. "
            "Try a lower --lr."
        )
    losses = {(str(trial.recipe.loss), trial.recipe.calibration) for trial in trials}
    if len(losses) > 1:  # different kinds of loss cannot be compared
        return max(finished, key=lambda at: trials[at].best.validation_accuracy or 0)
    return min(finished, key=lambda at: trials[at].best.validation_loss or 0)


def _candidate(trial: Trial, trials: list[Trial], winner: Trial | None = None) -> Candidate:
    recipe = trial.recipe
    candidate = Candidate(recipe.lr, recipe.weight_decay, trial.diverged, trial is winner)
    alike = [replace(t.recipe, lr=recipe.lr, weight_decay=recipe.weight_decay) for t in trials]
    if any(other != recipe for other in alike):
        candidate.name = f"{trials.index(trial) + 1}. {networks.name_of(recipe.model)}"
    if trial.history and not trial.diverged:
        best = trial.best
        candidate.epoch, candidate.loss, candidate.accuracy = best.epoch, best.loss, best.accuracy
        candidate.validation_loss = best.validation_loss
        candidate.validation_accuracy = best.validation_accuracy
    return candidate


@contextmanager
def _threads_for(network: nn.Module) -> Iterator[None]:
    before, parameters = torch.get_num_threads(), list(network.parameters())
    if len(parameters) <= 2 and sum(weights.numel() for weights in parameters) < SMALL:
        torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
