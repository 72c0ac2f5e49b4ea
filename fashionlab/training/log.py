"""What one run of the loop really did. It prints each epoch, validates, and keeps the best."""

import copy
import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn, optim
from torch.nn import functional
from torch.optim.optimizer import register_optimizer_step_pre_hook

from fashionlab import models
from fashionlab.training import adapting, networks, spelling
from fashionlab.training.calibration import Calibration
from fashionlab.training.examples import Examples
from fashionlab.training.history import Epoch
from fashionlab.training.recipes import Recipe

# A falling learning rate gains most at its end, so patience waits for this share of the epochs.
PATIENT_SHARE = 0.8
SETTLING_BATCHES = 20
MERGED = 64  # batches. Many small tensors would keep the memory between them from being used again.
OWN = "the loop's own"

Report = tuple[Tensor, Tensor, Tensor]  # a mean loss, and the scores and labels that it is for


class Log:
    """The loop calls `batch` and `epoch`. PyTorch, the recipe and Batches tell it the rest."""

    def __init__(self, recipe: Recipe, training: Examples, validation: Examples | None) -> None:
        self.recipe, self.training, self.validation = recipe, training, validation
        self.history: list[Epoch] = []
        self.best_epoch, self.diverged = 0, False
        self.in_use: dict[str, Any] = {}  # settings, as told by what applies them
        self.latest_scores: Tensor | None = None
        self.skipped: tuple[int, Tensor] | None = None  # how many, and which rows stand for them
        self.network: nn.Module | None = None  # if the recipe built it
        self._optimizer: optim.Optimizer | None = None
        self._rates: list[float] = []
        self._recipes_loss: Tensor | None = None
        self._batches: list[Report] = []
        self._merged: list[Report] = []
        self._inputs: deque[Tensor] = deque(maxlen=SETTLING_BATCHES)
        self._best_weights: dict[str, Any] = {}
        self._last_weights: list[Tensor] = []
        self._has_announced = False

    def batch(self, loss: Tensor, scores: Tensor, labels: Tensor) -> None:
        # No loss.item(): reading a number from a GPU waits for it to finish.
        self._batches.append((torch.as_tensor(loss).detach(), scores.detach(), labels))
        if len(self._batches) == MERGED:
            self._merged.append(_as_one(self._batches))
            self._batches = []
        if not self._has_announced:
            self.in_use.setdefault("batch_size", len(labels))
            ours = self._recipes_loss
            if ours is None or not (loss is ours or loss == ours.item()):
                self.in_use["loss"] = OWN
            if self._optimizer:
                self._announce()

    def epoch(self, model: nn.Module) -> bool:
        """Returns whether to stop."""
        self._announce()
        epoch = Epoch(len(self.history) + 1, None, None)
        if self._batches or self._merged:
            self._sum_up(epoch)
        self._close(epoch, model)
        patient_until = (
            int(PATIENT_SHARE * self.recipe.epochs) if self.in_use.get("schedule") else 0
        )
        waited = epoch.epoch - max(self.best_epoch, patient_until)
        return self.diverged or waited == self.recipe.patience

    def watch(self, train: "Train") -> nn.Module:
        """Run the loop, and make the model that it returns ready for its test."""
        recipe = replace(self.recipe, loss=self._loss, on_network=self._built)
        self._hooks = [register_optimizer_step_pre_hook(self._stepped)]
        try:
            with torch.random.fork_rng(devices=[]):
                model = train(recipe, self.training.X, self.training.y, self)
        finally:
            for hook in self._hooks:
                hook.remove()
        self._announce()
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

    @property
    def loss(self) -> Callable[[Tensor, Tensor], Tensor]:
        """What validation measures. A loss on the loop's own line is out of its reach."""
        return functional.cross_entropy if self._recipes_loss is None else self.recipe.loss

    @property
    def calibration(self) -> Calibration:
        return Calibration.after(self.loss)

    def settings(self) -> dict[str, Any]:
        """As they ran. One that is off or unknown is None."""
        told, optimizer, rates = self.in_use, self._optimizer, self._rates
        group = optimizer.param_groups[0] if optimizer else {}
        schedule, rate = told.get("schedule"), max(rates, default=None)
        if schedule:
            rate = float(told["lr"])
        elif "initial_lr" in group or len(set(rates)) > 1:
            schedule = OWN
        epochs = self.history[-1].epoch or None if self.history else None
        return {
            "epochs": self.recipe.epochs if epochs and self.recipe.patience else epochs,
            "batch_size": told.get("batch_size"),
            "lr": rate,
            "weight_decay": float(group.get("weight_decay", 0)) if group else None,
            "optimizer": spelling.optimizer(optimizer) if optimizer else None,
            "loss": spelling.setting(told.get("loss")),
            "label_smoothing": self.calibration.smoothing or None,
            "schedule": spelling.setting(schedule),
            "augment": spelling.setting(told.get("augment")),
            "skip": told.get("skip") or None,
            "balanced": told.get("balanced") or None,
            "precision": "bfloat16" if self.network is not None and self.recipe.bfloat16 else None,
            "seed": told.get("seed"),
            "validation": self.recipe.validation,
            "patience": self.recipe.patience,
        }

    def _loss(self, scores: Tensor, labels: Tensor) -> Tensor:
        self.in_use.setdefault("loss", self.recipe.loss)
        self._recipes_loss = self.recipe.loss(scores, labels)
        return self._recipes_loss

    def _built(self, network: nn.Module) -> None:
        def remember(module: nn.Module, inputs: tuple[Tensor]) -> None:
            if module.training:
                self._inputs.append(inputs[0].detach().clone())

        self.network = network
        if networks.batch_norms(network):
            self._hooks.append(network.register_forward_pre_hook(remember, prepend=True))

    def _stepped(self, optimizer: optim.Optimizer, *_: Any) -> None:
        if self._optimizer is None:
            self._optimizer, self.in_use["seed"] = optimizer, torch.initial_seed()
        if optimizer is self._optimizer:
            self._rates.append(float(optimizer.param_groups[0].get("lr") or 0))

    def _announce(self) -> None:
        if self._has_announced:
            return
        self._has_announced, settings = True, self.settings()
        if settings["schedule"] == OWN:
            settings["lr"] = f"{settings['lr']:g} at first"
        del settings["label_smoothing"]  # the loss shows it
        print("Settings:", ", ".join(f"{k} {v}" for k, v in settings.items() if v))
        asked = [n for n in ("schedule", "augment", "skip", "balanced") if getattr(self.recipe, n)]
        if unused := [name for name in asked if not self.in_use.get(name)]:
            print(f"Not in use in this loop: the recipe's {', '.join(unused)}.")

    def _sum_up(self, epoch: Epoch) -> None:
        loss, scores, labels = _as_one(self._merged + self._batches)
        self._merged, self._batches, self.latest_scores = [], [], scores
        total = float(loss) * len(labels)
        right = scores.argmax(dim=1) == (labels if labels.ndim == 1 else labels.argmax(dim=1))
        hits, count = float(right.sum()), len(labels)
        if self.skipped and self.skipped[0] and self.in_use["skip"]:
            # The learned images that it did see are a random sample of those that it skipped.
            missing, alike = self.skipped
            epoch.images, epoch.stands_for_all = count, self.in_use["loss"] != OWN
            if epoch.stands_for_all:
                total += missing * float(self.loss(scores[alike], labels[alike]))
                hits, count = hits + missing * float(right[alike].float().mean()), count + missing
        epoch.loss, epoch.accuracy = total / count, hits / count

    def _validate(self, epoch: Epoch, model: nn.Module) -> None:
        assert self.validation
        was_training = {layer: layer.training for layer in model.modules()}
        self._make_ready(model)
        X, y = self.validation.X, self.validation.y
        scores = models.score(model, X.clone()).to(y.device)  # a forward may change its input
        epoch.validation_loss = float(self.loss(scores, y))
        epoch.validation_accuracy = int((scores.argmax(dim=1) == y).sum()) / len(y)
        for layer, mode in was_training.items():
            layer.training = mode
        self._last_weights = [weights.detach().clone() for weights in model.parameters()]

    def _close(self, epoch: Epoch, model: nn.Module) -> None:
        if self.validation:
            self._validate(epoch, model)
        self.history.append(epoch)
        print(self._line(epoch))
        losses = (epoch.loss or 0) + (epoch.validation_loss or 0)
        self.diverged = not (math.isfinite(losses) and networks.is_finite(model))
        if not self.validation:
            self.best_epoch = epoch.epoch
        elif epoch.epoch <= 1 or (epoch.validation_loss or 0) < (self.best.validation_loss or 0):
            # A copy, since state_dict() shares its memory with the weights that go on changing.
            self.best_epoch, self._best_weights = epoch.epoch, copy.deepcopy(model.state_dict())

    def _make_ready(self, model: nn.Module) -> None:
        # A view that training never showed would only mislead: a mirrored b is a d.
        views = min(models.views_of(model), getattr(self.in_use.get("augment"), "views", 1))
        if model is self.network and self._inputs:
            models.set_views(model, 1)
            networks.settle_batch_norm(model, torch.cat(list(self._inputs)))
        models.set_views(model, views)
        if model is not self.network and adapting.are_probabilities(
            models.score(model, self.training.X[:5].clone())
        ):
            adapting.undo_softmax(model)

    def _line(self, epoch: Epoch) -> str:
        line = f"Epoch [{epoch.epoch:02d}/{self.recipe.epochs}]" if epoch.epoch else "At the end"
        if epoch.loss is not None:
            line += f" Loss: {epoch.loss:.4f}"
            if self.validation:
                line += f" Accuracy: {epoch.accuracy:.2%}"
        if epoch.images:
            how = "estimated from" if epoch.stands_for_all else "on"
            line += f" ({how} {epoch.images:,} images, mostly hard ones)"
        if self.validation:
            line += f" | Validation loss: {epoch.validation_loss:.4f}"
            line += f" Accuracy: {epoch.validation_accuracy:.2%}"
        return line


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
    return len(weights) == len(others) and all(map(torch.equal, weights, others))


Train = Callable[[Recipe, Tensor, Tensor, Log], nn.Module]
