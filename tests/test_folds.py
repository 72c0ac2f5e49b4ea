"""With no test set, every picture is scored by a model that never saw its group."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.preprocessing import StandardScaler
from support import (
    TRAIN,
    cells,
    digits,
    edited,
    fashionlab,
    record,
    refusal,
    run,
    save,
    tensors,
    text,
    write_digits,
)

import data_prep
import train_multiclass
from fashionlab import experiments, folds, load_run
from fashionlab.arrays import group_weights
from fashionlab.training.examples import Examples
from fashionlab.training.log import Log

IMAGES, DIGITS = digits(300)
FAST = "--recipe", "fast", "--epochs", 60


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 15)), min_size=1, max_size=60))
def test_no_group_is_ever_on_two_sides(rows):
    labels, groups = np.array(rows).T
    for sides in (folds.assign(labels, groups), folds.held_out(labels, groups, 0.3, seed=0)):
        assert all(len(set(sides[groups == group])) == 1 for group in groups)


def test_each_fold_is_scored_as_a_model_trained_without_it_scores_it(tmp_path):
    (tmp_path / "a.csv").write_text(text(cells(IMAGES, DIGITS)))
    run(TRAIN, "--data", tmp_path / "a.csv", "--epochs", 2, "--output", tmp_path)
    dataset = data_prep.load(str(tmp_path / "a.csv"), folds=True).DATASET
    (X, y), recipe = tensors(dataset.train), replace(train_multiclass.TUTORIAL, epochs=2)

    def alone(rows):
        return experiments.run(train_multiclass.train, [recipe], (X[rows], y[rows])).model

    for fold in range(5):
        held = dataset.folds == fold
        expected = alone(~held)(X[held]).detach()
        np.testing.assert_allclose(
            np.load(tmp_path / "run.npz")["scores"][held], expected, atol=1e-5
        )
    torch.testing.assert_close(
        load_run(tmp_path).network.state_dict(), alone(slice(None)).state_dict()
    )
    np.testing.assert_array_equal(
        data_prep.load(str(tmp_path / "a.csv")).X_test, X[dataset.folds == 0]
    )


def test_a_folds_features_are_standardised_without_its_test(photos, tmp_path):
    run(TRAIN, "--data", photos, "--features", "dinov2", "--device", "cpu", "--output", tmp_path)
    dataset = data_prep.load(str(photos), "dinov2", folds=True).DATASET
    rows, held = dataset.train.images, dataset.folds == 2
    weights = group_weights(dataset.train.groups[~held])
    X = torch.tensor(StandardScaler().fit(rows[~held], sample_weight=weights).transform(rows))
    y = torch.tensor(dataset.train.labels)
    recipe = replace(
        train_multiclass.TUTORIAL, balanced=True, first_weights=lambda: torch.zeros(3, 768)
    )
    data = X[~held], y[~held]
    model = train_multiclass.train(
        replace(recipe, classes=3),
        *data,
        Log(recipe, Examples(*data, dataset, np.flatnonzero(~held)), None),
    )
    saved = np.load(tmp_path / "run.npz")["scores"][held]
    np.testing.assert_allclose(saved, model(X[held]).detach(), atol=0.01)


def test_copies_with_random_labels_score_chance_and_count_as_one(tmp_path):
    random = np.random.default_rng(0)
    noise, labels = random.integers(0, 256, (60, 28, 28), np.uint8), random.integers(2, size=60)
    for row, (image, label) in enumerate(zip(noise, labels, strict=True)):
        for copy, view in enumerate((image, image, np.rot90(image[:, ::-1], row).copy())):
            save(tmp_path / "data" / "ab"[label] / f"{row}-{copy}.png", view)
    result = run(TRAIN, "--data", tmp_path / "data", *FAST, "--output", tmp_path)
    assert "180 pictures in 60 groups" in result.stderr
    metrics = record(tmp_path)["metrics"]
    assert metrics["accuracy"] < 0.7
    low, high = binomtest(round(metrics["accuracy"] * 60), 60).proportion_ci(method="wilson")
    assert metrics["interval"] == pytest.approx([low, high], abs=0.01)


def test_misfiled_pictures_lead_the_mistakes(tmp_path):
    data = write_digits(tmp_path / "data", range(300))
    moved = [shutil.move(data / f"{n}/{n}.png", data / f"{n + 2}/={n}.png") for n in (0, 4)]
    printed = run(TRAIN, "--data", data, *FAST, "--output", tmp_path).stdout
    mistakes = pd.read_csv(tmp_path / "mistakes.csv")
    assert list(mistakes) == ["source", "truth", "answer", "probability"]
    assert mistakes["probability"].is_monotonic_increasing
    assert set(map(str, moved)) <= set(mistakes["source"][:4])
    assert len(mistakes) == 300 - np.trace(record(tmp_path)["metrics"]["confusion"])
    assert "Weakest classes" in printed


@pytest.mark.parametrize("testable", [0, 9])
def test_a_class_of_one_group_is_trained_on_but_not_tested(testable, tmp_path, monkeypatch):
    data = write_digits(tmp_path / "data", range(10 + testable))
    shutil.copy(data / "9" / "9.png", data / "9" / "again.png")
    printed = run(
        TRAIN, "--data", data, *FAST, "--output", tmp_path / "out", drawn=not testable
    ).stdout
    assert "9 cannot be tested" in printed
    assert record(tmp_path / "out")["data"]["test_counts"] == [2 * bool(testable)] * 9 + [0]
    assert load_run(tmp_path / "out").predict(IMAGES[9])[0].name == "9"
    assert ("Test accuracy: unknown" in printed) == (not testable)
    monkeypatch.setattr("fashionlab.cli.compare.OUTPUT_DIR", tmp_path)
    for command in ("report", "compare"):
        assert "saved" in fashionlab(command, tmp_path / "out").stdout


def test_rows_that_the_script_does_not_name_cannot_be_folded(tmp_path):
    script = edited(TRAIN, tmp_path, "recipes, (X, y),", "recipes, (X[5:], y[5:]),")
    data = write_digits(tmp_path / "data", range(50))
    assert "rows=" in refusal(script, "--data", data, "--output", tmp_path)
