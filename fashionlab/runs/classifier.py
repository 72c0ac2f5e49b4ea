"""A saved run, loaded and ready to classify."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from fashionlab.calibration import Calibration
from fashionlab.data.classes import Classes
from fashionlab.errors import UserError
from fashionlab.models import score
from fashionlab.pictures import arrays, features, opening, pixels, strangers
from fashionlab.pictures.opening import Prepared
from fashionlab.runs import text
from fashionlab.runs.folder import Run
from fashionlab.runs.saving import scaled

NO_ITEM = "no item found"
STRANGER = "unlike the training pictures"
BATCH = 512


@dataclass(frozen=True)
class Prediction:
    label: int | None  # None where there is no item, or it is a stranger
    name: str
    probabilities: dict[str, float]  # by class name, the likeliest first

    @property
    def probability(self) -> float | None:
        return self.probabilities.get(self.name)

    def top(self, count: int) -> list[str]:
        likeliest = list(self.probabilities.items())[:count]
        return [f"{name} {share:.1%}" for name, share in likeliest] or [self.name]

    def __str__(self) -> str:
        return ", ".join(self.top(3))


@dataclass(frozen=True)
class Classifier:
    network: nn.Module
    calibration: Calibration
    classes: Classes
    title: str
    weights: Path
    run: Run | None = None  # None for bare weights
    sample_accuracy: float | None = None  # measured instead

    @property
    def takes_photos(self) -> bool:
        return bool(self.run and self.run.record.input.features)

    def predict(self, pictures: Any) -> list[Prediction]:
        """One prediction for each path, Pillow image or array."""
        rows = []
        for prepared in self.prepare(arrays.as_list(pictures)):
            if isinstance(prepared, UserError):
                raise prepared
            rows.append(prepared.row)
        return self.classify(np.array(rows))

    def prepare(self, pictures: list[Any]) -> Iterator[Prepared | UserError]:
        """Make each into a row as the training pictures were, or say why it cannot be."""
        if self.takes_photos:
            return features.describe(pictures)
        look = pixels.Look()
        if self.run:
            row = self.run.record.input
            look = pixels.Look(self.classes.are_clothes, row.background, row.item_size)
        return opening.each(partial(pixels.prepare, look=look), pictures)

    def classify(self, rows: NDArray[Any]) -> list[Prediction]:
        """Predictions for rows that are already prepared."""
        batches = (rows[start : start + BATCH] for start in range(0, len(rows), BATCH))
        return [prediction for batch in batches for prediction in self._classify(batch)]

    def _classify(self, rows: NDArray[Any]) -> Iterator[Prediction]:
        scores = score(self.network, torch.from_numpy(scaled(rows)))
        if not scores.isfinite().all():
            raise UserError(f"{self.weights} gives scores that are not finite. Train again.")
        # Ranked by score, since probabilities can round to a tie.
        rankings = scores.argsort(dim=1, descending=True, stable=True).tolist()
        shares, names = self.calibration(scores).softmax(dim=1).tolist(), self.classes.names
        for ranking, share, is_fit in zip(rankings, shares, self._are_fit(rows), strict=True):
            if is_fit:
                best = ranking[0]
                yield Prediction(best, names[best], {names[at]: share[at] for at in ranking})
            else:
                yield Prediction(None, STRANGER if self.takes_photos else NO_ITEM, {})

    def _are_fit(self, rows: NDArray[Any]) -> NDArray[np.bool_]:
        if self.run and self.takes_photos:
            least = self.run.record.input.stranger_below or 0
            return np.asarray(strangers.nearest(rows, self._training_directions) >= least)
        return pixels.has_item(rows, may_be_noisy=not self.classes.are_clothes)

    @cached_property
    def _training_directions(self) -> NDArray[np.float32]:
        assert self.run
        return self.run.arrays["train_directions"].astype(np.float32)

    def __str__(self) -> str:
        if self.run is None:
            return (
                f"{self.title}, bare weights with no record ({self.weights}). "
                f"Accuracy on the bundled sample's test images: {self.sample_accuracy:.2%}"
            )
        record = self.run.record
        summary = f"{self.title}, test accuracy {record.metrics.accuracy:.2%} ({self.run.folder})"
        lines = [summary, record.notice, record.model.caveat, *text.warnings(record)]
        return "\n".join(filter(None, lines))
