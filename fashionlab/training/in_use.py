"""The settings that one run of the loop really had, whatever its recipe asked for."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, optim
from torch.nn import functional

from fashionlab.training import spelling
from fashionlab.training.calibration import Calibration
from fashionlab.training.recipes import Recipe

OWN = "the loop's own"
OF_BATCHES = ("schedule", "augment", "skip", "balanced")


class InUse:
    """Whatever applies a setting tells it here: Batches, the recipe's loss, or PyTorch."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.told: dict[str, Any] = {}
        self.is_announced = False
        self._optimizer: optim.Optimizer | None = None
        self._rates: list[float] = []
        self._recipes_loss: Tensor | None = None

    def recipes_loss(self, scores: Tensor, labels: Tensor) -> Tensor:
        """The loop gets this as the recipe's loss."""
        self.told.setdefault("loss", self.recipe.loss)
        self._recipes_loss = self.recipe.loss(scores, labels)
        return self._recipes_loss

    def stepped(self, optimizer: optim.Optimizer, *_: Any) -> None:
        """PyTorch calls this before every step of any optimizer."""
        if self._optimizer is None:
            self._optimizer, self.told["seed"] = optimizer, torch.initial_seed()
        if optimizer is self._optimizer:
            self._rates.append(float(optimizer.param_groups[0].get("lr") or 0))

    def first_batch(self, loss: Tensor, size: int) -> None:
        self.told.setdefault("batch_size", size)
        ours = self._recipes_loss
        if ours is None or not (loss is ours or loss == ours.item()):
            self.told["loss"] = OWN
        if self._optimizer:
            self.announce()

    @property
    def loss(self) -> Callable[[Tensor, Tensor], Tensor]:
        """What validation measures. A loss on the loop's own line is out of its reach."""
        return functional.cross_entropy if self._recipes_loss is None else self.recipe.loss

    def settings(self) -> dict[str, Any]:
        """One that is off or unknown is None."""
        told, optimizer = self.told, self._optimizer
        group = optimizer.param_groups[0] if optimizer else {}
        schedule, rate = told.get("schedule"), max(self._rates, default=None)
        if schedule:
            rate = float(told["lr"])
        elif "initial_lr" in group or len(set(self._rates)) > 1:
            schedule, rate = OWN, float(f"{rate:.4g}")  # the peak of a computed curve
        return {
            "epochs": told.get("epochs"),
            "batch_size": told.get("batch_size"),
            "lr": rate,
            "weight_decay": float(group.get("weight_decay", 0)) if group else None,
            "optimizer": spelling.optimizer(optimizer) if optimizer else None,
            "loss": spelling.setting(told.get("loss")),
            "label_smoothing": Calibration.after(self.loss).smoothing or None,
            "schedule": spelling.setting(schedule),
            "augment": spelling.setting(told.get("augment")),
            "skip": told.get("skip") or None,
            "balanced": told.get("balanced") or None,
            "precision": told.get("precision"),
            "seed": told.get("seed"),
            "validation": self.recipe.validation,
            "patience": self.recipe.patience,
        }

    def announce(self) -> None:
        if self.is_announced:
            return
        self.is_announced, settings = True, self.settings()
        if settings["schedule"] == OWN:
            settings["lr"] = f"{settings['lr']:g} at first"
        del settings["label_smoothing"]  # the loss shows it
        shown = {k: v for k, v in settings.items() if v or (k == "seed" and v == 0)}
        print("Settings:", ", ".join(f"{name} {value}" for name, value in shown.items()))
        asked = [name for name in OF_BATCHES if getattr(self.recipe, name)]
        if unused := [name for name in asked if not self.told.get(name)]:
            print(f"Not in use in this loop: the recipe's {', '.join(unused)}.")
