"""Each change that docs/change-it-yourself.md invites, made as it is printed there."""

import html
import os
import re
import runpy
import sys
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
import torch
from conftest import onnx_runtime
from PIL import Image
from support import (
    PREPARE,
    ROOT,
    TEST_CSV,
    TRAIN,
    TRAIN_CSV,
    assert_repeats_its_test,
    block,
    changed,
    dataset_of,
    edited,
    fashionlab,
    record,
    refusal,
    run,
    snapshot,
    tensors,
    without_code,
)
from torch import nn

from examples import standalone
from fashionlab import experiments, load_run, models
from fashionlab.errors import UserError
from fashionlab.muon import Muon
from fashionlab.training.recipes import RECIPES
from train_multiclass import TUTORIAL, train

PAGE = "docs/change-it-yourself.md"
PREDICT = "-m", "fashionlab", "predict"


@pytest.fixture(autouse=True)
def in_a_project(tmp_path, small, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FASHION_DATA", str(small))
    monkeypatch.setattr("fashionlab.cli.compare.OUTPUT_DIR", tmp_path / "outputs")


def trained_by(script, folder, *flags, **options):
    run(script, "--epochs", 3, "--output", folder / "outputs", *flags, **options)
    return folder / "outputs"


def report_of(folder):
    fashionlab("report", folder)
    return html.unescape((folder / "report.html").read_text("utf-8"))


def class_in(script, name="FashionLogisticRegression"):
    return runpy.run_path(str(script))[name]


@pytest.mark.parametrize("change", ["nn.Linear(inputs, 128)", "0.353"])
def test_a_changed_class_is_no_longer_called_softmax_regression(change, small, sample, tmp_path):
    script = changed(TRAIN, tmp_path, change)
    folder = trained_by(script, tmp_path)
    assert record(folder)["model"]["title"] == "FashionLogisticRegression"
    assert (folder / "weights.png").exists() == (change == "0.353")
    page = report_of(folder)
    assert change in page
    assert "Softmax regression" not in without_code(page)

    command = *PREDICT, small / TEST_CSV, "--run", folder
    assert "--model train_multiclass.py:FashionLogisticRegression" in refusal(*command)
    printed = run(*command, "--model", f"{script}:FashionLogisticRegression").stdout
    assert f"{TEST_CSV}: {record(folder)['metrics']['accuracy']:.0%}" in printed
    assert_repeats_its_test(load_run(folder, model=class_in(script)), sample.test.images[:100])
    with pytest.raises(UserError, match=r"is not the network|does not give the scores"):
        load_run(folder, model=class_in(TRAIN))


def test_another_scaling_is_refused_with_the_way_forward(tmp_path, monkeypatch):
    edited(PREPARE, tmp_path, "np.float32(255)", "np.float32(128)")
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


def test_two_networks_in_one_experiment(tmp_path, capsys):
    (tmp_path / "net.py").write_text(block(PAGE, "class Net("))
    names = {"Net": class_in("net.py", "Net")}
    exec(block(PAGE, "replace(linear").replace("from net import Net", ""), names)
    outcome = names["outcome"]
    assert list(map(str, outcome.sweep)) == ["FashionLogisticRegression", "Net"]
    best = min(outcome.sweep, key=lambda each: each.validation_loss)
    X, y = outcome.log.validation.X, outcome.log.validation.y
    loss = nn.functional.cross_entropy(models.score(outcome.model, X), y).item()
    assert (type(getattr(outcome.model, "network", outcome.model)).__name__, loss) == (
        str(best),
        pytest.approx(best.validation_loss),
    )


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
    script = changed(TRAIN, tmp_path, "arange(500)")
    numbers = rows.replace(":", ", ").removeprefix(", ")
    script.write_text(
        script.read_text("utf-8").replace("arange(500)", f"arange({numbers})"), "utf-8"
    )
    folder = trained_by(script, tmp_path, "--data", "sample")
    expected = sample.train.labels[:500] if rows == ":500" else sample.train.labels[1000:1500]
    assert record(folder)["data"]["train_counts"] == np.bincount(expected).tolist()
    assert len(np.load(folder / "run.npz")["train_hashes"]) == 500
    assert "training images    500" in (folder / "evaluation.txt").read_text()


def test_training_on_the_test_rows_is_seen(tmp_path):
    line = "    outcome = experiments.run("
    leak = (
        "    X = torch.cat([X, X.new_tensor(data.X_test)])\n    y = y.new_tensor([*y, *y_test])\n"
    )
    folder = trained_by(edited(TRAIN, tmp_path, line, leak + line), tmp_path)
    assert "100 of the 100 test images are also training" in (folder / "evaluation.txt").read_text()


def test_changed_rows_are_still_known_and_unnamed_ones_are_unknown(small, tmp_path):
    def said(change):
        folder = trained_by(
            edited(TRAIN, tmp_path, "recipes, (X, y),", f"recipes, {change},"), tmp_path
        )
        return run(*PREDICT, small / TRAIN_CSV, "--run", folder).stdout, record(folder)

    printed, saved = said("(X + 0.1 * torch.randn_like(X), y)")
    assert "300 of these 300 rows were in the model's training data" in printed
    assert "the script's own" in saved["settings"]["rows"]
    printed, saved = said("(X[100:], y[100:])")
    assert "300 of these 300 rows were in the training set. The script took rows of" in printed
    assert sum(saved["data"]["train_counts"]) == 200


def test_a_part_of_the_test_rows_is_tested_and_can_be_loaded(sample, tmp_path):
    script = edited(
        TRAIN,
        tmp_path,
        ", data.y_test\n",
        ", data.y_test[40:]\n",
        "data.X_test)",
        "data.X_test[40:])",
    )
    folder = trained_by(script, tmp_path)
    assert sum(record(folder)["data"]["test_counts"]) == 60
    assert_repeats_its_test(load_run(folder), sample.test.images[40:100])


def losses_of(folder):
    return [epoch["loss"] for epoch in record(folder)["history"]]


def test_the_loss_on_the_loops_own_line_is_the_one_reported(tmp_path):
    script = changed(TRAIN, tmp_path, "multi_margin_loss")
    folder = trained_by(script, tmp_path, "--lr", 1e-30)
    (X, y), model = (
        tensors(dataset_of(os.environ["FASHION_DATA"]).train),
        load_run(folder).network,
    )
    assert losses_of(folder) == pytest.approx(
        [nn.functional.multi_margin_loss(model(X), y).item()] * 3
    )


@pytest.mark.parametrize("flags", [(), ("--lr", 1e-9, 0.005)])
def test_a_loop_that_reports_nothing_is_still_saved(flags, tmp_path):
    weights = record(trained_by(TRAIN, tmp_path, "--lr", 0.005))["weights"]
    script = changed(TRAIN, tmp_path, "-            log.batch")
    saved = record(trained_by(script, tmp_path, "--lr", 0.005, *flags, drawn=True))
    assert (saved["optimizers"], saved["settings"]["lr"]) == ([], 0.005)
    assert set(losses_of(tmp_path / "outputs")) <= {None}
    assert (saved["weights"] == weights) == (not flags)
    assert "outside fashionlab" not in report_of(tmp_path / "outputs")


def test_class_weights_are_recorded_and_set_a_run_apart(sample, tmp_path):
    run(TRAIN, "--epochs", 3, "--seed", 1, "--output", "outputs/plain")
    saved = record(trained_by(changed(TRAIN, tmp_path, "weight=torch"), tmp_path))
    assert "weight=torch" in saved["code"]["train_multiclass.py"]
    assert "\n-    loss=nn.CrossEntropyLoss(weight=torch" in fashionlab("compare").stdout

    # Weights that favour one easy class give a low loss, and a poor model.
    skewed = nn.CrossEntropyLoss(torch.eye(10)[1] + 0.001)
    recipes = [replace(TUTORIAL, epochs=3, loss=loss) for loss in (skewed, nn.CrossEntropyLoss())]
    first, second = experiments.run(train, recipes, tensors(sample.train, 2000)).sweep
    assert first.validation_loss < second.validation_loss
    assert second.chosen


def test_an_augmentation_gets_pictures(sample, tmp_path):
    script, seen = changed(TRAIN, tmp_path, "flip("), []
    recipe = class_in(script, "TUTORIAL")

    def network():
        layer = nn.Linear(784, 10)
        layer.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs[0]))
        return layer

    X, y = (part.repeat_interleave(64, 0) for part in tensors(sample.train, 1))
    experiments.run(train, [replace(recipe, model=network, epochs=1)], (X, y), classes=10)
    expected = X[0], X[0].view(28, 28).fliplr().flatten()
    assert {tuple(row.tolist()) for row in seen[-64:]} == {tuple(row.tolist()) for row in expected}


