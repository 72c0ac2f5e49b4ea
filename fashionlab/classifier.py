"""A saved run, loaded and ready to classify."""

import io
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL.Image import Image
from torch import nn

from fashionlab import runs
from fashionlab.classes import CLASS_NAMES, PIXELS, SIDE
from fashionlab.console import UserError
from fashionlab.data.dataset import Images
from fashionlab.models import MODELS, Model, score
from fashionlab.paths import OUTPUT_DIR, user_path
from fashionlab.pictures import preparing

NO_ITEM = "no item found"


@dataclass(frozen=True)
class Prediction:
    label: int | None  # None where no item was found
    probabilities: dict[str, float]  # by class name, the likeliest first

    @property
    def name(self) -> str:
        return NO_ITEM if self.label is None else CLASS_NAMES[self.label]

    @property
    def probability(self) -> float | None:
        return self.probabilities.get(self.name)

    def top(self, count: int) -> list[str]:
        likeliest = list(self.probabilities.items())[:count]
        return [f"{name} {share:.1%}" for name, share in likeliest] or [NO_ITEM]

    def __str__(self) -> str:
        return ", ".join(self.top(3))


@dataclass(frozen=True)
class Classifier:
    model: Model
    network: nn.Module
    weights: Path
    run: runs.Run | None  # None for bare weights

    def predict(self, pictures: Any) -> list[Prediction]:
        """One prediction for each path, Pillow image or array."""
        shape = tuple(getattr(pictures, "shape", ()))
        is_one = shape in ((PIXELS,), (SIDE, SIDE)) or shape[2:] in ((3,), (4,))
        if is_one or isinstance(pictures, str | Path | Image):
            pictures = [pictures]
        images = [preparing.prepare(preparing.opened(picture)) for picture in pictures]
        return self.classify(np.array(images, np.uint8).reshape(-1, PIXELS))

    def classify(self, images: Images) -> list[Prediction]:
        """Predictions for rows that are already in the dataset's form."""
        if not len(images):
            return []
        scores = score(self.network, torch.from_numpy(np.divide(images, 255, dtype=np.float32)))
        if not scores.isfinite().all():
            raise UserError(f"{self.weights} gives scores that are not finite. Train again.")
        # Ranked by score, since probabilities can round to a tie.
        rankings = scores.argsort(dim=1, descending=True, stable=True).tolist()
        shares = self.model.probabilities(scores).tolist()
        return [
            Prediction(ranking[0], {CLASS_NAMES[label]: share[label] for label in ranking})
            if found
            else Prediction(None, {})
            for ranking, share, found in zip(
                rankings, shares, preparing.has_item(images), strict=True
            )
        ]

    def __str__(self) -> str:
        if self.run is None:
            return f"{self.model.title}, bare weights with no record ({self.weights})"
        accuracy = self.run.record["metrics"]["accuracy"]
        summary = f"{self.run.title}, test accuracy {accuracy:.2%} ({self.run.folder})"
        return f"{summary}\n{self.run.notice}".strip()


def load(place: str | Path | None) -> Classifier:
    place = OUTPUT_DIR if place is None else user_path(place)
    folder = place.parent if place.is_file() else place
    weights = place if place.is_file() else folder / MODELS["softmax"].weights_file
    run = runs.read(folder) if (folder / runs.RECORD).exists() or not weights.exists() else None
    if run and (place == folder or place.name == run.record["weights"]["file"]):
        weights = folder / run.record["weights"]["file"]
        if run.record["model"]["key"] not in MODELS:
            raise UserError(f"{folder} holds a model that this version lacks. Upgrade fashionlab.")
        model = MODELS[run.record["model"]["key"]]
        content = run.checked_bytes(weights.name, run.record["weights"]["sha256"])
    else:
        by_file = {model.weights_file: model for model in MODELS.values()}
        run, model, content = (
            None,
            by_file.get(weights.name, MODELS["softmax"]),
            weights.read_bytes(),
        )
    return Classifier(model, _network(model, content, weights), weights, run)


def _network(model: Model, content: bytes, path: Path) -> nn.Module:
    with torch.random.fork_rng(devices=[]):  # leave the caller's random numbers as they were
        network = model.build()
    try:
        # A .pth is a zip. torch.load skips its checksums, and would load a flipped bit.
        if zipfile.ZipFile(io.BytesIO(content)).testzip():
            raise zipfile.BadZipFile
        # weights_only reads tensors and plain containers, and runs no code from the file.
        network.load_state_dict(torch.load(io.BytesIO(content), "cpu", weights_only=True))
    except Exception as error:
        raise UserError(
            f"{path} is damaged, or is not the plain state_dict of this model: {model.title}."
        ) from error
    if not all(weights.isfinite().all() for weights in network.state_dict().values()):
        raise UserError(f"{path} holds weights that are not finite. Train again with a lower --lr.")
    return network
