"""The loop and the metrics against independent references, and the accuracy floors."""

import re
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from support import (
    ROOT,
    TRAIN,
    assert_repeats_its_test,
    probabilities_of,
    process,
    record,
    run,
    tensors,
    write_csvs,
)
from torch import nn

from examples import standalone
from fashionlab import devices, evaluate, experiments, load_run, models
from fashionlab.data.classes import CLOTHING_NAMES as CLASS_NAMES
from fashionlab.training.batches import Batches
from fashionlab.training.calibration import Calibration
from fashionlab.training.examples import Examples
from fashionlab.training.log import Log
from fashionlab.training.recipes import RECIPES
from train_multiclass import TUTORIAL, train

BY_NAME = {recipe.name: recipe for recipe in (TUTORIAL, *RECIPES)}


def evaluated(outcome, split):
    X, y = tensors(split)
    return evaluate(y, outcome.calibration(models.score(outcome.model, X)).softmax(1), CLASS_NAMES)


def test_the_default_run_is_the_standalone_scripts(sample, tmp_path):
    printed = run(TRAIN, "--output", tmp_path, "--device", "cpu").stdout
    model, losses = standalone.train(*tensors(sample.train), "cpu")
    saved = torch.load(tmp_path / "fashion_logistic_model.pth", weights_only=True)
    torch.testing.assert_close(saved, model.state_dict(), atol=1e-4, rtol=0)
    lines = re.findall(r"^Epoch \[(\d\d)/40\] Loss: (\d\.\d{4})$", printed, re.MULTILINE)
    np.testing.assert_allclose(np.array(lines, float), list(enumerate(losses, 1)), atol=6e-5)


@pytest.mark.slow
def test_the_default_run_on_the_full_data_is_what_the_tutorial_page_shows(full, tmp_path):
    output = tmp_path / "outputs"
    printed = run(TRAIN, "--data", full.folder, "--output", output).stdout
    assert "Epoch [01/40] Loss: 0.7554" in printed
    assert "Epoch [40/40] Loss: 0.3804" in printed
    assert record(output)["metrics"]["accuracy"] == pytest.approx(0.8455, abs=0.0005)
    for text in (printed, *((output / f).read_text() for f in ("evaluation.txt", "run.json"))):
        assert "Zalando's current release" in text
        assert "SAMPLE" not in text

    page = tmp_path / "tutorial.txt"
    page.write_text((ROOT / "docs" / "tutorial.md").read_text("utf-8").replace("```", ""), "utf-8")
    checked = process(
        "-X", "utf8", "-m", "doctest", "-v", page, cwd=tmp_path, FASHION_DATA=full.folder
    )
    assert re.search(r"^[1-9]\d passed", checked.stdout, re.MULTILINE)


# One seed, and one pass over the data for the CNN, so a floor may lie below the usual.
@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "epochs", "floor"),
    [
        ("fast", None, 0.844),
        ("ovr", None, 0.841),
        ("mlp", None, 0.89),
        ("tinyvgg", None, 0.885),
        ("cnn", 3, 0.905),
    ],
)
def test_accuracy_floor(name, epochs, floor, full):
    recipe = replace(BY_NAME[name], epochs=epochs or BY_NAME[name].epochs)
    evaluation = evaluated(experiments.run(train, [recipe], tensors(full.train), full), full.test)
    assert evaluation.accuracy >= floor
    assert name == "ovr" or evaluation.calibration_error < 0.03


def test_a_cnn_on_few_rows_tests_as_well_as_it_trains(sample):
    outcome = experiments.run(train, [BY_NAME["cnn"]], tensors(sample.train, 500), sample)
    assert evaluated(outcome, sample.test.take(np.arange(300))).accuracy > 0.75


@pytest.mark.parametrize("name", ["mlp", "cnn-long"])
def test_bare_weights_give_the_plain_softmax_of_their_network(
    name, sample, small, tmp_path, monkeypatch
):
    images, labels = sample.test.images[:50], sample.test.labels[:50]
    monkeypatch.setattr("fashionlab.data.clothes.some_clothes", lambda: (images, labels))
    monkeypatch.setattr("fashionlab.data.clothes.are_clothes", lambda *_: True)
    epochs = 20 if name == "mlp" else 5
    run(TRAIN, "--data", small, "--recipe", name, "--epochs", epochs, "--output", tmp_path / "run")
    bare = load_run(shutil.copy(next(tmp_path.glob("run/*.pth")), tmp_path / "any name.pth"))
    network = models.MODELS["mlp" if name == "mlp" else "one-way-wide-cnn"].build()
    network.load_state_dict(torch.load(bare.weights))
    expected = network.eval()(torch.tensor(images) / 255).softmax(dim=1).detach()
    np.testing.assert_allclose(probabilities_of(bare, images), expected, atol=1e-5)
    assert "plain softmax" in str(bare)


def batches_of(recipe, X, y):
    log = Log(recipe, Examples(X, y), None)
    return Batches(X, y, recipe, log), log


