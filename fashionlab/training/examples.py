"""The rows that a script gave to be trained on, and what is known of each."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fashionlab import folds
from fashionlab.arrays import Hashes, Labels, to_numpy
from fashionlab.data.dataset import Dataset, Split
from fashionlab.errors import UserError


@dataclass(frozen=True, eq=False)
class Examples:
    X: Tensor
    y: Tensor
    dataset: Dataset | None = None
    rows: NDArray[np.int64] | None = None  # the dataset's training row that each was made from

    @classmethod
    def of(cls, data: tuple[Any, Any], dataset: Dataset | None, rows: Any) -> Examples:
        X, y = (each if torch.is_tensor(each) else torch.tensor(to_numpy(each)) for each in data)
        if len(X) != len(y) or not len(y) or (rows is not None and len(rows) != len(y)):
            raise UserError(f"X has {len(X):,} rows and y {len(y):,}. Take the same rows of both.")
        if dataset and rows is None and dataset.train.has(to_numpy(y)):
            rows = np.arange(len(y))
        return cls(X, y, dataset, to_numpy(rows) if dataset and rows is not None else None)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def labels(self) -> Labels:
        return to_numpy(self.y)

    @property
    def groups(self) -> Hashes:
        if self.dataset and (self.rows is not None or self.dataset.train.files):
            return self.dataset.train.groups[self.known_rows()]
        return Split(to_numpy(self.X), self.labels).groups

    def known_rows(self) -> NDArray[np.int64]:
        if self.rows is None:
            raise UserError(
                "the script took other rows than the data's, so copies of a picture cannot be kept "
                "together. Use --train-size, or say which: experiments.run(..., rows=NUMBERS)."
            )
        return self.rows

    def take(self, which: NDArray[Any]) -> Examples:
        index = torch.from_numpy(which).to(self.y.device)
        rows = None if self.rows is None else self.rows[which]
        return Examples(self.X[index], self.y[index], self.dataset, rows)

    def own_scaling(self) -> Callable[[Tensor], Tensor]:
        """From rows as the dataset scales them, to how it would if it had only these."""
        if not self.dataset or self.rows is None:
            return lambda X: X
        encoder = self.dataset.encoder
        mean, std = encoder.mean_and_std(self.dataset.train.images[self.rows])
        factor, shift = encoder.std / std, (encoder.mean - mean) / std
        return lambda X: X * X.new_tensor(factor) + X.new_tensor(shift)

    def split(self, fraction: float, seed: int) -> tuple[Examples, Examples | None]:
        """Those to train on, and those to validate on."""
        if not fraction:
            return self, None
        held = folds.held_out(self.labels, self.groups, fraction, seed)
        if not held.any():
            raise UserError(
                "there are too few different pictures of each class, so none to validate on."
            )
        return self.take(~held), self.take(held)

    def first(self, count: int | None, seed: int) -> Examples:
        """So many of them. A larger count has all the rows of a smaller one."""
        if count is None or count >= len(self):
            return self
        return self.take(np.sort(folds.stratified_order(self.labels, seed)[:count]))
