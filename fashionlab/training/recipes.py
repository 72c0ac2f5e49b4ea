"""A recipe is all that differs between one training run and another. The loop is the same."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from torch import Tensor, nn, optim
from torch.nn import functional

from fashionlab.muon import Muon
from fashionlab.training import adapting, networks
from fashionlab.training.augment import Augment
from fashionlab.training.calibration import one_vs_rest_loss


@dataclass(frozen=True, kw_only=True)
class Recipe:
    name: str
    model: adapting.ModelFactory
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
    train_size: int | None = None  # use only so many of the training rows
    # experiments.run sets the rest, from the data.
    classes: int = 10
    balanced: bool = False  # each epoch has as many rows of every class
    zero_start: bool = False  # a single layer's weights start at zero
    fit_temperature: bool = False  # on folds of the training rows
    on_network: Callable[[nn.Module], None] | None = field(default=None, compare=False)

    def network(self, X: Tensor) -> nn.Module:
        """A new network for rows like these, on their device."""
        network = adapting.blueprint(self.model, X.shape[1], self.classes).build()
        matrix = networks.only_matrix(network)
        if self.zero_start and matrix is not None and len(matrix) == self.classes:
            nn.init.zeros_(matrix)
        if self.bfloat16:
            networks.train_in_bfloat16(network)
        if self.on_network:
            self.on_network(network)
        return networks.lay_out_for(network, X.device).to(X.device)


def linear_decay(done: float) -> float:
    """Long steps to get near the minimum, then ever shorter ones to settle into it."""
    return 1 - done


def warm_up_then_decay(done: float) -> float:
    """A deep network's first gradients are wild, so the steps grow for the first 3%."""
    return min(done / 0.03, (1 - done) / 0.97)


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
    augment=Augment(shift=0, distort=0.1),
    skip=0.8,
    bfloat16=True,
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
        schedule=linear_decay,
        skip=0.8,
        bfloat16=True,
        validation=0.1,
    ),
    Recipe(
        name="tinyvgg",
        model="tinyvgg",
        epochs=3,
        batch_size=128,
        lr=0.05,
        optimizer=Muon,
        schedule=linear_decay,
        skip=0.8,
    ),
    CNN,
    replace(
        CNN,
        name="cnn-long",
        model="six-way-wide-cnn",
        epochs=48,
        lr=0.02,
        augment=Augment(shift=1, distort=0.1),
    ),
]
