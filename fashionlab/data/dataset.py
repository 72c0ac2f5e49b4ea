"""The rows that every source ends in, and the release they belong to."""

import hashlib
import os
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fashionlab.arrays import PIXELS, Hashes, Labels, Rows, row_hashes
from fashionlab.data.classes import CLOTHES, Classes
from fashionlab.encoders.encoder import Encoder
from fashionlab.encoders.pixels import Pixels, groups_in
from fashionlab.folds import UNTESTED
from fashionlab.text import readable, some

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
    images: Rows  # unscaled
    labels: Labels
    files: list[Path] = field(default_factory=list)  # if each image came from a file of its own
    content_hash: Hashes | None = None  # if its reader said; else an image is known by its row
    known_groups: Hashes | None = None

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def hashes(self) -> Hashes:
        return row_hashes(self.images) if self.content_hash is None else self.content_hash

    @cached_property
    def groups(self) -> Hashes:
        """Equal for the copies of one picture: mirrored, turned, cropped, or shot in a burst."""
        if self.known_groups is None:
            return groups_in(self.images, self.hashes)
        return self.known_groups

    @cached_property
    def fingerprint(self) -> str:
        """Names the content, whatever kind of file it came in, on any processor."""
        content = self.images if self.images.dtype == np.uint8 else self.hashes
        digest = hashlib.sha256(np.ascontiguousarray(content).data)
        digest.update(self.labels.astype(np.uint8).data)
        return digest.hexdigest()

    def has(self, labels: Any) -> bool:
        """Whether these are its labels, all and in order."""
        return np.array_equal(labels, self.labels)

    def take(self, rows: NDArray[Any] | slice) -> Split:
        rows = np.arange(len(self))[rows]
        if np.array_equal(rows, np.arange(len(self))):
            return self
        files = [self.files[row] for row in rows] if self.files else []
        groups = None if self.known_groups is None else self.groups[rows]
        return Split(self.images[rows], self.labels[rows], files, self.hashes[rows], groups)


@dataclass(frozen=True, eq=False)
class Dataset:
    train: Split
    test: Split  # as a reader returns it, empty if the data came with none
    folder: Path
    classes: Classes = CLOTHES
    encoder: Encoder = field(default_factory=Pixels)
    notes: list[str] = field(default_factory=list)  # what the readers decided
    reader_warnings: list[str] = field(default_factory=list)  # what they saw that could mislead
    # With no test set, each training row's fold. `test` is then those rows again.
    folds: NDArray[np.int64] | None = None
    # Each picture's path as the user knows it: a zip's is x.zip/cat/1.jpg, and not the cache's.
    origins: dict[Path, Path] = field(default_factory=dict)
    source: str = "folder"
    fell_back: bool = False  # the sample, which nobody asked for

    def first_fold(self) -> Dataset:
        """With a test set that is apart from the training set."""
        if self.folds is None:
            return self
        train, test = self.train.take(self.folds != 0), self.train.take(self.folds == 0)
        encoder = self.encoder.fitted(train.images, train.labels, train.known_groups)
        return replace(self, train=train, test=test, encoder=encoder, folds=None)

    @property
    def test_folds(self) -> NDArray[np.int64] | None:
        return None if self.folds is None else self.folds[self.folds != UNTESTED]

    @cached_property
    def shared(self) -> int:
        """How many test images a model that is tested on them has trained on."""
        return int(np.isin(self.test.hashes, self.train.hashes).sum()) if self.folds is None else 0

    @property
    def overlap(self) -> str:
        return f"{self.shared:,} of the {len(self.test):,} test images are also training images"

    @property
    def warnings(self) -> list[str]:
        """What could make the test mislead."""
        found = [f"{self.overlap}, which flatters the test."] if self.shared else []
        if unseen := np.setdiff1d(self.test.labels, self.train.labels).tolist():
            names = some([self.classes.names[label] for label in unseen])
            found.append(f"the test set has {names}, but no training image does.")
        return list(dict.fromkeys(found + self.reader_warnings))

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

    def test_groups(self, y_test: Any) -> NDArray[Any]:
        """A group for each of these test rows. If they are not the data's, each stands alone."""
        return self.test.groups if self.test.has(y_test) else np.arange(len(y_test))

    @cached_property
    def _top(self) -> str:
        return os.path.commonpath([origin.parent for origin in self.origins.values()])

    def name_of(self, file: Path) -> str:
        """A picture's name in a report, without the home folder or any above all the pictures."""
        origin, top, home = self.origins[file], Path(self._top), Path.home().resolve()
        if origin.is_relative_to(home) and home.is_relative_to(top):
            top = home
        return readable("/".join(origin.relative_to(top).parts[-3:]))

    def pictures(self, X_test: Any, y_test: Any) -> Any:
        """What to draw for these test rows: their files, or themselves, or else blanks."""
        if self.test.files and self.test.has(y_test):
            return self.test.files
        return X_test if X_test.shape[1] == PIXELS else np.zeros((len(X_test), PIXELS))

    def __str__(self) -> str:
        size = f"{len(self.train):,} training and {len(self.test):,} test images"
        if self.folds is not None:
            size = f"{len(self.train):,} images, tested in folds"
        return f"Source: {self.source} ({self.folder})\nRelease: {self.release}, {size}"
