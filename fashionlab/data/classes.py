"""Which classes the data has, in which order, and what they are called."""

import json
import re
from dataclasses import dataclass, replace

import numpy as np

from fashionlab.data import likeness
from fashionlab.data.files import DataFile
from fashionlab.data.table import MAX_CLASSES, Labels, Table, is_number, number
from fashionlab.errors import UserError
from fashionlab.text import some

LISTING = "classes.txt"
CLOTHING_NAMES = [
    "T-shirt/top",
    "Trouser",
    "Pullover",
    "Dress",
    "Coat",
    "Sandal",
    "Shirt",
    "Sneaker",
    "Bag",
    "Ankle boot",
]


@dataclass(frozen=True)
class Classes:
    names: list[str]  # y holds positions in this list, so its order is part of every saved model
    written: list[str]  # the same classes, as the data's labels or folders spell them
    are_clothes: bool = False  # Fashion-MNIST's kind of image

    def find(self, label: str) -> int | None:
        """The class that a label or a folder's name means."""
        for spellings in (self.written, self.names):
            keys = [identity(spelling) for spelling in spellings]
            if identity(label) in keys:
                return keys.index(identity(label))
        if is_number(label):
            return None
        # A folder cannot be called T-shirt/top, so compare the letters alone.
        names = CLOTHING_NAMES if self.are_clothes else self.names
        letters = _letters(label)
        if self.are_clothes and letters == "tshirt":
            return 0
        alike = [at for at, name in enumerate(names) if letters and _letters(name) == letters]
        return alike[0] if len(alike) == 1 else None

    def labels_of(self, table: Table) -> Labels:
        positions = [self.find(label.text) for label in table.labels]
        if None in positions:
            stray = table.labels[positions.index(None)]
            expected = f"one of {some(self.written)}"
            if self.are_clothes:
                expected = f"a label from 0 to 9 or a class name. Name any others in a {LISTING}"
            raise UserError(f"{stray.place}: found {stray.text!r}, expected {expected}.")
        return np.array(positions, np.int64)[table.codes]


CLOTHES = Classes(CLOTHING_NAMES, [str(label) for label in range(10)], are_clothes=True)


def identity(label: str) -> tuple[int, float, str]:
    """Equal for 3 and 3.0, and for cat and Cat. It sorts numbers as numbers, then words."""
    if is_number(label):
        return 0, number(label), ""
    # Among single letters, a and A may be two classes.
    return 1, 0, label.casefold() + label if len(label) == 1 else label.casefold()


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())


def holds_clothes(table: Table) -> bool:
    """Labels from 0 to 9 say nothing, since digits have them too. So the images decide."""
    if table.images.dtype != np.uint8 or not table.labels:
        return False
    found = [CLOTHES.find(label.text) for label in table.labels]
    labels = np.array([-1 if label is None else label for label in found])[table.codes]
    known = np.flatnonzero(labels >= 0)
    if len(known) <= len(labels) / 2:
        return False
    rows = known[:: max(len(known) // likeness.ENOUGH, 1)]
    return likeness.are_clothes(table.images[rows], labels[rows])


def _has_words_of_its_own(table: Table) -> bool:
    """Whether a whole class goes by another word, such as Sneakers. A stray label is rare."""
    if any(is_number(label.text) for label in table.labels):
        return False
    counts = zip(table.labels, np.bincount(table.codes), strict=True)
    return any(CLOTHES.find(label.text) is None and count >= 3 for label, count in counts)


def of(train: Table, test: Table, listing: DataFile | None) -> Classes:
    names = _read_listing(listing) if listing else []
    spellings: dict[object, str] = {}
    for label in train.labels + test.labels:
        spellings.setdefault(identity(label.text), label.text)
    written = sorted(spellings.values(), key=identity)

    if holds_clothes(train) and not _has_words_of_its_own(train):
        if not names:
            return CLOTHES
        if len(names) == 10 and all(map(is_number, written)):
            return replace(CLOTHES, names=names)
    classes = _named(written, names, listing) if names else Classes(written, written)
    if not 2 <= len(classes.names) <= MAX_CLASSES:
        raise UserError(
            f"{train.labels[0].place}: the labels name {len(classes.names):,} class(es): "
            f"{some(written)}. Expected 2 to {MAX_CLASSES}."
        )
    return classes


def _named(written: list[str], names: list[str], listing: object) -> Classes:
    listed = {identity(name) for name in names}
    unlisted = [label for label in written if identity(label) not in listed]
    if not unlisted:  # the labels are the names already, so the file gives only their order
        return Classes(names, names)
    numbered = all(map(is_number, written))
    if len(names) == len(written) and (numbered or unlisted == written):
        return Classes(names, written)
    lines = [str(line) for line in range(len(names))]
    if set(written) < set(lines) and "0" in written:  # without a 0, they might count from 1
        return Classes(names, lines)
    raise UserError(
        f"{listing} names {len(names)} classes, which do not match the data's {len(written)} "
        f"labels: {some(written)}. Write one name a line, in that order."
    )


def _read_listing(file: DataFile) -> list[str]:
    with file.open() as stream:
        content = stream.read(100_000)
    try:
        lines = content.decode(json.detect_encoding(content)).splitlines()
    except UnicodeDecodeError as error:
        raise UserError(f"{file} is not in UTF-8. Save it again with that encoding.") from error
    names = [line.strip() for line in lines if line.strip()]
    for at, name in enumerate(names[: MAX_CLASSES + 1]):
        if identity(name) in map(identity, names[:at]):
            raise UserError(f"{file} names {name!r} twice. Each class needs a name of its own.")
    return names
