"""Write the files that the speed benchmark runs on."""

import shutil
from pathlib import Path

import numpy as np

from benchmarks import catalogue
from fashionlab.data.dataset import Dataset
from fashionlab.data.reading import CSV_NAMES


def write_csvs(folder: Path, dataset: Dataset, repeats: int) -> None:
    """As Kaggle's are laid out, with the training rows repeated."""
    folder.mkdir()
    header = ",".join(["label", *(f"pixel{i}" for i in range(1, 785))]) + "\n"
    for name, split, times in (
        (CSV_NAMES[0], dataset.train, repeats),
        (CSV_NAMES[1], dataset.test, 1),
    ):
        rows = np.column_stack([split.labels.astype(np.uint8), split.images])
        body = "".join(",".join(map(str, row.tolist())) + "\n" for row in rows)
        with (folder / name).open("w") as file:
            file.write(header)
            for _ in range(times):
                file.write(body)


def write_few(folder: Path, photos: Path, each: int, seed: int = 0) -> None:
    """A random draw of each class's training photographs, with the whole test set."""
    random = np.random.default_rng(seed)
    shutil.copytree(photos / "test", folder / "test", copy_function=shutil.copyfile)
    for kind in sorted((photos / "train").iterdir()):
        files = sorted(kind.iterdir())
        (folder / "train" / kind.name).mkdir(parents=True)
        for at in random.permutation(len(files))[:each]:
            shutil.copyfile(files[at], folder / "train" / kind.name / files[at].name)


def write_photos(folder: Path, dataset: Dataset) -> None:
    """Simulated ones, as many as the manual's real ones. They serve for timing only."""
    random = np.random.default_rng(0)
    for part, split, count in (("train", dataset.train, 1000), ("test", dataset.test, 341)):
        for row in range(count):
            file = (
                folder
                / part
                / dataset.classes.names[split.labels[row]].partition("/")[0]
                / f"{row}.jpg"
            )
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(catalogue.picture(split.images[row], "tinted", random))
