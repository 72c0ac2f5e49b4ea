"""Which classes the data has, in which order, and what they are called."""

import re
import unicodedata
from dataclasses import dataclass, replace

import numpy as np

from fashionlab.arrays import Labels, evenly_spaced
from fashionlab.data import clothes
from fashionlab.data.files import DataFile
from fashionlab.data.table import MAX_CLASSES, Table, is_number, number
from fashionlab.encoders.similarity import ENOUGH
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
        if is_number(label):  # a table spells 007 as 7
            alike = [at for at, name in enumerate(self.written) if number(name) == number(label)]
            return alike[0] if len(alike) == 1 and number(label).is_integer() else None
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


def identity(label: str) -> str:
    """Equal for cat and Cat, and for a name as it is typed and as a Mac stores it."""
    label = unicodedata.normalize("NFC", label)
    return label if len(label) == 1 else label.casefold()  # a and A may be two classes


def _order(label: str) -> tuple[bool, float, str, str]:
    """Numbers as numbers, then words."""
    return not is_number(label), number(label) if is_number(label) else 0, label.casefold(), label


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", identity(text).casefold())


def holds_clothes(table: Table) -> bool:
    if table.images.dtype != np.uint8 or not table.labels:
        return False
    found = [CLOTHES.find(label.text) for label in table.labels]
    labels = np.array([-1 if label is None else label for label in found])[table.codes]
    known = np.flatnonzero(labels >= 0)
    if len(known) <= len(labels) / 2:
        return False
    rows = known[evenly_spaced(len(known), ENOUGH)]
    return clothes.are_clothes(table.images[rows], labels[rows])


def _has_words_of_its_own(table: Table) -> bool:
    """Whether a whole class goes by another word, such as Sneakers. A stray label is rare."""
    if any(is_number(label.text) for label in table.labels):
        return False
    counts = zip(table.labels, np.bincount(table.codes), strict=True)
    return any(CLOTHES.find(label.text) is None and count >= 3 for label, count in counts)


def of(tables: list[Table], listing: DataFile | None) -> Classes:
    """The first table is the one for training."""
    names, train = _read_listing(listing) if listing else [], tables[0]
    spellings: dict[str, str] = {}
    for label in (label for table in tables for label in table.labels):
        spellings.setdefault(identity(label.text), unicodedata.normalize("NFC", label.text))
    written = sorted(spellings.values(), key=_order)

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


def _named(written: list[str], lines: list[str], listing: object) -> Classes:
    labels = set(map(identity, written))
    if labels <= set(map(identity, lines)):  # the labels are the names, and this is their order
        return Classes(lines, lines)
    pairs = [re.split(r"\s*[:=]\s*", line, maxsplit=1) for line in lines]
    numbered = [re.fullmatch(r"(\d+)[\s,;.)]+(.+)", line) for line in lines]  # as in "2 fox"
    if all(numbered) and not all(len(pair) == 2 for pair in pairs):
        pairs = sorted((list(each.groups()) for each in numbered if each), key=lambda p: int(p[0]))
    if all(len(pair) == 2 for pair in pairs):
        spelled, names = (_different(list(side), listing) for side in zip(*pairs, strict=True))
        for side in (spelled, names):  # a table from --list has the names already
            if labels <= set(map(identity, side)):
                return Classes(names, side)
        if all(numbered):
            raise UserError(f"{listing} names {some(spelled)}, but the labels are {some(written)}.")
    if not all(map(is_number, written)):
        known = {identity(word) for words in (*pairs, lines) for word in words}
        new = [label for label in written if identity(label) not in known] or written
        raise UserError(
            f"{listing} does not say which of its names is {some(new)}. Only numbers are "
            f"named by their order. Write a line for each class, as in '{new[0]}: its name'."
        )
    if len(lines) == len(written):
        return Classes(lines, written)
    places = [str(place) for place in range(len(lines))]
    if set(written) < set(places) and "0" in written:  # without a 0, they might count from 1
        return Classes(lines, places)
    raise UserError(
        f"{listing} names {len(lines)} classes, which do not match the data's {len(written)} "
        f"labels: {some(written)}. Write one name a line, in that order."
    )


def _read_listing(file: DataFile) -> list[str]:
    lines = unicodedata.normalize("NFC", file.text(100_000)).splitlines()
    return _different([line.strip() for line in lines if line.strip()], file)


def _different(names: list[str], listing: object) -> list[str]:
    for at, name in enumerate(names[: MAX_CLASSES + 1]):
        if identity(name) in map(identity, names[:at]):
            raise UserError(f"{listing} names {name!r} twice. Each class needs a name of its own.")
    return names
