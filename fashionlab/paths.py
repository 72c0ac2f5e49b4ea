"""Where results and caches go, and how a file gets there whole and costs the user nothing."""

import hashlib
import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

import platformdirs

from fashionlab.errors import note

IMPORT_ROOT = Path(__file__).resolve().parent.parent

# Beside the scripts in a checkout. Installed, IMPORT_ROOT is site-packages: no place for results.
INSTALL_FOLDERS = ("site-packages", "dist-packages")
_INSTALLED = IMPORT_ROOT.name in INSTALL_FOLDERS
BASE_DIR = (
    IMPORT_ROOT if (IMPORT_ROOT / "pyproject.toml").is_file() and not _INSTALLED else Path.cwd()
)
OUTPUT_DIR = BASE_DIR / "outputs"
RECORD, EARLIER = "run.json", "earlier"
# How our own files start, so that none is taken for the user's.
PLOT_MARK, ANSWERS_MARK = b"Software\0fashionlab", b"source,label,class,probability,"


def cache_dir() -> Path:
    return platformdirs.user_cache_path("fashionlab", appauthor=False)


def user_path(text: str | Path) -> Path:
    """A path as typed. Windows shells and quoted arguments leave the ~ for us to expand."""
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path's raises on ~$lock.jpg)


def checksum(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def unused_name(folder: Path, prefix: str) -> Path:
    return folder / f"{prefix}{uuid.uuid4().hex[:12]}"


def check_writable(folder: Path) -> None:
    """Make the folder and write to it, or raise the OSError that says why not."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
        probe.write(b"room")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file that takes the place of `path` only once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = unused_name(path.parent, ".part-")
    try:
        yield scratch
        scratch.replace(path)
    except OSError as error:
        if error.filename in (None, str(scratch)):
            error.filename = str(path)
        raise
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Take turns with other processes, on any disk that has locks. Some shares have none."""
    from filelock import FileLock  # slow to import, and reading a run does not need it

    with ExitStack() as stack:
        with suppress(OSError, NotImplementedError):
            stack.enter_context(FileLock(path))
        yield


def write_whole(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def write_replaceable(path: Path, content: bytes) -> None:
    """Write a file that the same command may replace later, unless it has been edited since."""
    if path.exists() and path.read_bytes() not in (b"", content) and not _is_untouched(path):
        set_aside(path)
    write_whole(path, content)
    with suppress(OSError):  # without its receipt, the file is merely kept next time
        write_whole(_receipt(path), b"")


def _is_untouched(path: Path) -> bool:
    return os.access(_receipt(path), os.F_OK)


def _receipt(path: Path) -> Path:
    return cache_dir() / "written" / checksum(path)


def is_marked(path: Path, mark: bytes) -> bool:
    """Whether a file starts with a mark that only our own output has."""
    with suppress(OSError), path.open("rb") as stream:
        return mark in stream.read(500)
    return False


def set_aside(path: Path) -> None:
    """Rename a file that has the name of one that we are about to write."""
    if path.exists():
        names = (path.with_stem(f"{path.stem}.old{number}") for number in count(1))
        spare = path.rename(next(name for name in names if not name.exists()))
        note(f"{path} may be your own work, so it is kept as {spare.name}.")
