"""The built-in networks. Each takes (N, inputs) numbers and returns (N, classes) scores.

Saved weights name their network by its key in MODELS, so a network's layers never change:
a new design gets a new key.
"""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from fashionlab.arrays import PIXELS, SIDE
from fashionlab.devices import has_bfloat16

# PyTorch's 0.1 trails so far behind the weights that, after few steps, the test is at chance.
BATCH_NORM_MOMENTUM = 0.6


class Normalise(nn.Module):
    """Pixels from 0..1 to -1..1. Inside the model, so that no caller can forget it."""

    def forward(self, x: Tensor) -> Tensor:
        return x * 2 - 1


class MixedPrecision(nn.Sequential):
    """Trains in bfloat16 on a processor that has it. Its weights and its scores stay float32."""

    def forward(self, input: Tensor) -> Tensor:
        is_faster = self.training and has_bfloat16(input.device)
        with torch.autocast("cpu", torch.bfloat16) if is_faster else nullcontext():
            scores: Tensor = super().forward(input)
        return scores.float() if is_faster else scores


class FashionLogisticRegression(nn.Module):
    """The script's class as shipped. Saved runs open with this one, however that is edited."""

    def __init__(self, inputs: int = PIXELS, classes: int = 10) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, classes)

    def forward(self, x: Tensor) -> Tensor:
        scores: Tensor = self.linear(x)
        return scores


def mlp(inputs: int = PIXELS, classes: int = 10) -> nn.Module:
    return MixedPrecision(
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


class TestTimeAugmentation(nn.Sequential):
    """Once trained, averages its scores over several views of each picture.

    With 2, that is the picture and its mirror image. With 6, each is also moved a pixel up and
    left, and down and right.
    """

    views = 1

    def forward(self, input: Tensor) -> Tensor:
        if self.training or self.views == 1:
            scores: Tensor = super().forward(input)
            return scores
        if self.views == 2:
            return self._both_ways(input)
        padded = functional.pad(input, (1, 1, 1, 1))
        up, down = padded[:, :, 2:, 2:], padded[:, :, :-2, :-2]
        return self._both_ways(input) / 2 + self._both_ways(up) / 4 + self._both_ways(down) / 4

    def _both_ways(self, images: Tensor) -> Tensor:
        scores: Tensor = (super().forward(images) + super().forward(images.flip(3))) / 2
        return scores


def cnn(width: int, views: int, classes: int = 10) -> nn.Module:
    def layer(before: int, after: int, pool: int = 0) -> nn.Module:
        steps = nn.Sequential(nn.Conv2d(before, after, 3, padding=1, bias=False))
        if pool:  # first, which leaves batch norm and ReLU a quarter of the work
            steps.append(nn.MaxPool2d(pool, stride=2))
        steps.append(nn.BatchNorm2d(after, momentum=BATCH_NORM_MOMENTUM))
        steps.append(nn.ReLU(inplace=True))
        return steps

    layers = TestTimeAugmentation(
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
    layers.views = views
    return _channels_last(MixedPrecision(nn.Unflatten(1, (1, SIDE, SIDE)), layers))


def _channels_last(network: nn.Module) -> nn.Module:
    """Convolutions run faster with each pixel's channels side by side in memory."""
    return network.to(memory_format=torch.channels_last)


@dataclass(frozen=True)
class BuiltIn:
    title: str
    method: str
    build: Callable[..., nn.Module]
    word: str  # in the name of its weights' file
    needs_pixels: bool = False


CNN_METHOD = "A convolutional network: five convolutions with batch norm, then two linear layers."
BOTH_WAYS = f"{CNN_METHOD} It averages its scores for each image and for the mirror image."
SIX_WAYS = f"{BOTH_WAYS} It does the same with the image moved a pixel in two directions."
MODELS = {
    "softmax": BuiltIn(
        "Softmax regression",
        "One linear layer scores the classes, and a softmax turns the scores into "
        "probabilities. This is multiclass logistic regression.",
        FashionLogisticRegression,
        "logistic",
    ),
    "ovr": BuiltIn(
        "One-vs-rest logistic regression",
        "Independent logistic regressions each learn one class, relabelled 1, against the "
        "rest, relabelled 0. A softmax over their probabilities makes them sum to 1.",
        FashionLogisticRegression,
        "ovr",
    ),
    "mlp": BuiltIn(
        "Multilayer perceptron (MLP)",
        "A neural network with hidden layers of 256, 128 and 64 units, each with ReLU and dropout.",
        mlp,
        "mlp",
    ),
    "tinyvgg": BuiltIn(
        "TinyVGG CNN",
        "A convolutional network: two blocks, each of two convolutions and a pooling, "
        "then a linear layer.",
        tinyvgg,
        "tinyvgg",
        needs_pixels=True,
    ),
    "cnn": BuiltIn("CNN", BOTH_WAYS, partial(cnn, 16, 2), "cnn", True),
    "six-way-wide-cnn": BuiltIn("Wide CNN", SIX_WAYS, partial(cnn, 24, 6), "wide_cnn", True),
    "wide-cnn": BuiltIn("Wide CNN", BOTH_WAYS, partial(cnn, 24, 2), "wide_cnn", True),
    "one-way-cnn": BuiltIn("CNN", CNN_METHOD, partial(cnn, 16, 1), "cnn", True),
    "one-way-wide-cnn": BuiltIn("Wide CNN", CNN_METHOD, partial(cnn, 24, 1), "wide_cnn", True),
}
# The same layers, averaging over fewer views.
FEWER_VIEWS = {
    ("cnn", 1): "one-way-cnn",
    ("wide-cnn", 1): "one-way-wide-cnn",
    ("six-way-wide-cnn", 1): "one-way-wide-cnn",
    ("six-way-wide-cnn", 2): "wide-cnn",
}


@torch.no_grad()  # nothing is learned here, so no gradients need recording
def score(network: nn.Module, X: Tensor) -> Tensor:
    """The network's scores for each row of X, on the CPU. Both are left as they were."""
    device = next(network.parameters()).device
    modes = {layer: layer.training for layer in network.modules()}
    network.eval()  # turns dropout off, and stops batch norm from adapting
    # Each batch is a copy, since a forward may change its input in place.
    scores = [network(batch.to(device, copy=True)) for batch in X.split(256)]
    for layer, mode in modes.items():
        layer.training = mode
    return torch.cat(scores).cpu()