def test_skipping_has_a_true_length_and_draws_unseen_rows_then_hard_ones():
    X, y = torch.arange(20_000.0)[:, None], torch.zeros(20_000, dtype=torch.long)
    loader, log = batches_of(replace(BY_NAME["cnn"], augment=None, skip=0.65), X, y)
    epochs = []
    for _ in range(4):
        batches = list(loader)
        assert len(batches) == len(loader) == 28
        for rows, labels in batches:  # all but the first thousand are learned
            log.batch(torch.ones(()), torch.cat([(rows >= 1000) * 9.0, rows * 0], dim=1), labels)
        log.epoch(nn.Linear(1, 1))
        epochs.append({int(row) for rows, _ in batches for row in rows})
    assert {len(epoch) for epoch in epochs} == {28 * 256}
    assert len(set.union(*epochs[:3])) == 20_000
    assert len(epochs[3] & set(range(1000))) > 990


def test_a_balanced_epoch_has_as_many_of_each_class():
    y = torch.arange(3).repeat_interleave(torch.tensor([50, 3, 7]))
    loader, _ = batches_of(replace(TUTORIAL, balanced=True), y[:, None].float(), y)
    assert torch.cat([labels for _, labels in loader]).bincount().tolist() == [20, 20, 20]


def test_smoothing_is_taken_back_out_of_the_probabilities():
    true = torch.tensor([[0.9, 0.06, 0.04] + [0.0] * 7])
    taught = (0.9 * true + 0.01).log()
    again = Calibration(smoothing=BY_NAME["cnn"].undo_smoothing)(taught).softmax(dim=1)
    torch.testing.assert_close(again, true, atol=0.002, rtol=0)
    assert Calibration(smoothing=TUTORIAL.undo_smoothing)(taught).equal(taught)


@pytest.mark.parametrize("name", [recipe.name for recipe in RECIPES])
def test_every_recipe_saves_a_run_that_gives_its_own_answers_again(name, sample, small, tmp_path):
    output = tmp_path / "out"
    run(TRAIN, "--data", small, "--recipe", name, "--epochs", 2, "--output", output)
    classifier = load_run(output)
    assert record(output)["model"]["title"] in (output / "evaluation.txt").read_text()
    assert (output / "weights.png").exists() == (name in ("fast", "ovr"))
    assert_repeats_its_test(classifier, sample.test.images[:100])
    assert (
        classifier.run.right
        == (np.load(output / "run.npz")["probabilities"].argmax(1) == sample.test.labels[:100])
    ).all()


@pytest.mark.parametrize("name", BY_NAME)
def test_a_step_stays_on_the_device_and_never_waits_for_it(name, monkeypatch):
    # Tensors on the meta device have no values: reading one, or mixing in a CPU tensor, raises.
    # A sampler reads the labels once, before the first step, so `cpu` is let through.
    monkeypatch.setattr("fashionlab.training.recipes.SHORTEST_EPOCH", 1)
    monkeypatch.setattr(torch.Tensor, "cpu", lambda x: torch.zeros(x.shape, dtype=x.dtype))
    data = torch.empty(700, 784, device="meta"), torch.empty(700, dtype=torch.long, device="meta")
    recipe = replace(BY_NAME[name], epochs=1, optimizer=torch.optim.SGD)
    log, seen = Log(recipe, Examples(*data), None), []
    log.epoch = lambda *_: seen.extend(scores for _, scores, _ in log._batches)
    train(recipe, *data, log)
    assert log.skips_learned == bool(recipe.skip)
    assert (torch.cat(seen).device.type, len(torch.cat(seen))) == ("meta", recipe.epoch_size(700))


@pytest.mark.parametrize("device", ["cuda", "mps"])
@pytest.mark.parametrize("name", BY_NAME)
def test_an_accelerator_agrees_with_the_cpu(name, device, sample, tmp_path):
    if not torch.get_device_module(device).is_available():
        pytest.skip(f"this machine has no {device} device")
    for where in (device, "cpu"):
        run(TRAIN, "--recipe", name, "--epochs", 4, "--device", where, "--output", tmp_path / where)
    saved = torch.load(next((tmp_path / device).glob("*.pth")), weights_only=True)
    assert {weights.device.type for weights in saved.values()} == {"cpu"}
    ours, theirs = (record(tmp_path / where)["metrics"]["accuracy"] for where in (device, "cpu"))
    assert ours == pytest.approx(theirs, abs=0.01 if name in ("tutorial", "fast", "ovr") else 0.04)
    assert_repeats_its_test(
        load_run(tmp_path / device), sample.test.images, atol=1e-3
    )  # on the CPU


@pytest.mark.skipif(not torch.cuda.is_available(), reason="this machine has no cuda device")
@pytest.mark.parametrize("name", ["tinyvgg", "cnn-long"])
def test_on_cuda_a_seed_gives_one_result_and_leaves_the_random_numbers(name, sample):
    data, recipe = [part.cuda() for part in tensors(sample.train)], replace(BY_NAME[name], epochs=2)
    before = torch.cuda.get_rng_state()
    first, second = (experiments.run(train, [recipe], data, sample).model for _ in range(2))
    torch.testing.assert_close(first.state_dict(), second.state_dict(), atol=0, rtol=0)
    assert torch.cuda.get_rng_state().equal(before)


