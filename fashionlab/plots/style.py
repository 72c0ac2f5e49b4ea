"""What all plots share: a title that asks a question, the colours, and turning into a file."""

import io
import warnings
from collections.abc import Sequence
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
    """The user's words, shortened. Matplotlib would read $...$ as a formula."""
    words = readable(text)
    if len(words) > most:
        words = f"{words[: most // 2]}…{words[len(words) - (most - 1) // 2 :]}"
    return words.replace("$", r"\$")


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
