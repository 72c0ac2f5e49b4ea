"""The commands that read finished runs."""

import html
import json
import re
import shutil

import numpy as np
import pytest
from scipy.stats import binomtest
from support import TRAIN, checkout, fashionlab, record, refusal, run, write_csvs

from fashionlab import runs
from fashionlab.commands.compare import paired_p


@pytest.fixture(scope="module")
def project(tmp_path_factory, sample):
    project = checkout(tmp_path_factory.mktemp("compare") / "project")
    for flags in (
        ("--epochs", 1),
        ("--recipe", "fast"),
        ("--recipe", "ovr"),
        ("--recipe", "mlp", "--epochs", 1, "--data", write_csvs(project / "data", sample)),
    ):
        run(project / TRAIN.name, *flags)
    shutil.copytree(project / "outputs" / "fast", project / "outputs" / "twin")
    return project


def test_compare_ranks_within_each_test_set(project):
    result = run("-X", "importtime", "-m", "fashionlab", "compare", cwd=project)
    assert " torch\n" not in result.stderr
    _, shared, own = result.stdout.split("Tested on ")
    assert "perceptron" in own
    assert "perceptron" not in shared
    accuracies = [float(share) for share in re.findall(r"([\d.]+)%  [\d.]+% to", shared)]
    assert len(accuracies) == 4
    assert accuracies == sorted(accuracies, reverse=True)
    assert re.search(r"fast and outputs.twin differ within noise", shared)
    assert "and outputs differ" not in shared  # one epoch is plainly worse
    assert re.search(r"One-vs-rest .* n/a", shared)
    assert (project / "outputs" / "comparison.png").exists()


def test_the_paired_test_is_an_exact_binomial_test(project):
    pair = [runs.read(project / "outputs" / name) for name in ("fast", "ovr")]
    first, second = (run.predictions == run.arrays["labels"] for run in pair)
    expected = binomtest(int(np.sum(first & ~second)), int(np.sum(first != second))).pvalue
    assert paired_p(*pair) == pytest.approx(expected)


def test_the_report_stands_alone_and_keeps_text_as_text(project, tmp_path):
    folder = shutil.copytree(project / "outputs" / "ovr", tmp_path / "run")
    (folder / "run.json").write_text(json.dumps(record(folder) | {"recipe": "<script>x</script>"}))
    result = run("-X", "importtime", "-m", "fashionlab", "report", folder)
    assert " torch\n" not in result.stderr
    page = (folder / "report.html").read_text("utf-8")
    assert re.findall(r'(?:src|href)="(.{10})', page) == ["data:image"] * 6
    assert "<script>" not in page
    accuracy = record(folder)["metrics"]["accuracy"]
    for fact in (f"{accuracy:.2%}", "0.232", "SAMPLE DATA", record(folder)["loop"]):
        assert fact in html.unescape(page)


def test_a_users_own_report_is_kept(trained, tmp_path):
    folder = shutil.copytree(trained, tmp_path / "run")
    (folder / "report.html").write_text("my essay")
    assert "did not write it" in refusal("-m", "fashionlab", "report", folder)
    run(TRAIN, "--epochs", 1, "--output", folder)
    assert (folder / "report.html").read_text() == "my essay"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no run in"),
        ("{", "damaged"),
        ('{"format": 1}', "damaged"),
        ('{"format": 2}', "Upgrade"),
    ],
)
def test_a_folder_without_a_usable_record(content, cause, tmp_path):
    if content:
        (tmp_path / "run.json").write_text(content)
    assert cause in fashionlab("report", tmp_path, status=1).stderr
