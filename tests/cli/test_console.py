"""The flags, and how a command starts, ends and leaves Python."""

import gc
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from support import TEST_CSV, TRAIN, edited, record, refusal, run, write_csvs

from fashionlab.training.recipes import RECIPES


@pytest.mark.parametrize(
    "flags",
    [
        "--epochs 0",
        "--epochs 1.5",
        "--batch-size -1",
        "--lr 0",
        "--lr nan",
        "--lr 1e39",
        "--lr 0,01",
        "--weight-decay inf",
        "--seed -1",
        "--train-size 0",
        "--features resnet",
        "--model net.py:Net(print())",
        "--validation 1",
        "--patience 0",
        "--patience 2 --validation 0",
        "--lr 0.1 0.2 --validation 0",
        "--recipe resnet",
        "--model net.py",
        "--model absent.py:Net",
    ],
)
def test_a_senseless_setting_is_refused(flags):
    assert flags.split()[-2] in refusal(TRAIN, *flags.split())


def test_help_describes_each_recipe():
    result = run(TRAIN, "--help")
    lines = result.stdout.split("recipes:\n")[1].splitlines()
    assert [line.split()[0] for line in lines] == ["tutorial", *(each.name for each in RECIPES)]


def test_the_work_is_finished_when_no_one_reads(small, tmp_path):
    table = tmp_path / "answers.csv"
    for command in (
        (TRAIN, "--data", small, "--output", tmp_path),
        ("-m", "fashionlab", "predict", small / TEST_CSV, "--run", tmp_path, "--csv", table),
    ):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen([sys.executable, *command], **pipes) as child:
            child.stdout.close()
        assert child.returncode == 0
    assert len(table.read_text().splitlines()) == 101


def test_each_run_in_one_python_reads_its_own_data_and_leaves_no_trace(sample, tmp_path):
    def state():
        random = torch.get_rng_state().tolist()
        return gc.get_threshold(), gc.get_freeze_count(), Image.MAX_IMAGE_PIXELS, random

    before = state()
    for folder, rows in (("one", 100), ("other", 120), ("other", 140)):
        data = write_csvs(tmp_path / folder, sample, train=slice(rows))
        run(TRAIN, "--data", data, "--epochs", 1, "--output", tmp_path / "out")
        assert sum(record(tmp_path / "out")["data"]["train_counts"]) == rows
    assert state() == before
    from data_prep import X_train

    assert len(X_train) == 6000


def test_out_of_memory_in_torch(tmp_path):
    script = edited(TRAIN, tmp_path, "        model.train()", "        torch.empty(2**58)")
    assert "out of memory" in refusal(script, "--output", tmp_path)


def test_out_of_memory_in_pillow(trained, tmp_path, monkeypatch):
    def fail(*_):
        raise MemoryError

    Image.fromarray(np.eye(50, dtype=np.uint8)).save(tmp_path / "a.png")
    monkeypatch.setattr(Image.Image, "convert", fail)
    assert "out of memory" in refusal("-m", "fashionlab", "predict", tmp_path, "--run", trained)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
def test_a_folder_whose_name_is_not_utf8(sample, tmp_path, monkeypatch):
    monkeypatch.setattr("fashionlab.cli.compare.OUTPUT_DIR", tmp_path)
    folder = write_csvs(tmp_path / os.fsdecode(b"caf\xe9"), sample)
    run(TRAIN, "--data", folder, "--epochs", 1, "--output", folder)
    run("-m", "fashionlab", "report", folder)
    assert "caf?" in run("-m", "fashionlab", "compare", folder).stdout
