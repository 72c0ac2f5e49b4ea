"""Print and plot runs side by side."""

from pathlib import Path
from statistics import fmean

from fashionlab.evaluation import wilson_interval
from fashionlab.paths import OUTPUT_DIR, write_replaceable
from fashionlab.plots import choosing, style
from fashionlab.runs.comparing import Contest, contests
from fashionlab.runs.folder import runs_under
from fashionlab.text import table


def main(folders: list[Path]) -> None:
    found = contests(runs_under(folders or [OUTPUT_DIR]))
    if len(found) > 1:
        print("These runs were tested on different data, so each test set is ranked on its own.\n")
    for contest in found:
        parts = [contest.heading, contest.runs[0].record.notice, table(contest.results(), left=2)]
        print("\n".join(filter(None, parts + contest.remarks())), end="\n\n")
        if differences := contest.differences():
            print(table(differences), end="\n\n")
    save_plot(found, OUTPUT_DIR)


def save_plot(found: list[Contest], folder: Path) -> bytes:
    panels = [
        (c.heading, "Validation" if c.on_validation else "Test", _standings(c)) for c in found
    ]
    content = style.rendered(choosing.comparison(panels))
    write_replaceable(folder / "comparison.png", content)
    print(f"Plot saved: {folder / 'comparison.png'}")
    return content


def _standings(contest: Contest) -> list[choosing.Standing]:
    standings, on_validation = [], contest.on_validation
    for family in contest.families:
        seeds = family.accuracies(on_validation) or [float("nan")]
        interval = wilson_interval(fmean(seeds), family.trials(on_validation))
        name = f"{family.record.model.title[:32]}\n{family.name[-32:]}"
        result = family.figure(on_validation)
        standings.append(choosing.Standing(name, fmean(seeds), interval, seeds, result))
    return standings
