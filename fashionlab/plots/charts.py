"""Charts of training and of a test."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from fashionlab.evaluation import Evaluation
from fashionlab.history import Candidate, Epoch
from fashionlab.plots.style import BLUE, GREY, ORANGE, add_footer, plain, titled

MOST_COUNTED = 30  # classes, beyond which a cell has no room for its count
MOST_CURVES = 10  # that can be told apart


def training_loss(history: list[Epoch]) -> Figure:
    epochs, losses = [row.epoch for row in history], [row.loss for row in history]
    if history[0].validation_loss is None:
        figure = titled(9, 5, "Is the loss falling?")
        chart = figure.subplots()
        _by_epoch(chart, epochs, losses, "Training loss")
        last = epochs[-1], losses[-1]
        chart.annotate(f"{losses[-1]:#.4g}", last, (0, 9), textcoords="offset points", ha="center")
    else:
        figure = titled(9, 5, "Does it also improve on held-out images?")
        left, right = figure.subplots(1, 2)
        _by_epoch(left, epochs, losses, "Loss")
        _by_epoch(right, epochs, [row.accuracy for row in history], "Accuracy")
        right.yaxis.set_major_formatter(PercentFormatter(1))
        held_losses = np.array([row.validation_loss for row in history])
        held_accuracies = np.array([row.validation_accuracy for row in history])
        kept = epochs[held_losses.argmin()]
        for chart, values in ((left, held_losses), (right, held_accuracies)):
            chart.plot(epochs, values, "s--", color=ORANGE, markersize=4, label="Validation")
            chart.axvline(kept, color=GREY, linestyle=":", label=f"Kept: epoch {kept}")
            chart.legend()
    if any(row.images for row in history):
        add_footer(figure, "Later epochs skip most learned images, so their loss is on hard ones.")
    return figure


def _by_epoch(chart: Axes, epochs: list[int], values: list[float], measure: str) -> None:
    chart.plot(epochs, values, "o-", color=BLUE, markersize=4, label="Training")
    chart.set(xlabel="Epoch", ylabel=measure)
    chart.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1, steps=[1, 2, 5]))
    chart.grid(alpha=0.3)


def confusion_matrix(evaluation: Evaluation) -> Figure:
    import seaborn  # takes half a second, which the other plots need not wait for

    shown = np.union1d(evaluation.labels, evaluation.predictions)
    counts = evaluation.confusion[np.ix_(shown, shown)]
    names = [plain(evaluation.class_names[label], 22) for label in shown]
    side = min(max(5 + 0.3 * len(shown), 6), 16)
    figure = titled(side, side, "Which classes are mistaken for which?")
    chart = figure.subplots()

    # Each has a colour scale of its own. On the diagonal's, the errors would all be nearly white.
    diagonal = np.eye(len(shown), dtype=bool)
    recall = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    errors = np.where(diagonal, 0, counts)
    both = {
        "ax": chart,
        "annot": counts if len(shown) <= MOST_COUNTED else False,
        "fmt": "d",
        "cbar": False,
        "xticklabels": False,
        "yticklabels": False,
    }
    lightest = min(recall[diagonal].min() - 0.15, 0.5)
    seaborn.heatmap(recall, mask=~diagonal, cmap="Blues", vmin=lightest, vmax=1, **both)
    if errors.any():
        shades = PowerNorm(0.5, vmin=0, vmax=errors.max())
        seaborn.heatmap(errors, mask=errors == 0, cmap="Oranges", norm=shades, **both)
    for count in chart.texts:
        count.set_in_layout(False)  # it lies inside its cell, so the layout need not measure it

    middles, size = np.arange(len(shown)) + 0.5, 10 if len(shown) <= 50 else 7
    slant = 40 if len(shown) <= MOST_COUNTED else 90
    chart.set_xticks(middles, names, size=size, rotation=slant, ha="right", rotation_mode="anchor")
    chart.set_yticks(middles, names, size=size)
    chart.set(xlabel="Predicted", ylabel="Actual")
    chart.spines[:].set(visible=True, color="0.8")
    add_footer(figure, "Diagonal: darker blue, more of that class found. Elsewhere: more errors.")
    return figure


def roc_curves(evaluation: Evaluation) -> Figure:
    figure = titled(9, 6.2, "How well is each class ranked above the rest?")
    charts = figure.subplot_mosaic([["whole", "corner"], ["key", "key"]], height_ratios=[5, 1])
    whole, corner, key = charts["whole"], charts["corner"], charts["key"]
    aucs = {label: evaluation.classes[label].auc or 0 for label in evaluation.curves}
    named = sorted(sorted(aucs, key=aucs.__getitem__)[:MOST_CURVES])  # the hardest
    lines, names = [], []
    for label, curve in evaluation.curves.items():
        for chart in (whole, corner):
            if label in named:
                place = named.index(label)
                (line,) = chart.plot(*curve, ("-", "--", "-.", ":")[place % 4], color=f"C{place}")
            else:
                chart.plot(*curve, color="0.8", linewidth=0.8, zorder=1)
        if label in named:
            lines.append(line)
            names.append(f" {plain(evaluation.class_names[label], 16)}: AUC {aucs[label]:.3f}")
    lines += whole.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
    key.legend(lines, [*names, " Guessing: AUC 0.5"], loc="center", ncols=3, frameon=False)
    key.set_axis_off()

    whole.fill_between([0, 0.2], 0.7, 1, color="0.93", zorder=0)
    whole.set_title("ROC curves", size=11)
    corner.set_title("The shaded corner, enlarged", size=11)
    corner.set(xlim=(-0.002, 0.2), ylim=(0.7, 1.003), xticks=np.linspace(0, 0.2, 5))
    for chart in (whole, corner):
        chart.set(xlabel="False positive rate", ylabel="True positive rate")
        chart.grid(alpha=0.3)
    if len(aucs) > MOST_CURVES:
        add_footer(figure, f"The {MOST_CURVES} lowest AUCs are named; the other classes are grey.")
    if len(aucs) < len(evaluation.class_names):
        add_footer(figure, "A class that is absent from the test, or alone in it, has no curve.")
    return figure


def sweep(candidates: list[Candidate]) -> Figure:
    question = "Which settings do best on the validation images?"
    figure = titled(9, 0.36 * len(candidates) + 1.8, question)
    chart = figure.subplots()
    results, losses = [], []
    for place, candidate in enumerate(candidates):
        if candidate.validation_loss is None:
            results.append("diverged")
            continue
        losses.append(candidate.validation_loss)
        results.append(f"loss {losses[-1]:#.4g}, accuracy {candidate.validation_accuracy:.2%}")
        if candidate.chosen:
            results[-1] += ", chosen"
            chart.plot(losses[-1], place, "D", color=ORANGE)
        else:
            chart.plot(losses[-1], place, "o", color=BLUE)
    _label_rows(chart, [plain(candidate) for candidate in candidates], results)
    chart.set_xlabel("Lowest validation loss (lower is better)")
    if max(losses) > 10 * min(losses) > 0:
        chart.set_xscale("log")
    return figure


class Standing(NamedTuple):
    """One run in a comparison."""

    name: str
    accuracy: float
    interval: tuple[float, float]
    remark: str


def comparison(groups: list[tuple[str, list[Standing]]]) -> Figure:
    """A panel for each group of runs that took the same test."""
    heights = [0.45 * len(standings) + 1.2 for _, standings in groups]
    figure = titled(9, sum(heights) + 0.7, "Which run is the most accurate?")
    charts = figure.subplots(len(groups), squeeze=False, height_ratios=heights)[:, 0]
    for chart, (test, standings) in zip(charts, groups, strict=True):
        for row, standing in enumerate(standings):
            chart.plot(standing.interval, [row, row], "|-", color=BLUE)
            chart.plot(standing.accuracy, row, "o", color=BLUE)
        results = [f"{standing.accuracy:.2%}{standing.remark}" for standing in standings]
        _label_rows(chart, [plain(standing.name, 70) for standing in standings], results)
        chart.set_title(plain(test), size=10)
        chart.set_xlabel("Test accuracy, with its 95% interval")
        chart.xaxis.set_major_formatter(PercentFormatter(1))
        chart.locator_params("x", nbins=6)
    return figure


def _label_rows(chart: Axes, names: list[str], results: list[str]) -> None:
    chart.set_yticks(range(len(names)), names)
    chart.secondary_yaxis("right").set_ticks(range(len(names)), results)
    chart.set_ylim(len(names) - 0.5, -0.5)
    chart.grid(alpha=0.3)
