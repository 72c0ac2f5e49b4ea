"""Keep parsed arrays, so that a second start is nearly free.

An entry is named for the bytes of the files it came from and sealed with a digest of its own
content. Whatever goes wrong here, the files are parsed again and the result is the same.
"""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import numpy as np

from fashionlab.data.classes import Classes
from fashionlab.data.dataset import Dataset, Split
from fashionlab.data.files import DataFile
from fashionlab.paths import cache_dir, checksum, replacing

READER_VERSION = 2  # raise it when a reader or a check changes its verdict on any file
ENTRIES = 6


def key(files: list[DataFile]) -> str:
    digests = {path: checksum(path) for path in {file.path for file in files}}
    return _digest(READER_VERSION, [(digests[file.path], file.member) for file in files])


def load(key: str, folder: Path) -> Dataset | None:
    # NumPy has many ways to fail on a damaged file, and all of them mean "not cached".
    with suppress(Exception), _entry(key).open("rb") as stream:
        train = Split(np.load(stream), np.load(stream))
        test = Split(np.load(stream), np.load(stream))
        classes, notes, warnings = json.loads(str(np.load(stream)))
        dataset = Dataset(train, test, folder.resolve(), Classes(**classes), notes, warnings)
        if str(np.load(stream)) == _seal(key, dataset):
            return dataset
    return None


def store(key: str, dataset: Dataset) -> None:
    entry = _entry(key)
    with suppress(OSError):
        with replacing(entry) as scratch, scratch.open("wb") as stream:
            for split in (dataset.train, dataset.test):
                np.save(stream, split.images)
                np.save(stream, split.labels)
            np.save(stream, _words(dataset))
            np.save(stream, _seal(key, dataset))
        # This also clears what a killed run left half written.
        for old in sorted(entry.parent.iterdir(), key=lambda p: p.stat().st_mtime)[:-ENTRIES]:
            old.unlink()


def _entry(key: str) -> Path:
    return cache_dir() / "parsed" / f"{key}.npy"


def _words(dataset: Dataset) -> str:
    return json.dumps([asdict(dataset.classes), dataset.notes, dataset.warnings])


def _seal(key: str, dataset: Dataset) -> str:
    splits = dataset.train, dataset.test
    forms = [(a.shape, a.dtype.str) for s in splits for a in (s.images, s.labels)]
    sums = [int(split.labels.sum()) for split in splits]
    return _digest(key, forms, sums, dataset.fingerprint, _words(dataset))


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
