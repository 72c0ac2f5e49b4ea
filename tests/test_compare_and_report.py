"""The commands that read finished runs."""

import html
import json
import re
import shutil

import numpy as np
import pytest
from scipy.stats import ttest_rel
from support import TRAIN, checkout, fashionlab, imported, process, record, refusal, run

from fashionlab.runs import comparing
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
    accuracies = [float(share) for share in re.findall(r"n/a +([\d.]+)%.* to ", shared)]
    assert len(accuracies) == 3
    assert accuracies == sorted(accuracies, reverse=True)
    verdicts = re.findall(r"^(\S+) .*% .* (best|within noise|worse)$", shared, re.MULTILINE)
    assert [verdict for _, verdict in verdicts] == ["best", "within noise", "worse"]
    assert verdicts[-1][0] == "outputs"  # one epoch
    assert re.search(r"One-vs-rest .* n/a", shared)
    assert re.search(r"How they differ +recipe +epochs +batch_size +lr +weight_decay\n", shared)
    assert re.search(r"\noutputs +tutorial +1 +64 +0.0005 +0.0001\n", shared)
    seeds = [
        record(project / "outputs" / name)["metrics"]["accuracy"] for name in ("fast", "seeds/1")
    ]
    assert re.search(
        rf"and 2 more .* 2 +n/a +{np.mean(seeds):.2%} ± {np.std(seeds, ddof=1):.2%}", shared
    )
    assert (project / "outputs" / "comparison.png").exists()


def test_compare_looks_in_the_subfolders_that_it_is_given(project, tmp_path, monkeypatch):
    monkeypatch.setattr("fashionlab.cli.compare.OUTPUT_DIR", tmp_path)
    printed = fashionlab("compare", "seeds", "earlier", cwd=project / "outputs").stdout
    assert sorted(re.findall(r"^(.+?)  +Softmax", printed, re.MULTILINE)) == ["seeds/1 and 1 more"]


def test_two_single_runs_get_a_paired_t_test(project):
    folders = [project / "outputs" / name for name in ("fast", "ovr")]
    saved = [np.load(folder / "run.npz") for folder in folders]
    right = [1.0 * (each["probabilities"].argmax(axis=1) == each["labels"]) for each in saved]
    seed_groups = [comparing.SeedGroup([read(folder)]) for folder in folders]
    assert comparing.p_value(*seed_groups, False) == pytest.approx(ttest_rel(*right).pvalue)


def test_no_row_is_worse_above_one_that_is_within_noise(project, monkeypatch):
    comparison = comparing.Comparison(
        [read(project / "outputs" / name) for name in ("", "fast", "ovr")]
    )
    chances = iter([0.01, 0.5])
    monkeypatch.setattr(comparing, "p_value", lambda *_: next(chances))
    assert [row[-1] for row in comparison.results()[1:]] == ["best", "within noise", "within noise"]


def test_validation_ranks_where_every_run_has_it(small, tmp_path, monkeypatch):
    monkeypatch.setattr("fashionlab.cli.compare.OUTPUT_DIR", tmp_path)
    for name, epochs, validated in (("long", 30, 0.5), ("short", 1, 0.9)):
        run(
            TRAIN,
            "--data",
            small,
            "--validation",
            0.2,
            "--epochs",
            epochs,
            "--output",
            tmp_path / name,
        )
        saved = record(tmp_path / name)
        saved["history"][saved["best_epoch"] - 1]["validation_accuracy"] = validated
        (tmp_path / name / "run.json").write_text(json.dumps(saved))
    printed = fashionlab("compare").stdout
    assert re.search(r"short .* 90% .* best\n.*long .* 50% .* worse\nRanked by validation", printed)


def test_several_runs_make_one_page_under_the_students_notes(project, tmp_path, monkeypatch):
    monkeypatch.setattr("fashionlab.cli.report.OUTPUT_DIR", tmp_path)
    for name in ("fast", "ovr"):
        shutil.copytree(project / "outputs" / name, tmp_path / "runs" / name)
    notes = "# Café\n<script>x</script> ![a](http://127.0.0.1/a.png) [b](javascript:x)"
    (tmp_path / "runs" / "notes.md").write_text(notes, "utf-16")
    (tmp_path / "runs" / "ovr" / "notes.md").write_text("*Ten* models", "utf-8-sig")
    for folders in (["runs"], ["runs/fast", "runs/ovr"]):
        fashionlab("report", *folders, cwd=tmp_path)
        page = (tmp_path / "comparison.html").read_text("utf-8")
        assert page.index("<h1>Café</h1>") < page.index("<em>Ten</em>") < page.index("<img")
        assert not re.search('<script|"javascript', page)
        assert re.findall(r'src="(.{10})', page) == ["data:image"] * 2
        assert page.lower().count("sample data") == 1
        assert "How they differ" in page
        recalls = [
            record(tmp_path / "runs" / n)["metrics"]["classes"][6]["recall"]
            for n in ("fast", "ovr")
        ]
        assert sorted(re.findall(r"\d+%", re.search("<td>Shirt<.*", page)[0])) == sorted(
            f"{r:.0%}" for r in recalls
        )
    assert (tmp_path / "comparison.png").exists()
    fashionlab("report", tmp_path / "runs" / "ovr")
    assert "<em>Ten</em>" in (tmp_path / "runs" / "ovr" / "report.html").read_text("utf-8")


def test_the_report_stands_alone_and_keeps_text_as_text(project, tmp_path):
    folder = shutil.copytree(project / "outputs" / "ovr", tmp_path / "run")
    (folder / "run.json").write_text(json.dumps(record(folder) | {"recipe": "<script>x</script>"}))
    result = process("-X", "importtime", "-m", "fashionlab", "report", folder)
    assert "torch" not in imported(result)
    page = (folder / "report.html").read_text("utf-8")
    assert re.findall(r'(?:src|href)="(.{10})', page) == ["data:image"] * 6
    assert "<script>" not in page
    assert page.lower().count("sample data") == 1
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
