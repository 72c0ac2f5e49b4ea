"""Adjust a network's scores so that their softmax can be read as probabilities."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn import functional


def one_vs_rest_loss(scores: Tensor, labels: Tensor) -> Tensor:
    """A yes-or-no loss for each class, added. Each reaches only its own class's weights."""
    classes = scores.shape[1]
    is_class = functional.one_hot(labels, classes).to(scores.dtype)
    return functional.binary_cross_entropy_with_logits(scores, is_class) * classes


@dataclass(frozen=True)
class Calibration:
    """Called on scores. It never changes their order, and by default changes nothing."""

    one_vs_rest: bool = False
    smoothing: float = 0.0
    temperature: float = 1.0  # above 1, it is less sure

    def __call__(self, scores: Tensor) -> Tensor:
        if self.one_vs_rest:
            # Each class's own yes-or-no probability. The last term parts two that round to 1.
            return scores.double().sigmoid() + 1e-9 * scores.double()
        if self.smoothing:
            # Smoothing taught it to give every class this much, whatever the picture shows.
            floor = self.smoothing / scores.shape[1]
            shares = scores.softmax(dim=1)
            scores = (shares - floor).maximum(shares / 50).clamp_min(1e-30).log()
        return scores / self.temperature

    def fitted(self, scores: Tensor, labels: Tensor, weights: Tensor) -> Calibration:
        """With the temperature that gives the lowest loss on these held-out rows."""
        if self.one_vs_rest:
            return self
        # Even n right answers out of n promise only (n + 1) / (n + 2).
        smoothing = 1 / (float(weights.sum()) + 2)
        each_loss = nn.CrossEntropyLoss(label_smoothing=smoothing, reduction="none")

        def loss(candidate: Calibration) -> float:
            return float(each_loss(candidate(scores.float()), labels) @ weights)

        temperatures = torch.logspace(-1.5, 1.5, 151).tolist()
        return min((replace(self, temperature=each) for each in temperatures), key=loss)