@pytest.mark.parametrize("chosen", ["tf32", "ieee"])
def test_the_test_is_taken_without_tf32_whatever_the_user_has_set(chosen, sample, request):
    seen, convolutions = [], torch.backends.cudnn.conv
    request.addfinalizer(lambda: setattr(convolutions, "fp32_precision", "tf32"))
    convolutions.fp32_precision = chosen

    def test(model, X, device):
        seen.append(convolutions.fp32_precision)
        return model(X)

    X, y = tensors(sample.train, 50)
    experiments.run(train, [replace(TUTORIAL, epochs=1)], (X, y)).test(test, nn.Linear(784, 10), X)
    assert (set(seen), convolutions.fp32_precision) == ({"ieee"}, chosen)


def test_a_gpu_without_kernels_is_passed_over(monkeypatch, capsys):
    def ones(*sizes, device):
        if device == "cuda":
            raise RuntimeError("CUDA error: no kernel image is available\nCompile with ...")
        return torch.zeros(*sizes)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", ones)
    assert devices.pick("auto").type == "cpu"
    assert re.fullmatch(r".*no kernel image.*Using the CPU.\n", capsys.readouterr().err)
    with pytest.raises(ValueError, match="--device cpu"):
        devices.pick("cuda")


@pytest.mark.parametrize("is_plain", [True, False])
def test_batch_norm_gets_no_channels_last_input_on_mps(is_plain):
    rows = SimpleNamespace(shape=(20, 784), is_mps=is_plain, device="cpu")
    network, seen = BY_NAME["cnn"].network(rows), []
    for layer in (each for each in network.modules() if isinstance(each, nn.BatchNorm2d)):
        layer.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].is_contiguous()))
    network(BY_NAME["cnn-long"].augment(torch.rand(20, 1, 28, 28)).flatten(1))
    assert seen == [is_plain] * 5


def test_one_vs_rest_finds_scikit_learns_ten_models(sample):
    (X, y), (X_test, _) = tensors(sample.train, 1000), tensors(sample.test)
    recipe = replace(BY_NAME["ovr"], epochs=1500, batch_size=1000, weight_decay=0.01)
    model = experiments.run(train, [recipe], (X, y)).model
    # Weight decay reaches the bias too, which scikit-learn's does for a column of ones.
    reference = OneVsRestClassifier(
        LogisticRegression(alpha=0.01 * 1000, fit_intercept=False, max_iter=1000, tol=1e-6)
    ).fit(np.c_[X.numpy(), np.ones(1000)], y.numpy())
    expected = reference.decision_function(np.c_[X_test.numpy(), np.ones(1000)])
    np.testing.assert_allclose(models.score(model, X_test), expected, atol=0.05)


def test_the_metrics_are_scikit_learns(trained, sample):
    saved = torch.load(trained / "fashion_logistic_model.pth")
    X, y = tensors(sample.test)
    scores = nn.functional.linear(X, saved["linear.weight"], saved["linear.bias"])
    predicted, shares = scores.argmax(dim=1), scores.double().softmax(dim=1)
    ours, accuracy = record(trained)["metrics"], metrics.accuracy_score(y, predicted)
    assert ours["confusion"] == metrics.confusion_matrix(y, predicted).tolist()
    assert ours["loss"] == pytest.approx(metrics.log_loss(y, shares), abs=1e-5)
    auc = metrics.roc_auc_score(y, shares, multi_class="ovr")
    assert ours["mean_auc"] == pytest.approx(auc, abs=1e-5)
    interval = binomtest(round(accuracy * 1000), 1000).proportion_ci(method="wilson")
    sure, right = shares.max(dim=1).values.numpy(), (predicted == y).numpy()
    found, said = calibration_curve(right, sure, n_bins=15, strategy="uniform")
    counts = np.histogram(sure, 15, (0, 1))[0]
    error = np.average(np.abs(found - said), weights=counts[counts > 0])
    assert ours["calibration_error"] == pytest.approx(error, abs=1e-5)
    assert ours["interval"] == pytest.approx(list(interval))
    assert (
        (trained / "evaluation.txt")
        .read_text()
        .startswith(
            f"Test accuracy: {accuracy:.4f}\nBaseline accuracy: 0.1000\n\n"
            + metrics.classification_report(y, predicted, target_names=CLASS_NAMES)
        )
    )


def test_an_absent_class_is_named_and_the_baseline_follows_the_training_set(sample, tmp_path):
    rows = np.flatnonzero(sample.test.labels != 8)[:100]
    data = write_csvs(tmp_path / "data", sample, test=rows)
    printed = run(TRAIN, "--data", data, "--epochs", 1, "--output", tmp_path).stdout
    assert "No ROC curve for Bag" in printed
    assert "No ROC curve for Bag" in (tmp_path / "evaluation.txt").read_text()
    dummy = DummyClassifier().fit(sample.train.images[:300], sample.train.labels[:300])
    expected = dummy.score(sample.test.images[rows], sample.test.labels[rows])
    assert record(tmp_path)["metrics"]["baseline_accuracy"] == expected
