"""Watch one recipe train: print each epoch, validate it, keep the best, and say when to stop."""

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor, nn, optim

from fashionlab import networks
from fashionlab.errors import UserError
from fashionlab.history import Epoch
from fashionlab.models import score
from fashionlab.recipes import Recipe

Data = tuple[Tensor, Tensor]  # rows and labels

# A falling learning rate gains most at its end, so patience waits for this share of the epochs.
PATIENT_SHARE = 0.8
SETTLING_ROWS = 5_120


@dataclass(eq=False)
class Trial:
    recipe: Recipe
    data: Data
    held_out: Data | None
    history: list[Epoch] = field(default_factory=list)
    best_epoch: int = 0
    weights: dict[str, Any] = field(default_factory=dict)
    diverged: bool = False
    optimizer: optim.Optimizer | None = None  # the one that really ran
    rows: Tensor | None = None  # of the latest epoch

    @property
    def best(self) -> Epoch:
        return self.history[self.best_epoch - 1]

    @property
    def patient_until(self) -> int:
        return int(PATIENT_SHARE * self.recipe.epochs) if self.recipe.schedule else 0

    def on_epoch(
        self, model: nn.Module, optimizer: optim.Optimizer, rows: Tensor, scores: Tensor
    ) -> bool:
        """`scores` are those that the epoch gave to these rows. Returns whether to stop."""
        self.optimizer, self.rows, number = optimizer, rows, len(self.history) + 1
        epoch = Epoch(number, *self._measure(scores, self.data[1][rows]))
        if len(rows) != len(self.data[1]):
            epoch.images = len(rows)
        if self.held_out:
            networks.settle_batch_norm(model, self._some_batches(rows))
            X, y = self.held_out
            held_scores = score(model, X.clone())  # a copy, since a forward may change it in place
            epoch.validation_loss, epoch.validation_accuracy = self._measure(held_scores, y.cpu())
        self.history.append(epoch)
        print(self._line(epoch))

        weights = model.state_dict()
        finite = math.isfinite(epoch.loss + (epoch.validation_loss or 0))
        self.diverged = not (finite and all(w.isfinite().all() for w in weights.values()))
        if number == 1 or epoch.validation_loss is None or _loss(epoch) < _loss(self.best):
            # A copy, since state_dict() shares its memory with the weights that go on changing.
            self.best_epoch, self.weights = number, copy.deepcopy(weights)
        waited = number - max(self.best_epoch, self.patient_until)
        return self.diverged or waited == self.recipe.patience

    def finish(self, model: nn.Module) -> None:
        """Make the model that the loop returned ready for its test."""
        if self.rows is None:
            raise UserError("no epoch was reported. Train for at least one, and call on_epoch.")
        if self.held_out:
            model.load_state_dict(self.weights)
        else:
            networks.settle_batch_norm(model, self._some_batches(self.rows))

    def _some_batches(self, rows: Tensor) -> Iterator[Tensor]:
        """Like those that it has just trained on, and all of one size."""
        rows = rows[:SETTLING_ROWS]
        for part in rows.tensor_split(max(len(rows) // 256, 1)):
            batch = self.data[0][part]
            yield self.recipe.augment(batch) if self.recipe.augment else batch

    def _measure(self, scores: Tensor, labels: Tensor) -> tuple[float, float]:
        """Over all the epoch's scores at once, so that a smaller last batch is not overweighted."""
        right = int((scores.argmax(dim=1) == labels).sum())
        return self.recipe.loss(scores, labels).item(), right / len(labels)

    def _line(self, epoch: Epoch) -> str:
        line = f"Epoch [{epoch.epoch:02d}/{self.recipe.epochs}] Loss: {epoch.loss:.4f}"
        if self.held_out:
            line += f" Accuracy: {epoch.accuracy:.2%}"
        if epoch.images:
            line += f" (on {epoch.images:,} images, mostly hard ones)"
        if self.held_out:
            line += f" | Validation loss: {epoch.validation_loss:.4f}"
            line += f" Accuracy: {epoch.validation_accuracy:.2%}"
        return line


def _loss(epoch: Epoch) -> float:
    return epoch.validation_loss or 0
