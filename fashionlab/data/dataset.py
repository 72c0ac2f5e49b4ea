"""The arrays that every source ends in, their checks, and the release they belong to."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fashionlab.console import UserError

Images = NDArray[np.uint8]  # (N, 784), 0..255
Labels = NDArray[np.int64]  # (N,), 0..9

MAX_ROWS = 1_000_000
# Within a release, well under 1% of test images are also training images. Across the two, most are.
MAX_SHARED = 0.1

ZALANDO = "Zalando's current release"
KAGGLE = "Kaggle's release (Zalando's first)"
SAMPLE = "bundled sample of Zalando's current release"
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
    images: Images
    labels: Labels
    remark: str = ""  # what the reader changed, for the user to know

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def fingerprint(self) -> str:
        """Names the content, whatever kind of file it came in."""
        digest = hashlib.sha256(np.ascontiguousarray(self.images).data)
        digest.update(self.labels.astype(np.uint8).data)
        return digest.hexdigest()


@dataclass(frozen=True, eq=False)
class Dataset:
    train: Split
    test: Split
    folder: Path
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
        like = FIRST_LABELS.get((*self.train.labels[:5].tolist(), *self.test.labels[:5].tolist()))
        if like == KAGGLE and (len(self.train), len(self.test)) == (60_000, 10_000):
            return KAGGLE
        return f"partial or altered copy of {like}" if like else "not a known release"

    @property
    def is_sample(self) -> bool:
        return self.release == SAMPLE

    def __str__(self) -> str:
        return (
            f"Source: {self.source} ({self.folder})\n"
            f"Release: {self.release}, {len(self.train):,} training and "
            f"{len(self.test):,} test images"
        )


def image_hashes(images: Images) -> NDArray[np.uint64]:
    """Eight bytes an image: enough to recognise it again."""
    digests = (hashlib.blake2b(row.tobytes(), digest_size=8).digest() for row in images)
    return np.frombuffer(b"".join(digests), "<u8")


def check_size(rows: int, file: object) -> None:
    if rows > MAX_ROWS:
        raise UserError(f"{file} has more than {MAX_ROWS:,} rows, the limit. Use a part of it.")


def check_separate(train: Split, test: Split, folder: Path) -> None:
    shared = int(np.isin(image_hashes(test.images), image_hashes(train.images)).sum())
    if shared > MAX_SHARED * len(test):
        raise UserError(
            f"{folder}: {shared:,} of the {len(test):,} test images are also training images, so "
            "the test would flatter the model. Is it one file twice, or Kaggle's release mixed "
            "with Zalando's? Take both files from one source."
        )
