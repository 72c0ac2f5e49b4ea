"""What users saved keeps opening. The files in stored/ are never regenerated."""

import json
import shutil

import msgspec
import numpy as np
import pytest
import torch
from support import ROOT, TRAIN, assert_repeats_its_test, fashionlab, record, run, snapshot

from fashionlab import load_run, models
from fashionlab.cli import own_model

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
    assert_repeats_its_test(load_run(folder), sample.test.images[:100], atol=1e-5)
    fashionlab("report", folder)
    assert f"{record(folder)['metrics']['accuracy']:.0%}" in (folder / "report.html").read_text(
        "utf-8"
    )
    run(TRAIN, "--recipe", "ovr", "--epochs", 1, "--output", folder)
    assert [path.name for path in folder.glob("*.pth")] == ["fashion_ovr_model.pth"]
    (earlier,) = (folder / "earlier").iterdir()
    assert snapshot(STORED / "format-1").items() <= snapshot(earlier).items()


def test_every_figure_of_a_format_1_record_is_read():
    def within(old, new):
        if isinstance(old, dict):
            return all(within(old[key], new[key]) for key in old)
        if isinstance(old, list):
            return len(old) == len(new) and all(map(within, old, new, strict=True))
        return old == new

    again = json.loads(msgspec.json.encode(load_run(STORED / "format-1").run.record))
    assert within(record(STORED / "format-1") | {"created": "2027-01-02T11:26:41Z"}, again)


def test_a_stored_photo_run_still_sees_a_picture_as_it_did(pretrained):
    classifier = load_run(STORED / "format-1-photos")
    (prepared,) = classifier.encoder.prepare(
        [STORED / "format-1-photos" / "first-test-picture.jpg"]
    )
    stored = classifier.run.arrays["probes"][0]
    assert np.corrcoef(prepared.row, stored)[0, 1] > 0.999  # processors round differently
    assert np.std(prepared.row) == pytest.approx(np.std(stored), rel=0.01)
    scores = models.score(classifier.network, torch.tensor(prepared.row[None]))
    np.testing.assert_allclose(scores[0], classifier.run.arrays["scores"][0], atol=0.1)


def test_a_stored_photo_run_keeps_its_classes_and_its_bar_for_strangers():
    classifier = load_run(STORED / "format-1-photos")
    answers = classifier.classify(classifier.run.arrays["probes"])
    # The first is a bag too, but resembles none of the run's eight training bags.
    assert [answer.label for answer in answers] == [None, 0, 1, 1, 2, 2]
    assert [answer.name for answer in answers[::2]] == ["bag", "sneaker", "trouser"]


@pytest.mark.slow
def test_a_stored_siglip_run_gives_a_new_picture_the_same_answer(pretrained):
    folder = STORED / "format-1-siglip"
    (answer,) = load_run(folder).predict(folder / "new-picture.jpg")
    assert answer.label == 0
    expected = {"bag": 0.9861, "trouser": 0.0110, "sneaker": 0.0028}
    assert answer.probabilities == pytest.approx(expected, abs=1e-3)


def test_a_swept_network_of_images_that_ends_in_softmax_opens_whole(full, tmp_path, monkeypatch):
    folder = shutil.copytree(STORED / "format-1-own-network", tmp_path / "run")
    classifier = load_run(folder, own_model.load(f"{folder / 'net.py'}:Small"))
    assert_repeats_its_test(classifier, full.test.images[:50], atol=1e-5)
    again = msgspec.to_builtins(classifier.run.record)
    for part in ("settings", "history", "sweep", "loop", "test_code"):
        assert again[part] == record(folder)[part]
    monkeypatch.setattr("fashionlab.cli.report.OUTPUT_DIR", tmp_path)
    fashionlab("report", folder)
    assert "def Small" in (folder / "report.html").read_text("utf-8")
    fashionlab("report", *STORED.glob("format-1*"))
    assert "Small" in (tmp_path / "comparison.html").read_text("utf-8")
