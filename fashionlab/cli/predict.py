"""Classify pictures, folders of them and CSVs with a saved run."""

from collections.abc import Iterator
from itertools import groupby, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from fashionlab.cli import answers_csv, own_model, scoring
from fashionlab.data import csv_file, files
from fashionlab.errors import UserError, explain, note
from fashionlab.paths import is_marked, is_untouched, write_replaceable
from fashionlab.pictures import finding
from fashionlab.runs.classifier import STRANGER, Classifier, Prediction
from fashionlab.runs.loading import load_run
from fashionlab.text import some

TABLE_SUFFIXES = (".csv", ".tsv", ".gz", ".zip")
PREVIEW_MARK = "fashionlab preview"
PREVIEWED = 24
BATCH = 64


class Answer(NamedTuple):
    source: str
    picture: Any  # its file, or its row of a CSV
    pixels: Any  # as prepared
    prediction: Prediction


def main(
    paths: list[Path], run: Path, model: str | None, csv: Path | None, preview: Path | None
) -> None:
    inside = {path: _pictures_in(path) for path in paths if path.is_dir()}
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

    if any(answer.prediction.name == STRANGER for answer in answers):
        print(f"'{STRANGER}' catches a hat among garments, but not a skirt among dresses.")
    for failure in failures:
        note(f"error: {failure}")
    if csv and answers:
        names = classifier.classes.names
        rows = [answers_csv.row(answer.source, answer.prediction, names) for answer in answers]
        content = answers_csv.header(names) + "".join(rows)
        write_replaceable(csv, content.encode("utf-8", "backslashreplace"))
        print(f"Probabilities saved: {csv}")
    if preview and answers:
        _draw(classifier, answers[:PREVIEWED], preview)
        which = f" (the first {PREVIEWED})" if len(answers) > PREVIEWED else ""
        print(f"Preview saved: {preview}{which}")
    if failures:
        raise SystemExit(1)


def _kind(path: Path, classifier: Classifier) -> str:
    if path.is_dir():
        return "folders" if classifier.classes.find(path.name) is None else "classes"
    return "tables" if path.suffix.lower() in TABLE_SUFFIXES else "pictures"


def _pictures_in(folder: Path) -> list[Path]:
    pictures = filter(finding.is_picture, finding.walk(folder))
    return [file for file in pictures if not is_marked(file, PREVIEW_MARK.encode())]


def _check_outputs(inputs: list[Path], table: Path | None, preview: Path | None) -> None:
    if preview and preview.suffix.lower() != ".png":
        raise UserError("--preview writes a PNG, so its name must end in .png.")
    if table and preview and table.resolve() == preview.resolve():
        raise UserError("--csv and --preview name the same file.")
    for output in (table, preview):
        if output is None or not output.exists():
            continue
        if any(path.exists() and path.samefile(output) for path in inputs):
            raise UserError(f"{output} is one of the inputs. Name another file to write.")
        # `--preview *.png` is an easy slip, so only our own earlier output is replaced.
        is_ours = is_untouched(output) or is_marked(output, PREVIEW_MARK.encode())
        if not output.is_file() or (output.stat().st_size and not is_ours):
            raise UserError(
                f"{output} exists, and predict did not write it as it now is. "
                "Name another file, or delete that one."
            )


def _answer_pictures(
    classifier: Classifier, paths: list[Path], failures: list[str]
) -> list[Answer]:
    answers = []
    prepared = tqdm(
        classifier.prepare(paths),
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
            Answer(str(path), path, result.pixels, prediction)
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
        for answer in _answer_pictures(classifier, paths, failures):
            answers.append(answer)
            if (label := scoring.label_of(answer.picture, folder, classifier)) is not None:
                known.append(answer)
                labels.append(label)
    if known:
        place, images = some(list(map(str, folders)), 2), np.array([a.pixels for a in known])
        predictions = [answer.prediction for answer in known]
        print(
            scoring.accuracy(classifier, place, "pictures", images, np.array(labels), predictions)
        )
        if len(known) < len(answers):
            print(f"Not counted: {len(answers) - len(known):,} in no folder named for a class.\n")
    return answers


def _answer_table(classifier: Classifier, path: Path, failures: list[str]) -> list[Answer]:
    try:
        if classifier.takes_photos:
            raise UserError(f"{path} is a table, but this run was trained on photographs.")
        table = csv_file.read(files.only_file(path))
        labels = classifier.classes.labels_of(table) if table.labels else None
    except (UserError, OSError) as error:
        failures.append(explain(error))
        return []
    if table.remark:
        note(f"{path}: {table.remark}")
    predictions = classifier.classify(table.images)
    answers = [
        Answer(f"{path} row {row}", table.images[row], table.images[row], prediction)
        for row, prediction in enumerate(predictions)
    ]
    _print(answers)
    if labels is not None:
        print(scoring.accuracy(classifier, str(path), "rows", table.images, labels, predictions))
    if odd := scoring.oddity(classifier, table.images, labels):
        print(f"Warning: beside the training images, those in {path} look {odd}.")
    return answers


def _print(answers: list[Answer]) -> None:
    if answers:
        tqdm.write("\n".join(f"{answer.source}: {answer.prediction}" for answer in answers))


def _draw(classifier: Classifier, answers: list[Answer], path: Path) -> None:
    from fashionlab.cli import showing  # Matplotlib is slow to import
    from fashionlab.plots.sheets import Tile, sheet
    from fashionlab.plots.style import BLUE

    tiles = []
    for answer in answers:
        name, top = Path(answer.source).name, answer.prediction.top(3)
        if classifier.takes_photos:  # it saw the photograph itself
            tiles.append(Tile(answer.picture, [name, *top]))
        else:
            tiles += [Tile(answer.picture, [name]), Tile(answer.pixels, top, BLUE)]
    columns = min(len(tiles), 4 if classifier.takes_photos else 6)
    figure = sheet(tiles, columns, "What did the model see, and what did it say?")
    record = classifier.run.record if classifier.run else None
    caption = f"{record.caption}\n{record.model.caveat}".strip() if record else classifier.title
    showing.save(figure, path, caption, PREVIEW_MARK)
