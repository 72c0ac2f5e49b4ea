"""The rows that a script gave to be trained on, and what is known of each."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fashionlab import folds
from fashionlab.arrays import Hashes, Labels, group_weights, to_numpy
from fashionlab.data.dataset import Dataset, Split
from fashionlab.errors import UserError

type Rescale = Callable[[Tensor], Tensor]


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

    @cached_property
    def groups(self) -> Hashes:
        if self.dataset and (self.rows is not None or self.dataset.train.files):
            return self.dataset.train.groups[self.known_rows()]
        return Split(to_numpy(self.X), self.labels).groups

    @cached_property
    def weights(self) -> Tensor:
        """On the CPU. Those of each group sum to 1."""
        return torch.tensor(group_weights(self.groups), dtype=torch.float32)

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

    def standardised(self) -> tuple[Examples, Rescale]:
        """These rows, scaled as if the dataset had no others, and how to scale others so."""
        if not self.dataset or self.rows is None:
            return self, lambda X: X
        old = self.dataset.encoder
        new = old.standardising(self.dataset.train.images[self.rows], self.groups)

        def rescale(X: Tensor) -> Tensor:
            factor, shift = old.std / new.std, (old.mean - new.mean) / new.std
            return X * X.new_tensor(factor) + X.new_tensor(shift)

        return replace(self, X=rescale(self.X), dataset=replace(self.dataset, encoder=new)), rescale

    def first_weights(self) -> Tensor | None:
        """For a linear layer on these rows, if their encoder knows better than random ones."""
        if not self.dataset or not self.dataset.train.files:
            return None
        names, X = self.dataset.classes.names, to_numpy(self.X)
        weights = self.dataset.encoder.first_weights(names, X, self.labels, self.groups)
        return None if weights is None else torch.from_numpy(weights)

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
