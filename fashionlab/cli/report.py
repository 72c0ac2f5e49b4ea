"""Write a run up, or several side by side, as one HTML page that needs no other file."""

import base64
from pathlib import Path
from typing import Any

import jinja2

from fashionlab import text
from fashionlab.cli import notes
from fashionlab.errors import UserError
from fashionlab.paths import BASE_DIR, OUTPUT_DIR, RECORD, write_replaceable
from fashionlab.runs import reporting
from fashionlab.runs.folder import REPORT, Run, is_report, runs_under
from fashionlab.runs.record import OWN_SCALING

NOTES = "notes.md"


def main(folders: list[Path]) -> None:
    tops = [folder.resolve() for folder in folders or [OUTPUT_DIR]]
    runs = runs_under(tops)
    if len(runs) == 1:
        _one(runs[0], has_notes=True)
        return
    # The notes in a folder of several runs are about their comparison, even if it is a run too.
    shared = [top for top in tops if [r.folder for r in _inside(runs, top)] != [top]]
    if _inside(runs, OUTPUT_DIR) == runs and not (OUTPUT_DIR / RECORD).exists():
        shared.append(OUTPUT_DIR)
    for run in runs:
        if [run.folder] == tops:
            _one(run, has_notes=False)
    _several(runs, list(dict.fromkeys(shared)))


def _inside(runs: list[Run], folder: Path) -> list[Run]:
    return [run for run in runs if run.folder.is_relative_to(folder)]


def _one(run: Run, has_notes: bool) -> None:
    record = run.record
    files = [run.folder / name for name in record.files if name.endswith(".png")]
    plots = {file.stem: file.read_bytes() for file in files if file.is_file()}
    own = [notes.read(run.folder / NOTES, "the run")] if has_notes else []
    is_own = record.input.scaling == OWN_SCALING
    _write(
        run.folder / REPORT, [run], notes=own, record=record, plots=plots, has_own_scaling=is_own
    )


def _several(runs: list[Run], shared: list[Path]) -> None:
    from fashionlab.cli import compare  # Matplotlib is slow to import
    from fashionlab.plots import comparisons, style
    from fashionlab.runs.comparing import by_test_set

    found = by_test_set(runs)
    plots = {"comparison": compare.save_plot(found, OUTPUT_DIR)}
    for at, comparison in enumerate(found):
        histories = {g.name: g.record.history for g in comparison.seed_groups if g.record.history}
        if histories:
            figure = comparisons.curves(histories, "How did each run learn?")
            plots[f"curves{at}"] = style.rendered(figure)
    _write(
        OUTPUT_DIR / "comparison.html",
        runs,
        notes=[notes.read(folder / NOTES, "the comparison") for folder in shared],
        run_notes={
            r.name: notes.read(r.folder / NOTES, r.name) for r in runs if r.folder not in shared
        },
        comparisons=found,
        plots=plots,
        notices=dict.fromkeys(run.record.notice for run in runs if run.record.notice),
    )


def _write(target: Path, runs: list[Run], **facts: Any) -> None:
    if target.exists() and not is_report(target):
        raise UserError(f"{target} exists, and report did not write it. Move it away first.")
    private = [BASE_DIR, *(p for run in runs for p in (run.folder, run.record.data.folder))]

    def without_paths(value: object) -> object:
        return text.without_paths(value, private) if type(value) is str else value

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=without_paths,
    )
    templates.filters["base64"] = lambda content: base64.b64encode(content).decode()
    page = templates.get_template(target.name).render(reporting=reporting, text=text, **facts)
    write_replaceable(target, page.encode("utf-8", "replace"))
    print(f"Report saved: {target}")
