"""Charts for choosing among settings, amounts of data and runs."""

from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from fashionlab.evaluation import wilson_interval
from fashionlab.plots.charts import LINES, by_epoch
from fashionlab.plots.style import BLUE, ORANGE, add_footer, plain, titled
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
    names = [
        f"{plain(each.name, 28)}\nlr {each.lr:g}, decay {each.weight_decay:g}"
        for each in candidates
    ]
    _label_rows(chart, [name.strip() for name in names], results)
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
    accuracy: float
    interval: tuple[float, float]
    seeds: list[float]  # the accuracy with each
    result: str


def comparison(panels: list[tuple[str, str, list[RunRow]]]) -> Figure:
    """Each panel has a title, what it measures, and the rows that took one test."""
    heights = [0.45 * len(standings) + 1.2 for *_, standings in panels]
    figure = titled(9, sum(heights) + 0.7, "Which run is the most accurate?")
    charts = figure.subplots(len(panels), squeeze=False, height_ratios=heights)[:, 0]
    for chart, (title, measure, standings) in zip(charts, panels, strict=True):
        for row, standing in enumerate(standings):
            chart.plot(standing.interval, [row, row], "|-", color=BLUE)
            if len(standing.seeds) > 1:
                spread = min(standing.seeds), max(standing.seeds)
                chart.plot(spread, [row, row], color=ORANGE, linewidth=7, solid_capstyle="butt")
            chart.plot(standing.accuracy, row, "o", color=BLUE)
        names = [plain(standing.name, 70) for standing in standings]
        _label_rows(chart, names, [standing.result for standing in standings])
        chart.set_title(plain(title), size=10)
        chart.set_xlabel(f"{measure} accuracy, with its 95% interval")
        chart.xaxis.set_major_formatter(PercentFormatter(1))
        chart.locator_params("x", nbins=6)
    if any(len(standing.seeds) > 1 for *_, standings in panels for standing in standings):
        add_footer(figure, "A thick bar runs from the worst seed to the best.")
    return figure


def overlaid_curves(histories: dict[str, list[Epoch]]) -> Figure:
    measures = {"loss": "Training loss", "accuracy": "Training accuracy"}
    if all(history[0].validation_loss is not None for history in histories.values()):
        measures = {"loss": "Training loss", "validation_accuracy": "Validation accuracy"}
    figure = titled(9, 5, "How did each run learn?")
    charts = figure.subplots(1, 2)
    for chart, (measure, title) in zip(charts, measures.items(), strict=True):
        for place, (name, history) in enumerate(histories.items()):
            style = f"{'os^vD'[place % 5]}{LINES[place % 4]}"
            by_epoch(chart, history, measure, style, f"C{place}", f" {plain(name, 34)}")
        chart.set_ylabel(title)
    charts[0].legend(fontsize=9)
    add_footer(
        figure, "Losses of different kinds, such as a smoothed one, lie at different heights."
    )
    return figure


def _label_rows(chart: Axes, names: list[str], results: list[str]) -> None:
    chart.set_yticks(range(len(names)), names)
    chart.secondary_yaxis("right").set_ticks(range(len(names)), results)
    chart.set_ylim(len(names) - 0.5, -0.5)
    chart.grid(alpha=0.3)
