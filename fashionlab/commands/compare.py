"""Print and plot runs side by side, ranking only those that took the same test."""

from itertools import combinations
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from scipy.special import bdtr

from fashionlab import figures, runs, tables
from fashionlab.console import UserError, note, table
from fashionlab.paths import BASE_DIR, OUTPUT_DIR
from fashionlab.runs import Run

SIGNIFICANT = 0.05


def main(folders: list[Path]) -> None:
    by_test: dict[str, list[Run]] = {}
    named = dict.fromkeys(folder.resolve() for folder in folders)
    for run in map(runs.read, named) if named else _every_run():
        by_test.setdefault(run.record["data"]["test_fingerprint"], []).append(run)
    groups = [sorted(g, key=lambda r: -r.record["metrics"]["accuracy"]) for g in by_test.values()]

    if len(groups) > 1:
        print("These runs were tested on different data, so each test set is ranked on its own.\n")
    for group in groups:
        print(_test_set(group), table(_rows(group), left=2), *_remarks(group), "", sep="\n")
    figures.save(_plot(groups), OUTPUT_DIR / "comparison.png")
    print(f"Plot saved: {OUTPUT_DIR / 'comparison.png'}")


def _every_run() -> list[Run]:
    found = []
    for record in sorted(OUTPUT_DIR.rglob(runs.RECORD)):
        try:
            if not record.parent.name.startswith("."):  # a draft
                found.append(runs.read(record.parent))
        except UserError as error:
            note(f"Left out: {error}")
    if not found:
        raise UserError(f"no runs in {OUTPUT_DIR}. Train one, or name their folders.")
    return found


def paired_p(one: Run, other: Run) -> float:
    """McNemar's exact test: where just one run is right, could a coin have decided which?"""
    first, second = (run.predictions == run.arrays["labels"] for run in (one, other))
    wins, losses = int(np.sum(first & ~second)), int(np.sum(second & ~first))
    return min(2 * float(bdtr(min(wins, losses), wins + losses, 0.5)), 1)


def _name(run: Run) -> str:
    inside = run.folder.is_relative_to(BASE_DIR) and run.folder != BASE_DIR
    return str(run.folder.relative_to(BASE_DIR) if inside else run.folder)


def _test_set(group: list[Run]) -> str:
    data = group[0].record["data"]
    heading = f"Tested on {sum(data['test_counts']):,} images: {data['release']}"
    return f"{heading}\n{group[0].notice}".strip()


def _rows(group: list[Run]) -> tables.Rows:
    return [["Run", "Model", "Weights", "Test loss", "Accuracy", "95% interval", "Seconds"]] + [
        [
            _name(run),
            run.record["model"]["title"],
            f"{run.record['model']['parameters']:,}",
            tables.decimals(run.record["metrics"]["loss"]),
            f"{run.record['metrics']['accuracy']:.2%}",
            tables.interval(run),
            f"{run.record['times']['train_seconds']:.1f}",
        ]
        for run in group
    ]


def _remarks(group: list[Run]) -> list[str]:
    pairs = [(one, other, paired_p(one, other)) for one, other in combinations(group, 2)]
    remarks = [
        f"{_name(one)} and {_name(other)} differ within noise (paired test, p = {p:.2f})."
        for one, other, p in pairs
        if p >= SIGNIFICANT
    ]
    if len(remarks) < len(pairs):
        which = "other difference" if remarks else "difference"
        remarks.append(f"Every {which} is larger than chance explains (paired test, p < 0.05).")
    return remarks + [
        f"{_name(run)} has no comparable loss. {caveat}"
        for run in group
        if (caveat := run.record["model"]["caveat"])
    ]


def _plot(groups: list[list[Run]]) -> Figure:
    heights = [0.55 * len(group) + 1.15 for group in groups]
    subtitle = "Test accuracy with its 95% interval, and seconds of training"
    figure = figures.titled(9, sum(heights), "Which run is the most accurate?", subtitle)
    for place, group in enumerate(groups):
        chart = figures.axes(figure, 3, sum(heights[place + 1 :]) + 0.5, 4.4, 0.55 * len(group))
        for row, run in enumerate(group):
            metrics, seconds = run.record["metrics"], run.record["times"]["train_seconds"]
            chart.plot(metrics["interval"], [row, row], "|-", color=figures.BLUE)
            chart.plot(metrics["accuracy"], row, "o", color=figures.BLUE)
            text = f"{metrics['accuracy']:.2%}, {seconds:.1f} s"
            chart.text(1.03, row, text, va="center", transform=chart.get_yaxis_transform())
        names = [f"{run.record['model']['title']}\n{_name(run)[-32:]}" for run in group]
        chart.set_yticks(range(len(group)), names, parse_math=False)
        chart.set_ylim(len(group) - 0.5, -0.5)
        chart.set_title(_test_set(group), size=10)
        chart.xaxis.set_major_formatter(PercentFormatter(1))
        chart.locator_params("x", nbins=6)
        chart.grid(axis="x", alpha=0.3)
    return figure
