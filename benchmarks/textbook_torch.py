"""The PyTorch alternatives: the usual networks in the usual DataLoader loop."""

import time
from contextlib import nullcontext
from functools import partial
from itertools import pairwise, product
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn, optim
from torch.utils.data import DataLoader, TensorDataset

from examples import standalone
from fashionlab.devices import has_bfloat16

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
    "mlp": (mlp, partial(optim.SGD, lr=0.01), 64, 25),
    "tinyvgg": (tinyvgg, partial(optim.SGD, lr=0.1), 32, 3),
    "resnet": (resnet, optim.AdamW, 1024, 5),
}


def fit(job: str, X: Tensor, y: Tensor, device: str) -> tuple[nn.Module, list[float], float]:
    """The model, each epoch's loss, and the seconds of training."""
    is_tuned = job.endswith("-tuned")  # channels last, and bfloat16 where the processor has it
    network, make_optimizer, batch_size, epochs = JOBS[job.removesuffix("-tuned")]
    torch.manual_seed(42)
    loader = DataLoader(TensorDataset(X, y), batch_size, shuffle=True)
    model = network().to(memory_format=torch.channels_last) if is_tuned else network()
    optimizer = make_optimizer(model.to(device).parameters())
    is_bfloat16 = is_tuned and (device == "cuda" or has_bfloat16(torch.device(device)))

    losses, stamps = [], [time.perf_counter()]
    for _ in range(epochs):
        total = 0.0
        for images, labels in loader:
            optimizer.zero_grad()
            with torch.autocast(device, torch.bfloat16) if is_bfloat16 else nullcontext():
                loss = nn.functional.cross_entropy(model(images.to(device)), labels.to(device))
            loss.backward()
            optimizer.step()
            total += loss.item() * len(images)
            stamps.append(time.perf_counter())
            if job.startswith("resnet") and len(stamps) > RESNET_STEPS + 2:
                each_step = (stamps[-1] - stamps[2]) / RESNET_STEPS
                return model, [], each_step * epochs * len(X) / batch_size
        losses.append(total / len(X))
    return model, losses, stamps[-1] - stamps[0]


def sweep(X: Tensor, y: Tensor, device: str) -> tuple[nn.Module, list[float], float]:
    """Six settings in one process. The lowest loss on a held-out tenth wins."""
    cut, fits, started = len(y) * 9 // 10, [], time.perf_counter()
    for lr, decay in product((0.0002, 0.0005, 0.001), (0, 0.0001)):
        standalone.LEARNING_RATE, standalone.WEIGHT_DECAY = lr, decay
        fits.append(standalone.train(X[:cut], y[:cut], device))
    X_held, y_held = X[cut:].to(device), y[cut:].to(device)
    held_losses = [nn.functional.cross_entropy(each[0](X_held), y_held).item() for each in fits]
    model, losses = fits[held_losses.index(min(held_losses))]
    return model, losses, time.perf_counter() - started


def train(
    job: str, X: Any, y: Any, X_test: Any, output: Path, device: str
) -> tuple[Any, list[float], float]:
    """Test probabilities, each epoch's loss, and the seconds of training."""
    if job == "mlp":
        X, X_test = X * 2 - 1, X_test * 2 - 1
    data = torch.tensor(X), torch.tensor(y)
    model, losses, seconds = sweep(*data, device) if job == "sweep" else fit(job, *data, device)
    if not losses:  # only timed
        return None, losses, seconds
    torch.save(model.state_dict(), output / "model.pth")
    model.eval()
    with torch.no_grad():
        batches = torch.tensor(X_test, device=device).split(256)
        shares = torch.cat([model(batch).softmax(1) for batch in batches])
    return shares.cpu().numpy(), losses, seconds
