"""The file that `predict --csv` writes. A name in it stays text in a spreadsheet."""

import re
from typing import TYPE_CHECKING

from fashionlab.data.table import is_number

if TYPE_CHECKING:
    from fashionlab.runs.classifier import Prediction

FORMULA = r"[=+\-@\s]"


def header(class_names: list[str]) -> str:
    return _line(["source", "label", "class", "probability", *map(_name, class_names)])


def row(source: str, prediction: "Prediction", class_names: list[str]) -> str:
    # A spreadsheet runs =1+1.jpg as a formula, and reads 007 as a number. ./ names the same file.
    if re.match(rf"{FORMULA}|[^a-zA-Z]*$", source):
        source = f"./{source}"
    label = "" if prediction.label is None else str(prediction.label)
    shares = [prediction.probability, *map(prediction.probabilities.get, class_names)]
    cells = ["" if share is None else f"{share:.6f}" for share in shares]
    return _line([_quoted(source), label, _name(prediction.name), *cells])


def _name(name: str) -> str:
    if re.match(FORMULA, name) and not is_number(name):
        name = f"'{name}"
    return _quoted(name) if re.search(r'[,;"\t\r\n]', name) else name


def _quoted(text: str) -> str:
    """Also for a semicolon, which the csv module would leave bare, and half the world splits on."""
    return '"' + text.replace('"', '""') + '"'


def _line(cells: list[str]) -> str:
    return ",".join(cells) + "\r\n"
