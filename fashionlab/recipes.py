"""A recipe is all that differs between one training run and another. The loop is the same."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn, optim
from torch.nn import functional

from fashionlab.augment import vary
from fashionlab.classes import CLASSES
from fashionlab.models import MODELS
from fashionlab.muon import Muon


@dataclass(frozen=True, kw_only=True)
class Recipe:
    name: str
    model: str  # a key of MODELS
    epochs: int
    batch_size: int
    lr: float
    weight_decay: float = 0.0
    optimizer: Callable[..., optim.Optimizer]
    loss: Callable[[Tensor, Tensor], Tensor] = functional.cross_entropy
    schedule: Callable[[float], float] | None = None  # share of steps done -> share of lr
    augment: Callable[[Tensor], Tensor] | None = None
    seed: int = 42
    validation: float = 0.0
    patience: int | None = None
    threads: int | None = None  # None: all cores

    def network(self) -> nn.Module:
        return MODELS[self.model].build()

    def scheduler(
        self, optimizer: optim.Optimizer, rows: int
    ) -> optim.lr_scheduler.LRScheduler | None:
        if (schedule := self.schedule) is None:
            return None
        steps = self.steps(rows)
        return optim.lr_scheduler.LambdaLR(optimizer, lambda step: schedule(step / steps))

    def steps(self, rows: int) -> int:
        return self.epochs * math.ceil(rows / self.batch_size)

    def settings(self) -> dict[str, Any]:
        """Every setting as a number or as text, for the record."""
        return {field.name: _describe(getattr(self, field.name)) for field in fields(self)[2:]}


def _describe(setting: Any) -> Any:
    if isinstance(setting, partial):
        keywords = ", ".join(f"{name}={value}" for name, value in setting.keywords.items())
        return f"{setting.func.__name__}({keywords})"
    return getattr(setting, "__name__", str(setting)) if callable(setting) else setting


def shuffled(count: int) -> Tensor:
    """Row numbers in the order that DataLoader(shuffle=True) gives, without its Python loop."""
    # It draws two seeds an epoch: one for its workers, and one for the order.
    _, seed = torch.empty(2, dtype=torch.int64).random_().tolist()
    return torch.randperm(count, generator=torch.Generator().manual_seed(seed))


def linear_decay(done: float) -> float:
    """Long steps to get near the minimum, then ever shorter ones to settle into it."""
    return 1 - done


def warm_up_then_decay(done: float) -> float:
    """A deep network's first gradients are wild, so the steps grow for the first 5%."""
    return min(done / 0.05, (1 - done) / 0.95)


def one_vs_rest_loss(scores: Tensor, labels: Tensor) -> Tensor:
    """Ten yes-or-no losses, added. Each reaches only its own class's weights."""
    is_class = functional.one_hot(labels, CLASSES).to(scores.dtype)
    return functional.binary_cross_entropy_with_logits(scores, is_class) * CLASSES


ADAM = partial(optim.Adam, fused=True)
NESTEROV = partial(optim.SGD, momentum=0.9, nesterov=True, fused=True)
# Aiming at 91% for the right class, instead of 100%, gives less reward for memorising.
SMOOTHED = partial(functional.cross_entropy, label_smoothing=0.1)

CNN = Recipe(
    name="cnn",
    model="cnn",
    epochs=6,
    batch_size=256,
    lr=0.03,
    weight_decay=0.05,
    optimizer=Muon,
    loss=SMOOTHED,
    schedule=warm_up_then_decay,
    augment=partial(vary, shift=0, rough=0.1),
)

# The default recipe, `tutorial`, stands in train_multiclass.py.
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
        threads=1,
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
        threads=1,
    ),
    Recipe(
        name="mlp",
        model="mlp",
        epochs=28,
        batch_size=256,
        lr=0.1,
        optimizer=NESTEROV,
        loss=SMOOTHED,
        schedule=linear_decay,
        validation=0.1,
    ),
    Recipe(
        name="tinyvgg",
        model="tinyvgg",
        epochs=2,
        batch_size=32,
        lr=0.03,
        optimizer=NESTEROV,
        schedule=linear_decay,
    ),
    CNN,
    replace(
        CNN,
        name="cnn-long",
        model="wide-cnn",
        epochs=18,
        augment=partial(vary, shift=1, rough=0.2),
    ),
]
