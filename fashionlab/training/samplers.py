"""Which rows an epoch has, and in what order. Every epoch has as many."""

import torch
from torch import Tensor

from fashionlab.training.log import Log

LEARNED = 0.8  # the probability for its own class at which an image counts as learned
LEARNED_WEIGHT = 0.05  # its chance of being drawn, beside that of an unlearned image
UNSEEN_WEIGHT = 1e6


class Shuffled:
    def __init__(self, size: int) -> None:
        self.size = size

    def __len__(self) -> int:
        return self.size

    def draw(self) -> Tensor:
        """Row numbers in the order that DataLoader(shuffle=True) gives, without its Python loop."""
        # It draws two seeds an epoch: one for its workers, and one for the order.
        _, seed = torch.empty(2, dtype=torch.int64).random_().tolist()
        return torch.randperm(self.size, generator=torch.Generator().manual_seed(seed))


class Balanced(Shuffled):
    """Each class has an equal share of an epoch, and each group an equal share of its class."""

    def __init__(self, y: Tensor, group_weights: Tensor | None) -> None:
        super().__init__(len(y))
        self.labels = labels = y.cpu()
        weights = torch.ones(len(y)) if group_weights is None else group_weights
        self.weights = weights.double() / labels.bincount(weights)[labels]

    def draw(self) -> Tensor:
        # Systematic sampling: a row comes as often as its weight says, give or take one.
        order = super().draw()
        order = order[self.labels[order].argsort(stable=True)]
        edges = self.weights[order].cumsum(0)
        points = (torch.arange(self.size) + 0.5) * edges[-1] / self.size
        return order[torch.searchsorted(edges, points)][super().draw()]


class HardExamples(Shuffled):
    """Rows that were never seen, then mostly those that scored badly when they last were."""

    def __init__(self, y: Tensor, size: int, log: Log) -> None:
        super().__init__(size)
        self.y, self.log = y.cpu(), log
        self.weights = torch.full((len(y),), UNSEEN_WEIGHT)
        self.rows = torch.zeros(0, dtype=torch.int64)

    def draw(self) -> Tensor:
        # A loop that reports other rows, or none, leaves the draw at random.
        if (report := self.log.last_epoch) and report.labels.cpu().equal(self.y[self.rows]):
            own = report.scores.softmax(dim=1).gather(1, report.labels[:, None])[:, 0]
            self.weights[self.rows] = torch.where(own.cpu() >= LEARNED, LEARNED_WEIGHT, 1)
        self.rows = torch.multinomial(self.weights, self.size)[super().draw()]
        return self.rows