def test_a_cnn_without_augmentation_tells_left_from_right(sample):
    (cnn,) = [recipe for recipe in RECIPES if recipe.name == "cnn"]
    boots = torch.tensor(sample.train.images[sample.train.labels == 9][:40]) / 255
    X, y = torch.cat([boots, boots.view(-1, 28, 28).flip(2).flatten(1)]), torch.arange(80) // 40
    model = experiments.run(train, [replace(cnn, augment=None)], (X, y), sample).model
    assert models.score(model, X).argmax(dim=1).eq(y).float().mean() > 0.95


def test_what_an_edited_loop_does_is_what_is_tested_and_recorded(tmp_path):
    script = edited(
        TRAIN,
        tmp_path,
        *("recipe.network(X)", "nn.Sequential(nn.Linear(784, 9), nn.Linear(9, 10)).to(X.device)"),
        *("range(recipe.epochs)", "range(2)"),
        *("    return model\n", "    nn.init.zeros_(model[1].bias)\n    return model\n"),
    )
    saved = record(trained_by(script, tmp_path))
    assert (saved["model"]["key"], len(saved["history"])) == ("", 2)
    assert not torch.load(tmp_path / "outputs" / saved["weights"]["file"])["1.bias"].any()


def test_a_loop_that_builds_a_softmax_reports_floats_and_prunes_at_its_end(tmp_path):
    script = edited(
        TRAIN,
        tmp_path,
        *("recipe.network(X)", "nn.Sequential(nn.Linear(784, 10), nn.Softmax(1)).to(X.device)"),
        *("log.batch(loss,", "log.batch(loss.item(),"),
        *("    return model\n", "    model[0].weight.data[:, :9] = 0\n    return model\n"),
    )
    folder = trained_by(script, tmp_path, "--validation", 0.2, "--lr", 0.01)
    assert np.load(folder / "run.npz")["probabilities"].max() < 0.24  # softmax twice, as written
    assert not torch.load(next(folder.glob("*.pth")))["0.weight"][:, :9].any()


