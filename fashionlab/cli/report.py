"""Write a run up, or several side by side, as one HTML page that needs no other file."""

import base64
import os
from pathlib import Path
from typing import Any

import jinja2
from markdown_it import MarkdownIt

from fashionlab import text
from fashionlab.errors import UserError
from fashionlab.paths import OUTPUT_DIR, write_replaceable
from fashionlab.runs import reporting
from fashionlab.runs.folder import REPORT, Run, is_report, runs_under
from fashionlab.runs.record import OWN_SCALING

NOTES = "notes.md"
LONGEST_NOTES = 1_000_000  # bytes


def main(folders: list[Path]) -> None:
    tops = [folder.resolve() for folder in folders or [OUTPUT_DIR]]
    runs = runs_under(tops)
    if len(runs) == 1 or (len(tops) == 1 and tops[0] in [run.folder for run in runs]):
        _one(next((run for run in runs if run.folder == tops[0]), runs[0]), tops[0])
    if len(runs) > 1:
        _several(runs, tops)


def _one(run: Run, top: Path) -> None:
    record = run.record
    files = [run.folder / name for name in record.files if name.endswith(".png")]
    plots = {file.stem: file.read_bytes() for file in files if file.is_file()}
    is_own = record.input.scaling == OWN_SCALING
    _write(
        run.folder / REPORT, [top, run.folder], record=record, plots=plots, has_own_scaling=is_own
    )


def _several(runs: list[Run], tops: list[Path]) -> None:
    from fashionlab.cli import compare  # Matplotlib is slow to import
    from fashionlab.plots import comparisons, style
    from fashionlab.runs.comparing import by_test_set

    found = by_test_set(runs)
    plots = {"comparison": compare.save_plot(found, OUTPUT_DIR)}
    for at, comparison in enumerate(found):
        histories = {f.name: f.record.history for f in comparison.seed_groups if f.record.history}
        if histories:
            plots[f"curves{at}"] = style.rendered(comparisons.overlaid_curves(histories))
    places = [Path(os.path.commonpath(tops)), *tops, *(run.folder for run in runs)]
    notices = dict.fromkeys(run.record.notice for run in runs if run.record.notice)
    _write(OUTPUT_DIR / "comparison.html", places, comparisons=found, plots=plots, notices=notices)


def _write(target: Path, places: list[Path], **facts: Any) -> None:
    if target.exists() and not is_report(target):
        raise UserError(f"{target} exists, and report did not write it. Move it away first.")
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    templates = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    templates.filters["base64"] = lambda content: base64.b64encode(content).decode()
    notes = [_notes(place / NOTES) for place in dict.fromkeys(places) if (place / NOTES).is_file()]
    page = templates.get_template(target.name).render(
        reporting=reporting, text=text, notes=notes, **facts
    )
    write_replaceable(target, page.encode("utf-8", "replace"))
    print(f"Report saved: {target}")


def _notes(path: Path) -> str:
    """Markdown as HTML. Its own HTML stays text, and it loads nothing."""
    if path.stat().st_size > LONGEST_NOTES:
        raise UserError(f"{path} is over 1 MB, the limit.")
    markdown = MarkdownIt("commonmark", {"html": False}).enable("table").disable("image")
    return str(markdown.render(text.decoded(path.read_bytes(), path)))
