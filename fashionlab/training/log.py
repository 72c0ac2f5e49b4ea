"""Print what the loop reports, validate, and keep the best epoch's weights."""

import copy
import math
from typing import NamedTuple

import torch
from torch import Tensor, nn, optim

from fashionlab.models import score
from fashionlab.training import networks
from fashionlab.training.examples import Examples
from fashionlab.training.history import Epoch, OptimizerFacts
from fashionlab.training.recipes import Recipe

# A falling learning rate gains most at its end, so patience waits for this share of the epochs.
PATIENT_SHARE = 0.8
MERGED = 64  # batches are merged this many at a time, since many small tensors fragment the memory


class Report(NamedTuple):
    loss: Tensor  # the mean over its rows
    scores: Tensor
    labels: Tensor


class Log:
    """The loop calls `batch` and `epoch`. This knows only what it is handed."""

    def __init__(self, recipe: Recipe, training: Examples, validation: Examples | None) -> None:
        self.recipe, self.training, self.validation = recipe, training, validation
        self.history: list[Epoch] = []
        self.optimizers: list[OptimizerFacts] = []
        self.best_epoch, self.diverged = 0, False
        self.returned: Epoch | None = None  # the figures of weights that are no epoch's
        self.last_epoch: Report | None = None
        self.skips_learned = False  # set by Batches, if its sampler does
        self._batches: list[Report] = []
        self._merged: list[Report] = []
        self._best_weights: networks.State = {}
        self._last_weights: networks.State = {}

    def batch(self, loss: Tensor, scores: Tensor, labels: Tensor) -> None:
        # No loss.item(): reading a number from a GPU waits for it to finish.
        loss = torch.as_tensor(loss).detach()
        self._batches.append(Report(loss.mean() if loss.ndim else loss, scores.detach(), labels))
        if len(self._batches) == MERGED:
            self._merged.append(_merge(self._batches))
            self._batches = []

    def epoch(self, model: nn.Module, optimizer: optim.Optimizer | None = None) -> bool:
        """Returns whether to stop."""
        if optimizer:
            self._note(OptimizerFacts.of(optimizer))
        epoch = Epoch(len(self.history) + 1, None, None)
        if reports := self._merged + self._batches:
            loss, scores, labels = self.last_epoch = _merge(reports)
            self._merged, self._batches = [], []
            right = scores.argmax(dim=1) == (labels if labels.ndim == 1 else labels.argmax(dim=1))
            epoch.loss, epoch.accuracy = float(loss), int(right.sum()) / len(right)
            epoch.images = len(right) if self.skips_learned else None
        self._close(epoch, model)
        patient_until = int(PATIENT_SHARE * self.recipe.epochs) if self.recipe.schedule else 0
        waited = epoch.epoch - max(self.best_epoch, patient_until)
        return self.diverged or waited == self.recipe.patience

    def finish(self, model: nn.Module) -> None:
        """Takes the model that the loop returned. Validation puts back its best epoch's weights."""
        if self.validation and not self.history:
            self._close(Epoch(0, None, None), model)
        elif self.validation and not self.diverged:
            if networks.are_equal(model.state_dict(), self._last_weights):
                model.load_state_dict(self._best_weights)
            else:
                print("These are not the last epoch's weights, so they are kept as returned.")
                self.best_epoch, self.returned = 0, self.validate(model)
        self.diverged = self.diverged or not networks.is_finite(model)
        self._batches, self._merged, self.last_epoch = [], [], None
        self._best_weights, self._last_weights = {}, {}

    @property
    def best(self) -> Epoch:
        return self.returned or self.history[self.best_epoch - 1]

    def _note(self, optimizer: OptimizerFacts) -> None:
        known = [(each.name, len(each.groups)) for each in self.optimizers]
        if (optimizer.name, len(optimizer.groups)) not in known:
            self.optimizers.append(optimizer)
            print(f"Optimizer, as this epoch ends: {optimizer}")

    def _close(self, epoch: Epoch, model: nn.Module) -> None:
        if self.validation:
            self.validate(model, epoch)
            # A copy, since state_dict() shares its memory with the weights that go on changing.
            self._last_weights = copy.deepcopy(model.state_dict())
        self.history.append(epoch)
        print(epoch.line(self.recipe.epochs))
        losses = (epoch.loss or 0) + (epoch.validation_loss or 0)
        self.diverged = not (math.isfinite(losses) and networks.is_finite(model))
        is_lower = (epoch.validation_loss or 0) < (self.best.validation_loss or 0)
        if not self.validation or epoch.epoch <= 1 or is_lower:
            self.best_epoch, self._best_weights = epoch.epoch, self._last_weights

    def validate(self, model: nn.Module, epoch: Epoch | None = None) -> Epoch:
        assert self.validation
        epoch = epoch or Epoch(0, None, None)
        y, weights = self.validation.y, self.validation.weights.double()
        scores = score(model, self.validation.X).to(y.device)
        # A group counts once. A loss takes no weights, so rows of equal weight go in together.
        total = 0.0
        for weight in weights.unique():
            rows = weights == weight
            loss = self.recipe.loss(scores[rows], y[rows]).detach().mean()
            total += float(loss) * float(weights[rows].sum())
        right = (scores.argmax(dim=1) == y).cpu()
        epoch.validation_loss = total / float(weights.sum())
        epoch.validation_accuracy = float(weights[right].sum() / weights.sum())
        return epoch


def _merge(reports: list[Report]) -> Report:
    losses, scores, labels = zip(*reports, strict=True)
    # Weighted by batch size: the last batch of an epoch is smaller.
    sizes = torch.tensor([each.shape[0] for each in labels], device=losses[0].device)
    mean = (torch.stack(losses) * sizes).sum() / sizes.sum()
    return Report(mean, torch.cat(scores).float(), torch.cat(labels))
