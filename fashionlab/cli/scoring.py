"""How `predict` did on a CSV or a folder whose right answers are known."""

from pathlib import Path

import numpy as np

from fashionlab.data import copies, likeness
from fashionlab.data.dataset import image_hashes
from fashionlab.data.table import Images, Labels
from fashionlab.evaluation import is_near_baseline
from fashionlab.runs.classifier import Classifier, Prediction
from fashionlab.text import table


def label_of(file: Path, top: Path, classifier: Classifier) -> int | None:
    """The class of the nearest folder that is named for one, up to the folder that was given."""
    for name in reversed((top.resolve().name, *file.parent.relative_to(top).parts)):
        if (label := classifier.classes.find(name)) is not None:
            return label
    return None


def accuracy(
    classifier: Classifier,
    place: str,
    things: str,
    images: Images,
    labels: Labels,
    answers: list[Prediction],
) -> str:
    right = np.array([answer.label for answer in answers]) == labels
    hits, total = int(right.sum()), len(labels)
    lines = [f"\nAccuracy on {place}: {hits / total:.2%} ({hits:,} of {total:,})"]
    lines.append(_trained_on(classifier, images, things))
    if unanswered := [answer.name for answer in answers if answer.label is None]:
        lines.append(f"{len(unanswered):,} got '{unanswered[0]}', and count as wrong.")
    chance = 1 / len(classifier.classes.names)
    if total >= 10 and is_near_baseline(hits, total, chance):
        lines.append(
            f"Warning: that is not clearly better than a baseline of guessing, {chance:.0%}."
        )

    rows = [["Class", "Right", "Of", "Accuracy"]]
    for label in np.unique(labels):
        own = right[labels == label]
        name = classifier.classes.names[label]
        rows.append([name, f"{own.sum():,}", f"{len(own):,}", f"{own.mean():.1%}"])
    return "\n".join([*lines, table(rows), ""])


def _trained_on(classifier: Classifier, images: Images, things: str) -> str:
    if classifier.run is None:
        return f"Bare weights do not say whether these {things} were in their training data."
    seen = np.isin(image_hashes(images), classifier.run.arrays["train_hashes"]).sum()
    if classifier.takes_photos:  # also those that were resized or saved again
        seen = max(seen, copies.count_in(images, classifier.run.arrays["thumbnails"]))
    if not seen:
        return f"None of these {things} were in the model's training data."
    sentence = f"{seen:,} of these {len(images):,} {things} were in the model's training data"
    return (
        f"{sentence}, so this is not a fair test." if seen > len(images) / 100 else f"{sentence}."
    )


def oddity(classifier: Classifier, images: Images, labels: Labels | None) -> str:
    """How these rows were turned or inverted, beside the training images."""
    arrays = classifier.run.arrays if classifier.run else {}
    means = arrays["class_means"] if "class_means" in arrays else likeness.clothes_means()
    return likeness.oddity(images, labels, means)
