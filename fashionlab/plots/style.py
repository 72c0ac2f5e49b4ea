"""What all plots share: a title that asks a question, the colours, and turning into a file."""

import io
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any
from unittest.mock import patch

from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text

from fashionlab.plots import fonts
from fashionlab.text import readable

# Blue against orange stays distinct under the common kinds of colour blindness.
BLUE, ORANGE, GREY = "#0b5fa5", "#c2410c", "#555555"
DPI = 120


class Plot(Figure):
    """A Figure that finds fonts for its words, and that a notebook shows by itself."""

    def savefig(self, *args: Any, **options: Any) -> None:
        for text in self.findobj(Text):
            if not text.get_text().isascii():
                families = filter(None, map(fonts.family_for, text.get_text()))
                text.set_fontfamily(list(dict.fromkeys([fonts.USUAL, *families])))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # in a file's name, which no font has
            # Left to itself, Matplotlib draws everything twice, the first time only to lay it out.
            if self.axes and (engine := self.get_layout_engine()):
                engine.execute(self)
            with patch.object(self, "get_layout_engine", lambda: None):
                super().savefig(*args, **options)

    def _repr_png_(self) -> bytes:
        return rendered(self)


def titled(width: float, height: float, question: str, class_names: Sequence[str] = ()) -> Figure:
    figure = Plot((width, height), DPI, layout=ConstrainedLayoutEngine(h_pad=0.08, w_pad=0.06))
    figure.suptitle(question, size=14)
    if fonts.legible(class_names) != list(class_names):
        add_footer(figure, fonts.NO_FONT)
    return figure


def plain(text: object, most: int = 200) -> str:
    """The user's words, cut to about `most` letters' width. Matplotlib reads $...$ as a formula."""
    words = readable(text)
    kept, short = min(len(words), most), words
    while _width(short) > most:
        kept -= 1
        short = f"{words[: (kept + 1) // 2]}…{words[len(words) - kept // 2 :]}"
    return re.sub(r"\\?\$", r"\\$", short)


def _width(words: str) -> float:
    """In small Latin letters. Japanese ones are nearly twice as wide, and Cyrillic ones wider."""
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in words)
    return len(words) + 0.6 * wide + 0.2 * sum(not x.isascii() or x.isupper() for x in words)


def distinct(names: Sequence[str], most: int) -> list[str]:
    """Shortened, and still different from one another."""
    short = [plain(name, most) for name in names]
    for text in [text for text, times in Counter(short).items() if times > 1]:
        alike = [at for at, each in enumerate(short) if each == text]
        columns = enumerate(zip_longest(*(names[at] for at in alike)))
        start = max(next((at for at, letters in columns if len(set(letters)) > 1), 0) - 1, 0)
        for at in alike:  # from just before they differ
            ends = range(start + most, start, -1)
            parts = (f"…{names[at][start:end]}{'…' * (end < len(names[at]))}" for end in ends)
            short[at] = plain(next((part for part in parts if _width(part) <= most), "…"))
    return [
        s if short.count(s) == 1 else plain(f"{at} {names[at]}", most) for at, s in enumerate(short)
    ]


def class_labels(class_names: Sequence[str], most: int) -> list[str]:
    return distinct(fonts.legible(class_names), most)


def add_footer(figure: Figure, text: str) -> None:
    """Add a line below the plot."""
    if text:
        lines = f"{figure.get_supxlabel()}\n{plain(text, 400)}".strip()
        figure.supxlabel(lines, size=9, color=GREY)
        if figure.get_layout_engine() is None:
            figure.set_layout_engine("tight")  # makes room for it


def rendered(figure: Figure, caption: str = "", kind: str = "png") -> bytes:
    """A file's content. A PNG says that we made it, so that it is never taken for a photograph."""
    add_footer(figure, caption)
    content = io.BytesIO()
    png: Any = {"metadata": {"Software": "fashionlab"}, "pil_kwargs": {"compress_level": 1}}
    figure.savefig(content, format=kind, dpi=DPI, **(png if kind == "png" else {}))
    return content.getvalue()
