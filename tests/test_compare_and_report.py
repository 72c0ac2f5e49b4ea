"""The commands that read finished runs."""

import html
import json
import re
import shutil

import numpy as np
import pytest
from scipy.stats import binomtest
from support import TRAIN, checkout, fashionlab, imported, process, record, refusal, run

from fashionlab.cli.compare import paired_p
from fashionlab.runs.folder import read


@pytest.fixture(scope="module")
def project(tmp_path_factory, trained, small):
    project = checkout(tmp_path_factory.mktemp("compare") / "project")
    for name in ("fast", "twin", "earlier/old", "fast/.unfinished-1"):
        shutil.copytree(trained, project / "outputs" / name)
    for name, *flags in (
        ("", "--epochs", 1),
        ("seeds/1", "--recipe", "fast", "--seed", 1),
        ("ovr", "--recipe", "ovr"),
        ("mlp", "--recipe", "mlp", "--epochs", 1, "--data", small),
    ):
        run(TRAIN, "--output", project / "outputs" / name, *flags)
    return project


def test_compare_ranks_within_each_test_set(project):
    result = process("-X", "importtime", "-m", "fashionlab", "compare", cwd=project)
    assert "torch" not in imported(result)
    _, shared, own = result.stdout.split("Tested on ")
    assert "perceptron" in own
    assert "perceptron" not in shared
    accuracies = [float(share) for share in re.findall(r"([\d.]+)%  [\d.]+% to", shared)]
    assert len(accuracies) == 5
    assert accuracies == sorted(accuracies, reverse=True)
    verdicts = dict(re.findall(r"^(\S+) .*% .* (best|within noise|worse)$", shared, re.MULTILINE))
    assert verdicts.pop("outputs") == "worse"  # one epoch
    assert sorted(verdicts.values()) == ["best"] + ["within noise"] * 3
    assert re.search(r"One-vs-rest .* n/a", shared)
    assert re.search(r"How they differ +recipe +epochs +batch_size +lr +weight_decay\n", shared)
    assert re.search(r"\noutputs +tutorial +1 +64 +0.0005 +0.0001\n", shared)
    seeds = [
        record(project / "outputs" / name)["metrics"]["accuracy"] for name in ("fast", "seeds/1")
    ]
    assert re.search(rf"1, 42 +{np.mean(seeds):.2%} +± {np.std(seeds, ddof=1):.2%}", shared)
    assert (project / "outputs" / "comparison.png").exists()


def test_compare_looks_in_the_subfolders_that_it_is_given(project, tmp_path, monkeypatch):
    monkeypatch.setattr("fashionlab.cli.compare.OUTPUT_DIR", tmp_path)
    printed = fashionlab("compare", "seeds", "earlier", cwd=project / "outputs").stdout
    assert sorted(re.findall(r"^(\S+) +Softmax", printed, re.MULTILINE)) == [
        "earlier/old",
        "seeds/1",
    ]


def test_the_paired_test_is_an_exact_binomial_test(project):
    folders = [project / "outputs" / name for name in ("fast", "ovr")]
    saved = [np.load(folder / "run.npz") for folder in folders]
    first, second = (each["probabilities"].argmax(axis=1) == each["labels"] for each in saved)
    expected = binomtest(int(np.sum(first & ~second)), int(np.sum(first != second))).pvalue
    assert paired_p(*map(read, folders)) == pytest.approx(expected)


def test_the_report_stands_alone_and_keeps_text_as_text(project, tmp_path):
    folder = shutil.copytree(project / "outputs" / "ovr", tmp_path / "run")
    (folder / "run.json").write_text(json.dumps(record(folder) | {"recipe": "<script>x</script>"}))
    result = process("-X", "importtime", "-m", "fashionlab", "report", folder)
    assert "torch" not in imported(result)
    page = (folder / "report.html").read_text("utf-8")
    assert re.findall(r'(?:src|href)="(.{10})', page) == ["data:image"] * 6
    assert "<script>" not in page
    accuracy = record(folder)["metrics"]["accuracy"]
    for fact in (f"{accuracy:.2%}", "0.232", "SAMPLE DATA", record(folder)["loop"]):
        assert fact in html.unescape(page)
    assert re.findall("<h2>(.*)</h2>", page)[0] == "Results"
    assert page.count("onfusion matrix") == 2  # one picture: its caption and its alt text


def test_an_edited_report_is_kept(trained, tmp_path):
    folder = shutil.copytree(trained, tmp_path / "run")
    for _ in range(2):
        fashionlab("report", folder)
    assert len(list(folder.glob("*.html"))) == 1
    essay = (folder / "report.html").read_bytes() + b"<p>My conclusions</p>"
    (folder / "report.html").write_bytes(essay)
    fashionlab("report", folder)
    assert (folder / "report.old1.html").read_bytes() == essay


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
