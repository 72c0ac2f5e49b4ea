"""Find segmentation masks that lie among their pictures, and would be trained on with them."""

import re
from contextlib import suppress
from pathlib import Path

import numpy as np

from fashionlab.arrays import evenly_spaced
from fashionlab.data.picture_table import Row
from fashionlab.encoders import opening
from fashionlab.errors import UserError


def check(rows: list[Row]) -> None:
    """A mask has its picture's name, perhaps with one more word, and only a few colours."""
    by_name: dict[tuple[str, str, str], list[Path]] = {}
    keys = [(row.split, re.split("[-_ ]", row.label)[0], row.file.stem) for row in rows]
    known = set(keys)
    for row, (split, kind, stem) in zip(rows, keys, strict=True):
        shorter = [re.sub(word, "", stem) for word in (r"[-_ .][a-zA-Z]+$", r"^[a-zA-Z]+[-_ .]")]
        base = next(name for name in (*shorter, stem) if (split, kind, name) in known)
        by_name.setdefault((split, kind, base), []).append(row.file)
    namesakes, pairs = [files[:3] for files in by_name.values() if len(files) > 1], []
    for at in (tried := evenly_spaced(len(namesakes), 12)):
        with suppress(UserError):  # an unreadable picture is reported when it is read
            flatness = {file: _flatness(file) for file in namesakes[at]}
            picture, *_, mask = sorted(flatness, key=flatness.__getitem__)
            if flatness[picture] < 0.9 and flatness[mask] > 0.97:
                pairs.append(f"{mask} looks like a mask of {picture}")
    if len(pairs) > len(tried) / 4:
        raise UserError(f"{pairs[0]}, and masks must not be trained on.")


def _flatness(file: Path) -> float:
    """The share of its pixels that have one of its four commonest colours."""
    _, counts = np.unique(opening.opened(file) // 8 @ [1024, 32, 1], return_counts=True)
    return float(np.sort(counts)[-4:].sum() / counts.sum())
