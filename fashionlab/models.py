"""The networks. Each takes (N, 784) pixels in 0..1 and returns (N, 10) scores.

Saved weights name their network by its key in MODELS, so a network's layers never change:
a new design gets a new key.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from fashionlab.classes import CLASSES, PIXELS, SIDE


class Normalise(nn.Module):
    """Pixels from 0..1 to -1..1. Inside the model, so that no caller can forget it."""

    def forward(self, x: Tensor) -> Tensor:
        return x * 2 - 1


class FashionLogisticRegression(nn.Module):
    """A weight for each pixel and class, and a bias for each class: 7,850 numbers."""

    def __init__(self) -> None:
        super().__init__()
        self.linear = nn.Linear(PIXELS, CLASSES)

    def forward(self, x: Tensor) -> Tensor:
        scores: Tensor = self.linear(x)
        return scores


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

    network = _on_pictures(
        Normalise(), block(1), block(10), nn.Flatten(), nn.Linear(10 * 7 * 7, CLASSES)
    )
    # PyTorch's first weights fade the signal at each ReLU. Kaiming's do not, and save an epoch.
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d) and layer.bias is not None:
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
            nn.init.zeros_(layer.bias)
    return network


class BothWays(nn.Sequential):
    """Once trained, averages its scores for each picture and for the picture's mirror image."""

    def forward(self, input: Tensor) -> Tensor:
        scores: Tensor = super().forward(input)
        return scores if self.training else (scores + super().forward(input.flip(3))) / 2


def cnn(width: int) -> nn.Module:
    def layer(inputs: int, outputs: int, pool: int = 0) -> nn.Module:
        # Pooling first leaves batch norm and ReLU a quarter of the work.
        pooling = [nn.MaxPool2d(pool, stride=2)] if pool else []
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        return nn.Sequential(convolution, *pooling, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))

    return _on_pictures(
        BothWays(
            # Two layers at full size: the fine detail is what tells a shirt from a T-shirt.
            layer(1, width),
            layer(width, 2 * width, pool=2),  # to 14x14
            layer(2 * width, 4 * width, pool=2),  # to 7x7
            layer(4 * width, 6 * width),
            layer(6 * width, 6 * width, pool=3),  # to 3x3
            nn.Flatten(),
            *(nn.Linear(6 * width * 3 * 3, 256, bias=False), nn.LayerNorm(256), nn.ReLU()),
            nn.Linear(256, CLASSES),
        )
    )


def softmax(scores: Tensor) -> Tensor:
    return scores.softmax(dim=1)


def softmax_of_sigmoids(scores: Tensor) -> Tensor:
    """Ten unrelated yes-or-no probabilities, made to sum to 1."""
    return scores.sigmoid().softmax(dim=1)


@dataclass(frozen=True)
class Model:
    title: str
    method: str
    build: Callable[[], nn.Module]
    weights_file: str
    probabilities: Callable[[Tensor], Tensor] = softmax
    caveat: str = ""  # shown with the probabilities; with one, the loss is not comparable either


CNN_METHOD = (
    "A convolutional network: five convolutions with batch norm, then two linear layers. "
    "It averages its scores for each image and for the mirror image."
)
MODELS = {
    "softmax": Model(
        "Softmax regression",
        "One linear layer scores the ten classes, and a softmax turns the scores into "
        "probabilities. This is multiclass logistic regression.",
        FashionLogisticRegression,
        "fashion_logistic_model.pth",
    ),
    "ovr": Model(
        "One-vs-rest logistic regression",
        "Ten independent logistic regressions each learn one class, relabelled 1, against the "
        "rest, relabelled 0. A softmax over their ten probabilities makes them sum to 1.",
        FashionLogisticRegression,
        "fashion_ovr_model.pth",
        softmax_of_sigmoids,
        "A softmax over ten probabilities cannot pass 0.232 and can tie, "
        "so the class comes from the scores.",
    ),
    "mlp": Model(
        "Multilayer perceptron (MLP)",
        "A neural network with hidden layers of 256, 128 and 64 units, each with ReLU and dropout.",
        mlp,
        "fashion_mlp_model.pth",
    ),
    "tinyvgg": Model(
        "TinyVGG CNN",
        "A convolutional network: two blocks, each of two convolutions and a pooling, "
        "then a linear layer.",
        tinyvgg,
        "fashion_tinyvgg_model.pth",
    ),
    "cnn": Model("CNN", CNN_METHOD, partial(cnn, 16), "fashion_cnn_model.pth"),
    "wide-cnn": Model("Wide CNN", CNN_METHOD, partial(cnn, 24), "fashion_wide_cnn_model.pth"),
}


@torch.no_grad()  # nothing is learned here, so no gradients need recording
def score(network: nn.Module, X: Tensor) -> Tensor:
    """The network's ten scores for each row of X, on the CPU."""
    network.eval()  # turns dropout off, and stops batch norm from adapting
    device = next(network.parameters()).device
    return torch.cat([network(batch.to(device)) for batch in X.split(256)]).cpu()
