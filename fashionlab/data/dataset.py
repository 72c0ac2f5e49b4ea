"""The arrays that every source ends in, and the release they belong to."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fashionlab.data.classes import CLOTHES, Classes
from fashionlab.data.table import Images, Labels, to_numpy

ZALANDO = "Zalando's current release"
KAGGLE = "Kaggle's release (Zalando's first)"
SAMPLE = "bundled sample of Zalando's current release"
SAMPLE_NOTICE = "SAMPLE DATA: a tenth of Fashion-MNIST, not comparable with full results"
FINGERPRINTS = {
    "8920c7af3318a0d14c4aa1fae3cd344dab1aec34c29a6896c50e68e73ff28f17": ZALANDO,
    "b579d587344ce4aeeb415fa44e3619254644d8b59b2ba12e76d0e5f8d78bbe2a": SAMPLE,
}
FIRST_LABELS = {
    (2, 9, 6, 0, 3, 0, 1, 2, 2, 3): KAGGLE,
    (9, 0, 0, 3, 0, 9, 2, 1, 1, 6): ZALANDO,
}


@dataclass(frozen=True, eq=False)
class Split:
    images: NDArray[Any]  # a row for each: 784 grey levels, or a photograph's features
    labels: Labels
    files: list[Path] = field(default_factory=list)  # if each image came from a file of its own
    thumbnails: Images | None = None  # of photographs

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def are_photos(self) -> bool:
        return self.thumbnails is not None

    @property
    def pixels(self) -> Images:
        """What each image is known by. Features would not do: they vary with the processor."""
        return self.images if self.thumbnails is None else self.thumbnails

    @cached_property
    def hashes(self) -> NDArray[np.uint64]:
        return image_hashes(self.pixels)

    @cached_property
    def fingerprint(self) -> str:
        """Names the content, whatever kind of file it came in."""
        digest = hashlib.sha256(np.ascontiguousarray(self.pixels).data)
        digest.update(self.labels.astype(np.uint8).data)
        return digest.hexdigest()

    def starts_with(self, labels: Labels) -> bool:
        return np.array_equal(labels, self.labels[: len(labels)])

    def first(self, count: int) -> "Split":
        return self if count == len(self) else self.take(np.arange(count))

    def take(self, rows: NDArray[Any]) -> "Split":
        files = [self.files[row] for row in rows] if self.files else []
        thumbnails = None if self.thumbnails is None else self.thumbnails[rows]
        return Split(self.images[rows], self.labels[rows], files, thumbnails)


@dataclass(frozen=True, eq=False)
class Dataset:
    train: Split
    test: Split
    folder: Path
    classes: Classes = CLOTHES
    notes: list[str] = field(default_factory=list)  # what the readers decided
    warnings: list[str] = field(default_factory=list)  # what could make a test mislead
    source: str = "folder"
    fell_back: bool = False  # the sample, which nobody asked for

    @property
    def fingerprint(self) -> str:
        both = self.train.fingerprint + self.test.fingerprint
        return hashlib.sha256(both.encode()).hexdigest()

    @property
    def release(self) -> str:
        if self.fingerprint in FINGERPRINTS:
            return FINGERPRINTS[self.fingerprint]
        if not self.classes.are_clothes:
            return "your own data"
        like = FIRST_LABELS.get((*self.train.labels[:5].tolist(), *self.test.labels[:5].tolist()))
        if like == KAGGLE and (len(self.train), len(self.test)) == (60_000, 10_000):
            return KAGGLE
        return f"partial or altered copy of {like}" if like else "not a known release"

    @property
    def is_sample(self) -> bool:
        return self.release == SAMPLE

    def part(self, split: Split, X: Any, y: Any) -> Split:
        """The images that X was made from. That is usually `split`, but a script may take any.

        Rows that the script made up are left out of the images, but not of the labels.
        """
        labels = to_numpy(y)
        if split.starts_with(labels):
            return split.first(len(labels))
        train, test = self.train, self.test
        both = Split(
            np.concatenate([train.images, test.images]),
            np.concatenate([train.labels, test.labels]),
            train.files + test.files,
            np.concatenate([train.pixels, test.pixels]) if train.are_photos else None,
        )
        unscaled = to_numpy(X) if train.are_photos else np.rint(to_numpy(X) * 255).astype(np.uint8)
        row_of = {known: row for row, known in enumerate(image_hashes(both.images))}
        rows = [row_of[seen] for seen in image_hashes(unscaled) if seen in row_of]
        return replace(both.take(np.array(rows, int)), labels=labels)

    def pictures(self, X_test: Any, y_test: Any) -> Any:
        """What to draw for these test rows: their files if they have any, else the rows."""
        files = self.part(self.test, X_test, y_test).files if self.test.files else []
        return files if len(files) == len(X_test) else X_test

    def __str__(self) -> str:
        return (
            f"Source: {self.source} ({self.folder})\n"
            f"Release: {self.release}, {len(self.train):,} training and "
            f"{len(self.test):,} test images"
        )


def image_hashes(images: NDArray[Any]) -> NDArray[np.uint64]:
    """Eight bytes an image: enough to recognise it again."""
    digests = (hashlib.blake2b(row.tobytes(), digest_size=8).digest() for row in images)
    return np.frombuffer(b"".join(digests), "<u8")
