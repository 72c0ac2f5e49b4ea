"""The networks. Each takes (N, 784) pixels in 0..1 and returns (N, 10) scores.

Saved weights name their network by its key in MODELS, so a network's layers never change:
a new design gets a new key.
"""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from fashionlab.classes import CLASSES, PIXELS, SIDE


class Normalise(nn.Module):
    """Pixels from 0..1 to -1..1. Inside the model, so that no caller can forget it."""

    def forward(self, x: Tensor) -> Tensor:
        return x * 2 - 1


def linear() -> nn.Module:
    """A weight for each pixel and class, and a bias for each class: 7,850 numbers."""
    return nn.Sequential(OrderedDict(linear=nn.Linear(PIXELS, CLASSES)))


def mlp() -> nn.Module:
    return nn.Sequential(
        Normalise(),
        *(nn.Linear(PIXELS, 256), nn.ReLU(), nn.Dropout(0.2)),
        *(nn.Linear(256, 128), nn.ReLU(), nn.Dropout(0.2)),
        *(nn.Linear(128, 64), nn.ReLU(), nn.Dropout(0.2)),
        nn.Linear(64, CLASSES),
    )


def _on_pictures(*layers: nn.Module) -> nn.Module:
    network = nn.Sequential(nn.Unflatten(1, (1, SIDE, SIDE)), *layers)
    # Convolutions run faster with each pixel's channels side by side in memory.
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload,no-any-return]


def tinyvgg() -> nn.Module:
    def block(inputs: int) -> nn.Module:
        # Pooling before the ReLU gives the same numbers, and leaves it a quarter of the work.
        return nn.Sequential(
            *(nn.Conv2d(inputs, 10, 3, padding=1), nn.ReLU(inplace=True)),
            *(nn.Conv2d(10, 10, 3, padding=1), nn.MaxPool2d(2), nn.ReLU()),
        )

    return _on_pictures(block(1), block(10), nn.Flatten(), nn.Linear(10 * 7 * 7, CLASSES))


def softmax(scores: Tensor) -> Tensor:
    return scores.softmax(dim=1)


def softmax_of_sigmoids(scores: Tensor) -> Tensor:
    """Ten unrelated yes-or-no probabilities, made to sum to 1."""
    return scores.sigmoid().softmax(dim=1)


@dataclass(frozen=True)
class Model:
    title: str
    build: Callable[[], nn.Module]
    weights_file: str
    probabilities: Callable[[Tensor], Tensor] = softmax
    caveat: str = ""  # shown with the probabilities; with one, the loss is not comparable either


MODELS = {
    "softmax": Model("Softmax regression", linear, "fashion_logistic_model.pth"),
    "ovr": Model(
        "One-vs-rest logistic regression",
        linear,
        "fashion_ovr_model.pth",
        softmax_of_sigmoids,
        "A softmax over ten probabilities cannot pass 0.232 and can tie, "
        "so the class comes from the scores.",
    ),
    "mlp": Model("Multilayer perceptron (MLP)", mlp, "fashion_mlp_model.pth"),
    "tinyvgg": Model("TinyVGG CNN", tinyvgg, "fashion_tinyvgg_model.pth"),
}


@torch.no_grad()  # nothing is learned here, so no gradients need recording
def score(network: nn.Module, X: Tensor) -> Tensor:
    """The network's ten scores for each row of X, on the CPU."""
    network.eval()  # turns dropout off, and stops batch norm from adapting
    device = next(network.parameters()).device
    return torch.cat([network(batch.to(device)) for batch in X.split(256)]).cpu()
