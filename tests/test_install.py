"""Installed from a wheel, outside the checkout."""

import sys

from support import checkout, record, run


def test_the_wheels_commands_train_into_the_working_directory(tmp_path):
    project, site, work = checkout(tmp_path / "project"), tmp_path / "site-packages", tmp_path / "w"
    offline = "--no-deps", "--no-index", "--no-build-isolation"
    run("-m", "pip", "install", *offline, "--target", site, project)
    work.mkdir()
    commands = site / ("Scripts" if sys.platform == "win32" else "bin")
    for name, *flags in (
        ("fashionlab-prepare",),
        ("fashionlab-train", "--epochs", 1),
        ("fashionlab", "report"),
    ):
        run(next(commands.glob(f"{name}.exe"), commands / name), *flags, cwd=work, PYTHONPATH=site)
    assert record(work / "outputs")["data"]["folder"].startswith(str(site))
    assert (work / "outputs" / "report.html").exists()
    assert not (site / "outputs").exists()
