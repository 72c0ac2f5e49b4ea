"""What one run of the loop really did. It prints each epoch, validates, and keeps the best."""

import copy
import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.optimizer import register_optimizer_step_pre_hook

from fashionlab import devices, models
from fashionlab.training import adapting, networks
from fashionlab.training.examples import Examples
from fashionlab.training.history import Epoch
from fashionlab.training.in_use import OWN, InUse
from fashionlab.training.recipes import Recipe

# A falling learning rate gains most at its end, so patience waits for this share of the epochs.
PATIENT_SHARE = 0.8
SETTLING_BATCHES = 20
MERGED = 64  # batches. Many small tensors would keep the memory between them from being used again.

type Report = tuple[Tensor, Tensor, Tensor]  # a mean loss, and the scores and labels that it is for


class Log:
    """The loop calls `batch` and `epoch`."""

    def __init__(self, recipe: Recipe, training: Examples, validation: Examples | None) -> None:
        self.recipe, self.training, self.validation = recipe, training, validation
        self.history: list[Epoch] = []
        self.best_epoch, self.diverged = 0, False
        self.in_use = InUse(recipe)
        self.latest_scores: Tensor | None = None
        self.skipped: tuple[int, Tensor] | None = None  # how many, and which rows stand for them
        self.network: nn.Module | None = None  # if the recipe built it
        self._batches: list[Report] = []
        self._merged: list[Report] = []
        self._inputs: deque[Tensor] = deque(maxlen=SETTLING_BATCHES)
        self._best_weights: dict[str, Any] = {}
        self._last_weights: list[Tensor] = []

    def batch(self, loss: Tensor, scores: Tensor, labels: Tensor) -> None:
        # No loss.item(): reading a number from a GPU waits for it to finish.
        self._batches.append((torch.as_tensor(loss).detach(), scores.detach(), labels))
        if len(self._batches) == MERGED:
            self._merged.append(_as_one(self._batches))
            self._batches = []
        if not self.in_use.is_announced:
            self.in_use.first_batch(loss, len(labels))

    def epoch(self, model: nn.Module) -> bool:
        """Returns whether to stop."""
        self.in_use.announce()
        epoch = Epoch(len(self.history) + 1, None, None)
        if self._batches or self._merged:
            self._sum_up(epoch)
        self._close(epoch, model)
        self.in_use.told["epochs"] = self.recipe.epochs if self.recipe.patience else epoch.epoch
        is_scheduled = self.in_use.told.get("schedule")
        patient_until = int(PATIENT_SHARE * self.recipe.epochs) if is_scheduled else 0
        waited = epoch.epoch - max(self.best_epoch, patient_until)
        return self.diverged or waited == self.recipe.patience

    def watch(self, train: Train) -> nn.Module:
        """Run the loop, and make the model that it returns ready for its test."""
        recipe = replace(self.recipe, loss=self.in_use.recipes_loss, on_network=self._built)
        self._hooks = [register_optimizer_step_pre_hook(self.in_use.stepped)]
        X, y = self.training.X, self.training.y
        try:
            with (
                torch.random.fork_rng(devices=[X.device] if X.is_cuda else []),
                devices.deterministic(),
            ):
                model = train(recipe, X, y, self)
        finally:
            for hook in self._hooks:
                hook.remove()
        self.in_use.announce()
        if not self.validation:
            self._make_ready(model)
        elif not self.history:
            self._close(Epoch(0, None, None), model)
        elif self.diverged or _are_equal(list(model.parameters()), self._last_weights):
            model.load_state_dict(self._best_weights)
        else:
            print("The model was changed after its last epoch, so it is tested as it was returned.")
            self.best_epoch = len(self.history)
            self._validate(self.history[-1], model)
        self.diverged = self.diverged or not networks.is_finite(model)
        self._batches, self._merged, self._best_weights, self.latest_scores = [], [], {}, None
        self._inputs.clear()
        return model

    @property
    def best(self) -> Epoch:
        return self.history[self.best_epoch - 1]

    def _built(self, network: nn.Module) -> None:
        def remember(module: nn.Module, inputs: tuple[Tensor]) -> None:
            if module.training:
                self._inputs.append(inputs[0].detach().clone())

        self.network = network
        self.in_use.told["precision"] = "bfloat16" if self.recipe.bfloat16 else None
        if networks.batch_norms(network):
            self._hooks.append(network.register_forward_pre_hook(remember, prepend=True))

    def _sum_up(self, epoch: Epoch) -> None:
        loss, scores, labels = _as_one(self._merged + self._batches)
        self._merged, self._batches, self.latest_scores = [], [], scores
        total = float(loss) * len(labels)
        right = scores.argmax(dim=1) == (labels if labels.ndim == 1 else labels.argmax(dim=1))
        hits, count = float(right.sum()), len(labels)
        if self.skipped and self.skipped[0] and self.in_use.told["skip"]:
            # The learned images that it did see are a random sample of those that it skipped.
            missing, alike = self.skipped
            epoch.images, epoch.stands_for_all = count, self.in_use.told["loss"] != OWN
            if epoch.stands_for_all:
                total += missing * float(self.in_use.loss(scores[alike], labels[alike]))
                hits, count = hits + missing * float(right[alike].float().mean()), count + missing
        epoch.loss, epoch.accuracy = total / count, hits / count

    def _validate(self, epoch: Epoch, model: nn.Module) -> None:
        assert self.validation
        was_training = {layer: layer.training for layer in model.modules()}
        self._make_ready(model)
        X, y = self.validation.X, self.validation.y
        scores = models.score(model, X.clone()).to(y.device)  # a forward may change its input
        epoch.validation_loss = float(self.in_use.loss(scores, y))
        epoch.validation_accuracy = int((scores.argmax(dim=1) == y).sum()) / len(y)
        for layer, mode in was_training.items():
            layer.training = mode
        self._last_weights = [weights.detach().clone() for weights in model.parameters()]

    def _close(self, epoch: Epoch, model: nn.Module) -> None:
        if self.validation:
            self._validate(epoch, model)
        self.history.append(epoch)
        print(epoch.line(self.recipe.epochs))
        losses = (epoch.loss or 0) + (epoch.validation_loss or 0)
        self.diverged = not (math.isfinite(losses) and networks.is_finite(model))
        if not self.validation:
            self.best_epoch = epoch.epoch
        elif epoch.epoch <= 1 or (epoch.validation_loss or 0) < (self.best.validation_loss or 0):
            # A copy, since state_dict() shares its memory with the weights that go on changing.
            self.best_epoch, self._best_weights = epoch.epoch, copy.deepcopy(model.state_dict())

    def _make_ready(self, model: nn.Module) -> None:
        # A view that training never showed would only mislead: a mirrored b is a d.
        views = min(models.views_of(model), getattr(self.in_use.told.get("augment"), "views", 1))
        if model is self.network and self._inputs:
            models.set_views(model, 1)
            networks.settle_batch_norm(model, torch.cat(list(self._inputs)))
        models.set_views(model, views)
        if model is not self.network and adapting.are_probabilities(
            models.score(model, self.training.X[:5].clone())
        ):
            adapting.undo_softmax(model)


def _as_one(reports: list[Report]) -> Report:
    losses, scores, labels = zip(*reports, strict=True)
    # Weighted by batch size: the last batch of an epoch is smaller.
    sizes = torch.tensor([each.shape[0] for each in labels], device=losses[0].device)
    return (
        (torch.stack(losses) * sizes).sum() / sizes.sum(),
        torch.cat(scores).float(),
        torch.cat(labels),
    )


def _are_equal(weights: Sequence[Tensor], others: Sequence[Tensor]) -> bool:
    return len(weights) == len(others) and all(map(torch.equal, weights, others, strict=True))


type Train = Callable[[Recipe, Tensor, Tensor, Log], nn.Module]
