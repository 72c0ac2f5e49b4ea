"""Charts of a run's metrics."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from fashionlab import tables
from fashionlab.classes import CLASS_NAMES, CLASSES
from fashionlab.figures import BLUE, GREY, ORANGE, axes, of_run
from fashionlab.runs import Run


def training_loss(run: Run) -> Figure:
    history, best = run.record["history"], run.record["best_epoch"]
    validated = "validation_loss" in history[0]
    question = "Does it also improve on held-out images?" if validated else "Is the loss falling?"
    figure = of_run(run, 9, 4.2, question)
    epochs = [row["epoch"] for row in history]
    panels = [("loss", 0.85, 3.5), ("accuracy", 5.3, 3.5)] if validated else [("loss", 0.85, 7.8)]
    for measure, left, width in panels:
        chart = axes(figure, left, 0.6, width, 3.55)
        values = [row[measure] for row in history]
        chart.plot(epochs, values, "o-", color=BLUE, markersize=4, label="Training")
        if validated:
            held = [row[f"validation_{measure}"] for row in history]
            chart.plot(epochs, held, "s--", color=ORANGE, markersize=4, label="Validation")
            chart.axvline(best, color=GREY, linestyle=":", label=f"Kept: epoch {best}")
            chart.legend()
        else:
            last = epochs[-1], values[-1]
            chart.annotate(f"{last[1]:#.4g}", last, (0, 9), textcoords="offset points", ha="center")
        if measure == "accuracy":
            chart.yaxis.set_major_formatter(PercentFormatter(1))
        chart.set(xlabel="Epoch", ylabel=measure.title() if validated else "Training loss")
        chart.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1, steps=[1, 2, 5]))
        chart.grid(alpha=0.3)
    return figure


def confusion_matrix(run: Run) -> Figure:
    counts = np.array(run.record["metrics"]["confusion"])
    figure = of_run(run, 8, 7.1, "Which classes are mistaken for which?")
    chart = axes(figure, 1.45, 1.25, 6.2, 5.8)
    # Errors get a colour scale of their own. On the diagonal's, they would all be nearly white.
    right = np.eye(CLASSES, dtype=bool)
    errors = np.where(right, 0, counts)
    heat = np.sqrt(errors / max(errors.max(), 1))
    colours = colormaps["Oranges"](heat)
    colours[errors == 0] = (1, 1, 1, 1)
    colours[right] = (0.82, 0.89, 0.96, 1)
    chart.imshow(colours, aspect="auto", interpolation="nearest")
    for actual, predicted in np.argwhere((counts > 0) | right):
        chart.text(
            predicted,
            actual,
            str(counts[actual, predicted]),
            ha="center",
            va="center",
            color="white" if heat[actual, predicted] > 0.65 else "black",
            weight="bold" if actual == predicted else "normal",
        )
    chart.set_xticks(range(CLASSES), CLASS_NAMES, rotation=40, ha="right", rotation_mode="anchor")
    chart.set_yticks(range(CLASSES), CLASS_NAMES)
    chart.set(xlabel="Predicted (the diagonal is right; darker means more errors)", ylabel="Actual")
    return figure


def roc_curves(run: Run, curves: dict[int, tuple[Any, Any]]) -> Figure:
    figure = of_run(run, 9.6, 5.7, "How well is each class ranked above the rest?")
    whole, corner = axes(figure, 0.75, 1.75, 3.7, 3.7), axes(figure, 5.3, 1.75, 4.05, 3.7)
    for label, curve in curves.items():
        name = f"{CLASS_NAMES[label]}: AUC {run.record['metrics']['classes'][label]['auc']:.3f}"
        style = ("-", "--", "-.", ":")[label % 4]
        whole.plot(*curve, style, color=f"C{label}", label=name)
        corner.plot(*curve, style, color=f"C{label}")
    whole.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, label="Guessing: AUC 0.5")
    whole.fill_between([0, 0.2], 0.7, 1, color="0.9")
    whole.set_title("ROC curves", size=11)
    corner.set_title("The shaded corner, enlarged", size=11)
    corner.set(xlim=(-0.002, 0.2), ylim=(0.7, 1.003), xticks=np.linspace(0, 0.2, 5))
    for chart in (whole, corner):
        chart.set(xlabel="False positive rate", ylabel="True positive rate")
        chart.grid(alpha=0.3)
    figure.legend(loc="lower center", bbox_to_anchor=(0.5, 0.045), ncols=4, frameon=False)
    figure.text(0.5, 0.012, tables.skipped(run), ha="center", color=ORANGE, size=8, wrap=True)
    return figure


def sweep(run: Run) -> Figure:
    trials = run.record["sweep"]
    height = 0.36 * len(trials) + 0.2
    figure = of_run(run, 9, height + 0.7, "Which settings do best on the validation images?")
    chart = axes(figure, 2.4, 0.6, 4, height)
    for place, (trial, row) in enumerate(zip(trials, tables.sweep(run)[1:], strict=True)):
        colour = ORANGE if trial["chosen"] else BLUE
        if not trial["diverged"]:
            chart.plot(trial["validation_loss"], place, "D" if trial["chosen"] else "o", c=colour)
        text = row[5] if trial["diverged"] else f"{row[3]}, {row[4]} right  {row[5]}"
        chart.text(1.03, place, text, va="center", transform=chart.get_yaxis_transform())
    names = [f"lr {trial['lr']:g}, decay {trial['weight_decay']:g}" for trial in trials]
    chart.set_yticks(range(len(trials)), names)
    chart.set(ylim=(len(trials) - 0.5, -0.5), xlabel="Lowest validation loss (lower is better)")
    losses = [trial["validation_loss"] for trial in trials if not trial["diverged"]]
    if max(losses) > 10 * min(losses) > 0:
        chart.set_xscale("log")
    chart.grid(alpha=0.3)
    return figure
