"""Classify pictures, folders of them and CSVs with a saved run."""

from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

import numpy as np
from tqdm import tqdm

from fashionlab.arrays import PIXELS
from fashionlab.cli import exports, own_model, scoring
from fashionlab.data import csv_file, files, finding
from fashionlab.encoders.pixels import as_prepared
from fashionlab.errors import UserError, explain, note
from fashionlab.runs.classifier import Answer, Classifier
from fashionlab.runs.loading import load_run
from fashionlab.text import some

TABLE_SUFFIXES = (".csv", ".tsv", ".gz", ".zip")


def main(
    paths: list[Path], run: Path, model: str | None, csv: Path | None, preview: Path | None
) -> None:
    inside = {p: list(filter(finding.is_picture, finding.walk(p))) for p in paths if p.is_dir()}
    exports.check_places([file for p in paths for file in inside.get(p, [p])], csv, preview)
    classifier = load_run(run, own_model.load(model) if model else None)
    print(f"Run: {classifier}\n")

    job = Job(classifier)
    for kind, group in groupby(paths, job.kind):
        if kind == "pictures":  # together, so that every core is used
            job.pictures(list(group))
        elif kind == "classes":  # as from test/*, so they make one test
            job.folders({folder: inside[folder] for folder in group})
        elif kind == "folders":
            for folder in group:
                job.folders({folder: inside[folder]})
        else:
            for table in group:
                job.table(table)

    if rejection := max((answer.prediction.rejection for answer in job.answers), default=""):
        print(f"'{rejection}' catches most other subjects, but not one that is close to a class.")
    for failure in job.failures:
        note(f"error: {failure}")
    if csv and job.answers:
        exports.write_csv(csv, job.answers, classifier.classes.names)
    if preview and job.answers:
        exports.draw_preview(preview, job.answers, classifier)
    if job.failures:
        raise SystemExit(1)


@dataclass
class Job:
    """Prints each answer and keeps it. What cannot be read does not stop the rest."""

    classifier: Classifier
    answers: list[Answer] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def kind(self, path: Path) -> str:
        if path.is_dir():
            return "classes" if scoring.is_class(path, self.classifier.classes) else "folders"
        return "tables" if path.suffix.lower() in TABLE_SUFFIXES else "pictures"

    def pictures(self, paths: list[Path]) -> list[Answer]:
        before, results = len(self.answers), self.classifier.answers(paths)
        for result in tqdm(results, total=len(paths), leave=False, disable=None, delay=1):
            if isinstance(result, UserError):
                self.failures.append(str(result))
            else:
                self.answers.append(result)
                tqdm.write(str(result))
        return self.answers[before:]

    def folders(self, folders: dict[Path, list[Path]]) -> None:
        """With one accuracy for them all."""
        classes, before = self.classifier.classes, len(self.answers)
        known, labels = [], []
        for folder, paths in folders.items():
            if not paths:
                self.failures.append(f"{folder} holds no pictures.")
            own = [folder.name or folder.resolve().name] * scoring.is_class(folder, classes)
            for answer in self.pictures(paths):
                inner = answer.picture.parent.relative_to(folder).parts
                if (label := scoring.label_of((*own, *inner), classes)) is not None:
                    known.append(answer)
                    labels.append(label)
        if known:
            place = some(list(map(str, folders)), 2)
            print(scoring.accuracy(self.classifier, place, "pictures", known, np.array(labels)))
            if rest := len(self.answers) - before - len(known):
                print(f"Not counted: {rest:,} in no folder named for a class.\n")

    def table(self, path: Path) -> None:
        classifier = self.classifier
        try:
            if np.prod(classifier.encoder.view_shape) != PIXELS:
                raise UserError(f"{path} is a table, but this run was trained on photographs.")
            table = csv_file.read(files.only_file(path), need_labels=False)
            labels = classifier.classes.labels_of(table) if table.labels else None
        except (UserError, OSError) as error:
            self.failures.append(explain(error))
            return
        if table.remark:
            note(f"{path}: {table.remark}")
        rows = table.images
        names = [f"{path} row {at}" for at in range(len(rows))]
        answers = list(
            map(Answer, names, map(as_prepared, rows), classifier.classify(rows), strict=True)
        )
        print("\n".join(map(str, answers)))
        self.answers += answers
        if labels is not None:
            print(scoring.accuracy(classifier, str(path), "rows", answers, labels))
        if odd := classifier.encoder.transformation(rows, labels):
            print(f"Warning: beside the training images, those in {path} look {odd}.")
