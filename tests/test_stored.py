"""What users saved keeps opening. The files in stored/ are never regenerated."""

import json
import shutil

import numpy as np
import pytest
import torch
from support import ROOT, TRAIN, fashionlab, record, run

from fashionlab import load_run, models
from fashionlab.classes import CLASS_NAMES

STORED = ROOT / "tests" / "stored"
NETWORKS = json.loads((STORED / "networks.json").read_text())


def behaviour(key):
    """A network's weight shapes, and its scores with weights and pixels that follow a formula."""
    network = models.MODELS[key].build()
    state = network.state_dict()
    for name, weights in state.items():
        waves = (
            torch.arange(weights.numel(), dtype=torch.float64).square().sin().view(weights.shape)
        )
        size = weights[0].numel() ** -0.5 if weights.ndim > 1 else 0.1
        weights.copy_(
            2 * size * waves + (weights.ndim == 1 and not name.endswith(("bias", "mean")))
        )
    scores = models.score(network, torch.arange(784.0).sin().abs()[None])
    return {name: list(weights.shape) for name, weights in state.items()}, scores[0].tolist()


@pytest.mark.parametrize("key", sorted(NETWORKS.keys() | models.MODELS.keys()))
def test_a_network_never_changes(key):
    shapes, scores = behaviour(key)
    assert shapes == NETWORKS[key]["shapes"]
    assert scores == pytest.approx(NETWORKS[key]["scores"], abs=1e-3)


def test_a_format_1_run_predicts_reports_and_can_be_replaced(sample, tmp_path):
    folder = shutil.copytree(STORED / "format-1", tmp_path / "run")
    predictions = load_run(folder).predict(sample.test.images[:100])
    shares = [[each.probabilities[name] for name in CLASS_NAMES] for each in predictions]
    np.testing.assert_allclose(shares, np.load(folder / "run.npz")["probabilities"], atol=1e-5)
    fashionlab("report", folder)
    assert f"{record(folder)['metrics']['accuracy']:.2%}" in (folder / "report.html").read_text(
        "utf-8"
    )
    run(TRAIN, "--recipe", "ovr", "--epochs", 1, "--output", folder)
    assert [path.name for path in folder.glob("*.pth")] == ["fashion_ovr_model.pth"]
