"""Replace the run in a folder without ever deleting one.

A run is written into a hidden draft folder. Then the old run's files move to earlier/, and the new
ones move in. run.json goes out first and comes in last, so a folder that has one holds a whole run.
"""

import os
import shutil
import signal
import tempfile
import threading
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from fashionlab import paths
from fashionlab.data.dataset import Dataset
from fashionlab.errors import UserError, explain, note
from fashionlab.paths import EARLIER, RECORD
from fashionlab.runs.folder import REPORT, is_report, read, write_record

DRAFT_PREFIX = ".unfinished-"
LOCK = ".lock"


def choose_folder(folder: Path, dataset: Dataset) -> Path:
    """The folder that a run will write to, proved usable before any time is spent."""
    if (folder / RECORD).exists():
        holds_full_run = not read(folder).record.data.is_sample
    else:
        holds_full_run = any(folder.glob("*.pth"))
    if dataset.fell_back and holds_full_run:
        note(f"{folder} holds results from the full data, so these go to {folder / 'sample'}.")
        return choose_folder(folder / "sample", dataset)
    try:
        paths.check_writable(folder)
        if os.path.lexists(folder / EARLIER):
            paths.check_writable(folder / EARLIER)
    except OSError as error:
        raise UserError(
            f"cannot write to {folder}: {error.strerror or explain(error)}. "
            "Name another folder with --output."
        ) from error
    for weights in folder.glob(f"{DRAFT_PREFIX}*/*.pth"):
        note(f"An unfinished run left its weights in {weights.parent}. Keep or delete them.")
    return folder


@contextmanager
def draft(output: str | Path, model: Any = None) -> Iterator[Path]:
    """A folder to write a run into. Whatever goes wrong, the model's weights are kept."""
    output = paths.user_path(output)
    folder = paths.unused_name(output, DRAFT_PREFIX)
    is_made = False
    try:
        folder.mkdir(parents=True)
        is_made = True
        yield folder
        publish(folder, output)
    except BaseException:
        if model is not None and (folder.exists() or not is_made):  # else they were published
            _keep_weights(model, folder)
        raise


def _keep_weights(model: Any, folder: Path) -> None:
    import torch

    for path in list(folder.glob("*.pth")):
        if zipfile.is_zipfile(path):  # one that was cut short is not
            note(f"The trained weights are kept in {path}")
            return
        path.unlink()
    for place in (folder, paths.unused_name(Path(tempfile.gettempdir()), "fashionlab-")):
        with suppress(OSError, RuntimeError):  # a full disk, most likely: another may have room
            place.mkdir(exist_ok=True)
            torch.save(model.cpu().state_dict(), place / "weights.part")
            kept = (place / "weights.part").rename(place / "weights.pth")
            note(f"The trained weights are kept in {kept}")
            return


def publish(draft: Path, folder: Path) -> None:
    record = read(draft).record
    record.files = sorted(path.name for path in draft.iterdir() if path.name != RECORD)
    write_record(draft, record)
    with paths.locked(folder / LOCK), _signals_afterwards():  # two runs may finish at once
        old, archive = _old_run(folder)
        for name in set(record.files) - set(old):
            paths.set_aside(folder / name)
        moves = [(folder / name, archive / name) for name in old]
        moves += [(draft / name, folder / name) for name in (*record.files, RECORD)]
        _move_all(moves)
        draft.rmdir()
    if old:
        print(f"The previous run is now in {archive}")


def _old_run(folder: Path) -> tuple[list[str], Path]:
    """The names of its files, and a new folder for them."""
    if not (folder / RECORD).exists():
        return [], folder
    record = read(folder).record
    names = [RECORD, *record.files]
    if is_report(folder / REPORT):
        names.append(REPORT)
    time = record.created.strftime("%Y-%m-%d_%H-%M-%S")
    archives = (folder / EARLIER / (f"{time}_{n}" if n > 1 else time) for n in count(1))
    archive = next(path for path in archives if not path.exists())
    archive.mkdir(parents=True)
    return [name for name in dict.fromkeys(names) if (folder / name).exists()], archive


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """Make every move or, if a file is in use or a disk is full, none."""
    begun = []
    try:
        for source, target in moves:
            begun.append((source, target))
            shutil.move(source, target)  # earlier/ may be on another disk
    except BaseException:
        for source, target in reversed(begun):
            if source.exists():
                target.unlink(missing_ok=True)  # half a copy
            else:
                shutil.move(target, source)
        raise


@contextmanager
def _signals_afterwards() -> Iterator[None]:
    """Ctrl-C, `kill` and a closed terminal all wait for the end."""
    kinds = [kind for kind in signal.Signals if kind.name in ("SIGINT", "SIGTERM", "SIGHUP")]
    if threading.current_thread() is not threading.main_thread():
        kinds = []
    came: list[int] = []
    before = {kind: signal.signal(kind, lambda number, _: came.append(number)) for kind in kinds}
    try:
        yield
    finally:
        for kind, handler in before.items():
            signal.signal(kind, handler or signal.SIG_DFL)
        for number in came:
            signal.raise_signal(number)