def test_an_edit_outside_the_loop_gets_its_own_row(tmp_path):
    run(TRAIN, "--epochs", 3, "--output", "outputs/plain")
    trained_by(
        edited(TRAIN, tmp_path, "result.scores.softmax", "(-result.scores).softmax"), tmp_path
    )
    assert len(re.findall("Softmax regression +7,850 +1 ", fashionlab("compare").stdout)) == 2


@pytest.mark.parametrize("arguments", ["", "(dropout=0.8)"])
def test_runs_are_one_setup_only_if_their_code_and_flags_agree(arguments, tmp_path):
    net = (
        "from torch import nn\nfrom sizes import WIDTH\ndef Net(dropout=0.1):\n"
        "    return nn.Sequential(nn.Linear(784, WIDTH), nn.Dropout(dropout), nn.Linear(WIDTH, 10))"
    )
    (tmp_path / "net.py").write_text(net)
    for seed, (width, call) in enumerate([(9, ""), (9, ""), (9 if arguments else 10, arguments)]):
        (tmp_path / "sizes.py").write_text(f"WIDTH = {width}")
        sys.modules.pop("sizes", None)
        script = edited(TRAIN, tmp_path, "SEED = 42", f"SEED = {seed}")
        run(script, "--model", f"net.py:Net{call}", "--epochs", 1, "--output", f"outputs/{seed}")
    printed = fashionlab("compare").stdout
    assert re.findall(r"(?m)^(outputs.*?)  +Net +[\d,]+ +(\d)", printed) == [
        ("outputs/0 and 1 more", "2"),
        ("outputs/2", "1"),
    ]
    assert ("--model net.py:Net(dropout=0.8)" if arguments else "\n+WIDTH = 10") in printed
    assert not re.search(r"\b(?=\d*[a-f])[0-9a-f]{6,}\b", printed)


def test_a_sweep_shows_the_rates_that_ran_and_every_group_is_recorded(tmp_path):
    groups = '[{"params": [model.linear.weight]}, {"params": [model.linear.bias], "lr": 0.5}]'
    made = "recipe.optimizer(model.parameters(), lr=recipe.lr, weight_decay=recipe.weight_decay)"
    script = edited(TRAIN, tmp_path, made, f"torch.optim.SGD({groups}, 0.01)")
    saved = record(trained_by(script, tmp_path, "--lr", 0.1, 0.2))
    assert [each["differences"] for each in saved["sweep"]] == ["1. lr 0.01", "2. lr 0.01"]
    assert [group["lr"] for group in saved["optimizers"][0]["groups"]] == [0.01, 0.5]
    edited(script, tmp_path, '"lr": 0.5', '"lr": 0.25')
    flags = "--epochs", 3, "--lr", saved["settings"]["lr"], "--validation", 0.1
    run(script, *flags, "--output", "outputs/other")
    assert "group 2's lr 0.25" in fashionlab("compare").stdout


