"""Print and plot runs side by side."""

from pathlib import Path
from statistics import fmean

from fashionlab.evaluation import wilson_interval
from fashionlab.paths import OUTPUT_DIR, write_replaceable
from fashionlab.plots import comparisons, style
from fashionlab.runs.comparing import Comparison, by_test_set
from fashionlab.runs.folder import runs_under
from fashionlab.text import table


def main(folders: list[Path]) -> None:
    found = by_test_set(runs_under(folders or [OUTPUT_DIR]))
    if len(found) > 1:
        print("These runs were tested on different data, so each test set is ranked on its own.\n")
    for comparison in found:
        parts = [
            comparison.heading,
            comparison.runs[0].record.notice,
            table(comparison.results(), left=2),
        ]
        print("\n".join(filter(None, parts + comparison.remarks())), end="\n\n")
        if differences := comparison.differences():
            print(table(differences), end="\n\n")
    save_plot(found, OUTPUT_DIR)


def save_plot(found: list[Comparison], folder: Path) -> bytes:
    panels = [
        (c.heading, "Validation" if c.on_validation else "Test", _standings(c)) for c in found
    ]
    content = style.rendered(comparisons.comparison(panels))
    write_replaceable(folder / "comparison.png", content)
    print(f"Plot saved: {folder / 'comparison.png'}")
    return content


def _standings(comparison: Comparison) -> list[comparisons.RunRow]:
    standings, on_validation = [], comparison.on_validation
    for group in comparison.seed_groups:
        seeds = group.accuracies(on_validation) or [float("nan")]
        interval = wilson_interval(fmean(seeds), group.trials(on_validation))
        name = f"{group.record.model.title[:32]}\n{group.name[-32:]}"
        result = group.figure(on_validation)
        standings.append(comparisons.RunRow(name, fmean(seeds), interval, seeds, result))
    return standings
