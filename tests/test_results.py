"""Whatever goes wrong, nothing is lost and the folder never mixes two runs."""

import shutil
import signal
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest
import torch
from support import TRAIN, fashionlab, patched, record, refusal, run, snapshot

from fashionlab import load_run, plan, publishing
from fashionlab.console import UserError
from train_multiclass import TUTORIAL


@pytest.fixture
def folder(trained, tmp_path):
    folder = Path(shutil.copytree(trained, tmp_path / "outputs"))
    (folder / "notes.txt").write_text("mine")
    return folder


@pytest.fixture(scope="module")
def other_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mlp")
    run(TRAIN, "--recipe", "mlp", "--epochs", 1, "--output", folder)
    return folder


def visible(folder):
    return {name: digest for name, digest in snapshot(folder).items() if name[0] != "."}


def test_a_new_run_replaces_the_old_ones_files_and_no_others(folder, other_run):
    fashionlab("report", folder)
    shutil.copytree(other_run, folder / "mlp")
    run(TRAIN, "--recipe", "mlp", "--epochs", 1, "--output", folder)
    assert visible(folder).keys() == visible(other_run).keys() | {"notes.txt"}
    assert snapshot(folder / "mlp") == snapshot(other_run)
    assert not list(folder.glob(".unfinished*"))


def test_a_users_file_with_a_results_name_is_kept(tmp_path):
    (tmp_path / "weights.png").write_text("mine")
    assert "kept as weights.old1.png" in run(TRAIN, "--epochs", 1, "--output", tmp_path).stderr
    assert (tmp_path / "weights.old1.png").read_text() == "mine"


def test_a_move_cut_off_at_any_step_mixes_nothing(trained, other_run, tmp_path, monkeypatch):
    def draft_of(source, folder):
        draft = publishing.new_draft(folder)
        return Path(shutil.copytree(source, draft, ignore=lambda *_: [".lock"], dirs_exist_ok=True))

    def failing(operation, steps):
        def fail_or_do(*arguments, **options):
            if next(steps) == 0:
                raise KeyboardInterrupt
            return operation(*arguments, **options)

        return fail_or_do

    old, new = visible(trained).items(), visible(other_run).items()
    for cut in count():
        folder = Path(shutil.copytree(trained, tmp_path / str(cut)))
        draft, steps = draft_of(other_run, folder), count(-cut)
        with monkeypatch.context() as patch:
            for name in ("unlink", "replace"):
                patch.setattr(Path, name, failing(getattr(Path, name), steps))
            try:
                publishing.publish(draft, folder)
                break
            except KeyboardInterrupt:
                pass
        left = visible(folder).items()
        assert left <= old or left <= new
        assert "run.json" not in dict(left) or left in (old, new)
        assert list(folder.rglob("fashion_mlp_model.pth"))
        publishing.publish(draft_of(trained, folder), folder)
        assert visible(folder).items() == old
    assert cut > 15


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_an_interrupted_run_changes_nothing(name, status, folder):
    before = snapshot(folder)
    with subprocess.Popen(
        [sys.executable, TRAIN, "--epochs", "5000", "--output", folder],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        next(line for line in process.stdout if line.startswith("Epoch"))
        process.send_signal(getattr(signal, name))
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == status
    assert snapshot(folder) == before


@pytest.mark.parametrize("full_at", [".unfinished", "run.npz"])
def test_a_full_disk_keeps_the_old_run_and_the_new_weights(full_at, folder, tmp_path):
    setup = f"""
from fashionlab import results
write = results.write_whole
def write_whole(path, content):
    if {full_at!r} in str(path):
        raise OSError(28, "No space left on device")
    return write(path, content)
results.write_whole = write_whole
"""
    before = snapshot(folder)
    result = run(*patched(setup), "--epochs", 1, "--output", folder, status=1, TMPDIR=tmp_path)
    assert "No space left" in result.stderr
    kept = result.stderr.split("kept in ")[1].splitlines()[0]
    assert torch.load(kept)["linear.weight"].shape == (10, 784)
    assert snapshot(folder) == before


def test_when_plots_fail_the_rest_is_published(folder, tmp_path):
    (tmp_path / "matplotlib.py").write_text("raise ImportError('a broken install')")
    error = refusal(TRAIN, "--epochs", 1, "--output", folder, PYTHONPATH=tmp_path)
    assert "a broken install" in error
    assert load_run(folder).run.record["recipe"] == "tutorial"
    assert not list(folder.glob("*.png"))


def test_a_diverging_run_replaces_nothing(folder):
    before = snapshot(folder)
    assert "no longer finite" in refusal(TRAIN, "--lr", 1e38, "--output", folder)
    assert snapshot(folder) == before
    assert not list(folder.glob(".unfinished*"))


def test_an_unusable_folder_is_refused_before_training(folder):
    result = run(TRAIN, "--output", folder / "notes.txt" / "run", status=1)
    assert "cannot write" in result.stderr
    assert "Epoch" not in result.stdout
    (folder / "run.json").write_text('{"mine": true}')
    assert "not a fashionlab record" in refusal(TRAIN, "--output", folder)
    assert record(folder) == {"mine": True}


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
        "--validation 1",
        "--patience 0",
        "--patience 2 --validation 0",
        "--lr 0.1 0.2 --validation 0",
        "--recipe resnet",
    ],
)
def test_a_senseless_setting_is_refused(flags, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["train", *flags.split()])
    with pytest.raises(UserError, match=flags.split()[-2]):
        plan.from_command_line(TUTORIAL)
