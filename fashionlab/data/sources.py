"""Decide where the data comes from: the source that was named, or else the best one at hand."""

import atexit
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from fashionlab.data import checks, classes, csv_file, files, reading
from fashionlab.data.clothes import SAMPLE_DIR
from fashionlab.data.dataset import ZALANDO, Dataset, Split
from fashionlab.encoders.encoder import Encoder
from fashionlab.encoders.features import Features
from fashionlab.encoders.pixels import Pixels
from fashionlab.encoders.pretrained import NETWORKS
from fashionlab.errors import UserError, explain, note
from fashionlab.paths import cache_dir, check_writable, locked, unused_name, user_path

SERVERS = ("kaggle", "zalando")
DEBIAN_DIR = Path("/usr/share/datasets/fashion-mnist")
RECEIPT = "fingerprint.txt"  # written last into a download's folder, so it also means "complete"
SCRATCH = ".download-"
WAY_FORWARD = "If you have the files, name their folder: --data FOLDER."


class Source(NamedTuple):
    place: Path
    dataset: Dataset | None = None  # a copy of Fashion-MNIST is read to see whether it is whole


def find(source: str | None) -> Source:
    """`source` is kaggle, zalando, sample or a path. Only with none does it fall back."""
    source = source or os.environ.get("FASHION_DATA")
    _clear_killed_downloads()
    if not source:
        dataset = _best_at_hand()
    elif source == "sample":
        dataset = _sample()
    elif source in SERVERS:
        dataset = _on_disk(source) or _download(source)
    elif user_path(source).exists():
        return Source(user_path(source))
    else:
        raise UserError(f"no folder {source}. The data is kaggle, zalando, sample or a folder.")
    return Source(dataset.folder, dataset)


def read(source: Source, features: str = "siglip", device: str = "auto") -> Dataset:
    """`features` names the pretrained network to use if these are photographs."""
    return source.dataset or reading.read(source.place, encoder(features, device))


def encoder(features: str, device: str = "auto") -> Features:
    if features not in NETWORKS:
        raise UserError(f"the features are {' or '.join(NETWORKS)}, not {features!r}.")
    return Features(NETWORKS[features], device, allow_bfloat16=True)


def read_csv(path: Path, find_data: Callable[[], Dataset]) -> tuple[Split, Encoder]:
    """One more CSV, beside the data or at an absolute path, with the data's classes."""
    # Kaggle's two file names stand for the two splits, whichever source they come from.
    if str(path) in reading.CSV_NAMES:
        data = find_data()
        return data.train if str(path) == reading.CSV_NAMES[0] else data.test, data.encoder
    file = path if path.is_absolute() else find_data().folder / path
    table = csv_file.read(files.only_file(file))
    # A file of clothes from elsewhere needs no other data, which might have to be downloaded.
    is_alone = path.is_absolute() and classes.holds_clothes(table)
    known = classes.CLOTHES if is_alone else find_data().classes
    return Split(table.images, known.labels_of(table)), Pixels()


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
    return replace(reading.read(SAMPLE_DIR, Features()), source="sample")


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
    dataset = replace(reading.read(place, Features()), source=server)
    checks.refuse_leak(dataset)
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
        with _scratch_folder(home) as scratch:
            place = {"kaggle": downloads.kaggle, "zalando": downloads.zalando}[server](scratch)
            dataset = _read_checked(server, place)
            if place != scratch:  # Colab and Kaggle's notebooks lend a read-only folder
                return dataset
            fetched = list(filter(Path.is_file, scratch.iterdir()))
            (scratch / RECEIPT).write_bytes(dataset.fingerprint.encode())
            for file in (*fetched, scratch / RECEIPT):
                file.replace(home / file.name)
    except (UserError, OSError) as error:
        failure = f"Could not download from {server.title()}: {explain(error)} {advice}"
        raise UserError(failure.strip()) from error
    return replace(dataset, folder=home)


def _download_folder(server: str) -> Path:
    home = cache_dir() / server
    try:
        check_writable(home)
    except OSError:
        note(f"Cannot write to {home}, so this download will not be kept.")
        home = Path(tempfile.mkdtemp(prefix="fashionlab-"))
        atexit.register(shutil.rmtree, home, ignore_errors=True)
    return home


@contextmanager
def _scratch_folder(home: Path) -> Iterator[Path]:
    """A folder with a lock that is held for as long as its download is alive."""
    scratch = unused_name(home, SCRATCH)
    try:
        with locked(scratch / "lock"):
            (scratch / "files").mkdir(parents=True)
            yield scratch / "files"
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _clear_killed_downloads() -> None:
    for scratch in cache_dir().glob(f"*/{SCRATCH}*"):
        from filelock import FileLock

        with suppress(OSError, NotImplementedError):  # also the time-out of a lock that is held
            if any(path.name != "lock" for path in scratch.iterdir()):  # else it is just starting
                with FileLock(scratch / "lock", timeout=0):
                    pass
                shutil.rmtree(scratch)
