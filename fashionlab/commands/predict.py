"""Classify pictures, folders of them and CSVs with a saved run."""

import csv
import io
import os
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from tqdm import tqdm

from fashionlab import load_run
from fashionlab.classes import CLASS_NAMES
from fashionlab.console import UserError, explain, note
from fashionlab.data import csv_file, files
from fashionlab.data.dataset import Images, Labels, image_hashes
from fashionlab.paths import is_marked, write_whole
from fashionlab.pictures import opening, preparing

if TYPE_CHECKING:
    from fashionlab.classifier import Classifier, Prediction

TABLE_SUFFIXES = (".csv", ".tsv", ".gz", ".zip")
CSV_HEADER = ",".join(["source", "label", "class", "probability", *CLASS_NAMES])
PREVIEW_MARK = "fashionlab preview"
PREVIEWED = 24
BATCH = 5_000


@dataclass(frozen=True)
class Input:
    """One file, ready for the model."""

    path: Path
    images: Images
    labels: Labels | None = None
    original: opening.Colours | None = None

    def source(self, row: int) -> str:
        return f"{self.path} row {row}" if _is_table(self.path) else str(self.path)


def main(paths: list[Path], run: Path, csv: Path | None, preview: Path | None) -> None:
    found, failures = _expand(paths)
    _check_outputs(found, csv, preview)
    lines = [CSV_HEADER + "\r\n"]
    shown: list[tuple[Input, int, Prediction]] = []
    # OpenCV and Pillow let go of the interpreter while they work, so threads use every core.
    # They start first, and prepare pictures while torch is being imported.
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 8))
    try:
        keep = [bool(preview) and place < 2 * PREVIEWED for place in range(len(found))]
        inputs = pool.map(_read, found, keep)
        classifier = load_run(run)
        print(f"Run: {classifier}\n{classifier.model.caveat}".strip(), end="\n\n")
        quiet = True if len(found) < 10 else None  # None: only on a terminal
        for file in tqdm(inputs, total=len(found), unit="file", leave=False, disable=quiet):
            if isinstance(file, str):
                failures.append(file)
                continue
            right = 0
            for row, prediction in enumerate(_classify(classifier, file.images)):
                tqdm.write(f"{file.source(row)}: {prediction}")
                right += file.labels is not None and prediction.label == file.labels[row]
                if csv:
                    lines.append(_csv_line(file.source(row), prediction))
                if preview and len(shown) <= PREVIEWED:
                    shown.append((file, row, prediction))
            if file.labels is not None:
                tqdm.write(_accuracy(classifier, file, right))
    finally:
        pool.shutdown(cancel_futures=True)

    for failure in failures:
        note(f"error: {failure}")
    if csv and len(lines) > 1:
        write_whole(csv, "".join(lines).encode("utf-8", "backslashreplace"))
        print(f"Probabilities saved: {csv}")
    if preview and shown:
        _draw(classifier, shown[:PREVIEWED], preview)
        print(f"Preview saved: {preview}" + f" (the first {PREVIEWED})" * (len(shown) > PREVIEWED))
    if failures:
        raise SystemExit(1)


def _is_table(path: Path) -> bool:
    return path.suffix.lower() in TABLE_SUFFIXES


def _expand(paths: list[Path]) -> tuple[list[Path], list[str]]:
    """The files meant, and a complaint for each folder that holds none."""
    found, failures = [], []
    for path in paths:
        inside = [
            file
            for file in sorted(path.rglob("*"))
            if file.suffix.lower() in opening.SUFFIXES
            and not file.is_dir()
            and not is_marked(file, PREVIEW_MARK.encode())
            and not any(part.startswith(".") for part in file.relative_to(path).parts)
        ]
        found += inside if path.is_dir() else [path]
        if path.is_dir() and not inside:
            failures.append(f"{path} holds no pictures.")
    return found, failures


def _check_outputs(inputs: list[Path], table: Path | None, preview: Path | None) -> None:
    if preview and preview.suffix.lower() != ".png":
        raise UserError("--preview writes a PNG, so its name must end in .png.")
    if table and preview and table.resolve() == preview.resolve():
        raise UserError("--csv and --preview name the same file.")
    for output, mark in ((table, CSV_HEADER.encode()), (preview, PREVIEW_MARK.encode())):
        if output is None or not output.exists():
            continue
        if any(path.exists() and path.samefile(output) for path in inputs):
            raise UserError(f"{output} is one of the inputs. Name another file to write.")
        # `--preview *.png` is an easy slip, so only our own earlier output is replaced.
        if not output.is_file() or (output.stat().st_size and not is_marked(output, mark)):
            raise UserError(f"{output} exists, and predict did not write it. Name another file.")


def _read(path: Path, keep_original: bool) -> Input | str:
    """The file's images, or why it has none."""
    try:
        if _is_table(path):
            images, labels, remark = csv_file.read(files.only_file(path))
            if remark:
                note(f"{path}: {remark}")
            return Input(path, images, labels)
        colours = preparing.opened(path)
        return Input(
            path, preparing.prepare(colours)[None], None, colours if keep_original else None
        )
    except opening.MissingExtraError:
        raise
    except (UserError, OSError) as error:
        return explain(error)


def _classify(classifier: "Classifier", images: Images) -> Iterator["Prediction"]:
    for start in range(0, len(images), BATCH):
        yield from classifier.classify(images[start : start + BATCH])


def _accuracy(classifier: "Classifier", file: Input, right: int) -> str:
    total = len(file.images)
    text = f"\nAccuracy on {file.path}: {right / total:.2%} ({right:,} of {total:,})\n"
    if classifier.run is None:
        return text + "Bare weights do not say whether these rows were in their training data."
    seen = np.isin(image_hashes(file.images), classifier.run.arrays["train_hashes"]).sum()
    if seen:
        text += f"{seen:,} of these {total:,} rows were in the model's training data"
        return text + (", so this is not a fair test." if seen > total / 100 else ".")
    return text + "None of these rows were in the model's training data."


def _csv_line(source: str, prediction: "Prediction") -> str:
    # A spreadsheet runs =1+1.jpg as a formula, and reads 007 as a number. ./ names the same file.
    if re.match(r"[=+\-@\s]|[^a-zA-Z]*$", source):
        source = f"./{source}"
    shares = [prediction.probability, *map(prediction.probabilities.get, CLASS_NAMES)]
    cells = [None if share is None else f"{share:.6f}" for share in shares]
    line = io.StringIO()
    # Always quoted: where the separator is a semicolon, one in the name would start a new cell.
    csv.writer(line, quoting=csv.QUOTE_ALL, lineterminator=",").writerow([source])
    csv.writer(line).writerow([prediction.label, prediction.name, *cells])
    return line.getvalue()


def _draw(
    classifier: "Classifier", shown: list[tuple[Input, int, "Prediction"]], path: Path
) -> None:
    from fashionlab import figures, gallery  # Matplotlib is slow to import

    tiles = []
    for file, row, prediction in shown:
        name = Path(file.source(row)).name.encode("utf-8", "replace").decode()
        original = file.images[row] if file.original is None else file.original
        tiles.append(gallery.Tile(original, name if len(name) < 19 else f"...{name[-15:]}"))
        tiles.append(gallery.Tile(file.images[row], "\n".join(prediction.top(3)), figures.BLUE))
    run, question = classifier.run, "What did the model see, and what did it say?"
    title, notice = (run.title, run.notice) if run else (classifier.model.title, "")
    figure = gallery.sheet(
        tiles, min(len(tiles), 6), question, title, notice, classifier.model.caveat
    )
    figures.save(figure, path, PREVIEW_MARK)
