"""Validation, early stopping and sweeps."""

from dataclasses import replace

import pytest
import torch
from support import TRAIN, record, run, tensors, write_csvs

from fashionlab import experiments, models
from fashionlab.errors import UserError
from fashionlab.recipes import RECIPES
from train_multiclass import TUTORIAL, train


def test_the_split_is_seeded_stratified_and_loses_no_row():
    y = torch.arange(10).repeat_interleave(torch.arange(1, 11) * 10)
    data = torch.arange(len(y)), y
    (kept, _), (held, held_labels) = experiments.split(data, 0.1, seed=1)
    assert held_labels.bincount().tolist() == list(range(1, 11))
    assert sorted(kept.tolist() + held.tolist()) == list(range(len(y)))
    assert held.equal(experiments.split(data, 0.1, seed=1)[1][0])
    assert not held.equal(experiments.split(data, 0.1, seed=2)[1][0])
    with pytest.raises(UserError, match="none to validate on"):
        experiments.split(data, 0.001, seed=1)


def test_the_best_epoch_is_kept_and_patience_stops(sample):
    data = tensors(sample.train, 400)
    recipe = replace(TUTORIAL, lr=0.02, epochs=200, validation=0.25, patience=3)
    outcome = experiments.run(train, [recipe], data)
    losses = [row.validation_loss for row in outcome.history]
    assert losses.index(min(losses)) + 1 == outcome.winner.best_epoch == len(losses) - 3
    _, (X, y) = experiments.split(data, 0.25, recipe.seed)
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
