"""A recipe is all that differs between one training run and another. The loop is the same."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn, optim
from torch.nn import functional

from fashionlab import networks
from fashionlab.augment import Vary
from fashionlab.calibration import Calibration
from fashionlab.muon import Muon

LEARNED = 0.8  # the probability for its own class at which an image counts as learned


@dataclass(frozen=True, kw_only=True)
class Recipe:
    name: str
    model: networks.Maker
    epochs: int
    batch_size: int
    lr: float
    weight_decay: float = 0.0
    optimizer: Callable[..., optim.Optimizer]
    loss: Callable[[Tensor, Tensor], Tensor] = functional.cross_entropy
    schedule: Callable[[float], float] | None = None  # share of training done -> share of lr
    augment: Callable[[Tensor], Tensor] | None = None
    skip: float = 0.0  # the share of learned images that an epoch leaves out
    bfloat16: bool = False  # train in 16-bit numbers, if the processor has them
    seed: int = 42
    validation: float = 0.0
    patience: int | None = None
    classes: int = 10  # experiments.run sets it from the data

    def network(self, X: Tensor) -> nn.Module:
        """A new network for rows like these, on their device."""
        network = networks.build(self.model, X.shape[1], self.classes)
        return networks.lay_out_for(network, X.device).to(X.device)

    def order(self, confidence: Tensor) -> Tensor:
        """An epoch's row numbers, shuffled, given how sure the model last was of each row."""
        order = shuffled(len(confidence)).to(confidence.device)
        if not self.skip:
            return order
        learned = confidence[order] >= LEARNED
        wanted = len(order) - self.skip * int(learned.sum())
        count = max(math.ceil(wanted / self.batch_size), 1) * self.batch_size
        # The unlearned rows, and enough of the others to fill whole batches.
        chosen = learned.int().argsort(stable=True)[:count]
        return order[chosen[shuffled(len(chosen))]]

    def set_rate(self, optimizer: optim.Optimizer, epochs_done: float) -> None:
        if self.schedule:
            share = self.schedule(epochs_done / self.epochs)
            for group in optimizer.param_groups:
                group["lr"] = group.setdefault("initial_lr", group["lr"]) * share

    def precision(self) -> AbstractContextManager[Any]:
        return torch.autocast("cpu", torch.bfloat16) if self.bfloat16 else nullcontext()

    @property
    def calibration(self) -> Calibration:
        options = self.loss.keywords if isinstance(self.loss, partial) else vars(self.loss)
        return Calibration(self.loss is one_vs_rest_loss, options.get("label_smoothing", 0.0))


def shuffled(count: int) -> Tensor:
    """Row numbers in the order that DataLoader(shuffle=True) gives, without its Python loop."""
    # It draws two seeds an epoch: one for its workers, and one for the order.
    _, seed = torch.empty(2, dtype=torch.int64).random_().tolist()
    return torch.randperm(count, generator=torch.Generator().manual_seed(seed))


def confidence_in(labels: Tensor, scores: Tensor) -> Tensor:
    """The probability that each row's scores give to its own class."""
    return scores.softmax(dim=1).gather(1, labels[:, None])[:, 0]


def linear_decay(done: float) -> float:
    """Long steps to get near the minimum, then ever shorter ones to settle into it."""
    return 1 - done


def warm_up_then_decay(done: float) -> float:
    """A deep network's first gradients are wild, so the steps grow for the first 3%."""
    return min(done / 0.03, (1 - done) / 0.97)


def one_vs_rest_loss(scores: Tensor, labels: Tensor) -> Tensor:
    """A yes-or-no loss for each class, added. Each reaches only its own class's weights."""
    classes = scores.shape[1]
    is_class = functional.one_hot(labels, classes).to(scores.dtype)
    return functional.binary_cross_entropy_with_logits(scores, is_class) * classes


ADAM = partial(optim.Adam, fused=True)
NESTEROV = partial(optim.SGD, momentum=0.9, nesterov=True, fused=True)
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
    schedule=warm_up_then_decay,
    augment=Vary(shift=0, rough=0.1),
    skip=0.8,
    bfloat16=True,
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
        model="six-way-wide-cnn",
        epochs=36,
        lr=0.02,
        augment=Vary(shift=1, rough=0.1),
    ),
]
