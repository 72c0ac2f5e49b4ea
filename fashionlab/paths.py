"""Where results and caches go, and how a file gets there whole."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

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
    return Path(text).expanduser()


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
