"""Read an .npz, as MedMNIST (train_images, train_labels) or Keras (x_train, y_train) writes one."""

import re

import numpy as np

from fashionlab.arrays import PIXELS, SIDE, Rows
from fashionlab.data.files import DataFile
from fashionlab.data.levels import Levels
from fashionlab.data.picture_table import TESTS, split_in
from fashionlab.data.table import MAX_ROWS, Table, check_size, table_of
from fashionlab.errors import UserError, explain, reported_as
from fashionlab.text import some


def read_split(path: DataFile) -> Table:
    """One of a pair, such as train.npz and test.npz."""
    first, *others = read(path)
    if others:
        raise UserError(
            f"{path} has a test set, and so has a file beside it. Name one with --data."
        )
    return first


def read(path: DataFile) -> list[Table]:
    """The training rows, and the test rows if it has any."""
    fault = f"{path} is damaged, or is not an .npz of plain arrays"
    with reported_as(lambda error: f"{fault} ({explain(error)})."), path.open() as stream:
        stored = np.load(stream)
        if max(member.file_size for member in stored.zip.infolist()) > 4 * PIXELS * MAX_ROWS:
            raise UserError(f"{path} has an array past the limit of {MAX_ROWS:,} images.")
        parts: dict[str, dict[str, str]] = {}
        for name in stored.files:
            words = [word for word in re.split(r"[-_ ]", name.lower()) if not split_in(word)]
            if role := re.fullmatch(r"(labels?|targets?|y)|images?|data|x", "_".join(words)):
                parts.setdefault(split_in(name) or "train", {})["y" if role[1] else "X"] = name
        whole = {part: names for part, names in parts.items() if len(names) == 2}
        if len(whole) == 1 and split_in(path.name) in whole:  # test.npz, with x_test and y_test
            whole = {"train": whole[split_in(path.name)]}
        if "train" not in whole:
            raise UserError(
                f"{path} holds {some(stored.files)}. Expected train_images and train_labels, or "
                "x_train and y_train, and the same for the test."
            )
        tests, tables = [part for part in TESTS if part in whole], []
        for part in ("train", *tests[:1]):
            images, labels = stored[whole[part]["X"]], stored[whole[part]["y"]]
            tables.append(path.upright(_table(images, labels, f"{path}, {part}")))
    train, *test = tables
    if unlabelled := [names["X"] for names in parts.values() if "y" not in names]:
        unused = f"{some(unlabelled)} is unused, having no labels such as y_test."
        train = train._replace(remark=f"{train.remark} {unused}".strip())
    return [train, *test]


def _table(images: Rows, labels: Rows, where: str) -> Table:
    remark = ""
    if images.shape[1:] == (SIDE, SIDE, 3):
        images, remark = images.mean(axis=3, dtype=np.float32), "its colours are made grey."
    if not images.size:
        raise UserError(f"{where}: there are no images.")
    shape = tuple(length for length in images.shape[1:] if length != 1)
    if shape not in ((PIXELS,), (SIDE, SIDE)) or len(images) != len(labels):
        raise UserError(
            f"{where}: found images of shape {images.shape} and labels of shape {labels.shape}. "
            "Expected 28x28 images, and a label for each. Save larger ones as picture files."
        )
    check_size(len(images), where)
    images = images.reshape(-1, PIXELS)
    lowest, highest = images.min(axis=1), images.max(axis=1)
    if not (in_range := (lowest >= 0) & (highest <= 255)).all():
        at = in_range.argmin()
        found = f"{lowest[at]:g} to {highest[at]:g}"
        raise UserError(f"{where}, item {at + 1:,}: its pixels run from {found}, not 0 to 255.")
    levels = Levels()
    for some_rows in np.array_split(images, len(images) // 1000 + 1):
        levels.add(some_rows.astype(np.float32))
    images, scaling = levels.finish(where, lambda row, _: f"item {row + 1:,}")
    labels = labels.reshape(len(labels), -1)
    if labels.shape[1] > 1:  # a column for each class
        if (np.count_nonzero(labels, axis=1) != 1).any():
            raise UserError(f"{where}: some images have several labels, or none. Each needs one.")
        labels = labels.argmax(axis=1)
    if labels.dtype.kind == "f" and (labels % 1 != 0).any():
        raise UserError(f"{where}: the labels are not whole numbers.")
    labels = labels.astype(str if labels.dtype.kind in "SU" else int).ravel()
    return table_of(images, labels, where)._replace(remark=f"{remark} {scaling}".strip())
