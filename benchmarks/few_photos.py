"""Accuracy, probabilities and strangers, by the number of training photographs a class.

    python -m benchmarks.few_photos FOLDER --each 10 20 [--without CLASS] [--strangers FOLDER]

FOLDER holds train/ and test/. Each figure is a mean over random draws from train/.
"""

import argparse
import contextlib
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

import train_multiclass
from benchmarks import inputs
from fashionlab import load_run
from fashionlab.text import table


def one_draw(flags: argparse.Namespace, each: int, seed: int, work: Path) -> dict[str, float]:
    inputs.write_few(work / "data", flags.folder, each, seed)
    for folder in work.glob(f"data/*/{flags.without}"):
        shutil.rmtree(folder)
    words = ["train", "--data", work / "data", "--features", flags.features, "--output", work]
    quiet = contextlib.redirect_stdout(sys.stderr)
    with patch.object(sys, "argv", list(map(str, words))), quiet:
        train_multiclass.main()
    classifier = load_run(work)
    assert classifier.run
    figures = {
        "Accuracy": classifier.run.right.mean(),
        "Mean probability": classifier.run.arrays["probabilities"].max(axis=1).mean(),
    }
    if flags.strangers:
        for name, files in (
            ("Turned away: its own classes", work.glob("data/test/*/*")),
            ("the class left out", flags.folder.glob(f"test/{flags.without}/*")),
            ("strangers", flags.strangers.glob("*/*")),
        ):
            if answers := classifier.predict(sorted(files)):
                figures[name] = fmean(answer.label is None for answer in answers)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--each", type=int, nargs="+", default=[10])
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--features", default="siglip")
    parser.add_argument("--without", help="a class to leave out of training")
    parser.add_argument("--strangers", type=Path, help="class folders of another subject")
    flags = parser.parse_args()
    rows = []
    for each in flags.each:
        draws = []
        for seed in range(flags.draws):
            with tempfile.TemporaryDirectory() as work:
                draws.append(one_draw(flags, each, seed, Path(work)))
        rows.append([str(each), *(f"{fmean(d[name] for d in draws):.1%}" for name in draws[0])])
    print(table([["A class", *draws[0]], *rows]))


if __name__ == "__main__":
    main()
