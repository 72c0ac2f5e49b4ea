"""How `predict` did on a CSV or a folder whose right answers are known."""

from pathlib import Path

import numpy as np

from fashionlab.arrays import Labels, group_weights
from fashionlab.data.classes import Classes
from fashionlab.intervals import is_near_baseline
from fashionlab.runs.classifier import Answer, Classifier
from fashionlab.text import count, percent, table


def is_class(folder: Path, classes: Classes) -> bool:
    """Whether it is one class's folder, and not a folder of classes that has the name of one."""

    def classes_in(place: Path) -> int:
        return sum(classes.find(path.name) is not None for path in place.glob("*") if path.is_dir())

    folder = folder.absolute() if folder.name not in ("", "..") else folder.resolve()
    if classes.find(folder.name) is None:
        return False
    return classes_in(folder.parent) > 1 or classes_in(folder) < 2


def label_of(folders: tuple[str, ...], classes: Classes) -> int | None:
    """As in training, the outermost folder that is named for a class decides."""
    return next((label for label in map(classes.find, folders) if label is not None), None)


def accuracy(
    classifier: Classifier, place: str, noun: str, answers: list[Answer], labels: Labels
) -> str:
    names, predictions = classifier.classes.names, [answer.prediction for answer in answers]
    right = np.array([each.name for each in predictions]) == np.array(names)[labels]
    weights = group_weights(classifier.encoder.groups([a.prepared for a in answers], True))
    hits, total = float(weights @ right), round(weights.sum())
    lines = [f"\nAccuracy on {place}: {percent(hits / total, total)} ({count(hits)} of {total:,})"]
    if total < len(answers):
        lines.append(f"The {len(answers):,} {noun} are in {total:,} groups. Copies count once.")
    lines.append(_trained_on(classifier, answers, noun))
    if rejected := sum(each.label is None for each in predictions):
        how = "by their likeliest class" if classifier.encoder.ranks_rejected else "as wrong"
        lines.append(f"{rejected:,} got '{classifier.encoder.rejection}', and count {how}.")
    # On one class's pictures, always naming it is no fair rival.
    chance = np.bincount(labels, weights).max() / total if np.ptp(labels) else 1 / len(names)
    if total >= 10 and is_near_baseline(hits / total, total, chance):
        lines.append(
            f"Warning: that is not clearly better than a baseline of guessing, {chance:.0%}."
        )

    rows = [["Class", "Right", "Of", "Accuracy"]]
    for label in np.unique(labels):
        own = weights * (labels == label)
        share = percent(own @ right / own.sum(), round(own.sum()))
        rows.append([names[label], count(own @ right), count(own.sum()), share])
    return "\n".join([*lines, table(rows), ""])


def _trained_on(classifier: Classifier, answers: list[Answer], noun: str) -> str:
    if classifier.run is None:
        return f"Bare weights do not say whether these {noun} were in their training data."
    rows, hashes, _ = map(np.array, zip(*(answer.prepared for answer in answers), strict=True))
    copies = classifier.encoder.are_duplicates(rows)
    seen = (np.isin(hashes, classifier.run.arrays["train_hashes"]) | copies).sum()
    sentence = f"{seen:,} of these {len(answers):,} {noun} were in the"
    if not classifier.run.record.data.rows_are_known:
        return f"{sentence} training set. The script took rows of its own, and did not say which."
    if not seen:
        return f"None of these {noun} were in the model's training data."
    is_unfair = seen > len(answers) / 100
    return f"{sentence} model's training data{', so this is not a fair test' if is_unfair else ''}."
