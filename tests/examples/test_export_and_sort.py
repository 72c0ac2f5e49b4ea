"""The programs in examples/, run as their users run them."""

import json
import sys

import numpy as np
import pytest
from conftest import onnx_runtime
from PIL import Image
from sklearn.datasets import load_sample_image
from support import ROOT, TRAIN, digits, probabilities_of, process, run, snapshot, write_pair

from fashionlab import load_run

EXAMPLES = ROOT / "examples"


def exported(file, views):
    session = onnx_runtime().InferenceSession(file)
    names = json.loads(session.get_modelmeta().custom_metadata_map["class_names"])
    return names, session.run(None, {"pixels": views})[0]


@pytest.mark.parametrize("recipe", ["ovr", "mlp"])
def test_an_export_gives_the_runs_probabilities(recipe, sample, tmp_path):
    run(TRAIN, "--recipe", recipe, "--epochs", 1, "--output", tmp_path)
    run(EXAMPLES / "export_onnx.py", tmp_path / "a.onnx", tmp_path)
    content = (tmp_path / "a.onnx").read_bytes()
    assert not [p for p in (ROOT, tmp_path, sys.prefix, ".py") if str(p).encode() in content]
    names, shares = exported(tmp_path / "a.onnx", sample.test.images.reshape(-1, 28, 28))
    assert names == sample.classes.names
    np.testing.assert_allclose(shares, np.load(tmp_path / "run.npz")["probabilities"], atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("features", ["siglip", "dinov2"])
def test_a_photo_run_is_exported_whole_on_a_windows_code_page(features, photos, tmp_path):
    run(TRAIN, "--data", photos, "--features", features, "--output", tmp_path)
    process(EXAMPLES / "export_onnx.py", tmp_path / "a.onnx", tmp_path, PYTHONIOENCODING="cp1252")
    classifier, files = load_run(tmp_path), [tmp_path / "large.jpg", *photos.glob("*/1.jpg")]
    Image.fromarray(np.tile(load_sample_image("flower.jpg"), (5, 4, 1))).save(files[0])
    size = classifier.encoder.view_shape[:2]  # and resized as the manual says
    views = np.array([Image.open(file).resize(size, Image.Resampling.BICUBIC) for file in files])
    shares = exported(tmp_path / "a.onnx", views)[1]
    np.testing.assert_allclose(shares, probabilities_of(classifier, files), atol=1e-3)


def test_sorting_copies_and_never_overwrites_whatever_the_names(tmp_path):
    images, labels = digits()
    names = ["../up", "a/b", "a_b", "CON", "strangers", "..", "x", "X", "nine.", "/"]
    write_pair(tmp_path / "data", images, labels, 500)
    (tmp_path / "data" / "classes.txt").write_text("\n".join(names))
    run(
        TRAIN,
        "--data",
        tmp_path / "data",
        "--recipe",
        "fast",
        "--epochs",
        60,
        "--output",
        tmp_path / "run",
    )
    pictures, sorted_ = tmp_path / "pictures", tmp_path / "pictures" / "sorted"
    for row in range(20):  # ten classes, twice, all with one name
        (pictures / str(row)).mkdir(parents=True)
        Image.fromarray(images[row].reshape(28, 28)).save(pictures / str(row) / "a.png")
    Image.new("L", (28, 28)).save(pictures / "blank.png")
    before = {file: file.read_bytes() for file in pictures.rglob("*.png")}

    for _ in range(2):
        run(EXAMPLES / "sort_photos.py", pictures, sorted_, tmp_path / "run")
        assert len(list(sorted_.iterdir())) == 11
        assert sorted(f.read_bytes() for f in sorted_.glob("*/*")) == sorted(before.values())
    assert all(file.read_bytes() == content for file, content in before.items())
    assert list(snapshot(sorted_ / "strangers")) == ["blank.png"]
    assert (sorted_ / "_up" / "a.png").read_bytes() == before[pictures / "0" / "a.png"]
