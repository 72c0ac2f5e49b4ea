"""A photograph as 768 numbers that say what it shows, from a frozen pretrained network."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fashionlab import cache, folds
from fashionlab.arrays import Arrays, Hashes, Labels, Rows, evenly_spaced, group_weights, normalised
from fashionlab.encoders import duplicates, names, opening
from fashionlab.encoders.encoder import Encoder, Input, Prepared
from fashionlab.encoders.pretrained import NETWORKS, SIGLIP, Pretrained
from fashionlab.errors import UserError, note
from fashionlab.paths import checksum, user_path

if TYPE_CHECKING:
    from torch import nn

WIDTH = 768
# The percentile of the training pictures at which strangers begin. docs/performance.md says how
# many of the right kind it turns away.
FALSE_ALARMS = 1
BLANK = 6  # grey levels between the lightest and the darkest part of a blank picture


@dataclass(eq=False)
class Features(Encoder):
    network: Pretrained = SIGLIP
    device: str = "auto"
    # Training may use bfloat16, at three times the speed. An answer is computed in float32, so
    # that it is the same on every processor and in an exported model.
    allow_bfloat16: bool = False
    mean: Any = 0
    std: Any = 1
    known: Arrays = field(default_factory=dict)  # the directions of the training rows and classes
    stranger_below: float | None = None
    resizes_once: bool = True  # as the manual's snippet does, and a user of the exported model
    has_blanks: bool = False

    column = "feature"
    # Chosen on 5 to 80 training pictures a class of clothes and of hands. With so few steps,
    # the scores stay too small to read as probabilities without a temperature.
    recipe_changes: ClassVar = {"balanced": True, "fit_temperature": True}
    rejection, ranks_rejected = "unlike the training pictures", True
    occlusion_steps = 5

    def __post_init__(self) -> None:
        # Both networks give 768 numbers, so only this name keeps their weights apart.
        self.prefix = self.network.key
        self.view_shape = self.network.size, self.network.size, 3

    @classmethod
    def restored(cls, stored: Input, arrays: Arrays) -> Self:
        network = next((n for n in NETWORKS.values() if str(n) == stored.features), None)
        if network is None:
            raise UserError(f"this version lacks {stored.features}. Upgrade fashionlab.")
        return cls(
            network,
            mean=arrays.get("feature_mean", 0),
            std=arrays.get("feature_spread", 1),
            known={k: v.astype(np.float32) for k, v in arrays.items() if k.endswith("_directions")},
            stranger_below=stored.stranger_below,
            resizes_once=stored.resizes_once,
            has_blanks=stored.has_blanks,
        )

    def describe(self) -> tuple[Input, Arrays]:
        scaling = "(feature - mean) / std"
        stored = Input((WIDTH,), "float32", scaling, str(self.network), self.stranger_below)
        stored.resizes_once, stored.has_blanks = self.resizes_once, self.has_blanks
        arrays = {name: directions.astype(np.float16) for name, directions in self.known.items()}
        return stored, arrays | {"feature_mean": self.mean, "feature_spread": self.std}

    def view(self, picture: Any) -> NDArray[np.uint8]:
        image = (
            opening.as_rgb(picture)
            if self.resizes_once
            else Image.fromarray(opening.opened(picture))
        )
        return np.array(image.resize((self.network.size,) * 2, Image.Resampling.BICUBIC))

    def layers(self) -> nn.Module:
        import torch  # cached features need none of these

        from fashionlab import devices
        from fashionlab.encoders import backbone

        device = devices.pick(self.device)
        dtype = (
            torch.bfloat16
            if self.allow_bfloat16 and devices.has_bfloat16(device)
            else torch.float32
        )
        return backbone.loaded(self.network, device, dtype)

    def prepare(self, pictures: Sequence[Any]) -> Iterator[Prepared | UserError]:
        """A file's features are computed once, and kept under its content."""
        digests = [_digest(picture) for picture in pictures]
        key = str(self.network), self.allow_bfloat16, self.resizes_once
        entries = [cache.entry(self.prefix, *key, each) if each else None for each in digests]
        kept = [cache.load(entry) if entry else None for entry in entries]
        missing = [at for at, old in enumerate(kept) if not old]
        jobs = [(pictures[at], entries[at]) for at in missing]
        with closing(self._compute(jobs)) as new:
            for digest, old in zip(digests, kept, strict=True):
                result = old or next(new)
                if isinstance(result, UserError):
                    yield result
                else:
                    yield Prepared(content_hash=np.uint64(int(digest[:16] or "0", 16)), **result)

    def _compute(self, jobs: list[tuple[Any, Path | None]]) -> Any:
        import torch

        from fashionlab import devices

        layers, cores = self.layers(), torch.get_num_threads()
        is_bfloat16 = next(layers.parameters()).dtype == torch.bfloat16
        minutes = len(jobs) * self.network.seconds / cores / (3 if is_bfloat16 else 1) / 60
        if minutes > 2 and not next(layers.parameters()).is_cuda:
            cost = f"{len(jobs):,} new photographs will take about {minutes:.0f} minutes, once."
            note(f"{cost} {self.network.advice}".strip())
        # A picture for each core: none waits for another, or for a file to be decoded, and a
        # picture's features do not depend on those beside it.
        workers = min(cores, len(jobs), opening.MOST_WORKERS)
        with devices.threads(cores // workers), devices.full_precision():
            yield from opening.each(partial(self._compute_one, layers), jobs, workers)

    def _compute_one(self, layers: nn.Module, job: tuple[Any, Path | None]) -> Arrays:
        import torch

        picture, entry = job
        view = self.view(picture)
        with torch.inference_mode():
            # A copy: a small tensor that is kept stops the memory around it from being used again.
            row = layers(torch.from_numpy(view)[None])[0].numpy().copy()
        result = {"row": row, "thumbnail": duplicates.thumbnail(view)}
        if entry:
            cache.store(entry, **result)
        return result

    def groups(self, prepared: list[Prepared], has_test_set: bool) -> Hashes:
        rows, hashes, thumbnails = map(np.array, zip(*prepared, strict=True))
        key = str(self.network), duplicates.VERSION, has_test_set, hashes.tobytes()
        if not (found := cache.load(entry := cache.entry("groups", *key))):
            same = self.network.same_group
            found = {"groups": duplicates.groups(rows, hashes, thumbnails, same, has_test_set)}
            cache.store(entry, **found)
        return found["groups"]

    def suited_to(self, prepared: list[Prepared], are_clothes: bool) -> Self:
        # One blank picture is an accident. More may be a class, such as "empty".
        return replace(self, has_blanks=sum(map(self.is_blank, prepared)) > 1)

    def is_blank(self, prepared: Prepared) -> bool:
        return not self.has_blanks and bool(np.ptp(prepared.thumbnail) <= BLANK)

    def name_weights(self, class_names: list[str], rows: Rows) -> NDArray[np.float32]:
        """The zero-shot classifier that the names give, as a linear layer on the scaled rows."""
        length = np.linalg.norm(rows, axis=1).mean()
        return np.asarray(names.directions(class_names) * self.std / length, np.float32)

    def first_weights(
        self, class_names: list[str], X: Rows, labels: Labels, groups: Hashes
    ) -> NDArray[np.float32] | None:
        zeros = np.zeros((len(class_names), WIDTH), np.float32)
        if X.shape[1] != WIDTH or self.network is not SIGLIP:
            return zeros
        try:
            weights = self.name_weights(class_names, X * self.std + self.mean)
        except UserError as error:
            print(f"The class names are not used: {error}")
            return zeros
        # The mean recall, so that a large class or a burst cannot vouch for the names alone.
        right, shares = (X @ weights.T).argmax(axis=1) == labels, group_weights(groups)
        present = np.unique(labels)
        recalls = (
            np.bincount(labels, shares * right)[present] / np.bincount(labels, shares)[present]
        )
        trust = names.trust(float(recalls.mean()), len(class_names))
        verdict = "helped" if trust > 0.1 else "did not help"
        print(
            f"The class names {verdict}: alone they sort {recalls.mean():.0%} of the training "
            f"pictures, where chance is {1 / len(class_names):.0%}. Plain English names help most."
        )
        return trust * weights

    def standardising(self, rows: Rows, groups: Hashes) -> Self:
        weights = group_weights(groups).astype(np.float32)
        mean = np.average(rows, 0, weights)
        std = np.sqrt(np.average((rows - mean) ** 2, 0, weights))
        return replace(self, mean=mean, std=std + 1e-4)

    def fitted(self, rows: Rows, labels: Labels, groups: Hashes | None) -> Self:
        # How would the training pictures fare as new ones? Each fifth is judged by the rest alone:
        # a mean that included it would push it away from them, and set the bar far too low.
        assert groups is not None
        row_folds, found = folds.assign(labels, groups), list[float]()
        for fold in np.setdiff1d(row_folds, folds.UNTESTED):
            is_held = row_folds == fold
            rest = self._with_rows(rows[~is_held], labels[~is_held], groups[~is_held])
            held = rows[is_held]
            found.extend(rest._similarity(held[evenly_spaced(len(held), 200)]))
        new = self._with_rows(rows, labels, groups)
        new.stranger_below = float(np.percentile(found, FALSE_ALARMS)) if found else None
        return new

    def in_distribution(self, rows: Rows) -> NDArray[np.bool_]:
        if self.stranger_below is None:
            return np.ones(len(rows), bool)
        return self._similarity(rows) >= self.stranger_below

    def are_duplicates(self, rows: Rows) -> NDArray[np.bool_]:
        return self._nearest(self._directions(rows)) > self.network.copy

    def _with_rows(self, rows: Rows, labels: Labels, groups: Hashes) -> Self:
        new = self.standardising(rows, groups)
        known = new._directions(rows)
        new.known = {"train_directions": known}
        if not self.network.token:  # SigLIP caught 94% of left-out hats with these, and 72% without
            sums = [known[labels == label].sum(axis=0) for label in range(labels.max() + 1)]
            new.known["class_directions"] = normalised(np.array(sums))
        return new

    def _directions(self, rows: Rows) -> Rows:
        return normalised(rows[:, : self.network.token] if self.network.token else self.scale(rows))

    def _nearest(self, directions: Rows) -> NDArray[np.float32]:
        """Each one's cosine to the training picture that is most like it."""
        known = self.known["train_directions"]
        blocks = np.array_split(directions, len(directions) // duplicates.BLOCK + 1)
        return np.concatenate([(block @ known.T).max(axis=1) for block in blocks])

    def _similarity(self, rows: Rows) -> NDArray[np.float32]:
        """That cosine, plus the one to the nearest class if the classes are known."""
        directions = self._directions(rows)
        similarity = self._nearest(directions)
        if (classes := self.known.get("class_directions")) is not None:
            similarity += (directions @ classes.T).max(axis=1)
        return similarity


def _digest(picture: Any) -> str:
    """The same for a file that was moved or renamed. Empty for what is no file."""
    with suppress(OSError):  # it fails again, and is reported, when it is opened
        if isinstance(picture, str | Path):
            return checksum(user_path(picture))
    return ""
