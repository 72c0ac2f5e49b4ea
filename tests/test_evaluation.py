"""A group counts once, in every figure."""

import numpy as np
import pytest
from support import TRAIN, cells, digits, fashionlab, record, run, text

from fashionlab import evaluate


def test_thirty_copies_of_a_mistake_weigh_as_one():
    random = np.random.default_rng(0)
    labels, shares = random.integers(3, size=40), random.dirichlet(np.ones(3), 40)
    plain = evaluate(labels, shares, "abc")
    rows = np.r_[np.arange(40), np.full(29, plain.mistakes[0])]
    burst = evaluate(labels[rows], shares[rows], "abc", groups=rows)
    assert len(burst.distinct_mistakes) == len(plain.mistakes)
    for figure in ("accuracy", "interval", "loss", "mean_auc", "calibration_error", "confusion"):
        assert getattr(burst, figure) == pytest.approx(getattr(plain, figure))
    assert [x[-10:] for x in burst.table.splitlines()] == [
        x[-10:] for x in plain.table.splitlines()
    ]
    assert [c.f1 for c in burst.classes] == pytest.approx([c.f1 for c in plain.classes])


def test_copies_move_neither_the_baseline_nor_predicts_accuracy(tmp_path):
    (images, labels), figures = digits(200), []
    for name, copies in (("plain", 0), ("burst", 30)):
        (folder := tmp_path / name).mkdir()
        for file, rows in (("train", range(150)), ("test", range(150, 200))):
            rows = [*rows, *[rows[-1]] * copies]
            (folder / f"{file}.csv").write_text(text(cells(images[rows], labels[rows])))
        run(TRAIN, "--data", folder, "--epochs", 1, "--output", folder / "run")
        said = fashionlab(
            "predict", folder / "test.csv", "--run", tmp_path / "plain" / "run"
        ).stdout
        accuracy = said.split("test.csv: ")[-1].splitlines()[0]
        figures.append((record(folder / "run")["metrics"]["baseline_accuracy"], accuracy))
    assert figures[0] == figures[1]
    assert figures[0][1].endswith("of 50)")
