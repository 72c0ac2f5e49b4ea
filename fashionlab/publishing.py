"""Replace the run in a folder that also holds other runs and the user's own files.

A run is written into a hidden draft folder, then moved in. run.json goes out first and comes in
last, and every old file is gone before a new one arrives, so the folder never mixes two runs.
"""

import tempfile
from pathlib import Path

from filelock import FileLock

from fashionlab import runs
from fashionlab.console import UserError, explain, note
from fashionlab.data.dataset import Dataset
from fashionlab.paths import set_aside

DRAFT_PREFIX = ".unfinished-"
JOURNAL = ".replacing"  # the files of a move under way, for the next run to clear if it is cut off
LOCK = ".lock"


def choose_folder(folder: Path, dataset: Dataset) -> Path:
    """The folder that this run will write to, proved writable before any time is spent."""
    old = _old_record(folder)
    holds_full_run = not old["data"]["is_sample"] if old else any(folder.glob("*.pth"))
    if dataset.fell_back and holds_full_run:
        note(f"{folder} holds results from the full data, so these go to {folder / 'sample'}.")
        return choose_folder(folder / "sample", dataset)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
            probe.write(b"room")
    except OSError as error:
        raise UserError(
            f"cannot write to {folder}: {error.strerror or explain(error)}. "
            "Name another folder with --output."
        ) from error
    for weights in folder.glob(f"{DRAFT_PREFIX}*/*.pth"):
        note(f"An unfinished run left its weights in {weights.parent}. Keep or delete them.")
    return folder


def new_draft(folder: Path) -> Path:
    return Path(tempfile.mkdtemp(prefix=DRAFT_PREFIX, dir=folder))


def publish(draft: Path, folder: Path) -> None:
    journal = folder / JOURNAL
    with FileLock(folder / LOCK):  # two runs may finish at once
        names = set(_old_record(folder).get("files", []))
        if journal.exists():
            names.update(Path(name).name for name in journal.read_text("utf-8").splitlines())
        if runs.is_report(folder / runs.REPORT):
            names.add(runs.REPORT)
        for name in set(runs.read(draft).record["files"]) - names:
            set_aside(folder / name)
            names.add(name)
        (draft / JOURNAL).write_text("\n".join(sorted(names)), "utf-8")
        (draft / JOURNAL).replace(journal)

        for name in (runs.RECORD, *names):
            (folder / name).unlink(missing_ok=True)
        # The weights wait in the draft as long as they can, so a failure leaves them there.
        for file in sorted(
            draft.iterdir(), key=lambda f: (f.name == runs.RECORD, f.suffix == ".pth")
        ):
            file.replace(folder / file.name)
        journal.unlink()
    draft.rmdir()


def _old_record(folder: Path) -> runs.Record:
    return runs.read(folder).record if (folder / runs.RECORD).exists() else {}
