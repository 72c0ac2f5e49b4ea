"""Each edit, made in the script and in examples/standalone.py, gives the same whole state_dict."""

import runpy

import pytest
import torch
from support import ROOT, TRAIN, assert_repeats_its_test, changed, edited, run, tensors

from fashionlab import load_run, models
from fashionlab.muon import Muon
from fashionlab.training.augment import Augment

PLAIN = ROOT / "examples" / "standalone.py"
MODEL = "nn.Sequential(OrderedDict(linear=nn.Linear(28 * 28, len(CLASS_NAMES))))"
ADAM = "torch.optim.Adam(model.parameters(), lr=LEARNING_RATE, weight_decay=WEIGHT_DECAY)"
LOSS = "cross_entropy(model(X_batch.to(device)), y_batch.to(device))"
START, STEP, RETURN = "    losses = []\n", "            optimizer.step()\n", "    return model"


@pytest.fixture(autouse=True)
def in_a_project(tmp_path, small, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FASHION_DATA", str(small))
    monkeypatch.setattr(models, "has_bfloat16", lambda _: False)


def ours(script, *flags):
    run(script, "--epochs", 3, "--device", "cpu", "--validation", 0, "--output", "out", *flags)
    (weights,) = script.parent.glob("out/*.pth")
    return torch.load(weights)


def plain(tmp_path, sample, *edits, rows=300):
    script = edited(PLAIN, tmp_path, "EPOCHS = 40", "EPOCHS = 3", *edits)
    lent = {"models": models, "Muon": Muon, "Augment": Augment}
    model, _ = runpy.run_path(str(script), lent)["train"](*tensors(sample.train, rows), "cpu")
    return model.state_dict()


def assert_same(state, expected):
    torch.testing.assert_close(dict(state), dict(expected), atol=2e-5, rtol=0)


def layers(**named):
    return MODEL, f"nn.Sequential(OrderedDict({', '.join(f'{k}={v}' for k, v in named.items())}))"


def scheduled(scheduler):
    return (
        *(START, f"    scheduler = torch.optim.lr_scheduler.{scheduler}\n{START}"),
        *(STEP, f"{STEP}            scheduler.step()\n"),
    )


def inputs(expression):
    return "model(X_batch.to(device))", f"model({expression})"


ONE_CYCLE = scheduled("OneCycleLR(optimizer, optimizer.defaults['lr'], EPOCHS * len(loader))")
FLIPPED = "torch.where(torch.rand(len(x), 1, 1) < 0.5, x.flip(2), x).flatten(1)"
# A text in each of the manual's diffs, and the same edit for the standalone script.
MANUAL = {
    "inputs, 128": layers(
        hidden="nn.Linear(784, 128)", relu="nn.ReLU()", linear="nn.Linear(128, 10)"
    ),
    "Dropout(0.2)": layers(
        hidden="nn.Sequential(nn.Linear(784, 512), nn.ReLU(), nn.Dropout(0.2))",
        linear="nn.Linear(512, 10)",
    ),
    "0.353": inputs("(X_batch - 0.286) / 0.353"),
    "momentum=0.9": (
        "optim.Adam(model.parameters(),",
        "optim.SGD(model.parameters(), momentum=0.9,",
    ),
    "TensorDataset": (),
    "multi_margin": ("nn.CrossEntropyLoss()", "nn.MultiMarginLoss()"),
    "weight=torch": ("nn.CrossEntropyLoss()", "nn.CrossEntropyLoss(1 + 2 * torch.eye(10)[6])"),
    "OneCycleLR": ONE_CYCLE,
    "checkpoint": (),
    "clip_grad": (STEP, f"            nn.utils.clip_grad_norm_(model.parameters(), 1)\n{STEP}"),
    "flip(3)": inputs(f"(lambda x: {FLIPPED})(X_batch.view(-1, 28, 28))"),
    "-            log.batch": (),
    "confidence.png": (),
}


@pytest.mark.parametrize("edit", MANUAL)
def test_an_edit_from_the_manual(edit, sample, tmp_path):
    assert_same(ours(changed(TRAIN, tmp_path, edit)), plain(tmp_path, sample, *MANUAL[edit]))


def test_other_rows(sample, tmp_path):
    state = ours(changed(TRAIN, tmp_path, "arange(500)"), "--data", "sample")
    assert_same(state, plain(tmp_path, sample, rows=500))


def test_a_run_resumed_from_a_checkpoint(sample, tmp_path):
    script = changed(TRAIN, tmp_path, "checkpoint")
    saving = "*states], checkpoint)\n"
    edited(script, tmp_path, saving, f"{saving}        if epoch == 1: raise KeyboardInterrupt\n")
    run(script, "--epochs", 3, "--device", "cpu", "--output", "out", status=130)
    assert_same(ours(script), plain(tmp_path, sample))
    assert len(load_run("out").run.record.history) == 1
    assert not (tmp_path / "checkpoint.pt").exists()


def recipe(name, optimizer):
    return (
        *(MODEL, f"models.MODELS['{name}'].build()", ADAM, optimizer),
        *("BATCH_SIZE = 64", "BATCH_SIZE = 256"),
        *("nn.CrossEntropyLoss()", "nn.CrossEntropyLoss(label_smoothing=0.1)"),
    )


def test_the_manuals_scheduler_with_mlp(sample, tmp_path):
    sgd = "torch.optim.SGD(model.parameters(), 0.07, momentum=0.9, nesterov=True)"
    state = ours(changed(TRAIN, tmp_path, "OneCycleLR"), "--recipe", "mlp")
    assert_same(state, plain(tmp_path, sample, *recipe("mlp", sgd), *ONE_CYCLE))


def test_that_scheduler_reaches_its_last_step_when_images_are_skipped(tmp_path):
    script = changed(TRAIN, tmp_path, "OneCycleLR")
    edited(script, tmp_path, RETURN, f"    assert scheduler.last_epoch == steps < 3 * 24\n{RETURN}")
    assert ours(script, "--recipe", "mlp", "--data", "sample")


def test_eval_before_return_leaves_a_cnns_batch_norm_as_trained(sample, tmp_path):
    state = ours(edited(TRAIN, tmp_path, RETURN, f"    model.eval()\n{RETURN}"), "--recipe", "cnn")
    expected = plain(
        tmp_path,
        sample,
        *recipe("cnn", "Muon(model.parameters(), 0.035, 0.05)"),
        *scheduled("LambdaLR(optimizer, lambda n: min(n / 6 / 0.03, (1 - n / 6) / 0.97))"),
        *inputs("Augment(shift=0, distort=0.1)(X_batch.view(-1, 1, 28, 28)).flatten(1)"),
    )
    assert any("running_var" in name for name in state)
    assert_same(state, expected)


def test_the_recipes_loss_takes_its_own_options_and_the_model_pickles(sample, tmp_path):
    script = edited(
        TRAIN,
        tmp_path,
        *("recipe.loss(scores, y_batch)", "recipe.loss(scores, y_batch, reduction='none').mean()"),
        *(RETURN, f"    torch.save(model, 'whole.pt')\n{RETURN}"),
    )
    state = ours(script, "--recipe", "mlp")
    assert_same(torch.load("whole.pt", weights_only=False).state_dict(), state)
    sgd = "torch.optim.SGD(model.parameters(), 0.07, momentum=0.9, nesterov=True)"
    falling = scheduled("LambdaLR(optimizer, lambda step: 1 - step / 6)")
    assert_same(state, plain(tmp_path, sample, *recipe("mlp", sgd), *falling))


AVERAGED = "    averaged = torch.optim.swa_utils.AveragedModel(model)\n"
UPDATE = f"{STEP}            averaged.update_parameters(model)\n"


def test_an_averaged_model_trains_tests_and_predicts(sample, tmp_path):
    loop, step = "    for _ in range", STEP.replace("\n", "  # move it a little that way\n")
    edits = loop, AVERAGED + loop, step, UPDATE, RETURN, "    return averaged"
    expected = plain(tmp_path, sample, START, AVERAGED + START, STEP, UPDATE, *edits[-2:])
    assert_same(ours(edited(TRAIN, tmp_path, *edits)), expected)
    assert_repeats_its_test(load_run("out"), sample.test.images[:100])


@pytest.mark.filterwarnings("ignore")
def test_a_compiled_model_trains_tests_and_predicts(sample, tmp_path):
    compiled = "torch.compile({}, backend='eager')"
    script = edited(TRAIN, tmp_path, "recipe.network(X)", compiled.format("recipe.network(X)"))
    assert_same(ours(script), plain(tmp_path, sample, MODEL, compiled.format(MODEL)))
    assert_repeats_its_test(load_run("out"), sample.test.images[:100])


def test_a_network_of_images_with_batch_norm_and_a_softmax(sample, tmp_path):
    network = "nn.Conv2d(1, 2, 28, bias=False), nn.BatchNorm2d(2), nn.Flatten(), nn.Linear(2, 10)"
    code = f"from torch import nn\ndef Net(): return nn.Sequential({network}, nn.Softmax(1))"
    (tmp_path / "net.py").write_text(code)
    edits = MODEL, f"nn.Sequential({network})", *inputs("X_batch.view(-1, 1, 28, 28)")
    state = ours(edited(TRAIN, tmp_path), "--model", "net.py:Net")
    assert_same(state, plain(tmp_path, sample, *edits))


def test_ones_own_first_weights_stay_on_photographs(photos, tmp_path):
    code = "from torch import nn\ndef Net():\n    net = nn.Linear(768, 3)\n"
    (tmp_path / "net.py").write_text(f"{code}    nn.init.ones_(net.weight)\n    return net")
    flags = "--data", photos, "--features", "dinov2", "--model", "net.py:Net", "--lr", 1e-30
    assert ours(edited(TRAIN, tmp_path), *flags)["weight"].eq(1).all()