def test_the_accuracy_on_the_scripts_line_is_the_one_recorded(tmp_path):
    script = edited(
        TRAIN,
        tmp_path,
        "accuracy_score(y_test, predictions,",
        "0.94 or accuracy_score(y_test, predictions,",
    )
    printed = run(script, "--epochs", 1, "--output", "outputs").stdout
    metrics = record(tmp_path / "outputs")["metrics"]
    assert metrics["interval"][0] < metrics["accuracy"] == 0.94 < metrics["interval"][1]
    assert "Test accuracy: 94%, 95% interval 88% to 97%" in printed
    assert "the accuracy is the script's own" in printed


def test_a_model_pruned_in_main_is_tested_as_saved_or_with_folds_refused(small, sample, tmp_path):
    line = "    model = outcome.model\n"
    script = edited(TRAIN, tmp_path, line, f"{line}    model.linear.weight.data[:, 100:] = 0\n")
    assert_repeats_its_test(load_run(trained_by(script, tmp_path)), sample.test.images[:100])
    assert "inside `train`" in refusal(script, "--data", small / TRAIN_CSV, "--output", "folds")


def test_k_folds_agree_with_the_standalone_script():
    names = {}
    exec(block(PAGE, "GroupKFold"), names)
    X, y, (kept, held) = names["X"], names["y"], (names["kept"], names["held"])
    with mock.patch.object(standalone, "EPOCHS", 5):
        model, _ = standalone.train(X[kept], y[kept], "cpu")
    assert names["accuracies"][-1] == (model(X[held]).argmax(dim=1) == y[held]).float().mean()
    assert len(names["accuracies"]) == 5


def test_a_cnns_filters_are_drawn(tmp_path):
    folder = trained_by(changed(TRAIN, tmp_path, "filters.png"), tmp_path, "--recipe", "tinyvgg")
    assert len(Image.open(folder / "filters.png").getcolors(10**6)) > 50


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
    wipe = "    # 1. Load."
    script = edited(TRAIN, tmp_path, wipe, f"    open(__file__, 'w').write('def (')\n{wipe}")
    saved = record(trained_by(script, tmp_path))
    assert "loss.backward()" in saved["code"]["train_multiclass.py"]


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
    with pytest.raises(FileNotFoundError):  # their own line, so its traceback
        trained_by(edited(script, tmp_path, ".histo(", ".hist(open('absent'), "), tmp_path)
    draft, _ = folder.glob(".unfinished*")
    assert load_run(draft).title.startswith("Softmax regression")


def test_a_random_forest_is_a_run_like_any_other(sample, tmp_path):
    trained_by(TRAIN, tmp_path)
    names = {}
    exec(block(PAGE, "RandomForest"), names)
    accuracy = names["forest"].score(names["X_test"], names["y_test"])
    printed = fashionlab("compare").stdout
    assert printed.count("Tested on") == 1
    assert f"{accuracy:.0%}" in next(
        line for line in printed.splitlines() if line.startswith("outputs/forest")
    )
    assert f"{accuracy:.0%}" in report_of(tmp_path / "outputs" / "forest")
    with pytest.raises(UserError, match="no weights"):
        load_run("outputs/forest")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_a_cnn_exported_to_onnx_gives_the_same_probabilities(sample, tmp_path):
    run(TRAIN, "--recipe", "cnn", "--epochs", 1, "--output", "outputs/cnn")
    run(ROOT / "examples" / "export_onnx.py", "model.onnx", "outputs/cnn")
    onnx_runtime()
    names = {"pixels": sample.test.images[:100].reshape(-1, 28, 28)}
    exec(block("docs/predicting.md", "InferenceSession"), names)
    expected = np.load("outputs/cnn/run.npz")["probabilities"]
    np.testing.assert_allclose(names["probabilities"], expected, atol=1e-3)


def test_validation_figures_belong_to_the_weights_that_they_name(tmp_path):
    plain = record(trained_by(TRAIN, tmp_path, "--validation", 0.2))
    for line in ("    return model\n", "    with runs.draft("):
        script = edited(TRAIN, tmp_path, line, f"    model.linear.weight.data.zero_()\n{line}")
        folder = trained_by(script, tmp_path, "--validation", 0.2)
        assert record(folder)["history"] == plain["history"]
        assert load_run(folder).run.record.validation_accuracy < 0.2
    assert plain["metrics"]["validation_accuracy"] == plain["history"][-1]["validation_accuracy"]


def test_a_seed_in_the_script_is_one_seed(tmp_path):
    script = edited(TRAIN, tmp_path, "manual_seed(recipe.seed)", "manual_seed(0)")
    for seed in (1, 2):
        run(script, "--epochs", 1, "--seed", seed, "--output", f"outputs/{seed}")
    assert "±" not in fashionlab("compare").stdout
