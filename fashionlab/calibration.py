"""Adjust a network's scores so that their softmax can be read as probabilities."""

from dataclasses import dataclass, replace

from torch import Tensor
from torch.nn import functional

ENOUGH_TO_FIT = 500  # validation rows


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
            return (shares - floor).maximum(shares / 50).clamp_min(1e-30).log() / self.temperature
        return scores

    def fitted(self, scores: Tensor, labels: Tensor) -> "Calibration":
        """With the temperature that gives these validation rows the lowest loss."""
        if len(labels) < ENOUGH_TO_FIT:
            return self
        candidates = [replace(self, temperature=n / 20) for n in range(10, 41)]
        return min(
            candidates, key=lambda each: functional.cross_entropy(each(scores), labels).item()
        )
