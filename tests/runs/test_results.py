"""Whatever goes wrong, no run is lost and the folder never mixes two."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import torch
from support import TRAIN, fashionlab, record, refusal, run, snapshot

from fashionlab import load_run, runs

FULL = OSError(28, "No space left on device")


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


def publish(source, folder):
    with runs.draft(folder) as draft:
        shutil.copytree(source, draft, ignore=lambda *_: [".lock"], dirs_exist_ok=True)


def test_a_new_run_moves_the_old_ones_files_and_no_others(folder, other_run):
    fashionlab("report", folder)
    old = visible(folder)
    shutil.copytree(other_run, folder / "mlp")
    printed = run(TRAIN, "--recipe", "mlp", "--epochs", 1, "--output", folder).stdout
    assert visible(folder).keys() == visible(other_run).keys() | {"notes.txt"}
    assert snapshot(folder / "mlp") == snapshot(other_run)
    assert not list(folder.glob(".unfinished*"))
    (earlier,) = (folder / "earlier").iterdir()
    assert f"previous run is now in {earlier}" in printed
    assert visible(earlier) | {"notes.txt": old["notes.txt"]} == old
    assert load_run(earlier).run.record.recipe == "fast"


def test_runs_from_the_same_second_are_all_kept(folder, trained):
    for _ in range(3):
        publish(trained, folder)
    assert [visible(kept) for kept in (folder / "earlier").iterdir()] == [visible(trained)] * 3


def test_a_users_file_with_a_results_name_is_kept(trained, tmp_path, capsys):
    (tmp_path / "weights.png").write_text("mine")
    publish(trained, tmp_path)
    assert "kept as weights.old1.png" in capsys.readouterr().err
    assert (tmp_path / "weights.old1.png").read_text() == "mine"


@pytest.mark.parametrize("killed", [False, True])
def test_a_move_cut_off_at_any_step_loses_nothing(
    killed, trained, other_run, tmp_path, monkeypatch
):
    """After Ctrl-C the old run is back. A killed process tidies nothing: all later steps fail."""
    old, new, replace = visible(trained).items(), visible(other_run).items(), shutil.move
    for cut in count():
        folder, steps = Path(shutil.copytree(trained, tmp_path / str(cut))), count(-cut)

        def fail_or_move(source, target, steps=steps):
            if (step := next(steps)) == 0 or (killed and step > 0):
                raise KeyboardInterrupt
            return replace(source, target)

        with monkeypatch.context() as patch:
            patch.setattr(shutil, "move", fail_or_move)
            try:
                publish(other_run, folder)
                break
            except KeyboardInterrupt:
                pass
        left = visible(folder).items()
        assert left <= old or left <= new
        assert left == old or (killed and "run.json" not in dict(left))
        publish(trained, folder)
        assert visible(folder).items() >= old
        places = [folder, *filter(Path.is_dir, folder.rglob("*"))]
        kept = [digest for place in places for digest in snapshot(place).values()]
        assert all(digest in kept for _, digest in new)
        assert all(kept.count(digest) >= 2 for _, digest in old)
    assert cut > 15


def test_two_runs_that_finish_at_once_take_turns(folder, trained, other_run, monkeypatch):
    both_ready, move = threading.Barrier(2), shutil.move

    def finish(source):
        with runs.draft(folder) as draft:
            shutil.copytree(source, draft, ignore=lambda *_: [".lock"], dirs_exist_ok=True)
            both_ready.wait()

    monkeypatch.setattr(shutil, "move", lambda *paths: (time.sleep(0.005), move(*paths)))
    with ThreadPoolExecutor() as pool:
        list(pool.map(finish, (trained, other_run)))
    (folder / "notes.txt").unlink()
    kept = [visible(place) for place in (folder, *folder.glob("earlier/*"))]
    assert sorted(kept, key=len) == [visible(other_run), visible(trained), visible(trained)]


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_waits_for_the_end_of_the_move(name, folder, other_run, monkeypatch):
    kind, move, seen = getattr(signal, name), shutil.move, []
    monkeypatch.setattr(shutil, "move", lambda *paths: (signal.raise_signal(kind), move(*paths)))
    before = signal.signal(kind, lambda *_: seen.append(visible(folder)))
    try:
        publish(other_run, folder)
    finally:
        signal.signal(kind, before)
    assert seen[0].items() >= visible(other_run).items()


@pytest.mark.skipif(sys.platform == "win32", reason="has no flock")
def test_a_share_without_locks_and_earlier_on_another_disk(folder, other_run, monkeypatch):
    old, rename = visible(folder), os.rename

    def no_locks(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    def within_one_disk(source, target):
        if "earlier" in Path(target).parts:
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        rename(source, target)

    monkeypatch.setattr("fcntl.flock", no_locks)
    monkeypatch.setattr(os, "rename", within_one_disk)
    publish(other_run, folder)
    assert visible(folder).items() >= visible(other_run).items()
    assert visible(next(folder.glob("earlier/*"))) | {"notes.txt": old["notes.txt"]} == old


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize(
    ("name", "after", "status"),
    [("SIGINT", "Epoch", 130), ("SIGKILL", "Epoch", -9)],
)
def test_an_interrupted_run_changes_nothing(name, after, status, folder):
    before = snapshot(folder)
    with subprocess.Popen(
        [sys.executable, TRAIN, "--epochs", "5000", "--output", folder],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        next(line for line in process.stdout if after in line)
        process.send_signal(getattr(signal, name))
        assert "Traceback" not in process.communicate()[0]
    assert process.returncode == status
    assert snapshot(folder) == before


@pytest.mark.parametrize("full_at", ["weights", "arrays", "plots"])
def test_a_full_disk_keeps_the_old_run_and_the_new_weights(full_at, folder, tmp_path, monkeypatch):
    save, write_bytes = torch.save, Path.write_bytes

    def save_elsewhere(state, path):
        if folder in path.parents:
            path.write_bytes(b"PK")
            raise RuntimeError("[enforce fail at inline_container.cc:672] . unexpected pos")
        save(state, path)

    def refuse(*_, **__):
        raise FULL

    def write_no_plot(path, content):
        return refuse() if path.suffix == ".png" else write_bytes(path, content)

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(
        *{
            "weights": (torch, "save", save_elsewhere),
            "arrays": (np, "savez", refuse),
            "plots": (Path, "write_bytes", write_no_plot),
        }[full_at]
    )
    before = snapshot(folder)
    result = run(TRAIN, "--epochs", 1, "--output", folder, status=1)
    assert "No space left" in result.stderr
    kept = result.stderr.split("kept in ")[1].splitlines()[0]
    assert torch.load(kept)["linear.weight"].shape == (10, 784)
    assert snapshot(folder) == before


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
