"""Networks as people write them train, predict and report, unedited."""

import html
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from support import TRAIN, assert_repeats_its_test, fashionlab, record, refusal, run, tensors
from torch import nn

from fashionlab import experiments, load_run
from fashionlab.cli import own_model
from fashionlab.errors import UserError
from train_multiclass import TUTORIAL, train

NETWORKS = """
import torch
from torch import nn

def Images(num_classes):
    return nn.Sequential(nn.Conv2d(1, 4, 3), nn.Flatten(), nn.Linear(2704, num_classes))

def Course(input_shape, hidden_units, output_shape):
    last = nn.Linear(hidden_units, output_shape)
    return nn.Sequential(nn.Conv2d(input_shape, hidden_units, 28), nn.Flatten(), last)

def ForColour(in_channels=3, num_classes=1000):
    return nn.Sequential(nn.Conv2d(in_channels, num_classes, 28), nn.Flatten())

class Recurrent(nn.Module):
    def __init__(self, input_size, num_classes):
        super().__init__()
        self.rnn, self.last = nn.GRU(input_size, 32, batch_first=True), nn.Linear(896, num_classes)

    def forward(self, x):
        return self.last(self.rnn(x)[0].flatten(1))

def Plain():
    return nn.Sequential(nn.Linear(784, 10))

def EndsInSoftmax():
    return Plain().append(nn.Softmax(dim=1))

def Maxout():
    first = nn.Linear(784, 30)
    return nn.Sequential(first, nn.Unflatten(1, (10, 3)), nn.MaxPool1d(3), nn.Flatten())

def Half():
    return Plain().bfloat16()

def Normed():
    return nn.utils.weight_norm(nn.Linear(784, 10))

def Lazy():
    return nn.Sequential(nn.LazyLinear(10))

class Masked(nn.Linear):
    def __init__(self):
        super().__init__(784, 10)
        self.register_buffer("mask", torch.full((2,), -torch.inf))

class Noted(Masked):
    def get_extra_state(self):
        return {"version": 2}

    def set_extra_state(self, state):
        assert state == {"version": 2}

class Frozen(nn.Sequential):
    def __init__(self):
        super().__init__(nn.BatchNorm1d(784).requires_grad_(False), nn.Linear(784, 10))

    def train(self, mode=True):
        super().train(mode)
        self[0].eval()
        return self
"""


@pytest.fixture(autouse=True)
def in_a_project(tmp_path, small, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FASHION_DATA", str(small))
    Path("net.py").write_text(NETWORKS)


def trained_with(name, *flags):
    run(TRAIN, "--model", f"net.py:{name}", "--epochs", 3, "--lr", 0.005, "--output", "out", *flags)
    return load_run("out", own_model.load(f"net.py:{name}"))


@pytest.mark.parametrize(
    "name",
    [
        "Images",
        "Course(input_shape=1, hidden_units=9)",
        "ForColour",
        "Recurrent(input_size=28)",
        "Maxout",
        "Half",
        "Lazy",
        "Noted",
    ],
)
def test_it_trains_predicts_and_reports(name, sample):
    classifier = trained_with(name, "--validation", 0.2)
    assert classifier.run.record.metrics.accuracy > 0.3
    assert_repeats_its_test(classifier, sample.test.images[:100], 0.02 if name == "Half" else 1e-4)
    assert Path("out/weights.png").exists() == (name in ("Half", "Lazy", "Noted"))
    fashionlab("report", "out")
    page = html.unescape(Path("out/report.html").read_text("utf-8"))
    assert f" {name.partition('(')[0]}(" in page
    assert NETWORKS in page


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_network_that_cannot_be_copied(sample):
    assert_repeats_its_test(trained_with("Normed"), sample.test.images[:100])


def test_a_final_softmax_is_not_applied_twice(sample):
    expected = trained_with("Plain").run.arrays["probabilities"]
    classifier = trained_with("EndsInSoftmax")
    np.testing.assert_allclose(classifier.run.arrays["probabilities"], expected, atol=1e-3)
    assert_repeats_its_test(classifier, sample.test.images[:100])
    flags = "--model", "net.py:EndsInSoftmax", "--epochs", 1, "--output", "again"
    assert run(TRAIN, *flags).stdout.count("ends in softmax") == 1

    # A record without this key is of a run whose scores were the softmax itself.
    saved = record(Path("out"))
    del saved["model"]["is_adapted"]
    Path("out/run.json").write_text(json.dumps(saved))
    with pytest.raises(UserError, match="does not give the scores"):
        load_run("out", own_model.load("net.py:EndsInSoftmax"))


@pytest.mark.parametrize("validation", [0, 0.2])
def test_a_frozen_batch_norm_comes_out_as_it_went_in(validation):
    frozen = trained_with("Frozen", "--validation", validation).network[0]
    torch.testing.assert_close(frozen.state_dict(), nn.BatchNorm1d(784).state_dict())


class Squeeze(nn.Module):
    def forward(self, x):
        return x.squeeze()


@pytest.mark.parametrize(
    ("network", "cause"),
    [
        (lambda: nn.Linear(784, 11), r"returns \(1, 11\).*10 classes"),
        (lambda width: nn.Linear(784, 10), "needs width"),
        (lambda: nn.Sequential(nn.Linear(784, 10), Squeeze()), r"returns \(10,\) for 1 row"),
        (lambda: 3, "nn.Module"),
        (nn.Linear(784, 10), "already made"),
    ],
)
def test_a_wrong_network_is_told_so_before_training(network, cause, sample, capsys):
    with pytest.raises(UserError, match=cause):
        experiments.run(train, [replace(TUTORIAL, model=network)], tensors(sample.train, 129))
    assert "Epoch" not in capsys.readouterr().out


@pytest.mark.parametrize(
    ("line", "error", "words"),
    [
        ("self[2](self[0](x).flatten(1)[:, :5])", RuntimeError, "5x5"),
        ("nn.Linear(100, 10)(x)", RuntimeError, "must take one of"),
        ("x.view(-1, 999)", RuntimeError, "999"),
        ("open('absent')", FileNotFoundError, "absent"),
        ("self.typo(x)", AttributeError, "typo"),
    ],
)
def test_a_slip_in_forward_keeps_its_traceback(line, error, words):
    code = "class Net(nn.Sequential):\n    def __init__(self): super().__init__(*Images(10))\n"
    Path("net.py").write_text(f"{NETWORKS}\n{code}    def forward(self, x): return {line}")
    with pytest.raises(error, match=words):
        trained_with("Net")


@pytest.mark.parametrize(
    "line",
    [
        "import argparse; argparse.ArgumentParser().parse_args()",
        "raise SystemExit",
    ],
)
def test_a_file_that_acts_at_import_is_told_to_guard_that(line):
    Path("net.py").write_text(f"{NETWORKS}\n{line}")
    assert 'if __name__ == "__main__"' in refusal(TRAIN, "--model", "net.py:Plain")
