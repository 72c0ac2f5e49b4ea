"""Decide where the data comes from: the source that was named, or else the best one at hand."""

import atexit
import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from fashionlab.console import UserError, explain, note
from fashionlab.data import folder
from fashionlab.data.dataset import ZALANDO, Dataset
from fashionlab.paths import cache_dir, user_path

SERVERS = ("kaggle", "zalando")
SAMPLE_DIR = Path(__file__).parent / "sample"
DEBIAN_DIR = Path("/usr/share/datasets/fashion-mnist")
RECEIPT = "fingerprint.txt"  # written last into a download's folder, so it also means "complete"
WAY_FORWARD = "If you have the files, name their folder: --data FOLDER."


def load(source: str | None) -> Dataset:
    """`source` is kaggle, zalando, sample or a folder. Only with none does it fall back."""
    if not source:
        dataset = _best_at_hand()
    elif source == "sample":
        dataset = _sample()
    elif source in SERVERS:
        dataset = _on_disk(source) or _download(source)
    elif user_path(source).exists():
        dataset = folder.read(user_path(source))
    else:
        raise UserError(f"no folder {source}. The data is kaggle, zalando, sample or a folder.")
    for name, split in (("Training", dataset.train), ("Test", dataset.test)):
        if split.remark:
            note(f"{name} file: {split.remark}")
    return dataset


def _best_at_hand() -> Dataset:
    for server in SERVERS:
        if dataset := _on_disk(server):
            return dataset
        note(f"No copy of {server.title()}'s data is on disk.")
    for server in SERVERS:
        try:
            return _download(server, advice="")
        except UserError as error:
            note(str(error))
    note(f"Using the bundled sample, a tenth of the data, so expect lower scores. {WAY_FORWARD}")
    return replace(_sample(), fell_back=True)


def _sample() -> Dataset:
    return replace(folder.read(SAMPLE_DIR), source="sample")


def _on_disk(server: str) -> Dataset | None:
    kagglehub = Path(os.environ.get("KAGGLEHUB_CACHE") or Path.home() / ".cache" / "kagglehub")
    kaggle = kagglehub / "datasets" / "zalando-research" / "fashionmnist"
    ours = cache_dir() / server
    # Each copy's folder, and a path that exists only once that copy is complete.
    theirs = {
        "kaggle": (kaggle / "versions" / "4", kaggle / "4.complete"),
        "zalando": (DEBIAN_DIR, DEBIAN_DIR),
    }
    for place, marker in (theirs[server], (ours, ours / RECEIPT)):
        try:
            if marker.exists():
                dataset = _read_checked(server, place)
                if place == ours and marker.read_bytes() != dataset.fingerprint.encode():
                    raise UserError("it has changed since it was downloaded.")
                return dataset
        except (UserError, OSError) as error:
            note(f"Passing over the damaged copy in {place}: {explain(error)}")
    return None


def _read_checked(server: str, place: Path) -> Dataset:
    dataset = replace(folder.read(place), source=server)
    # Zalando's server has no TLS, so nothing but the checksum vouches for what it sent.
    if server == "zalando" and dataset.release != ZALANDO:
        raise UserError("the files have the wrong checksum.")
    return dataset


def _download(server: str, advice: str = WAY_FORWARD) -> Dataset:
    from fashionlab.data import downloads  # requests is slow to import, and seldom needed

    note(f"Downloading from {server.title()}...")
    try:
        home = _download_folder(server)
        # Each run has its own scratch folder, and moves in only whole, checked files.
        with tempfile.TemporaryDirectory(prefix=".download-", dir=home) as name:
            scratch = Path(name)
            place = {"kaggle": downloads.kaggle, "zalando": downloads.zalando}[server](scratch)
            dataset = _read_checked(server, place)
            if place != scratch:  # Colab and Kaggle's notebooks lend a read-only folder
                return dataset
            files = list(filter(Path.is_file, scratch.iterdir()))
            (scratch / RECEIPT).write_bytes(dataset.fingerprint.encode())
            for file in (*files, scratch / RECEIPT):
                file.replace(home / file.name)
    except (UserError, OSError) as error:
        failure = f"Could not download from {server.title()}: {explain(error)} {advice}"
        raise UserError(failure.strip()) from error
    return replace(dataset, folder=home)


def _download_folder(server: str) -> Path:
    home = cache_dir() / server
    try:
        home.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=home).close()
    except OSError:
        note(f"Cannot write to {home}, so this download will not be kept.")
        home = Path(tempfile.mkdtemp(prefix="fashionlab-"))
        atexit.register(shutil.rmtree, home, ignore_errors=True)
    return home
