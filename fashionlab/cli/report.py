"""Write a run up as one HTML page that needs no other file."""

import base64
from pathlib import Path

import jinja2

from fashionlab.errors import UserError
from fashionlab.paths import write_replaceable
from fashionlab.runs import text
from fashionlab.runs.folder import REPORT, is_report, read
from fashionlab.runs.record import OWN_SCALING


def main(folder: Path) -> None:
    record, target = read(folder).record, folder / REPORT
    if target.exists() and not is_report(target):
        raise UserError(f"{target} exists, and report did not write it. Move it away first.")
    plots = {
        Path(name).stem: base64.b64encode((folder / name).read_bytes()).decode()
        for name in record.files
        if name.endswith(".png") and (folder / name).is_file()
    }
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    page = templates.get_template("report.html").render(
        record=record, text=text, plots=plots, has_own_scaling=record.input.scaling == OWN_SCALING
    )
    write_replaceable(target, page.encode("utf-8", "replace"))
    print(f"Report saved: {target}")
