"""Accuracy of saved runs on pictures unlike the test set.

    python -m benchmarks.pictures RUN [RUN ...] [--photos FOLDER] [--shoes FOLDER ...]

--photos is laid out like alexeygrigorev/clothing-dataset-small: a subfolder for each garment.
"""

import argparse
import io
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

import data_prep
from benchmarks import catalogue
from fashionlab import load_run
from fashionlab.arrays import PIXELS, SIDE, Images
from fashionlab.encoders.pixels import Pixels
from fashionlab.text import table

SHOES = (5, 7, 9)
COUNTS_AS_RIGHT = {
    "t-shirt": [0],
    "pants": [1],
    "longsleeve": [2, 6],
    "dress": [3],
    "outwear": [4],
    "shirt": [6],
}
type Trial = tuple[Images, list[list[int]]]  # prepared images, and the right answers for each


def prepared(files: Iterable[Path | io.BytesIO]) -> Images:
    with ThreadPoolExecutor(2) as pool:
        rows = pool.map(lambda file: Pixels().view(Image.open(file)).ravel(), files)
        return np.array(list(rows))


def from_test_set(count: int) -> dict[str, Trial]:
    test = data_prep.load().DATASET.test
    images, labels = test.images[:count].reshape(-1, SIDE, SIDE), test.labels[:count]
    answers = [[label] for label in labels]
    turned = np.where(np.isin(labels, SHOES)[:, None, None], images[:, :, ::-1], images)
    shifted = np.pad(images, ((0, 0), (0, 0), (2, 0)))[:, :, :SIDE]
    trials = {
        "test images": images,
        "shifted two pixels right, unprepared": shifted,
        "mirrored, unprepared": images[:, :, ::-1],
    }
    random = np.random.default_rng(0)
    for name, originals, styles in (
        ("simulated catalogue, on white", images, catalogue.STYLES[:1]),
        ("simulated catalogue, on a colour", images, catalogue.STYLES[1:]),
        ("simulated catalogue, shoes pointing right", turned, catalogue.STYLES),
    ):
        trials[name] = prepared(
            io.BytesIO(catalogue.picture(image, styles[n % len(styles)], random))
            for n, image in enumerate(originals)
        )
    return {name: (rows.reshape(-1, PIXELS), answers) for name, rows in trials.items()}


def from_photos(folder: Path) -> dict[str, Trial]:
    """As many of each kind, so that the accuracy is also the mean over the kinds."""
    files = {kind: sorted((folder / kind).iterdir()) for kind in COUNTS_AS_RIGHT}
    half = min(map(len, files.values())) // 2
    trials = {}
    for name, start in (("home photos, first half", 0), ("home photos, second half", half)):
        chosen = [(kind, file) for kind in files for file in files[kind][start : start + half]]
        answers = [COUNTS_AS_RIGHT[kind] for kind, _ in chosen]
        trials[name] = prepared(file for _, file in chosen), answers
    return trials


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+")
    parser.add_argument("--photos", type=Path)
    parser.add_argument("--shoes", type=Path, nargs="+", help="folders of photographs of shoes")
    parser.add_argument("--count", type=int, default=3000, help="test images to use")
    flags = parser.parse_args()
    classifiers = [load_run(run) for run in flags.runs]
    trials = from_test_set(flags.count) | (from_photos(flags.photos) if flags.photos else {})
    if flags.shoes:
        shoes = [file for folder in flags.shoes for file in sorted(folder.iterdir())]
        trials[f"{len(shoes)} real shoes"] = prepared(shoes), [list(SHOES)] * len(shoes)
    rows = [["", *(Path(run).name for run in flags.runs)]]
    for name, (images, answers) in trials.items():
        rows.append([name])
        for classifier in classifiers:
            pairs = zip(classifier.classify(images), answers, strict=True)
            rows[-1].append(f"{np.mean([guess.label in right for guess, right in pairs]):.1%}")
    print(table(rows))


if __name__ == "__main__":
    main()
