"""Classify pictures, folders of them and CSVs with a saved run."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from fashionlab.arrays import PIXELS, row_hashes
from fashionlab.cli import own_model, scoring
from fashionlab.cli.scoring import Answer
from fashionlab.data import csv_file, files, finding
from fashionlab.errors import UserError, explain, note
from fashionlab.paths import ANSWERS_MARK, PLOT_MARK, is_marked, write_replaceable
from fashionlab.runs import spreadsheet
from fashionlab.runs.classifier import Classifier
from fashionlab.runs.loading import load_run
from fashionlab.text import some

TABLE_SUFFIXES = (".csv", ".tsv", ".gz", ".zip")
COLUMNS = ["source", "label", "class", "probability"]
PREVIEWED = 24
BATCH = 64


def main(
    paths: list[Path], run: Path, model: str | None, csv: Path | None, preview: Path | None
) -> None:
    inside = {p: list(filter(finding.is_picture, finding.walk(p))) for p in paths if p.is_dir()}
    _check_outputs([file for path in paths for file in inside.get(path, [path])], csv, preview)
    classifier = load_run(run, own_model.load(model) if model else None)
    print(f"Run: {classifier}\n")

    answers: list[Answer] = []
    failures: list[str] = []
    for kind, group in groupby(paths, lambda path: _kind(path, classifier)):
        if kind == "pictures":  # together, so that every core is used
            answers += _answer_pictures(classifier, list(group), failures)
        elif kind == "classes":  # as from test/*, so they make one test
            answers += _answer_folders(classifier, {f: inside[f] for f in group}, failures)
        elif kind == "folders":
            for folder in group:
                answers += _answer_folders(classifier, {folder: inside[folder]}, failures)
        else:
            for table in group:
                answers += _answer_table(classifier, table, failures)

    if any(answer.prediction.doubt for answer in answers):
        print(
            f"'{classifier.encoder.unfit}' catches a hat among garments, not a skirt among dresses."
        )
    for failure in failures:
        note(f"error: {failure}")
    if csv and answers:
        write_replaceable(csv, spreadsheet.content(_cells(answers, classifier.classes.names)))
        print(f"Probabilities saved: {csv}")
    if preview and answers:
        _draw(classifier, answers[:PREVIEWED], preview)
        which = f" (the first {PREVIEWED})" if len(answers) > PREVIEWED else ""
        print(f"Preview saved: {preview}{which}")
    if failures:
        raise SystemExit(1)


def _kind(path: Path, classifier: Classifier) -> str:
    if path.is_dir():
        return "classes" if scoring.is_class(path, classifier.classes) else "folders"
    return "tables" if path.suffix.lower() in TABLE_SUFFIXES else "pictures"


def _cells(answers: list[Answer], names: list[str]) -> Iterator[list[str]]:
    headings = [f"{name} (class)" if name.lower() in COLUMNS else name for name in names]
    yield COLUMNS + list(map(spreadsheet.name, headings))
    for answer in answers:
        said = answer.prediction
        label = "" if said.label is None else str(said.label)
        shares = map(spreadsheet.share, [said.probability, *map(said.probabilities.get, names)])
        yield [spreadsheet.path(answer.source), label, spreadsheet.name(said.name), *shares]


def _check_outputs(inputs: list[Path], table: Path | None, preview: Path | None) -> None:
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
            raise UserError(
                f"{output} exists, and predict did not write it. "
                "Name another file, or delete that one."
            )


def _answer_pictures(
    classifier: Classifier, paths: list[Path], failures: list[str]
) -> list[Answer]:
    answers = []
    prepared = tqdm(
        classifier.encoder.prepare(paths),
        total=len(paths),
        unit=" pictures",
        leave=False,
        disable=None,
        delay=1,
    )
    results: Iterator[tuple[Any, Path]] = zip(prepared, paths, strict=True)
    while batch := list(islice(results, BATCH)):
        failures += [str(result) for result, _ in batch if isinstance(result, UserError)]
        batch = [(result, path) for result, path in batch if not isinstance(result, UserError)]
        predictions = classifier.classify(np.array([result.row for result, _ in batch]))
        new = [
            Answer(str(path), path, result.row, result.known_as, prediction)
            for (result, path), prediction in zip(batch, predictions, strict=True)
        ]
        _print(new)
        answers += new
    return answers


def _answer_folders(
    classifier: Classifier, folders: dict[Path, list[Path]], failures: list[str]
) -> list[Answer]:
    """With one accuracy for them all."""
    answers, known, labels = [], [], []
    for folder, paths in folders.items():
        if not paths:
            failures.append(f"{folder} holds no pictures.")
        own = (
            (folder.name or folder.resolve().name,)
            if scoring.is_class(folder, classifier.classes)
            else ()
        )
        for answer in _answer_pictures(classifier, paths, failures):
            answers.append(answer)
            inner = answer.picture.parent.relative_to(folder).parts
            if (label := scoring.label_of(own + inner, classifier.classes)) is not None:
                known.append(answer)
                labels.append(label)
    if known:
        place = some(list(map(str, folders)), 2)
        print(scoring.accuracy(classifier, place, "pictures", known, np.array(labels)))
        if len(known) < len(answers):
            print(f"Not counted: {len(answers) - len(known):,} in no folder named for a class.\n")
    return answers


def _answer_table(classifier: Classifier, path: Path, failures: list[str]) -> list[Answer]:
    try:
        if np.prod(classifier.encoder.view_shape) != PIXELS:
            raise UserError(f"{path} is a table, but this run was trained on photographs.")
        table = csv_file.read(files.only_file(path))
        labels = classifier.classes.labels_of(table) if table.labels else None
    except (UserError, OSError) as error:
        failures.append(explain(error))
        return []
    if table.remark:
        note(f"{path}: {table.remark}")
    rows = table.images
    found = zip(rows, row_hashes(rows), classifier.classify(rows), strict=True)
    answers = [
        Answer(f"{path} row {at}", row, row, known_as, said)
        for at, (row, known_as, said) in enumerate(found)
    ]
    _print(answers)
    if labels is not None:
        print(scoring.accuracy(classifier, str(path), "rows", answers, labels))
    if odd := classifier.encoder.oddity(rows, labels):
        print(f"Warning: beside the training images, those in {path} look {odd}.")
    return answers


def _print(answers: list[Answer]) -> None:
    if answers:
        tqdm.write("\n".join(f"{answer.source}: {answer.prediction}" for answer in answers))


def _draw(classifier: Classifier, answers: list[Answer], path: Path) -> None:
    from fashionlab.plots import fonts, style  # Matplotlib is slow to import
    from fashionlab.plots.sheets import Tile, sheet

    tiles, names = [], classifier.classes.names
    legible = dict(zip(names, fonts.legible(names), strict=True))
    for answer in answers:
        said = answer.prediction
        ranked = {legible[name]: share for name, share in said.probabilities.items()}
        lines = ["A stranger"] * bool(said.doubt) + replace(said, probabilities=ranked).top(3)
        seen = (
            answer.row if answer.picture is answer.row else classifier.encoder.view(answer.picture)
        )
        tiles += [Tile(answer.picture, [Path(answer.source).name]), Tile(seen, lines, style.BLUE)]
    figure = sheet(tiles, min(len(tiles), 6), "What did the model see, and what did it say?", names)
    record = classifier.run.record if classifier.run else None
    caption = f"{record.caption}\n{record.model.caveat}".strip() if record else classifier.title
    write_replaceable(path, style.rendered(figure, caption))
