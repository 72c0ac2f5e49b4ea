"""Find results folders, and read them back."""

import json
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from fashionlab.errors import UserError, note
from fashionlab.paths import EARLIER, RECORD, checksum, is_marked, write_whole
from fashionlab.runs.record import FORMAT, Record
from fashionlab.text import readable

ARRAYS, EVALUATION, MISTAKES, REPORT = "run.npz", "evaluation.txt", "mistakes.csv", "report.html"
REPORT_MARK = b'<meta name="generator" content="fashionlab">'


@dataclass(frozen=True)
class Run:
    folder: Path
    record: Record
    name: str = ""  # among the runs that it is compared with

    @cached_property
    def arrays(self) -> dict[str, NDArray[Any]]:
        with np.load(self.checked(ARRAYS, self.record.arrays_sha256)) as arrays:
            return dict(arrays)

    @property
    def right(self) -> NDArray[np.float64]:
        """For each group of test images, the share that the run got right."""
        right = self.arrays["scores"].argmax(axis=1) == self.arrays["labels"]
        return np.asarray(np.bincount(self.groups, right) / np.bincount(self.groups))

    @property
    def groups(self) -> NDArray[Any]:
        """Each test image's, numbered from 0. Runs before 0.4 stored none."""
        return self.arrays.get("groups", np.arange(len(self.arrays["labels"])))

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
    text = json.dumps(msgspec.to_builtins(record), indent=1, allow_nan=False)
    write_whole(folder / RECORD, text.encode())


def runs_under(tops: list[Path]) -> list[Run]:
    """Those in these folders and their subfolders, but for unfinished and replaced ones."""
    found: dict[Path, Run] = {}
    depths: dict[Path, int] = {}
    for top in tops:
        inside = [record.parent.relative_to(top) for record in top.rglob(RECORD)]
        inside = [f for f in inside if not any(n == EARLIER or n[0] == "." for n in f.parts)]
        if not inside:
            raise UserError(f"no run in {top} or its subfolders. Train one, or name its folder.")
        for folder in sorted(inside):
            try:
                run = read((top / folder).resolve())
                run.arrays  # noqa: B018 (reading them checks them)
                found[run.folder], depths[run.folder] = run, len(folder.parts) + 1
            except UserError as error:
                if len(inside) == 1:
                    raise
                note(f"Left out: {error}")
    if not found:
        raise UserError("none of those runs can be read.")
    return [replace(found[folder], name=name) for folder, name in _names(depths).items()]


def _names(depths: dict[Path, int]) -> dict[Path, str]:
    """From the folder that was named down, or from as far above it as tells two runs apart."""

    home = Path.home().resolve()  # its name is the user's, and so is left out

    @cache
    def name(folder: Path, depth: int) -> str:
        parts = folder.relative_to(home if folder.is_relative_to(home) else folder.anchor).parts
        return readable("/".join(parts[-depth:])) or "run"

    names = {}
    for folder, depth in depths.items():
        others = [other for other in depths if other != folder]
        while depth < len(folder.parts) and any(
            name(o, depth) == name(folder, depth) for o in others
        ):
            depth += 1
        names[folder] = name(folder, depth)
    return names


def is_report(path: Path) -> bool:
    """Whether this is a page that `report` wrote, rather than the user's own."""
    return is_marked(path, REPORT_MARK)
