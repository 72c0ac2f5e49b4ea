"""Names in scripts that Matplotlib's own font lacks, such as Chinese, Japanese and Korean."""

import functools
from collections.abc import Sequence
from contextlib import suppress

from matplotlib import font_manager

USUAL = "DejaVu Sans"
NO_FONT = "No font here has the letters of some names, so those classes go by their numbers."


@functools.cache
def family_for(letter: str) -> str | None:
    if letter.isspace() or _has(font_manager.findfont(USUAL), letter):
        return USUAL
    for file in _system_fonts():
        # Some files are no fonts, or hold only bitmaps. LastResort has a box for every letter.
        with suppress(OSError, RuntimeError, NotImplementedError):
            if "lastresort" not in file.lower() and _has(file, letter):
                return _added(file)
    return None


def _has(file: str, letter: str) -> bool:
    return bool(font_manager.get_font(file).get_char_index(ord(letter)))


@functools.cache
def _system_fonts() -> list[str]:
    """Afresh, since Matplotlib's own list lacks those installed after its first run."""
    files = font_manager.findSystemFonts()
    return sorted(files, key=lambda file: ("Sans" not in file, "Regular" not in file, file))


@functools.cache
def _added(file: str) -> str:
    font_manager.fontManager.addfont(file)
    return font_manager.get_font(file).family_name


def legible(names: Sequence[str]) -> list[str]:
    """With a number in place of each name that would be drawn as boxes."""
    return [name if all(map(family_for, name)) else f"class {at}" for at, name in enumerate(names)]
