"""Write a run up as one HTML page that needs no other file."""

import base64
from pathlib import Path

import jinja2

from fashionlab import runs, tables
from fashionlab.console import UserError
from fashionlab.paths import write_whole


def main(folder: Path) -> None:
    run, target = runs.read(folder), folder / runs.REPORT
    if target.exists() and not runs.is_report(target):
        raise UserError(f"{target} exists, and report did not write it. Move it away first.")
    plots = {
        Path(name).stem: base64.b64encode((folder / name).read_bytes()).decode()
        for name in run.record["files"]
        if name.endswith(".png") and (folder / name).is_file()
    }
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True
    )
    page = templates.get_template("report.html").render(
        run.record, run=run, tables=tables, plots=plots
    )
    write_whole(target, page.encode("utf-8", "replace"))
    print(f"Report saved: {target}")
