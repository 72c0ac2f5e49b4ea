"""List the pictures in a folder, without what the system or fashionlab left among them."""

from collections.abc import Iterator
from pathlib import Path

SUFFIXES = ".jpg .jpeg .jfif .png .webp .avif .bmp .gif .tif .tiff .heic .heif".split()  # noqa: SIM905
CLUTTER = ("thumbs.db", "desktop.ini", "__macosx", "__pycache__", "@eadir", "icon\r")


def is_picture(file: Path) -> bool:
    return file.suffix.lower() in SUFFIXES


def has_pictures(folder: Path) -> bool:
    return any(map(is_picture, walk(folder)))


def files_in(folder: Path) -> list[Path]:
    return [path for path in _visible(folder) if not path.is_dir()]


def subfolders(folder: Path) -> list[Path]:
    """Linked ones too. A run's plots are no one's photographs, so its folder is left out."""
    return [path for path in _visible(folder) if path.is_dir() and not (path / "run.json").exists()]


def walk(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Every file in a folder and its subfolders."""
    real = folder.resolve()
    if any(parent.is_relative_to(real) for parent in above):  # a link that leads back up
        return
    yield from files_in(folder)
    for subfolder in subfolders(folder):
        yield from walk(subfolder, (*above, real))


def _visible(folder: Path) -> list[Path]:
    paths = sorted(folder.iterdir(), key=lambda path: path.name)
    return [path for path in paths if path.name[0] != "." and path.name.lower() not in CLUTTER]
