"""Hand out the training rows a batch at a time."""

import math
from collections.abc import Iterator

from torch import Tensor
from tqdm import tqdm

from fashionlab.arrays import PIXELS, SIDE
from fashionlab.training.log import Log
from fashionlab.training.recipes import Recipe
from fashionlab.training.samplers import Balanced, HardExamples, Shuffled

BAR = "{percentage:3.0f}% |{bar:30}| {remaining} left in this epoch"


class Batches:
    """Gives what DataLoader(TensorDataset(X, y), batch_size, shuffle=True) gives, in its order.

    That fetches each row by itself, and this a whole batch at once. A recipe may ask for another
    sampler, and for an augmentation of each batch.
    """

    def __init__(self, X: Tensor, y: Tensor, recipe: Recipe, log: Log) -> None:
        self.X, self.y, self.recipe = X, y, recipe
        self.sampler = Shuffled(len(y))
        if recipe.balanced:
            is_as_given = y is log.training.y
            self.sampler = Balanced(y, log.training.weights if is_as_given else None)
        elif (size := recipe.epoch_size(len(y))) < len(y):
            self.sampler, log.skips_learned = HardExamples(y, size, log), True

    def __len__(self) -> int:
        return math.ceil(len(self.sampler) / self.recipe.batch_size)

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        batches = self.sampler.draw().to(self.X.device).split(self.recipe.batch_size)
        for rows in tqdm(batches, bar_format=BAR, leave=False, disable=None, delay=1):
            X = self.X.index_select(0, rows)
            if self.recipe.augment:
                X = self.recipe.augment(X.view(-1, 1, SIDE, SIDE) if X.shape[1] == PIXELS else X)
                X = X.flatten(1)
            yield X, self.y.index_select(0, rows)
