"""Around the training loop: the validation split, the best epoch, early stopping and sweeps.

Nothing here is given the test set, so nothing here can be chosen by it.
"""

import copy
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.optimizer import register_optimizer_step_post_hook
from tqdm import tqdm

from fashionlab.console import UserError
from fashionlab.models import score
from fashionlab.recipes import Recipe

Data = tuple[Tensor, Tensor]  # pixels and labels
OnEpoch = Callable[[nn.Module, Tensor, Tensor], bool]  # model, scores, labels -> stop now?
Train = Callable[[Recipe, Data, OnEpoch], nn.Module]


@dataclass
class Trial:
    """Watches one recipe train, an epoch at a time, and holds on to its best epoch."""

    recipe: Recipe
    held_out: Data | None
    history: list[dict[str, float]] = field(default_factory=list)
    best_epoch: int = 0
    weights: dict[str, Any] = field(default_factory=dict)
    diverged: bool = False

    @property
    def best(self) -> dict[str, float]:
        return self.history[self.best_epoch - 1]

    def on_epoch(self, model: nn.Module, scores: Tensor, labels: Tensor) -> bool:
        epoch = len(self.history) + 1
        loss, accuracy = self._measure(scores, labels)
        row = {"epoch": epoch, "loss": loss, "accuracy": accuracy}
        line = f"Epoch [{epoch:02d}/{self.recipe.epochs}] Loss: {loss:.4f}"
        if self.held_out:
            X, y = self.held_out
            held_loss, held_accuracy = self._measure(score(model, X), y.cpu())
            row |= {"validation_loss": held_loss, "validation_accuracy": held_accuracy}
            line += f" Accuracy: {accuracy:.2%} | Validation loss: {held_loss:.4f}"
            line += f" Accuracy: {held_accuracy:.2%}"
        self.history.append(row)
        tqdm.write(line)

        weights = model.state_dict()
        finite = all(map(math.isfinite, row.values()))
        self.diverged = not (finite and all(w.isfinite().all() for w in weights.values()))
        if epoch == 1 or not self.held_out or row["validation_loss"] < self.best["validation_loss"]:
            # A copy, since state_dict() shares its memory with the weights that go on changing.
            self.best_epoch, self.weights = epoch, copy.deepcopy(weights)
        return self.diverged or epoch - self.best_epoch == self.recipe.patience

    def _measure(self, scores: Tensor, labels: Tensor) -> tuple[float, float]:
        right = int((scores.argmax(dim=1) == labels).sum())
        return self.recipe.loss(scores, labels).item(), right / len(labels)

    def summary(self) -> dict[str, Any]:
        settings = {"lr": self.recipe.lr, "weight_decay": self.recipe.weight_decay}
        return settings | {"diverged": self.diverged} | ({} if self.diverged else self.best)


@dataclass(frozen=True)
class Outcome:
    model: nn.Module  # with the winner's best weights
    winner: Trial
    trials: list[Trial]
    seconds: float
    train: Train


def run(train: Train, recipes: list[Recipe], data: Data) -> Outcome:
    """Train each recipe on the same split, and return the one with the lowest validation loss."""
    first = recipes[0]
    if len(recipes) > 1 and not first.validation:
        raise UserError("choosing among several recipes needs a validation split.")
    data, held_out = split(data, first.validation, first.seed)
    if held_out:
        print(f"Training on {len(data[1]):,} images, validating on {len(held_out[1]):,}")
    trials = [Trial(recipe, held_out) for recipe in recipes]
    # The first optimizer makes PyTorch import its compiler, which is no part of training.
    torch.optim.SGD([torch.zeros(1)])

    started = time.perf_counter()
    with _threads(first.threads), _progress(recipes, len(data[1])):
        for trial in trials:
            if len(trials) > 1:
                tqdm.write(f"\nlr {trial.recipe.lr:g}, weight decay {trial.recipe.weight_decay:g}")
            model = train(trial.recipe, data, trial.on_epoch)
    seconds = time.perf_counter() - started

    finished = [trial for trial in trials if not trial.diverged]
    if not finished:
        raise UserError(
            "training diverged: the loss is no longer finite. Nothing was saved or replaced. "
            "Try a lower --lr."
        )
    winner = min(finished, key=lambda trial: trial.best.get("validation_loss", 0))
    model.load_state_dict(winner.weights)
    return Outcome(model, winner, trials, seconds, train)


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


@contextmanager
def _threads(count: int | None) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def _progress(recipes: list[Recipe], rows: int) -> Iterator[None]:
    """Time remaining, on a terminal. It counts the optimizer's steps, so the loop need not."""
    steps, maker = sum(recipe.steps(rows) for recipe in recipes), recipes[0].optimizer
    kind: Any = getattr(maker, "func", maker)
    layout = "{percentage:3.0f}% |{bar:30}| {remaining} left"
    with tqdm(total=steps, bar_format=layout, leave=False, disable=None, smoothing=0.05) as bar:
        if bar.disable:
            yield
            return

        def advance(optimizer: torch.optim.Optimizer, *_: object) -> None:
            if isinstance(optimizer, kind):  # one optimizer may step another
                bar.update()

        with register_optimizer_step_post_hook(advance):
            yield
