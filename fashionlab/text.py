"""Text for people to read."""

import hashlib
import json
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

from fashionlab.errors import UserError

type Cells = list[list[str]]  # a table; the first row is its heading


def table(rows: Sequence[Sequence[object]], left: int = 1) -> str:
    """Rows as text columns: the first `left` of them flush left, the rest flush right."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        padded = []
        for place, cell in enumerate(row):
            gap = " " * (widths[place] - _width(cell))
            padded.append(cell + gap if place < left else gap + cell)
        lines.append("  ".join(padded).rstrip())
    return "\n".join(lines)


def _width(cell: str) -> int:
    """In a terminal, a Chinese, Japanese or Korean letter takes two places."""
    return len(cell) + sum(unicodedata.east_asian_width(letter) in "WF" for letter in cell)


def count(number: float) -> str:
    """A number of groups. Part of a group may be right, and part wrong."""
    return f"{number:,.2f}".rstrip("0").removesuffix(".")


def places(count: int) -> int:
    """How many decimals a share of so many pictures deserves."""
    return 2 if count <= 100 else 3 if count < 1000 else 4


def decimals(value: float | None, count: int) -> str:
    return "n/a" if value is None or math.isnan(value) else f"{value:.{places(count)}f}"


def percent(share: float | None, count: int) -> str:
    return "n/a" if share is None or math.isnan(share) else f"{share:.{places(count) - 2}%}"


def some(names: Sequence[str], most: int = 12) -> str:
    """A list in a sentence, cut short if it is long."""
    listed = ", ".join(names[:most])
    return listed if len(names) <= most else f"{listed} and {len(names) - most} more"


def digest(text: str) -> str:
    """A few letters that differ when the text does."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:6]


def decoded(content: bytes, file: object) -> str:
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        raise UserError(f"{file} is not in UTF-8. Save it again with that encoding.") from error


def readable(name: object) -> str:
    """A file's name need not be valid text. This is, with ? for what was not."""
    return str(name).encode("utf-8", "replace").decode()


def without_paths(text: str, folders: Iterable[object] = ()) -> str:
    """For what is sent to others: with no home folder, and none of these folders, in it."""
    known = {str(folder) for folder in (*folders, Path.home()) if len(Path(str(folder)).parts) > 2}
    for folder in sorted(known, key=len, reverse=True):
        text = text.replace(folder, "…")
    return re.sub(
        r"(?<![\w.])(/root\b|(/home/|/Users/|\w:[\\/]+Users[\\/]+)[^\\/\"'\n]+)", "…", text
    )
