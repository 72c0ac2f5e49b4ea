"""Keep each file's features under its content. Whatever goes wrong, they are computed again."""

import sqlite3
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from fashionlab.paths import cache_dir, checksum, user_path
from fashionlab.pictures.opening import Prepared


def key(picture: Any) -> str:
    """The same for a file that was moved or renamed. Empty for what is no file."""
    with suppress(OSError):  # it fails again, and is reported, when it is opened
        if isinstance(picture, str | Path):
            return checksum(user_path(picture))
    return ""


def connect(version: str) -> sqlite3.Connection:
    path = cache_dir() / f"features-{version}.sqlite"
    with suppress(OSError, sqlite3.OperationalError):  # read-only, or busy
        path.parent.mkdir(parents=True, exist_ok=True)
        cache = sqlite3.connect(path, isolation_level=None)  # each row is kept at once
        try:
            cache.execute("PRAGMA synchronous = OFF")
            cache.execute("CREATE TABLE IF NOT EXISTS rows (key PRIMARY KEY, row, pixels, seal)")
            return cache
        except sqlite3.OperationalError:
            raise
        except sqlite3.DatabaseError:  # damaged: the next run starts a new one
            cache.close()
            path.unlink()
    return sqlite3.connect(":memory:")


def look_up(cache: sqlite3.Connection, key: str) -> Prepared | None:
    with suppress(sqlite3.Error, TypeError):
        for _, row, pixels, seal in cache.execute("SELECT * FROM rows WHERE key = ?", [key]):
            if zlib.crc32(row + pixels) == seal:
                return Prepared(np.frombuffer(row, "<f4"), np.frombuffer(pixels, np.uint8))
    return None


def keep(cache: sqlite3.Connection, key: str, prepared: Prepared) -> None:
    row, pixels = prepared.row.astype("<f4").tobytes(), prepared.pixels.tobytes()
    with suppress(sqlite3.Error):
        entry = key, row, pixels, zlib.crc32(row + pixels)
        cache.execute("REPLACE INTO rows VALUES (?, ?, ?, ?)", entry)
