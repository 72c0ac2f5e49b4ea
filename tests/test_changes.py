"""Each change that docs/change-it-yourself.md invites, made as it is printed there."""

import contextlib
import html
import runpy
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from support import (
    PREPARE,
    TEST_CSV,
    TRAIN,
    assert_repeats_its_test,
    block,
    edited,
    fashionlab,
    record,
    refusal,
    run,
    snapshot,
    tensors,
)
from torch import nn

from fashionlab import experiments, load_run, models
from fashionlab.errors import UserError
from fashionlab.muon import Muon
from train_multiclass import TUTORIAL, train

PAGE = "docs/change-it-yourself.md"
PREDICT = "-m", "fashionlab", "predict"


@pytest.fixture(autouse=True)
def in_a_project(tmp_path, small, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FASHION_DATA", str(small))
    monkeypatch.setattr("fashionlab.cli.compare.OUTPUT_DIR", tmp_path / "outputs")


def changed(script, folder, containing):
    """The script with one of the page's diffs applied."""
    code = script.read_text("utf-8")
    for hunk in block(PAGE, containing, "diff").split("\n\n"):
        lines = hunk.splitlines()
        old, new = ("".join(f"{x[1:]}\n" for x in lines if x[0] != sign) for sign in "+-")
        assert code.count(old) == 1, old
        code = code.replace(old, new)
    (folder / script.name).write_text(code, "utf-8")
    return folder / script.name


def trained_by(script, folder, *flags):
    run(script, "--epochs", 3, "--output", folder / "outputs", *flags)
    return folder / "outputs"


def report_of(folder):
    fashionlab("report", folder)
    return html.unescape((folder / "report.html").read_text("utf-8"))


class Squeeze(nn.Module):
    def forward(self, x):
        return x.squeeze()


def class_in(script, name="FashionLogisticRegression"):
    return runpy.run_path(str(script))[name]


@pytest.mark.parametrize("change", ["self.hidden", "0.353"])
def test_a_changed_class_is_no_longer_called_softmax_regression(change, small, sample, tmp_path):
    script = changed(TRAIN, tmp_path, change)
    folder = trained_by(script, tmp_path)
    assert record(folder)["model"]["title"] == "FashionLogisticRegression"
    assert (folder / "weights.png").exists() == (change == "0.353")
    page = report_of(folder)
    assert change in page
    assert "Softmax regression" not in page

    command = *PREDICT, small / TEST_CSV, "--run", folder
    assert "--model train_multiclass.py:FashionLogisticRegression" in refusal(*command)
    printed = run(*command, "--model", f"{script}:FashionLogisticRegression").stdout
    assert f"{TEST_CSV}: {record(folder)['metrics']['accuracy']:.2%}" in printed
    assert_repeats_its_test(load_run(folder, model=class_in(script)), sample.test.images[:100])
    with pytest.raises(UserError, match=r"is not the network|does not give the scores"):
        load_run(folder, model=class_in(TRAIN))


def test_another_scaling_is_refused_with_the_way_forward(tmp_path, monkeypatch):
    edited(PREPARE, tmp_path, "split.images, 255,", "split.images, 128,")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "data_prep")
    folder = trained_by(TRAIN, tmp_path)
    with pytest.raises(UserError, match=r"another scaling.*forward"):
        load_run(folder)
    assert "divided by 255" not in report_of(folder)


def test_standardising_by_the_batch_is_refused_with_its_cause(tmp_path):
    script = edited(TRAIN, tmp_path, "self.linear(x)", "self.linear((x - x.mean()) / x.std())")
    with pytest.raises(UserError, match="another batch"):
        load_run(trained_by(script, tmp_path), model=class_in(script))


