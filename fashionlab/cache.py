"""Keep arrays that are slow to make. Whatever goes wrong here, they are made again."""

import hashlib
import shutil
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from fashionlab.arrays import Arrays
from fashionlab.paths import cache_dir, replacing


def entry(kind: str, *key: object) -> Path:
    """`key` is all that the arrays depend on."""
    return cache_dir() / kind / hashlib.sha256(repr(key).encode()).hexdigest()


def load(path: Path) -> Arrays | None:
    # A damaged file can fail in many ways, and all of them mean "not cached".
    with suppress(Exception), zipfile.ZipFile(path) as archive:
        if not archive.testzip():
            read = np.lib.format.read_array
            return {Path(name).stem: read(archive.open(name)) for name in archive.namelist()}
    return None


def store(path: Path, **arrays: Any) -> None:
    with suppress(OSError), replacing(path) as scratch, scratch.open("wb") as stream:
        np.savez(stream, **arrays)


def keep_latest(folder: Path, count: int) -> None:
    """This also clears what a killed run left half written."""
    with suppress(OSError):
        for old in sorted(folder.iterdir(), key=lambda path: path.stat().st_mtime)[:-count]:
            shutil.rmtree(old) if old.is_dir() else old.unlink()
