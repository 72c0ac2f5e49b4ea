"""Where results and caches go, and how a file gets there whole."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import platformdirs

from fashionlab.console import note

IMPORT_ROOT = Path(__file__).resolve().parent.parent

# Beside the scripts in a checkout. Installed, IMPORT_ROOT is site-packages: no place for results.
_INSTALLED = IMPORT_ROOT.name in ("site-packages", "dist-packages")
BASE_DIR = (
    IMPORT_ROOT if (IMPORT_ROOT / "pyproject.toml").is_file() and not _INSTALLED else Path.cwd()
)
OUTPUT_DIR = BASE_DIR / "outputs"


def cache_dir() -> Path:
    return platformdirs.user_cache_path("fashionlab", appauthor=False)


def user_path(text: str | Path) -> Path:
    """A path as typed. Windows shells and quoted arguments leave the ~ for us to expand."""
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path's raises on ~$lock.jpg)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file that takes the place of `path` only once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        yield scratch
        scratch.replace(path)
    except OSError as error:
        if error.filename in (None, str(scratch)):
            error.filename = str(path)
        raise
    finally:
        scratch.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes) -> Path:
    with replacing(path) as scratch:
        scratch.write_bytes(content)
    return path


def is_marked(path: Path, mark: bytes) -> bool:
    """Whether a file starts with the mark that tells our own output from the user's files."""
    with suppress(OSError), path.open("rb") as stream:
        return mark in stream.read(500)
    return False


def set_aside(path: Path) -> None:
    """Rename a file that is not ours, but has the name of one that we are about to write."""
    if path.exists():
        names = (path.with_stem(f"{path.stem}.old{number}") for number in count(1))
        spare = path.rename(next(name for name in names if not name.exists()))
        note(f"fashionlab did not write {path}, so it is kept as {spare.name}.")