@pytest.mark.parametrize("recipe", ["ovr", "cnn"])
def test_a_model_from_a_file_trains_with_any_recipe(recipe, sample, tmp_path):
    (tmp_path / "net.py").write_text(block(PAGE, "class Net("))
    folder = trained_by(TRAIN, tmp_path, "--model", "net.py:Net", "--recipe", recipe)
    assert_repeats_its_test(load_run(folder, class_in("net.py", "Net")), sample.test.images[:100])
    (tmp_path / "net.py").unlink()
    assert "class Net(nn.Module)" in report_of(folder)
    assert " Net " in fashionlab("compare").stdout


@pytest.mark.parametrize(
    ("network", "cause"),
    [
        (lambda: nn.Conv2d(1, 10, 28), r"input of shape \(N, 784\).*Unflatten"),
        (lambda: nn.Linear(100, 10), r"input of shape \(N, 784\)"),
        (lambda: nn.Linear(784, 11), r"returns \(3, 11\).*10 classes"),
        (lambda width: nn.Linear(784, 10), "`inputs` and `classes`"),
        (lambda: nn.Sequential(nn.Linear(784, 10), Squeeze()), r"returns \(10,\) for 1 row"),
        (lambda: 3, "nn.Module"),
        (nn.Linear(784, 10), "already made"),
        (lambda: nn.Sequential(nn.Linear(784, 10), nn.BatchNorm1d(10)), "--batch-size"),
    ],
)
def test_a_wrong_network_is_told_so_before_training(network, cause, sample, capsys):
    with pytest.raises(UserError, match=cause):
        experiments.run(train, [replace(TUTORIAL, model=network)], tensors(sample.train, 129))
    assert "Epoch" not in capsys.readouterr().out


def test_two_networks_in_one_experiment(tmp_path, capsys):
    (tmp_path / "net.py").write_text(block(PAGE, "class Net("))
    names = {"Net": class_in("net.py", "Net")}
    exec(block(PAGE, "experiments.run").replace("from net import Net", ""), names)
    outcome = names["outcome"]
    assert [each.name for each in outcome.sweep] == ["1. FashionLogisticRegression", "2. Net"]
    best = min(outcome.sweep, key=lambda each: each.validation_loss)
    X, y = outcome.winner.held_out
    loss = nn.functional.cross_entropy(models.score(outcome.model, X), y).item()
    assert (type(outcome.model).__name__, loss) == (
        best.name[3:],
        pytest.approx(best.validation_loss),
    )


def test_the_optimizer_that_ran_is_recorded_even_on_a_terminal(tmp_path, monkeypatch):
    monkeypatch.setattr("fashionlab.cli.console.Forgiving.isatty", lambda _: True, raising=False)
    settings = record(trained_by(changed(TRAIN, tmp_path, "lambda"), tmp_path))["settings"]
    assert (settings["optimizer"], settings["lr"]) == ("SGD(momentum=0.9)", 0.01)


@pytest.mark.parametrize(
    "network",
    [
        TUTORIAL.model,
        lambda: nn.Linear(784, 10, bias=False),
        lambda: nn.Sequential(nn.Linear(784, 32), nn.ReLU(), nn.Linear(32, 10)),
    ],
)
def test_muon_on_one_or_two_layers(network, sample):
    recipe = replace(TUTORIAL, model=network, optimizer=Muon, lr=0.03, epochs=8)
    assert experiments.run(train, [recipe], tensors(sample.train, 500)).history[-1].accuracy > 0.75


@pytest.mark.parametrize("rows", [":500", "1000:1500"])
def test_fewer_rows_are_recorded_as_such(rows, sample, tmp_path):
    script = changed(TRAIN, tmp_path, ":500")
    script.write_text(script.read_text("utf-8").replace(":500", rows), "utf-8")
    folder = trained_by(script, tmp_path, "--data", "sample")
    expected = sample.train.labels[:500] if rows == ":500" else sample.train.labels[1000:1500]
    assert record(folder)["data"]["train_counts"] == np.bincount(expected).tolist()
    assert len(np.load(folder / "run.npz")["train_hashes"]) == 500
    assert "training images    500" in (folder / "evaluation.txt").read_text()


