"""The built-in networks. Each takes (N, inputs) numbers and returns (N, classes) scores.

Saved weights name their network by its key in MODELS, so a network's layers never change:
a new design gets a new key.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from fashionlab.data.table import PIXELS, SIDE


class Normalise(nn.Module):
    """Pixels from 0..1 to -1..1. Inside the model, so that no caller can forget it."""

    def forward(self, x: Tensor) -> Tensor:
        return x * 2 - 1


class FashionLogisticRegression(nn.Module):
    """The script's class as shipped. Saved runs open with this one, however that is edited."""

    def __init__(self, inputs: int = PIXELS, classes: int = 10) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, classes)

    def forward(self, x: Tensor) -> Tensor:
        scores: Tensor = self.linear(x)
        return scores


def mlp(inputs: int = PIXELS, classes: int = 10) -> nn.Module:
    return nn.Sequential(
        Normalise(),
        nn.Linear(inputs, 256),
        nn.ReLU(),
        nn.Dropout(0.2),
        nn.Linear(256, 128),
        nn.ReLU(),
        nn.Dropout(0.2),
        nn.Linear(128, 64),
        nn.ReLU(),
        nn.Dropout(0.2),
        nn.Linear(64, classes),
    )


def tinyvgg(classes: int = 10) -> nn.Module:
    def block(channels: int) -> nn.Module:
        return nn.Sequential(
            nn.Conv2d(channels, 10, 3, padding=1),
            nn.ReLU(inplace=True),
            nn.Conv2d(10, 10, 3, padding=1),
            nn.MaxPool2d(2),  # before the ReLU: the same numbers, for a quarter of its work
            nn.ReLU(),
        )

    network = _channels_last(
        nn.Sequential(
            nn.Unflatten(1, (1, SIDE, SIDE)),
            Normalise(),
            block(1),
            block(10),
            nn.Flatten(),
            nn.Linear(10 * 7 * 7, classes),
        )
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


class SixWays(BothWays):
    """Once trained, also averages in the picture moved a pixel up and left, and down and right."""

    def forward(self, input: Tensor) -> Tensor:
        scores = super().forward(input)
        if self.training:
            return scores
        padded = functional.pad(input, (1, 1, 1, 1))
        up, down = padded[:, :, 2:, 2:], padded[:, :, :-2, :-2]
        return scores / 2 + super().forward(up) / 4 + super().forward(down) / 4


def cnn(width: int, classes: int = 10, stack: type[nn.Sequential] = BothWays) -> nn.Module:
    def layer(before: int, after: int, pool: int = 0) -> nn.Module:
        steps = nn.Sequential(nn.Conv2d(before, after, 3, padding=1, bias=False))
        if pool:  # first, which leaves batch norm and ReLU a quarter of the work
            steps.append(nn.MaxPool2d(pool, stride=2))
        steps.append(nn.BatchNorm2d(after))
        steps.append(nn.ReLU(inplace=True))
        return steps

    layers = stack(
        # Two layers at full size: the fine detail is what tells a shirt from a T-shirt.
        layer(1, width),
        layer(width, 2 * width, pool=2),  # to 14x14
        layer(2 * width, 4 * width, pool=2),  # to 7x7
        layer(4 * width, 6 * width),
        layer(6 * width, 6 * width, pool=3),  # to 3x3
        nn.Flatten(),
        nn.Linear(6 * width * 3 * 3, 256, bias=False),
        nn.LayerNorm(256),
        nn.ReLU(),
        nn.Linear(256, classes),
    )
    return _channels_last(nn.Sequential(nn.Unflatten(1, (1, SIDE, SIDE)), layers))


def _channels_last(network: nn.Module) -> nn.Module:
    """Convolutions run faster with each pixel's channels side by side in memory."""
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload,no-any-return]


@dataclass(frozen=True)
class Model:
    title: str
    method: str
    build: Callable[..., nn.Module]
    weights_file: str
    needs_pixels: bool = False
    unmirrored: str = ""  # the model to use instead where a mirror image may be another class


CNN_METHOD = "A convolutional network: five convolutions with batch norm, then two linear layers."
BOTH_WAYS = f"{CNN_METHOD} It averages its scores for each image and for the mirror image."
SIX_WAYS = f"{BOTH_WAYS} It does the same with the image moved a pixel in two directions."
CNN_FILE, WIDE_FILE = "fashion_cnn_model.pth", "fashion_wide_cnn_model.pth"
MODELS = {
    "softmax": Model(
        "Softmax regression",
        "One linear layer scores the classes, and a softmax turns the scores into "
        "probabilities. This is multiclass logistic regression.",
        FashionLogisticRegression,
        "fashion_logistic_model.pth",
    ),
    "ovr": Model(
        "One-vs-rest logistic regression",
        "Independent logistic regressions each learn one class, relabelled 1, against the "
        "rest, relabelled 0. A softmax over their probabilities makes them sum to 1.",
        FashionLogisticRegression,
        "fashion_ovr_model.pth",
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
        needs_pixels=True,
    ),
    "cnn": Model("CNN", BOTH_WAYS, partial(cnn, 16), CNN_FILE, True, "one-way-cnn"),
    "wide-cnn": Model("Wide CNN", BOTH_WAYS, partial(cnn, 24), WIDE_FILE, True, "one-way-wide-cnn"),
    "six-way-wide-cnn": Model(
        "Wide CNN", SIX_WAYS, partial(cnn, 24, stack=SixWays), WIDE_FILE, True, "one-way-wide-cnn"
    ),
    "one-way-cnn": Model("CNN", CNN_METHOD, partial(cnn, 16, stack=nn.Sequential), CNN_FILE, True),
    "one-way-wide-cnn": Model(
        "Wide CNN", CNN_METHOD, partial(cnn, 24, stack=nn.Sequential), WIDE_FILE, True
    ),
}


@torch.no_grad()  # nothing is learned here, so no gradients need recording
def score(network: nn.Module, X: Tensor) -> Tensor:
    """The network's scores for each row of X, on the CPU."""
    network.eval()  # turns dropout off, and stops batch norm from adapting
    device = next(network.parameters()).device
    return torch.cat([network(batch.to(device)) for batch in X.split(256)]).cpu()
