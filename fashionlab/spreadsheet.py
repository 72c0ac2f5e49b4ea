"""The CSV files that we write. A user's words in them stay text in a spreadsheet."""

import re
from collections.abc import Iterable

FORMULA = r"[=+\-@\s]"


def content(rows: Iterable[list[str]]) -> bytes:
    return "".join(",".join(row) + "\r\n" for row in rows).encode("utf-8", "backslashreplace")


def path(source: object) -> str:
    # A spreadsheet runs =1+1.jpg as a formula, and reads 007 as a number. ./ names the same file.
    is_risky = re.match(rf"{FORMULA}|[^a-zA-Z]*$", str(source))
    return _quoted(f"./{source}" if is_risky else str(source))


def name(text: str) -> str:
    if re.match(FORMULA, text) and not re.fullmatch(r"[-+][\d.]+", text):
        text = f"'{text}"
    return _quoted(text) if re.search(r'[,;"\t\r\n]', text) else text


def name_in(cell: str) -> str:
    """Undoes `name`."""
    return re.sub(f"^'(?={FORMULA})", "", cell)


def share(probability: float | None) -> str:
    return "" if probability is None else f"{probability:.6f}"


def _quoted(text: str) -> str:
    """Also for a semicolon, which the csv module would leave bare, and half the world splits on."""
    return '"' + text.replace('"', '""') + '"'
