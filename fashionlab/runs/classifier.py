"""A saved run, loaded and ready to classify."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from fashionlab.arrays import Rows
from fashionlab.data import columns
from fashionlab.data.classes import Classes
from fashionlab.encoders import cutout, from_arrays
from fashionlab.encoders.encoder import NO_ITEM, Encoder, Prepared
from fashionlab.errors import UserError
from fashionlab.models import score
from fashionlab.runs import reporting
from fashionlab.runs.folder import Run
from fashionlab.training.calibration import Calibration

PICTURES, ROWS = 64, 512  # at a time


@dataclass(frozen=True)
class Prediction:
    label: int | None  # None where there is no item, or it is a stranger
    name: str  # of the likeliest class, even for a stranger
    probabilities: dict[str, float]  # by class name, the likeliest first
    rejection: str = ""  # why a picture that has probabilities has no label

    @property
    def probability(self) -> float | None:
        return self.probabilities.get(self.name)

    def top(self, count: int) -> list[str]:
        likeliest = list(self.probabilities.items())[:count]
        return [f"{name} {share:.1%}" for name, share in likeliest] or [self.name]

    def __str__(self) -> str:
        likeliest = ", ".join(self.top(3))
        return f"{self.rejection} ({likeliest})" if self.rejection else likeliest


class Answer(NamedTuple):
    picture: Any  # as it was given
    prepared: Prepared
    prediction: Prediction

    def __str__(self) -> str:
        return f"{self.picture}: {self.prediction}"


@dataclass(frozen=True)
class Classifier:
    network: nn.Module
    calibration: Calibration
    encoder: Encoder
    classes: Classes
    title: str
    weights: Path
    run: Run | None = None  # None for bare weights
    remark: str = ""  # what to say of bare weights

    def predict(self, pictures: Any) -> list[Prediction]:
        """One prediction for each path, Pillow image or array."""
        if hasattr(pictures, "columns"):
            pictures = columns.pixels_of(pictures)
        predictions = []
        for answer in self.answers(from_arrays.as_list(pictures)):
            if isinstance(answer, UserError):
                raise answer
            predictions.append(answer.prediction)
        return predictions

    def answers(self, pictures: Sequence[Any]) -> Iterator[Answer | UserError]:
        """Each picture's answer, or why it has none."""
        pairs = zip(pictures, self.encoder.prepare(pictures), strict=True)
        for batch in batched(pairs, PICTURES, strict=False):
            rows = [each.row for _, each in batch if isinstance(each, Prepared)]
            predictions = iter(self.classify(np.array(rows)))
            for picture, each in batch:
                if isinstance(each, UserError):
                    yield each
                    continue
                prediction = next(predictions)
                is_blank = self.encoder.is_blank(each)
                yield Answer(
                    picture, each, Prediction(None, NO_ITEM, {}) if is_blank else prediction
                )

    def classify(self, rows: Rows) -> list[Prediction]:
        """Predictions for rows that are already prepared."""
        batches = (rows[start : start + ROWS] for start in range(0, len(rows), ROWS))
        return [prediction for batch in batches for prediction in self._classify(batch)]

    def _classify(self, rows: Rows) -> Iterator[Prediction]:
        names, rejection, scores = self.classes.names, self.encoder.rejection, self._scores(rows)
        # Ranked by score, since probabilities can round to a tie.
        rankings = scores.argsort(dim=1, descending=True, stable=True).tolist()
        shares = self.calibration(scores).softmax(dim=1).tolist()
        for ranking, share, is_known in zip(
            rankings, shares, self.encoder.in_distribution(rows), strict=True
        ):
            best, ranked = ranking[0], {names[at]: share[at] for at in ranking}
            if is_known:
                yield Prediction(best, names[best], ranked)
            elif self.encoder.ranks_rejected:
                yield Prediction(None, names[best], ranked, rejection)
            else:
                yield Prediction(None, rejection, {})

    def where_it_looked(self, picture: Any) -> tuple[NDArray[np.uint8], NDArray[np.float64], str]:
        """What the model saw, a heat map of that size, and the class that it found likeliest.

        Each part of the picture is covered in turn. A pixel's heat is how far the log-odds of that
        class then fall, on average.
        """
        seen, steps = self.encoder.view(picture), self.encoder.occlusion_steps
        edges = np.linspace(0, len(seen), steps + 1).astype(int)
        spans = [slice(edges[step], edges[step + 2]) for step in range(steps - 1)]
        patches = [(down, across) for down in spans for across in spans]
        views = np.repeat(seen[None], 1 + len(patches), axis=0)
        background = np.median(cutout.border(seen), axis=0)
        for view, patch in zip(views[1:], patches, strict=True):
            view[patch] = background
        with torch.no_grad():
            layers = self.encoder.layers()
            rows = torch.cat([layers(some) for some in torch.from_numpy(views).split(4)])
        scores = self._scores(rows.numpy())
        best = int(scores[0].argmax())
        odds = scores[:, best] - scores[:, torch.arange(scores.shape[1]) != best].logsumexp(dim=1)
        heat, times = np.zeros((2, *seen.shape[:2]))
        for patch, fall in zip(patches, (odds[0] - odds[1:]).tolist(), strict=True):
            heat[patch] += fall
            times[patch] += 1
        return seen, heat / times, self.classes.names[best]

    def _scores(self, rows: Rows) -> Tensor:
        scores = score(self.network, torch.from_numpy(self.encoder.scale(rows)))
        if not scores.isfinite().all():
            raise UserError(f"{self.weights} gives scores that are not finite. Train again.")
        return scores

    def __str__(self) -> str:
        if self.run is None:
            return f"{self.title}, bare weights with no record ({self.weights}). {self.remark}"
        record = self.run.record
        summary = f"{self.title}, test accuracy {reporting.accuracy(record)} ({self.run.folder})"
        lines = [summary, record.notice, record.model.caveat, *reporting.warnings(record)]
        return "\n".join(filter(None, lines))