def test_training_on_the_test_rows_is_seen(tmp_path):
    line = "    outcome = experiments.run("
    leak = (
        "    X = torch.cat([X, torch.tensor(X_test)])\n    y = torch.tensor([*y_train, *y_test])\n"
    )
    folder = trained_by(edited(TRAIN, tmp_path, line, leak + line), tmp_path)
    assert "100 of the 100 test images are also training" in (folder / "evaluation.txt").read_text()


def test_what_an_edited_loop_does_is_what_is_tested_and_recorded(tmp_path):
    script = edited(
        TRAIN,
        tmp_path,
        *("recipe.network(X)", "nn.Sequential(nn.Linear(784, 9), nn.Linear(9, 10))"),
        *("range(recipe.epochs)", "range(2)"),
        *("    return model\n", "    nn.init.zeros_(model[1].bias)\n    return model\n"),
    )
    saved = record(trained_by(script, tmp_path))
    assert (saved["model"]["title"], saved["model"]["code"]) == ("Sequential", "")
    assert saved["settings"]["epochs"] == 2
    assert not torch.load(tmp_path / "outputs" / saved["weights"]["file"])["1.bias"].any()


def test_settings_may_be_numpys_numbers(tmp_path):
    script = edited(
        TRAIN,
        tmp_path,
        *("from functools", "import numpy as np\nfrom dataclasses import replace\nfrom functools"),
        *("EPOCHS = 40", "EPOCHS = np.int64(2)"),
        *("chosen.recipes,", "[replace(TUTORIAL, lr=x) for x in np.logspace(-3, -2, 2)],"),
    )
    assert [each["lr"] for each in record(trained_by(script, tmp_path))["sweep"]] == [0.001, 0.01]


def test_editing_the_script_while_it_trains(tmp_path):
    wipe = "    data_prep.forget()"
    script = edited(TRAIN, tmp_path, wipe, f"    open(__file__, 'w').write('def (')\n{wipe}")
    saved = record(trained_by(script, tmp_path))
    assert "loss.backward()" in saved["loop"]
    assert "self.linear" in saved["model"]["code"]


def test_one_more_plot_and_a_slip_in_it(tmp_path, capsys):
    script = changed(TRAIN, tmp_path, "confidence.png")
    folder = trained_by(script, tmp_path)
    assert "confidence.png" in record(folder)["files"]
    assert len(Image.open(folder / "confidence.png").getcolors(10**6)) > 2
    assert 'alt="confidence.png"' in report_of(folder)

    before = snapshot(folder)
    with pytest.raises(AttributeError, match="histo"):
        trained_by(edited(script, tmp_path, ".hist(", ".histo("), tmp_path)
    assert snapshot(folder) == before
    (draft,) = folder.glob(".unfinished*")
    assert load_run(draft).title.startswith("Softmax regression")


def test_a_random_forest_is_a_run_like_any_other(sample, tmp_path):
    trained_by(TRAIN, tmp_path)
    names = {}
    exec(block(PAGE, "RandomForest"), names)
    accuracy = names["forest"].score(names["X_test"], names["y_test"])
    printed = fashionlab("compare").stdout
    assert printed.count("Tested on") == 1
    assert f"{accuracy:.2%}" in next(
        line for line in printed.splitlines() if "Random forest" in line
    )
    assert f"{accuracy:.2%}" in report_of(tmp_path / "outputs" / "forest")
    with pytest.raises(UserError, match="no weights"):
        load_run("outputs/forest")


@pytest.mark.filterwarnings("ignore")
def test_a_cnn_exported_to_onnx_gives_the_same_scores(sample, tmp_path):
    run(TRAIN, "--recipe", "cnn", "--epochs", 1, "--output", "outputs/cnn")
    exec(block(PAGE, "onnx.export"), {})
    names = {"rows": sample.test.images[:100] / np.float32(255)}
    with contextlib.redirect_stdout(None):
        exec(block(PAGE, "InferenceSession"), names)
    np.testing.assert_allclose(names["scores"], np.load("outputs/cnn/run.npz")["scores"], atol=1e-3)
