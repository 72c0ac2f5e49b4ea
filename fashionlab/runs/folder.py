"""Find results folders, and read them back."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from fashionlab.errors import UserError
from fashionlab.paths import checksum, is_marked, write_whole
from fashionlab.runs.record import FORMAT, Record

RECORD, ARRAYS, EVALUATION, REPORT = "run.json", "run.npz", "evaluation.txt", "report.html"
EARLIER = "earlier"
REPORT_MARK = b'<meta name="generator" content="fashionlab">'


@dataclass(frozen=True)
class Run:
    folder: Path
    record: Record

    @cached_property
    def arrays(self) -> dict[str, NDArray[Any]]:
        with np.load(self.checked(ARRAYS, self.record.arrays_sha256)) as arrays:
            return dict(arrays)

    @property
    def right(self) -> NDArray[np.bool_]:
        """For each test image, whether the run's answer was."""
        return np.asarray(self.arrays["scores"].argmax(axis=1) == self.arrays["labels"])

    def checked(self, name: str, sha256: str) -> Path:
        path = self.folder / name
        if not path.is_file():
            raise UserError(f"{path} is missing. Restore it, or train again.")
        if checksum(path) != sha256:
            raise UserError(
                f"{path} is damaged or from another run: its checksum is not the "
                f"one in {RECORD}. Restore it, or train again."
            )
        return path


def read(folder: Path) -> Run:
    path = folder / RECORD
    if not path.is_file():
        raise UserError(f"no run in {folder}: it has no {RECORD}. Train one, or name its folder.")
    try:
        # json, since msgspec's own decoder refuses a path in it that is not UTF-8.
        content = json.loads(path.read_bytes())
        version = msgspec.convert(content["format"], int)
        if version <= FORMAT:
            return Run(folder, msgspec.convert(content, Record))
    except (ValueError, msgspec.ValidationError, KeyError, TypeError) as error:
        raise UserError(
            f"{path} is damaged or not a fashionlab record ({error}). Restore it or move it away."
        ) from error
    raise UserError(f"{path} is in format {version}, too new. Upgrade fashionlab.")


def write_record(folder: Path, record: Record) -> None:
    # A setting may be one of NumPy's numbers, as from np.logspace.
    content = msgspec.to_builtins(record, enc_hook=lambda number: number.item())
    text = json.dumps(content, indent=1, allow_nan=False)
    write_whole(folder / RECORD, text.encode())


def folders_under(top: Path) -> list[Path]:
    """Those with a run, but for unfinished and replaced ones."""
    found = []
    for record in sorted(top.rglob(RECORD)):
        between = record.parent.relative_to(top).parts
        if not any(name == EARLIER or name.startswith(".") for name in between):
            found.append(record.parent)
    return found


def is_report(path: Path) -> bool:
    """Whether this is a page that `report` wrote, rather than the user's own."""
    return is_marked(path, REPORT_MARK)
