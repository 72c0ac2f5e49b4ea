"""The one-file version, against the lesson's own script."""

import ast
import gzip
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import torch
from PIL import Image

from examples import standalone

ROOT = Path(__file__).resolve().parents[2]
SCRIPT = ROOT / "examples" / "standalone.py"
WEIGHTS = "fashion_logistic_model.pth"
PLOTS = {"training_loss.png", "confusion_matrix.png", "roc_curves.png", "predictions.png"}


def sample_rows(prefix, count):
    """Rows of a label and 784 pixels, from the bundled sample."""
    folder = ROOT / "fashionlab" / "data" / "sample"
    images = gzip.decompress((folder / f"{prefix}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((folder / f"{prefix}-labels-idx1-ubyte.gz").read_bytes())
    pixels = np.frombuffer(images[16:], np.uint8).reshape(-1, 784)
    return np.column_stack([np.frombuffer(labels[8:], np.uint8), pixels])[:count]


@pytest.fixture(scope="module")
def csvs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("csvs")
    header = ",".join(["label", *(f"pixel{n}" for n in range(1, 785))])
    for split, rows in (("train", sample_rows("train", 1000)), ("test", sample_rows("t10k", 200))):
        np.savetxt(
            folder / f"fashion-mnist_{split}.csv", rows, "%d", ",", header=header, comments=""
        )
    return folder


def python(*arguments, cwd):
    result = subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        cwd=cwd,
        env=os.environ | {"CUDA_VISIBLE_DEVICES": "-1"},
        timeout=600,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def epoch_losses(printed):
    lines = [line.split(" Loss: ") for line in printed.splitlines() if line.startswith("Epoch [")]
    return {epoch: float(loss) for epoch, loss in lines}


def test_copied_elsewhere_it_repeats_the_default_run(csvs, tmp_path):
    output, default = tmp_path / "standalone_outputs", tmp_path / "default"
    options = "--data", csvs, "--output", default, "--device", "cpu"
    expected = python(ROOT / "train_multiclass.py", *options, cwd=tmp_path)

    blocked = "fashionlab=None, data_prep=None, train_multiclass=None, kagglehub=None"
    code = f"import sys; sys.modules.update({blocked})\n{SCRIPT.read_text('utf-8')}"
    (tmp_path / "mine.py").write_text(code, "utf-8")
    printed = python("mine.py", csvs, cwd=tmp_path)

    weights = [torch.load(folder / WEIGHTS, weights_only=True) for folder in (output, default)]
    torch.testing.assert_close(*weights, atol=1e-4, rtol=0)
    assert list(epoch_losses(printed)) == [f"Epoch [{n:02}/40]" for n in range(1, 41)]
    assert epoch_losses(printed) == pytest.approx(epoch_losses(expected), abs=1.1e-4)

    rows, layer = sample_rows("t10k", 200), weights[0]
    scores = rows[:, 1:] / 255 @ layer["linear.weight"].numpy().T + layer["linear.bias"].numpy()
    assert f"Test accuracy: {np.mean(scores.argmax(axis=1) == rows[:, 0]):.4f}\n" in printed
    assert {path.name for path in output.iterdir()} == {WEIGHTS, "evaluation.txt", *PLOTS}
    for name in PLOTS:
        with Image.open(output / name) as plot:
            assert np.array(plot.convert("L")).std() > 10, f"{name} is blank"


def test_without_a_folder_it_asks_kagglehub_for_a_fixed_version(csvs, tmp_path, monkeypatch):
    download = mock.Mock(return_value=str(csvs))
    monkeypatch.setitem(sys.modules, "kagglehub", SimpleNamespace(dataset_download=download))
    monkeypatch.setattr(sys, "argv", ["standalone.py"])
    monkeypatch.chdir(tmp_path)
    standalone.main()
    download.assert_called_once_with("zalando-research/fashionmnist/versions/4")
    assert (tmp_path / "standalone_outputs" / WEIGHTS).is_file()


def test_a_folder_without_the_files_is_refused(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["standalone.py", str(tmp_path)])
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="2"):
        standalone.main()
    assert "has no fashion-mnist_train.csv" in capsys.readouterr().err
    assert not any(tmp_path.iterdir())


def test_it_reports_on_a_model_that_has_no_epochs(csvs, tmp_path):
    X, y = standalone.read(csvs / "fashion-mnist_test.csv")
    standalone.report(tmp_path, X, y, np.eye(10)[y], losses=[])
    assert (tmp_path / "evaluation.txt").read_text("utf-8").startswith("Test accuracy: 1.0000\n")
    assert {path.name for path in tmp_path.glob("*.png")} == PLOTS - {"training_loss.png"}


def test_it_is_written_in_python_3_12():
    ast.parse(SCRIPT.read_text("utf-8"), feature_version=(3, 12))
