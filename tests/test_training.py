"""The loop and the metrics against independent references, and the accuracy floors."""

import re
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from support import ROOT, TRAIN, record, run, write_csvs
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from fashionlab import experiments, load_run, models
from fashionlab.classes import CLASS_NAMES
from fashionlab.recipes import RECIPES
from train_multiclass import TUTORIAL, train

BY_NAME = {recipe.name: recipe for recipe in (TUTORIAL, *RECIPES)}


def tensors(split, rows=None):
    return torch.tensor(split.images[:rows]) / 255, torch.tensor(split.labels[:rows])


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
    checked = run("-X", "utf8", "-m", "doctest", "-v", page, cwd=tmp_path, FASHION_DATA=full.folder)
    assert re.search(r"^[1-9]\d passed", checked.stdout, re.MULTILINE)


# One seed, and one epoch for the CNN, so a floor may lie below the mean in docs/performance.md.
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
    model = experiments.run(train, [recipe], tensors(full.train)).model
    X, y = tensors(full.test)
    assert (models.score(model, X).argmax(dim=1) == y).float().mean() >= floor


@pytest.mark.parametrize("name", [recipe.name for recipe in RECIPES])
def test_every_recipe_saves_a_run_that_gives_its_own_answers_again(name, sample, tmp_path):
    data, output = write_csvs(tmp_path / "data", sample), tmp_path / "out"
    run(TRAIN, "--data", data, "--recipe", name, "--epochs", 2, "--output", output)
    classifier = load_run(output)
    assert classifier.model.title in (output / "evaluation.txt").read_text()
    assert (output / "weights.png").exists() == (name in ("fast", "ovr"))
    shares = [p.probabilities for p in classifier.predict(sample.test.images[:100])]
    again = [[share[name] for name in CLASS_NAMES] for share in shares]
    np.testing.assert_allclose(again, np.load(output / "run.npz")["probabilities"], atol=1e-4)


@pytest.mark.parametrize("name", BY_NAME)
def test_a_step_stays_on_the_device_and_never_waits_for_it(name):
    # Tensors on the meta device have no values: reading one, or mixing in a CPU tensor, raises.
    data = torch.empty(70, 784, device="meta"), torch.empty(70, dtype=torch.long, device="meta")
    recipe = replace(BY_NAME[name], epochs=1, optimizer=torch.optim.SGD)
    seen = []
    train(recipe, data, lambda _, scores, labels: seen.append((scores.device.type, scores.shape)))
    assert seen == [("meta", (70, 10))]


@pytest.mark.parametrize("device", ["cuda", "mps"])
def test_an_accelerator_agrees_with_the_cpu(device, trained, tmp_path):
    if not torch.get_device_module(device).is_available():
        pytest.skip(f"this machine has no {device} device")
    run(TRAIN, "--recipe", "fast", "--device", device, "--output", tmp_path)
    saved = torch.load(tmp_path / "fashion_logistic_model.pth", weights_only=True)
    assert {weights.device.type for weights in saved.values()} == {"cpu"}
    ours, theirs = (record(folder)["metrics"]["accuracy"] for folder in (tmp_path, trained))
    assert ours == pytest.approx(theirs, abs=0.01)


def test_one_vs_rest_finds_scikit_learns_ten_models(sample):
    (X, y), (X_test, _) = tensors(sample.train, 1000), tensors(sample.test)
    recipe = replace(BY_NAME["ovr"], epochs=1500, batch_size=1000, weight_decay=0.01)
    model = train(recipe, (X, y), lambda *_: False)
    # Weight decay reaches the bias too, which scikit-learn's does for a column of ones.
    reference = OneVsRestClassifier(
        LogisticRegression(C=1 / (0.01 * 1000), fit_intercept=False, max_iter=1000, tol=1e-6)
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
