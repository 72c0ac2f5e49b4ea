"""Hand out the training rows a batch at a time, as the recipe says."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor, optim
from tqdm import tqdm

from fashionlab.arrays import PIXELS, SIDE
from fashionlab.training.in_use import OF_BATCHES
from fashionlab.training.log import Log
from fashionlab.training.recipes import Recipe

LEARNED = 0.8  # the probability for its own class at which an image counts as learned
BAR = "{percentage:3.0f}% |{bar:30}| {remaining} left in this epoch"


class Batches:
    """Gives what DataLoader(TensorDataset(X, y), batch_size, shuffle=True) gives, in its order.

    That fetches each row by itself, and this a whole batch at once. If the recipe asks, this also
    varies the images, skips learned ones, evens out the classes and lowers the learning rate.
    """

    def __init__(
        self, X: Tensor, y: Tensor, recipe: Recipe, optimizer: optim.Optimizer, log: Log
    ) -> None:
        self.X, self.y, self.recipe, self.log = X, y, recipe, log
        self.groups, self.epochs_done = optimizer.param_groups, 0
        self.first_rates = self.rates = [group["lr"] for group in self.groups]
        self.confidence = torch.zeros(len(X), device=X.device)  # how well each image is known
        self.order: Tensor | None = None
        self.told = log.in_use.told
        self.told.update({name: getattr(recipe, name) for name in ("batch_size", *OF_BATCHES)})

    def __len__(self) -> int:
        return math.ceil(len(self.X) / self.recipe.batch_size)

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        order = shuffled(len(self.X)).to(self.X.device)
        if self.recipe.balanced:
            order = self._evened(order)
        self.order = self._hard_ones(order) if self.told["skip"] else order
        batches = self.order.split(self.recipe.batch_size)
        progress = tqdm(batches, bar_format=BAR, leave=False, disable=None, delay=1)
        for step, rows in enumerate(progress):
            X = self.X.index_select(0, rows)
            if self.recipe.augment:
                X = self.recipe.augment(X.view(-1, 1, SIDE, SIDE) if X.shape[1] == PIXELS else X)
                X = X.flatten(1)
            if self.told["schedule"]:
                self._set_rate(self.epochs_done + step / len(batches))
            yield X, self.y.index_select(0, rows)
        self.epochs_done += 1

    def _evened(self, order: Tensor) -> Tensor:
        """As many rows of each class, repeating those of the small ones."""
        members = [order[self.y[order] == label] for label in self.y.unique()]
        turns = torch.arange(math.ceil(len(order) / len(members)), device=order.device)
        rows = torch.cat([own[turns % len(own)] for own in members])
        return rows[shuffled(len(rows))][: len(order)]

    def _hard_ones(self, order: Tensor) -> Tensor:
        """The unlearned rows, and enough of the others to fill whole batches."""
        if self.order is not None:
            scores = self.log.latest_scores
            if scores is None or len(scores) != len(self.order):  # the loop does not report them
                self.told["skip"] = None
                return order
            own = scores.softmax(dim=1).gather(1, self.y[self.order, None])
            self.confidence[self.order] = own[:, 0]
        learned, size = self.confidence[order] >= LEARNED, self.recipe.batch_size
        wanted = len(order) - self.recipe.skip * int(learned.sum())
        chosen = learned.int().argsort(stable=True)[: (math.floor(wanted / size) + 1) * size]
        chosen = chosen[shuffled(len(chosen))]
        self.log.skipped = len(order) - len(chosen), learned[chosen]
        return order[chosen]

    def _set_rate(self, epochs_done: float) -> None:
        assert self.recipe.schedule
        # The loop may have a scheduler of its own, which goes before the recipe's.
        if "initial_lr" in self.groups[0] or self.rates != [group["lr"] for group in self.groups]:
            self.told["schedule"] = None
            return
        share = self.recipe.schedule(min(epochs_done / self.recipe.epochs, 1))
        self.told["lr"] = self.first_rates[0]
        self.rates = [rate * share for rate in self.first_rates]
        for group, rate in zip(self.groups, self.rates, strict=True):
            group["lr"] = rate


def shuffled(count: int) -> Tensor:
    """Row numbers in the order that DataLoader(shuffle=True) gives, without its Python loop."""
    # It draws two seeds an epoch: one for its workers, and one for the order.
    _, seed = torch.empty(2, dtype=torch.int64).random_().tolist()
    return torch.randperm(count, generator=torch.Generator().manual_seed(seed))
