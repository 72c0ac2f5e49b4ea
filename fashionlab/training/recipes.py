"""A recipe is all that differs between one training run and another. The loop is the same."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn, optim
from torch.nn import functional
from torch.optim.lr_scheduler import LambdaLR, LRScheduler

from fashionlab.muon import Muon
from fashionlab.training import adapting, networks
from fashionlab.training.augment import Augment
from fashionlab.training.calibration import one_vs_rest_loss
from fashionlab.training.history import plain

SHORTEST_EPOCH = 4096  # rows. With fewer than this, none are skipped.
# What the record has of a recipe.
SETTINGS = (  # noqa: SIM905
    "epochs batch_size lr weight_decay optimizer loss schedule augment skip balanced seed "
    "validation patience train_size"
).split()


@dataclass(frozen=True, kw_only=True)
class Recipe:
    name: str
    model: adapting.ModelFactory
    epochs: int
    batch_size: int
    lr: float
    weight_decay: float = 0.0
    optimizer: Callable[..., optim.Optimizer]
    loss: Callable[..., Tensor] = functional.cross_entropy
    undo_smoothing: float = 0.0  # the loss's label smoothing, to take out of the probabilities
    schedule: Callable[[float], float] | None = None  # share of training done -> share of lr
    augment: Callable[[Tensor], Tensor] | None = None
    skip: float = 0.0  # the share of the rows that each epoch leaves out, mostly learned ones
    seed: int = 42
    validation: float = 0.0
    patience: int | None = None
    train_size: int | None = None  # use only so many of the training rows
    # The model that this recipe was written with. replace(model=...) leaves it as it was.
    written_for: adapting.ModelFactory | None = field(default=None, compare=False)
    # experiments.run sets the rest, from the data.
    classes: int = 10
    balanced: bool = False  # each class has an equal share of an epoch
    fit_temperature: bool = False  # on folds of the training rows
    first_weights: Callable[[], Tensor | None] = field(default=lambda: None, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "written_for", self.written_for or self.model)

    def network(self, X: Tensor) -> nn.Module:
        """A new network for rows like these, on their device."""
        network = adapting.build(self.model, X.shape[1], self.classes)
        if X.is_mps and isinstance(self.model, str):  # where channels-last batch norm is broken
            network.to(memory_format=torch.contiguous_format)
        return network.to(X.device)

    def initialise(self, model: nn.Module) -> None:
        """On photographs, set the first weights of the recipe's own single linear layer."""
        matrix = networks.only_matrix(model)
        if matrix is not None and self.model is self.written_for:
            weights = self.first_weights()
            if weights is not None and weights.shape == matrix.shape:
                with torch.no_grad():
                    matrix.copy_(weights)

    def scheduler(self, optimizer: optim.Optimizer, steps: int) -> LRScheduler:
        """To be stepped after each batch."""
        if schedule := self.schedule:
            return LambdaLR(optimizer, lambda step: schedule(min(step / steps, 1)))
        return ConstantRate(optimizer)

    def epoch_size(self, rows: int) -> int:
        """How many of so many rows each epoch has."""
        wanted = max((1 - self.skip) * rows, SHORTEST_EPOCH)
        return min(math.ceil(wanted / self.batch_size) * self.batch_size, rows)

    def settings(self) -> dict[str, Any]:
        settings = {name: plain(getattr(self, name)) for name in SETTINGS}
        return settings | {"label_smoothing": self.undo_smoothing or None}

    def __str__(self) -> str:
        shown = [f"{k} {v}" for k, v in self.settings().items() if v or k == "seed"]
        return f"Recipe {self.name}: {', '.join(shown)}"


class ConstantRate(LRScheduler):
    """Leaves the optimizer alone, so that a rate which the loop sets by itself holds."""

    def __init__(self, optimizer: optim.Optimizer) -> None:
        self.optimizer = optimizer

    def step(self, epoch: int | None = None) -> None:
        pass

    def get_last_lr(self) -> list[float | Tensor]:
        return [group["lr"] for group in self.optimizer.param_groups]


def linear_decay(done: float) -> float:
    """Long steps to get near the minimum, then ever shorter ones to settle into it."""
    return 1 - done


def warm_up_then_decay(done: float) -> float:
    """A deep network's first gradients are wild, so the steps grow for the first 3%."""
    return min(done / 0.03, (1 - done) / 0.97)


ADAM = partial(optim.Adam, fused=True)
NESTEROV = partial(optim.SGD, momentum=0.9, nesterov=True, fused=True)
OPTIMIZERS: dict[str, Callable[..., optim.Optimizer]] = {
    "adam": ADAM,
    "adamw": partial(optim.AdamW, fused=True),
    "sgd": optim.SGD,
    "nesterov": NESTEROV,
    "muon": Muon,
}
# Aiming at 91% for the right class, instead of 100%, gives less reward for memorising.
SMOOTHED = partial(functional.cross_entropy, label_smoothing=0.1)

CNN = Recipe(
    name="cnn",
    model="cnn",
    epochs=8,
    batch_size=256,
    lr=0.035,
    weight_decay=0.05,
    optimizer=Muon,
    loss=SMOOTHED,
    undo_smoothing=0.1,
    schedule=warm_up_then_decay,
    augment=Augment(shift=0, distort=0.1),
    skip=0.645,
)

# Each was chosen on 10,000 held-out training images. `tutorial` stands in train_multiclass.py.
RECIPES = [
    Recipe(
        name="fast",
        model="softmax",
        epochs=8,
        batch_size=512,
        lr=0.02,
        weight_decay=1e-4,
        optimizer=ADAM,
        schedule=linear_decay,
    ),
    Recipe(
        name="ovr",
        model="ovr",
        epochs=15,
        batch_size=512,
        lr=0.03,
        weight_decay=5e-5,
        optimizer=ADAM,
        loss=one_vs_rest_loss,
        schedule=linear_decay,
    ),
    Recipe(
        name="mlp",
        model="mlp",
        epochs=36,
        batch_size=256,
        lr=0.07,
        optimizer=NESTEROV,
        loss=SMOOTHED,
        undo_smoothing=0.1,
        schedule=linear_decay,
        skip=0.645,
        validation=0.1,
    ),
    Recipe(
        name="tinyvgg",
        model="tinyvgg",
        epochs=5,
        batch_size=128,
        lr=0.05,
        optimizer=Muon,
        schedule=linear_decay,
        skip=0.645,
    ),
    CNN,
    replace(
        CNN,
        name="cnn-long",
        model="six-way-wide-cnn",
        epochs=38,
        lr=0.02,
        augment=Augment(shift=1, distort=0.1),
    ),
]
