"""What all pictures share: a title that asks a question, the colours, saving and showing."""

import io
import warnings
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fashionlab.console import note
from fashionlab.paths import is_marked, set_aside, write_whole
from fashionlab.runs import Run

# Blue against orange stays distinct under the common kinds of colour blindness.
BLUE, ORANGE, GREY = "#0b5fa5", "#c2410c", "#555555"
DPI = 120
HEADING = 0.95  # inches


def titled(width: float, height: float, question: str, subtitle: str, notice: str = "") -> Figure:
    """A figure with `height` inches free below its heading."""
    figure = Figure((width, height + HEADING), DPI)
    lines = [(question, 14, "black", 0.3), (subtitle, 10, GREY, 0.55), (notice, 9.5, ORANGE, 0.76)]
    for text, size, colour, down in lines:
        y = 1 - down / (height + HEADING)
        figure.text(0.5, y, text, size=size, color=colour, ha="center", parse_math=False)
    return figure


def of_run(run: Run, width: float, height: float, question: str) -> Figure:
    return titled(width, height, question, run.title, run.notice)


def axes(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    """Axes placed in inches. A layout engine would draw each figure twice."""
    across, up = figure.get_size_inches()
    return figure.add_axes((left / across, bottom / up, width / across, height / up))


def save(figure: Figure, path: Path, maker: str = "fashionlab") -> None:
    content = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a file name in a script that the font lacks
        figure.savefig(
            content,
            format="png",
            dpi=DPI,
            metadata={"Software": maker},
            pil_kwargs={"compress_level": 3},
        )
    if not is_marked(path, b"fashionlab"):
        set_aside(path)
    write_whole(path, content.getvalue())


def open_windows(paths: list[Path]) -> None:
    from matplotlib import pyplot

    if pyplot.get_backend().lower() == "agg":
        note("There is no display to open a window on.")
        return
    for path in paths:
        picture = pyplot.imread(path)
        window = pyplot.figure(path.name, (picture.shape[1] / DPI, picture.shape[0] / DPI))
        view = window.add_axes((0, 0, 1, 1))
        view.imshow(picture)
        view.set_axis_off()
    pyplot.show()
