"""Read a results folder back. docs/results.md describes its format."""

import hashlib
import io
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fashionlab.classes import CLASSES
from fashionlab.console import UserError
from fashionlab.paths import is_marked

FORMAT = 1
RECORD, ARRAYS, EVALUATION, REPORT = "run.json", "run.npz", "evaluation.txt", "report.html"
REPORT_MARK = b'<meta name="generator" content="fashionlab">'
SAMPLE_NOTICE = "SAMPLE DATA: a tenth of Fashion-MNIST, not comparable with full results"

Record = dict[str, Any]
# What the commands rely on: a record that does not fit this is damaged.
SHAPE: Record = {
    "created": str,
    "recipe": str,
    "model": {
        "key": str,
        "title": str,
        "parameters": int,
        "layers": str,
        "method": str,
        "caveat": str,
    },
    "settings": {"epochs": int},
    "class_names": list,
    "data": {
        "source": str,
        "release": str,
        "is_sample": bool,
        "train_counts": [int] * CLASSES,
        "test_counts": [int] * CLASSES,
        "validation_images": int,
        "test_fingerprint": str,
    },
    "history": list,
    "best_epoch": int,
    "sweep": list,
    "metrics": {
        "accuracy": float,
        "interval": [float, float],
        "baseline_accuracy": float,
        "loss": float | None,
        "mean_auc": float | None,
        "classes": [dict.fromkeys(("precision", "recall", "f1", "auc"), float | None)] * CLASSES,
        "confusion": [[int] * CLASSES] * CLASSES,
    },
    "times": {"train_seconds": float},
    "device": str,
    "versions": dict,
    "loop": str,
    "weights": {"file": str, "sha256": str},
    "arrays_sha256": str,
    "files": list,
}


@dataclass(frozen=True)
class Run:
    folder: Path
    record: Record

    @cached_property
    def arrays(self) -> dict[str, NDArray[Any]]:
        content = self.checked_bytes(ARRAYS, self.record["arrays_sha256"])
        return dict(np.load(io.BytesIO(content), allow_pickle=False))

    @cached_property
    def predictions(self) -> NDArray[np.intp]:
        return np.asarray(self.arrays["scores"].argmax(axis=1))

    @property
    def title(self) -> str:
        return f"{self.record['model']['title']}, recipe {self.record['recipe']}"

    @property
    def notice(self) -> str:
        return SAMPLE_NOTICE if self.record["data"]["is_sample"] else ""

    def checked_bytes(self, name: str, sha256: str) -> bytes:
        content = (self.folder / name).read_bytes()
        if checksum(content) != sha256:
            raise UserError(
                f"{self.folder / name} is damaged or from another run: its checksum is not the "
                f"one in {RECORD}. Restore it, or train again."
            )
        return content


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def is_report(path: Path) -> bool:
    """Whether this is a page that `report` wrote, rather than the user's own."""
    return is_marked(path, REPORT_MARK)


def read(folder: Path) -> Run:
    path = folder / RECORD
    if not path.is_file():
        raise UserError(f"no run in {folder}: it has no {RECORD}. Train one, or name its folder.")
    try:
        record = json.loads(path.read_bytes())
    except ValueError:
        record = None
    if _fits(record, {"format": int}) and record["format"] > FORMAT:
        raise UserError(f"{path} is in format {record['format']}, too new. Upgrade fashionlab.")
    if not _fits(record, {"format": int} | SHAPE) or not all(
        isinstance(name, str) and name == Path(name).name
        for name in (*record["files"], record["weights"]["file"])
    ):
        raise UserError(
            f"{path} is damaged or not a fashionlab record. Restore it or move it away."
        )
    return Run(folder, record)


def _fits(value: Any, shape: Any) -> bool:
    if isinstance(shape, list):
        return (
            isinstance(value, list) and len(value) == len(shape) and all(map(_fits, value, shape))
        )
    if not isinstance(shape, dict):
        return isinstance(value, shape)
    return isinstance(value, dict) and all(k in value and _fits(value[k], shape[k]) for k in shape)
