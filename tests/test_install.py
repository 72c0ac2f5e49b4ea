"""Installed from a wheel, outside the checkout."""

import subprocess
import sys

import pytest
from support import ROOT, checkout, patched, process, record


@pytest.mark.slow
def test_the_wheels_commands_train_into_the_working_directory(tmp_path):
    project, site, work = checkout(tmp_path / "project"), tmp_path / "site-packages", tmp_path / "w"
    offline = "--no-deps", "--no-index", "--no-build-isolation"
    process("-m", "pip", "install", *offline, "--target", site, project)
    work.mkdir()
    commands = site / ("Scripts" if sys.platform == "win32" else "bin")
    for name, *flags in (
        ("fashionlab-prepare",),
        ("fashionlab-train", "--epochs", 1),
        ("fashionlab", "report"),
    ):
        process(
            next(commands.glob(f"{name}.exe"), commands / name), *flags, cwd=work, PYTHONPATH=site
        )
    assert record(work / "outputs")["data"]["folder"].startswith(str(site))
    assert (work / "outputs" / "report.html").exists()
    assert not (site / "outputs").exists()


@pytest.mark.parametrize("version", [(3, 9, 6), (3, 13, 9)])
def test_a_python_too_old_is_told_what_is_needed_and_leaves_nothing(version, tmp_path):
    setup = f"import sys; sys.version_info = {version}"
    result = process(*patched(setup, ROOT / "tools" / "make_venv.py"), tmp_path / "venv", status=1)
    assert "needs Python 3.14 or newer" in result.stderr
    assert not (tmp_path / "venv").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="make is not used there")
def test_an_environment_left_by_an_old_python_is_replaced(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "python").write_text("#!/bin/sh\nexit 1\n")
    (tmp_path / "bin" / "python").chmod(0o755)
    process(ROOT / "tools" / "make_venv.py", tmp_path)
    assert subprocess.run([tmp_path / "bin" / "python", "-c", "import pip"]).returncode == 0
