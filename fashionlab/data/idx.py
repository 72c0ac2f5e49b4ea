"""Read IDX files, the format of Zalando's release and of torchvision's folder."""

import math

import numpy as np

from fashionlab.arrays import PIXELS, SIDE, Images
from fashionlab.data.files import DataFile
from fashionlab.data.table import Table, check_size, table_of
from fashionlab.errors import UserError

UNSIGNED_BYTES = 0x800  # the header's first word is this plus the number of dimensions


def read(image_file: DataFile, label_file: DataFile) -> Table:
    images, labels = _read(image_file, (SIDE, SIDE)), _read(label_file, ())
    if len(images) != len(labels):
        raise UserError(
            f"{image_file} has {len(images):,} images, but {label_file} has {len(labels):,} "
            "labels. Take both from one source."
        )
    return image_file.upright(table_of(images.reshape(-1, PIXELS), labels, label_file))


def _read(file: DataFile, item_shape: tuple[int, ...]) -> Images:
    header_size = 4 * (2 + len(item_shape))
    with file.open() as stream:
        header = stream.read(header_size)
        if len(header) < header_size:
            raise UserError(f"{file} is truncated inside its header. Download it again.")
        magic, count, *shape = np.frombuffer(header, ">u4").tolist()
        if magic != UNSIGNED_BYTES + 1 + len(item_shape) or tuple(shape) != item_shape:
            kind = "28x28 images" if item_shape else "labels"
            raise UserError(f"{file} does not have the header of an IDX file of {kind}.")
        check_size(count, file)
        if count == 0:
            raise UserError(f"{file} is empty: its header counts no items.")
        size = count * math.prod(item_shape)
        body = stream.read(size + 1)
    if len(body) != size:
        fault = "is truncated: it holds fewer" if len(body) < size else "holds more"
        raise UserError(f"{file} {fault} than the {count:,} items that its header counts.")
    return np.frombuffer(body, np.uint8).reshape(count, *item_shape)
