"""Charts of training and of a test."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from fashionlab.evaluation import Evaluation
from fashionlab.plots.style import BLUE, GREY, ORANGE, add_footer, class_labels, titled
from fashionlab.text import count
from fashionlab.training.history import Epoch

MOST_COUNTED = 30  # classes, beyond which a cell has no room for its count
MOST_CURVES = 10  # that can be told apart
LINES = ("-", "--", "-.", ":")


def training_loss(history: list[Epoch]) -> Figure:
    if not history or history[0].validation_loss is None:
        figure = titled(9, 5, "Is the loss falling?")
        chart = figure.subplots()
        by_epoch(chart, history, "loss", "o-", BLUE)
        chart.set_ylabel("Training loss")
        if history and (loss := history[-1].loss) is not None:
            last = history[-1].epoch, loss
            chart.annotate(f"{loss:#.4g}", last, (0, 9), textcoords="offset points", ha="center")
    else:
        figure = titled(9, 5, "Does it also improve on held-out images?")
        kept = min(history, key=lambda row: row.validation_loss or 0).epoch
        for chart, measure in zip(figure.subplots(1, 2), ("loss", "accuracy"), strict=True):
            by_epoch(chart, history, measure, "o-", BLUE, "Training")
            by_epoch(chart, history, f"validation_{measure}", "s--", ORANGE, "Validation")
            chart.axvline(kept, color=GREY, linestyle=":", label=f"Lowest loss: epoch {kept}")
            chart.set_ylabel(measure.title())
            chart.legend()
    if all(row.loss is None for row in history):
        add_footer(figure, "The loop reported no losses: that takes log.batch and log.epoch.")
    elif any(row.images and not row.stands_for_all for row in history):
        add_footer(
            figure, "Epochs skip most learned images, so the training figures are on hard ones."
        )
    return figure


def by_epoch(
    chart: Axes, history: list[Epoch], measure: str, style: str, colour: str, name: str = ""
) -> None:
    values = np.array([getattr(row, measure) for row in history], float)
    chart.plot([row.epoch for row in history], values, style, color=colour, ms=4, label=name)
    chart.set_xlabel("Epoch")
    chart.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1, steps=[1, 2, 5]))
    if measure.endswith("accuracy"):
        chart.yaxis.set_major_formatter(PercentFormatter(1))
    chart.grid(alpha=0.3)


def confusion_matrix(evaluation: Evaluation) -> Figure:
    import seaborn  # slow to import, and no other plot needs it

    shown = np.union1d(evaluation.labels, evaluation.predictions)
    if not len(shown):
        return titled(6, 1, "No picture could be tested.")
    counts, every = (
        evaluation.confusion[np.ix_(shown, shown)],
        class_labels(evaluation.class_names, 24),
    )
    names = [every[label] for label in shown]
    side = min(max(5 + 0.3 * len(shown), 6), 16)
    figure = titled(side, side, "Which classes are mistaken for which?", evaluation.class_names)
    chart = figure.subplots()

    # Each has a colour scale of its own. On the diagonal's, the errors would all be nearly white.
    diagonal = np.eye(len(shown), dtype=bool)
    recall = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-9)
    texts = np.array([[count(cell).replace(",", "") for cell in row] for row in counts])
    options: dict[str, Any] = {
        "annot": texts if len(shown) <= MOST_COUNTED else False,
        "fmt": "",
        "cbar": False,
    }
    options |= {
        "ax": chart,
        "xticklabels": False,
        "yticklabels": False,
        "annot_kws": {"in_layout": False},
    }
    lightest = min(recall.diagonal().min() - 0.15, 0.5)
    seaborn.heatmap(recall, mask=~diagonal, cmap="Blues", vmin=lightest, vmax=1, **options)
    if (errors := np.where(diagonal, 0, counts)).any():
        seaborn.heatmap(np.sqrt(errors), mask=errors == 0, cmap="Oranges", vmin=0, **options)

    middles, size = np.arange(len(shown)) + 0.5, 10 if len(shown) <= 50 else 7
    slant = 40 if len(shown) <= MOST_COUNTED else 90
    chart.set_xticks(middles, names, size=size, rotation=slant, ha="right", rotation_mode="anchor")
    chart.set_yticks(middles, names, size=size, rotation=0)
    chart.set(xlabel="Predicted", ylabel="Actual")
    chart.spines[:].set(visible=True, color="0.8")
    add_footer(figure, "Diagonal: darker blue is higher recall. Elsewhere: darker is more errors.")
    return figure


def roc_curves(evaluation: Evaluation) -> Figure:
    figure = titled(9, 6.2, "How well is each class ranked above the rest?", evaluation.class_names)
    charts = figure.subplot_mosaic([["whole", "corner"], ["key", "key"]], height_ratios=[5, 1])
    whole, corner, key = charts["whole"], charts["corner"], charts["key"]
    aucs = {label: evaluation.classes[label].auc or 0 for label in evaluation.curves}
    named = sorted(sorted(aucs, key=aucs.__getitem__)[:MOST_CURVES])  # the hardest
    lines, names, every = [], [], class_labels(evaluation.class_names, 20)
    for label, curve in evaluation.curves.items():
        for chart in (whole, corner):
            if label in named:
                place = named.index(label)
                (line,) = chart.plot(*curve, LINES[place % 4], color=f"C{place}")
            else:
                chart.plot(*curve, color="0.8", linewidth=0.8, zorder=1)
        if label in named:
            lines.append(line)
            names.append(f" {every[label]}: AUC {aucs[label]:.3f}")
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
