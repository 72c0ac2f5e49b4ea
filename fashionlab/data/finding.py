"""List the files in a folder, without what the system or fashionlab left among them."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from fashionlab.encoders.opening import SUFFIXES
from fashionlab.paths import EARLIER, PLOT_MARK, RECORD, is_marked

CLUTTER = ("thumbs.db", "desktop.ini", "__macosx", "__pycache__", "@eadir", "icon\r")


def is_picture(file: Path) -> bool:
    return file.suffix.lower() in SUFFIXES


def walk(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Every file in a folder and its subfolders, linked ones too."""
    real = folder.resolve()
    if any(parent.is_relative_to(real) for parent in above):  # a link that leads back up
        return
    ours = run_in(folder)
    for path in sorted(folder.iterdir(), key=lambda path: path.name):
        if path.name[0] == "." or path.name.lower() in CLUTTER or path.name in ours:
            continue
        if path.is_dir():
            yield from walk(path, (*above, real))
        elif not (path.suffix.lower() == ".png" and is_marked(path, PLOT_MARK)):
            yield path


def run_in(folder: Path) -> list[str]:
    """The names that belong to a run that was saved here."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        return [RECORD, EARLIER, *json.loads((folder / RECORD).read_bytes())["files"]]
    return []
