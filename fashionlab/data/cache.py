"""Keep parsed arrays, so that a second start is nearly free.

An entry is named for the bytes of the files it came from and sealed with a digest of its own
content. Whatever goes wrong here, the files are parsed again and the result is the same.
"""

import hashlib
from contextlib import suppress
from pathlib import Path

import numpy as np

from fashionlab.data.dataset import Split
from fashionlab.data.files import DataFile
from fashionlab.paths import cache_dir, replacing

READER_VERSION = 1  # raise it when a reader or a check changes its verdict on any file
ENTRIES = 6


def key(files: list[DataFile]) -> str:
    digests = {}
    for path in {file.path for file in files}:
        with path.open("rb") as stream:
            digests[path] = hashlib.file_digest(stream, "sha256").hexdigest()
    return _digest(READER_VERSION, [(digests[file.path], file.member) for file in files])


def load(key: str) -> tuple[Split, Split] | None:
    # NumPy has many ways to fail on a damaged file, and all of them mean "not cached".
    with suppress(Exception), _entry(key).open("rb") as stream:
        train, test = (
            Split(np.load(stream), np.load(stream), str(np.load(stream))) for _ in range(2)
        )
        if str(np.load(stream)) == _seal(key, train, test):
            return train, test
    return None


def store(key: str, train: Split, test: Split) -> None:
    entry = _entry(key)
    with suppress(OSError):
        with replacing(entry) as scratch, scratch.open("wb") as stream:
            for split in (train, test):
                for part in (split.images, split.labels, split.remark):
                    np.save(stream, part)
            np.save(stream, _seal(key, train, test))
        for old in sorted(entry.parent.glob("*.npy"), key=lambda p: p.stat().st_mtime)[:-ENTRIES]:
            old.unlink()


def _entry(key: str) -> Path:
    return cache_dir() / "parsed" / f"{key}.npy"


def _seal(key: str, *splits: Split) -> str:
    forms = [(a.shape, a.dtype.str) for s in splits for a in (s.images, s.labels)]
    contents = [(s.fingerprint, int(s.labels.sum()), s.remark) for s in splits]
    return _digest(key, forms, contents)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
