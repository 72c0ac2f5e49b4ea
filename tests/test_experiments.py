"""Validation, early stopping and sweeps."""

import re
from dataclasses import replace

import numpy as np
import pytest
import torch
from support import TRAIN, record, run, tensors, write_csvs

from fashionlab import experiments, folds, load_run, models, plots
from fashionlab.errors import UserError
from fashionlab.training.examples import Examples
from fashionlab.training.recipes import RECIPES
from train_multiclass import TUTORIAL, train


def test_the_split_is_seeded_stratified_and_loses_no_row():
    y = np.arange(10).repeat(np.arange(1, 11) * 10)
    groups = np.arange(len(y))
    held = folds.held_out(y, groups, 0.1, seed=1)
    assert np.bincount(y[held]).tolist() == list(range(1, 11))
    assert (held == folds.held_out(y, groups, 0.1, seed=1)).all()
    assert (held != folds.held_out(y, groups, 0.1, seed=2)).any()
    with pytest.raises(UserError, match="none to validate on"):
        Examples(torch.rand(2, 784), torch.arange(2)).split(0.5, seed=1)


def test_copies_and_mirror_images_stay_on_one_side_of_validation(sample):
    X, y = tensors(sample.train, 200)
    thrice = torch.cat([X, X, X.view(-1, 28, 28).flip(2).flatten(1)]), y.repeat(3)
    log = experiments.run(train, [replace(TUTORIAL, epochs=1, validation=0.3)], thrice).log
    kept, held = (
        {round(row.double().sum().item(), 6) for row in part.X}
        for part in (log.training, log.validation)
    )
    assert len(log.training) + len(log.validation) == 600
    assert len(held) == pytest.approx(60, abs=3)
    assert not kept & held


def test_a_sweep_over_sizes_has_one_validation_set_and_answers_its_question(tmp_path):
    flags = "--train-size", 50, 500, 9000, "--recipe", "fast", "--output", tmp_path
    printed = run(TRAIN, *flags, drawn=True).stdout
    assert re.findall(r"Training on (\S+) images, validating on 600", printed) == [
        "50",
        "500",
        "5,400",
    ]
    assert "only 5,400 images" in printed
    sweep = record(tmp_path)["sweep"]
    assert [each["images"] for each in sweep] == [50, 500, 5400]
    accuracies = [each["validation_accuracy"] for each in sweep]
    assert accuracies == sorted(accuracies)
    (line,) = plots.sweep(load_run(tmp_path).run.record.sweep).axes[0].lines
    assert line.get_xydata().T.tolist() == [[50, 500, 5400], accuracies]

    run(TRAIN, "--train-size", 50, "--epochs", 1, "--output", tmp_path)
    assert record(tmp_path)["data"]["train_counts"] == [5] * 10
    assert len(np.load(tmp_path / "run.npz")["train_hashes"]) == 50


def test_only_a_sweep_over_sizes_validates_on_a_fifth_of_few_rows(small, tmp_path):
    flags = "--data", small, "--epochs", 1, "--seed", 0, "--output", tmp_path, "--train-size", 50
    for more, fraction in (((100,), 0.2), (("--lr", 0.1, 0.01), 0.1)):
        assert f"seed 0, validation {fraction}," in run(TRAIN, *flags, *more).stdout


def test_the_best_epoch_is_kept_and_patience_stops(sample):
    data = tensors(sample.train, 400)
    recipe = replace(TUTORIAL, lr=0.02, epochs=200, validation=0.25, patience=3)
    outcome = experiments.run(train, [recipe], data)
    losses = [row.validation_loss for row in outcome.history]
    assert losses.index(min(losses)) + 1 == outcome.log.best_epoch == len(losses) - 3
    X, y = outcome.log.validation.X, outcome.log.validation.y
    loss = torch.nn.functional.cross_entropy(models.score(outcome.model, X), y)
    assert loss.item() == pytest.approx(min(losses))


def test_patience_lets_a_falling_rate_reach_its_best_part(sample):
    (mlp,) = [recipe for recipe in RECIPES if recipe.name == "mlp"]
    data, (X, y) = tensors(sample.train, 3000), tensors(sample.test)
    whole, stopped = (experiments.run(train, [replace(mlp, patience=n)], data) for n in (None, 1))
    assert len(stopped.history) < len(whole.history)
    right = [
        (models.score(each.model, X).argmax(1) == y).float().mean() for each in (whole, stopped)
    ]
    assert right[1] > right[0] - 0.02


def test_a_sweeps_winner_is_the_same_as_when_trained_alone(sample):
    data = tensors(sample.train, 400)
    recipes = [replace(TUTORIAL, lr=lr, epochs=3, validation=0.25) for lr in (1e-5, 0.005, 1e-4)]
    swept, alone = (experiments.run(train, some, data) for some in (recipes, recipes[1:2]))
    torch.testing.assert_close(swept.model.state_dict(), alone.model.state_dict(), atol=0, rtol=0)


def test_another_test_set_changes_no_weight_and_no_choice(sample, tmp_path):
    records = []
    for name, rows in (("one", slice(100)), ("other", slice(500, 800))):
        data, output = write_csvs(tmp_path / name, sample, test=rows), tmp_path / name / "out"
        sweep = "--lr", 0.001, 0.02, 1e38, "--weight-decay", 0, 0.01, "--patience", 2
        printed = run(TRAIN, "--data", data, "--output", output, "--epochs", 9, *sweep).stdout
        records.append(record(output))
    one, other = records
    assert one["metrics"] != other["metrics"]
    for part in ("weights", "settings", "sweep", "history", "best_epoch"):
        assert one[part] == other[part]

    assert [trial["diverged"] for trial in one["sweep"]] == [False] * 4 + [True] * 2
    best = min(one["sweep"][:4], key=lambda trial: trial["validation_loss"])
    assert best["chosen"]
    assert (best["lr"], best["weight_decay"]) == (
        one["settings"]["lr"],
        one["settings"]["weight_decay"],
    )
    assert printed.count("diverged") == 2
    assert (output / "sweep.png").exists()


def test_optimizers_join_a_sweep_that_names_and_draws_each_candidate(small, tmp_path):
    flags = "--optimizer", "adam", "SGD", "--lr", 0.001, 0.01, "--epochs", 3
    run(TRAIN, "--data", small, *flags, "--output", tmp_path)
    sweep = load_run(tmp_path).run.record.sweep
    names = ["Adam, lr 0.001", "Adam, lr 0.01", "SGD, lr 0.001", "SGD, lr 0.01"]
    assert list(map(str, sweep)) == names
    charts = {chart.get_ylabel(): chart for chart in plots.sweep_curves(sweep).axes}
    for title, measure in (("Training loss", "loss"), ("Validation loss", "validation_loss")):
        drawn = [line.get_ydata().tolist() for line in charts[title].lines]
        assert drawn == [[getattr(epoch, measure) for epoch in each.history] for each in sweep]
