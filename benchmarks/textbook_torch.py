"""The PyTorch alternatives: the usual networks in the usual DataLoader loop."""

import time
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn, optim
from torch.utils.data import DataLoader, TensorDataset

RESNET_STEPS = 8  # timed after two more to warm up; the rest is extrapolated


def mlp() -> nn.Module:
    hidden = [
        layer
        for inputs, outputs in pairwise((784, 256, 128, 64))
        for layer in (nn.Linear(inputs, outputs), nn.ReLU(), nn.Dropout(0.2))
    ]
    return nn.Sequential(*hidden, nn.Linear(64, 10))


def tinyvgg() -> nn.Module:
    layers: list[nn.Module] = [nn.Unflatten(1, (1, 28, 28))]
    for inputs in (1, 10):
        layers += [nn.Conv2d(inputs, 10, 3, padding=1), nn.ReLU()]
        layers += [nn.Conv2d(10, 10, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(490, 10))


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, size: int, stride: int) -> None:
        super().__init__()
        self.main = nn.Sequential(
            nn.Conv2d(inputs, outputs, size, 1, size // 2),
            nn.BatchNorm2d(outputs),
            nn.LeakyReLU(0.1),
            nn.Conv2d(outputs, outputs, size, stride, size // 2),
            nn.BatchNorm2d(outputs),
        )
        self.shortcut = nn.Sequential(
            nn.AvgPool2d(stride, ceil_mode=True), nn.Conv2d(inputs, outputs, 1)
        )

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.leaky_relu(self.main(x) + self.shortcut(x), 0.1)


def resnet() -> nn.Module:
    """The shape of the ResNet in fast.ai's course: 4.9 million weights."""
    blocks = [Residual(a, b, 3, 2) for a, b in pairwise((16, 32, 64, 128, 256, 512))]
    head = nn.Flatten(), nn.Linear(512, 10, bias=False), nn.BatchNorm1d(10)
    return nn.Sequential(nn.Unflatten(1, (1, 28, 28)), Residual(1, 16, 5, 1), *blocks, *head)


# Network, optimizer, batch size, epochs.
JOBS: dict[str, tuple[Any, Any, int, int]] = {
    "linear": (
        partial(nn.Linear, 784, 10),
        partial(optim.Adam, lr=5e-4, weight_decay=1e-4),
        64,
        40,
    ),
    "mlp": (mlp, partial(optim.SGD, lr=0.01), 64, 25),
    "tinyvgg": (tinyvgg, partial(optim.SGD, lr=0.1), 32, 3),
    "resnet": (resnet, optim.AdamW, 1024, 5),
}


def train(job: str, X: Any, y: Any, X_test: Any, output: Path) -> tuple[Any, list[float], float]:
    """Test probabilities, each epoch's loss, and the seconds of training."""
    network, make_optimizer, batch_size, epochs = JOBS[job]
    if job == "mlp":
        X, X_test = X * 2 - 1, X_test * 2 - 1
    torch.manual_seed(42)
    loader = DataLoader(TensorDataset(torch.tensor(X), torch.tensor(y)), batch_size, shuffle=True)
    model = network()
    optimizer = make_optimizer(model.parameters())

    losses, stamps = [], [time.perf_counter()]
    for _ in range(epochs):
        total = 0.0
        for images, labels in loader:
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(model(images), labels)
            loss.backward()
            optimizer.step()
            total += loss.item() * len(images)
            stamps.append(time.perf_counter())
            if job == "resnet" and len(stamps) > RESNET_STEPS + 2:
                each_step = (stamps[-1] - stamps[2]) / RESNET_STEPS
                return None, [], each_step * epochs * len(X) / batch_size
        losses.append(total / len(X))

    torch.save(model.state_dict(), output / "model.pth")
    model.eval()
    with torch.no_grad():
        shares = torch.cat([model(batch).softmax(1) for batch in torch.tensor(X_test).split(256)])
    return shares.numpy(), losses, stamps[-1] - stamps[0]
