"""What all plots share: a title that asks a question, the colours, and turning into a PNG."""

import io
import warnings

from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from fashionlab.text import readable

# Blue against orange stays distinct under the common kinds of colour blindness.
BLUE, ORANGE, GREY = "#0b5fa5", "#c2410c", "#555555"
DPI = 120


class Plot(Figure):
    """A Figure that a notebook shows by itself, whether or not pyplot has been used."""

    def _repr_png_(self) -> bytes:
        return png(self)


def titled(width: float, height: float, question: str) -> Figure:
    figure = Plot((width, height), layout=ConstrainedLayoutEngine(h_pad=0.08, w_pad=0.06))
    figure.suptitle(question, size=14)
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


def png(figure: Figure, maker: str = "fashionlab") -> bytes:
    content = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a name in a script that the font lacks
        figure.savefig(
            content,
            format="png",
            dpi=DPI,
            metadata={"Software": maker},
            pil_kwargs={"compress_level": 3},
        )
    return content.getvalue()
