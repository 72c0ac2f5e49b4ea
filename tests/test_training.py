"""The loop and the metrics against independent references, and the accuracy floors."""

import copy
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from support import ROOT, TRAIN, assert_repeats_its_test, process, record, run, tensors, write_csvs
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from fashionlab import devices, evaluate, experiments, load_run, models
from fashionlab.data.classes import CLOTHING_NAMES as CLASS_NAMES
from fashionlab.training import networks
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


def test_the_default_run_is_a_plain_dataloader_loop(sample, tmp_path):
    printed = run(TRAIN, "--output", tmp_path, "--device", "cpu").stdout

    torch.manual_seed(42)
    loader = DataLoader(TensorDataset(*tensors(sample.train)), batch_size=64, shuffle=True)
    model = nn.Linear(784, 10)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.0005, weight_decay=0.0001)
    losses = []
    for _ in range(40):
        total = 0.0
        for X, y in loader:
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(model(X), y)
            loss.backward()
            optimizer.step()
            total += loss.item() * len(X)
        losses.append(total / 6000)

    saved = torch.load(tmp_path / "fashion_logistic_model.pth", weights_only=True)
    expected = {f"linear.{name}": value for name, value in model.state_dict().items()}
    torch.testing.assert_close(saved, expected, atol=1e-4, rtol=0)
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


# One seed, and one epoch for the CNN, so a floor may lie below the mean in docs/performance.md.
@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "epochs", "floor"),
    [
        ("fast", None, 0.844),
        ("ovr", None, 0.841),
        ("mlp", None, 0.89),
        ("tinyvgg", None, 0.885),
        ("cnn", 1, 0.905),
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
def test_bare_weights_answer_as_their_run_does_and_say_what_they_assume(
    name, sample, small, tmp_path, monkeypatch
):
    images, labels = sample.test.images[:50], sample.test.labels[:50]
    monkeypatch.setattr("fashionlab.data.clothes.some_clothes", lambda: (images, labels))
    monkeypatch.setattr("fashionlab.data.clothes.are_clothes", lambda *_: True)
    epochs = 20 if name == "mlp" else 3
    run(TRAIN, "--data", small, "--recipe", name, "--epochs", epochs, "--output", tmp_path / "run")
    bare = load_run(shutil.copy(next(tmp_path.glob("run/*.pth")), tmp_path / "any name.pth"))
    assert bare.predict(images[:9]) == load_run(tmp_path / "run").predict(images[:9])
    assert f"assumes recipe {name}" in str(bare)


def test_batch_norm_is_settled_in_any_network_and_in_validation(sample):
    def network():
        return nn.Sequential(
            nn.Linear(784, 64), nn.BatchNorm1d(64, momentum=1e-4), nn.Linear(64, 10)
        )

    recipe = replace(TUTORIAL, model=network, epochs=3, lr=0.01, validation=0.2, batch_size=20)
    X, y = tensors(sample.train, 500)
    outcome = experiments.run(train, [recipe], (X, y))
    trained_on = outcome.log.training.X
    first, norm, _ = outcome.model
    torch.testing.assert_close(norm.running_mean, first(trained_on).mean(0), atol=1e-4, rtol=0)
    assert outcome.history[-1].validation_loss < 1


def batches_of(recipe, X, y):
    log = Log(recipe, Examples(X, y), None)
    return Batches(X, y, recipe, torch.optim.SGD([torch.zeros(1)]), log), log


def test_an_epoch_sees_every_unlearned_row_and_a_fifth_of_the_rest():
    X, y = torch.arange(10_000.0)[:, None], torch.zeros(10_000, dtype=torch.long)
    loader, log = batches_of(replace(BY_NAME["cnn"], augment=None), X, y)
    first = torch.cat([rows for rows, _ in loader])
    assert sorted(first.flatten().tolist()) == list(range(10_000))
    log.latest_scores = torch.cat([(first >= 1000) * 9.0, torch.zeros_like(first)], dim=1)
    order = torch.cat([rows for rows, _ in loader]).flatten().tolist()
    assert len(order) == len(set(order)) == 11 * 256  # 1,000 and 1,800, in whole batches
    assert set(range(1000)) <= set(order)
    assert 50 < sum(row < 1000 for row in order[-256:]) < 130  # shuffled among the others


def test_the_loss_of_an_epoch_that_skips_stands_for_all_the_rows(sample):
    X, y = tensors(sample.train)
    taught = experiments.run(train, [BY_NAME["fast"]], (X, y)).model
    still = replace(TUTORIAL, model=lambda: copy.deepcopy(taught), lr=0, epochs=3, skip=0.8)
    whole, *skipping = experiments.run(train, [still], (X, y)).history
    assert whole.loss == pytest.approx(nn.functional.cross_entropy(taught(X), y).item())
    for epoch in skipping:
        assert epoch.images < 4000
        assert (epoch.loss, epoch.accuracy) == pytest.approx(
            (whole.loss, whole.accuracy), abs=0.005
        )


def test_a_balanced_epoch_has_as_many_of_each_class():
    y = torch.arange(3).repeat_interleave(torch.tensor([50, 3, 7]))
    loader, _ = batches_of(replace(TUTORIAL, balanced=True), y[:, None].float(), y)
    assert torch.cat([labels for _, labels in loader]).bincount().tolist() == [20, 20, 20]


def test_smoothing_is_taken_back_out_of_the_probabilities():
    true = torch.tensor([[0.9, 0.06, 0.04] + [0.0] * 7])
    taught = (0.9 * true + 0.01).log()
    again = Calibration.after(BY_NAME["cnn"].loss)(taught).softmax(dim=1)
    torch.testing.assert_close(again, true, atol=0.002, rtol=0)
    assert Calibration.after(TUTORIAL.loss)(taught).equal(taught)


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
def test_a_step_stays_on_the_device_and_never_waits_for_it(name):
    # Tensors on the meta device have no values: reading one, or mixing in a CPU tensor, raises.
    data = torch.empty(70, 784, device="meta"), torch.empty(70, dtype=torch.long, device="meta")
    recipe = replace(BY_NAME[name], epochs=1, optimizer=torch.optim.SGD, skip=0)
    log, seen = Log(recipe, Examples(*data), None), []
    log.epoch = lambda model: seen.extend(scores for _, scores, _ in log._batches)
    train(recipe, *data, log)
    assert [(scores.device.type, scores.shape) for scores in [torch.cat(seen)]] == [
        ("meta", (70, 10))
    ]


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
    experiments.run(train, [replace(TUTORIAL, epochs=1)], (X, y)).test(test, X)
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


@pytest.mark.parametrize(("device", "is_plain"), [("mps", True), ("cpu", False)])
def test_batch_norm_gets_no_channels_last_input_on_mps(device, is_plain):
    network = networks.lay_out_for(models.MODELS["cnn"].build(), torch.device(device))
    seen = []
    for layer in networks.batch_norms(network):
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
