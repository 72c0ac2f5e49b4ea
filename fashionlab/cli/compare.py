"""Print and plot runs side by side."""

from pathlib import Path
from statistics import fmean

from fashionlab.paths import OUTPUT_DIR, write_replaceable
from fashionlab.plots import comparisons, style
from fashionlab.runs.comparing import Comparison, by_test_set
from fashionlab.runs.folder import runs_under
from fashionlab.text import table


def main(folders: list[Path]) -> None:
    found = by_test_set(runs_under(folders or [OUTPUT_DIR]))
    if len(found) > 1:
        print("These runs were tested on different data, so each test set stands on its own.\n")
    for comparison in found:
        tables = (comparison.results(), 1), (comparison.differences(), 1), (comparison.models(), 2)
        parts = [
            f"{comparison.heading}\n{comparison.first.record.notice}".strip(),
            *(table(cells, left) for cells, left in (*tables, (comparison.setups(), 2)) if cells),
            *comparison.code_differences(),
            "\n".join(comparison.remarks()),
        ]
        print("\n\n".join(filter(None, parts)), end="\n\n")
    save_plot(found, OUTPUT_DIR)


def save_plot(found: list[Comparison], folder: Path) -> bytes:
    panels = [(c.heading, "Validation" if c.on_validation else "Test", _rows(c)) for c in found]
    content = style.rendered(comparisons.comparison(panels))
    write_replaceable(folder / "comparison.png", content)
    print(f"Plot saved: {folder / 'comparison.png'}")
    return content


def _rows(comparison: Comparison) -> list[comparisons.RunRow]:
    rows, on_validation = [], comparison.on_validation
    for group in comparison.seed_groups:
        seeds = group.accuracies(on_validation) or [float("nan")]
        figures = fmean(seeds), group.interval(on_validation), seeds, group.figure(on_validation)
        rows.append(comparisons.RunRow(group.name, group.record.model.title, *figures))
    return rows
