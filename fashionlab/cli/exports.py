"""The files that `predict` writes: a CSV of probabilities, and a preview."""

from dataclasses import replace
from pathlib import Path

from fashionlab import spreadsheet
from fashionlab.errors import UserError
from fashionlab.paths import ANSWERS_MARK, PLOT_MARK, is_marked, write_replaceable
from fashionlab.runs.classifier import Answer, Classifier

COLUMNS = ["source", "label", "class", "probability"]
PREVIEWED = 24


def check_places(inputs: list[Path], table: Path | None, preview: Path | None) -> None:
    if preview and preview.suffix.lower() != ".png":
        raise UserError("--preview writes a PNG, so its name must end in .png.")
    if table and preview and table.resolve() == preview.resolve():
        raise UserError("--csv and --preview name the same file.")
    for output, mark in ((table, ANSWERS_MARK), (preview, PLOT_MARK)):
        if output is None or not output.exists():
            continue
        if any(path.exists() and path.samefile(output) for path in inputs):
            raise UserError(f"{output} is one of the inputs. Name another file to write.")
        # `--preview *.png` is an easy slip, so only our own earlier output is replaced.
        if not output.is_file() or (output.stat().st_size and not is_marked(output, mark)):
            raise UserError(f"{output} exists, and predict did not write it. Name another file.")


def write_csv(path: Path, answers: list[Answer], names: list[str]) -> None:
    headings = [f"{name} (class)" if name.lower() in COLUMNS else name for name in names]
    rows = [COLUMNS + list(map(spreadsheet.name, headings))]
    for source, _, said in answers:
        label = "" if said.label is None else str(said.label)
        shares = map(spreadsheet.share, [said.probability, *map(said.probabilities.get, names)])
        rows.append([spreadsheet.path(source), label, spreadsheet.name(said.name), *shares])
    write_replaceable(path, spreadsheet.content(rows))
    print(f"Probabilities saved: {path}")


def draw_preview(path: Path, answers: list[Answer], classifier: Classifier) -> None:
    from fashionlab.plots import fonts, style  # Matplotlib is slow to import
    from fashionlab.plots.sheets import Tile, sheet

    tiles, names = [], classifier.classes.names
    legible = dict(zip(names, fonts.legible(names), strict=True))
    for source, prepared, said in answers[:PREVIEWED]:
        ranked = {legible[name]: share for name, share in said.probabilities.items()}
        lines = ["A stranger"] * bool(said.rejection) + replace(said, probabilities=ranked).top(3)
        is_file = isinstance(source, Path)  # and no row of a CSV
        given = source if is_file else prepared.row
        seen = classifier.encoder.view(source) if is_file else prepared.row
        tiles += [Tile(given, [Path(source).name]), Tile(seen, lines, style.BLUE)]
    figure = sheet(tiles, min(len(tiles), 6), "What did the model see, and what did it say?", names)
    record = classifier.run.record if classifier.run else None
    caption = f"{record.caption}\n{record.model.caveat}".strip() if record else classifier.title
    write_replaceable(path, style.rendered(figure, caption))
    which = f" (the first {PREVIEWED})" if len(answers) > PREVIEWED else ""
    print(f"Preview saved: {path}{which}")
