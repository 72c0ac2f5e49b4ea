"""Charts for choosing among settings, amounts of data and runs."""

import math
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from fashionlab.intervals import wilson_interval
from fashionlab.plots.charts import LINES, by_epoch
from fashionlab.plots.style import BLUE, ORANGE, add_footer, distinct, plain, titled
from fashionlab.training.history import Candidate, Epoch


def sweep(candidates: list[Candidate]) -> Figure:
    if candidates[0].images:
        return _by_size(candidates)
    question = "Which settings do best on the validation images?"
    figure = titled(9, 0.55 * len(candidates) + 1.8, question)
    chart = figure.subplots()
    results, losses = [], []
    for place, candidate in enumerate(candidates):
        if candidate.validation_loss is None:
            results.append("diverged")
            continue
        losses.append(candidate.validation_loss)
        chosen, mark, colour = (", chosen", "D", ORANGE) if candidate.chosen else ("", "o", BLUE)
        results.append(
            f"loss {losses[-1]:#.4g}{chosen}\naccuracy {candidate.validation_accuracy:.1%}"
        )
        chart.plot(losses[-1], place, mark, color=colour)
    _label_rows(chart, distinct(list(map(str, candidates)), 44), results)
    chart.set_xlabel("Lowest validation loss (lower is better)")
    if max(losses) > 10 * min(losses) > 0:
        chart.set_xscale("log")
    return figure


def _by_size(candidates: list[Candidate]) -> Figure:
    figure = titled(9, 5, "Would more data help?")
    chart = figure.subplots()
    lines: dict[str, list[tuple[int, float, float, float]]] = {}
    for each in candidates:
        if each.images and (accuracy := each.validation_accuracy) is not None:
            interval = wilson_interval(accuracy, each.validation_groups or 0)
            lines.setdefault(each.settings, []).append((each.images, accuracy, *interval))
    for place, (name, points) in enumerate(lines.items()):
        sizes, accuracies, lows, highs = zip(*sorted(points), strict=True)
        chart.plot(sizes, accuracies, f"o{LINES[place % 4]}", color=f"C{place}", label=plain(name))
        chart.fill_between(sizes, lows, highs, color=f"C{place}", alpha=0.15, linewidth=0)
    chart.set(xscale="log", xlabel="Training images", ylabel="Validation accuracy")
    ticks = sorted({each.images or 0 for each in candidates})
    chart.set_xticks(ticks, [f"{size:,}" for size in ticks])
    chart.minorticks_off()
    chart.yaxis.set_major_formatter(PercentFormatter(1))
    chart.grid(alpha=0.3)
    chart.legend(loc="lower right")
    add_footer(
        figure, "If the line still climbs at its right end, yes. The band is a 95% interval."
    )
    return figure


class RunRow(NamedTuple):
    """One row of a comparison: a run, or runs that differ only in seed."""

    name: str
    model: str
    accuracy: float
    interval: tuple[float, float]
    seeds: list[float]  # the accuracy with each
    result: str


def comparison(panels: list[tuple[str, str, list[RunRow]]]) -> Figure:
    """Each panel has a title, what it measures, and the rows that took one test."""
    heights = [0.45 * len(runs) + 1.2 for *_, runs in panels]
    figure = titled(9, sum(heights) + 0.7, "How accurate is each run?")
    charts = figure.subplots(len(panels), squeeze=False, height_ratios=heights)[:, 0]
    for chart, (title, measure, runs) in zip(charts, panels, strict=True):
        for row, run in enumerate(runs):
            chart.plot(run.interval, [row, row], "|-", color=BLUE)
            if len(run.seeds) > 1:
                ends = min(run.seeds), max(run.seeds)
                chart.plot(ends, [row, row], color=ORANGE, linewidth=7, solid_capstyle="butt")
            chart.plot(run.accuracy, row, "o", color=BLUE)
        names = distinct([run.name for run in runs], 36)
        names = [f"{name}\n{plain(each.model, 36)}" for name, each in zip(names, runs, strict=True)]
        _label_rows(chart, names, [run.result for run in runs])
        chart.set_title(plain(title), size=10)
        chart.set_xlabel(f"{measure} accuracy, with its 95% interval")
        chart.xaxis.set_major_formatter(PercentFormatter(1))
        chart.locator_params("x", nbins=6)
    if any(len(run.seeds) > 1 for *_, runs in panels for run in runs):
        add_footer(figure, "A thick bar runs from the worst seed to the best.")
    return figure


def sweep_curves(candidates: list[Candidate]) -> Figure:
    histories = {str(each): each.history for each in candidates if each.history}
    return curves(histories, "How did each candidate learn?")


def curves(histories: dict[str, list[Epoch]], question: str) -> Figure:
    """Training on the left and validation on the right, on the same scales."""
    has_validation = any(h[0].validation_loss is not None for h in histories.values())
    measures: list[Any] = [["loss", "validation_loss"], ["accuracy", "validation_accuracy"]]
    measures = measures if has_validation else [["loss", "accuracy"]]
    key_height = 0.25 * math.ceil(len(histories) / 2)
    figure = titled(9, 3.2 * len(measures) + key_height + 1.2, question)
    heights = [3.2] * len(measures) + [key_height]
    charts = figure.subplot_mosaic([*measures, ["key", "key"]], height_ratios=heights)
    key = charts.pop("key")
    for measure, chart in charts.items():
        for place, history in enumerate(histories.values()):
            by_epoch(
                chart, history, measure, f"{'os^vD'[place % 5]}{LINES[place % 4]}", f"C{place}"
            )
        chart.set_ylabel(
            measure.replace("_", " ").capitalize() if "_" in measure else f"Training {measure}"
        )
        if measure.startswith("validation_"):
            chart.sharey(charts[measure.removeprefix("validation_")])
            chart.autoscale()
    names = [f" {name}" for name in distinct(list(histories), 48)]
    key.legend(charts["loss"].lines, names, loc="center", ncols=2, frameon=False, fontsize=9)
    key.set_axis_off()
    if has_validation:
        add_footer(figure, "Overfitting: the training loss falls while the validation loss rises.")
    return figure


def _label_rows(chart: Axes, names: list[str], results: list[str]) -> None:
    chart.set_yticks(range(len(names)), names)
    chart.secondary_yaxis("right").set_ticks(range(len(names)), results)
    chart.set_ylim(len(names) - 0.5, -0.5)
    chart.grid(alpha=0.3)
