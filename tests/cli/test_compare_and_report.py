"""The commands that read finished runs."""

import base64
import html
import io
import json
import re
import shutil
import subprocess

import numpy as np
import pytest
from conftest import need
from matplotlib.text import Text
from PIL import ExifTags, Image
from playwright.sync_api import sync_playwright
from support import (
    ROOT,
    TRAIN,
    checkout,
    edited,
    fashionlab,
    imported,
    process,
    record,
    refusal,
    run,
    write_digits,
)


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


def test_compare_keeps_the_order_within_each_test_set(project):
    result = process("-X", "importtime", "-m", "fashionlab", "compare", cwd=project)
    assert "torch" not in imported(result)
    _, shared, own = result.stdout.split("Tested on ")
    assert "perceptron" in own
    assert "perceptron" not in shared
    rows = re.findall(r"(?m)^(outputs.*?)  +[\d.]+%", shared)
    assert rows == ["outputs", "outputs/fast and 2 more", "outputs/ovr"]
    assert not re.search("best|worse|within noise", result.stdout)
    ends = re.search(r"outputs/ovr +\+([\d.]+) \(\+([\d.]+) to \+([\d.]+)\)", shared).groups()
    first, ovr = (record(project / "outputs" / name)["metrics"]["accuracy"] for name in ("", "ovr"))
    assert float(ends[1]) < float(ends[0]) == pytest.approx(100 * (ovr - first))
    assert "covers the luck of which images were held out" in shared
    assert re.search(r"One-vs-rest .* n/a", shared)
    assert re.search(r"\noutputs +recipe tutorial, epochs 1, batch_size 64, lr 0.0005", shared)
    seeds = [
        record(project / "outputs" / name)["metrics"]["accuracy"] for name in ("fast", "seeds/1")
    ]
    assert re.search(rf"and 2 more +{np.mean(seeds):.2%} ± {np.std(seeds, ddof=1):.2%}", shared)
    assert (project / "outputs" / "comparison.png").exists()


def test_compare_looks_in_the_subfolders_that_it_is_given(project, tmp_path, monkeypatch):
    monkeypatch.setattr("fashionlab.cli.compare.OUTPUT_DIR", tmp_path)
    printed = fashionlab("compare", "seeds", "earlier", cwd=project / "outputs").stdout
    assert sorted(re.findall(r"^(.+?)  +Softmax", printed, re.MULTILINE)) == ["seeds/1 and 1 more"]


def test_several_runs_make_one_page_under_the_students_notes(project, tmp_path, monkeypatch):
    monkeypatch.setattr("fashionlab.cli.report.OUTPUT_DIR", tmp_path)
    for name in ("fast", "ovr"):
        shutil.copytree(project / "outputs" / name, tmp_path / "runs" / name)
    notes = "# Café\n<script>x</script> ![a](http://127.0.0.1/a.png) [b](javascript:x)"
    (tmp_path / "runs" / "notes.md").write_text(notes, "utf-16")
    (tmp_path / "runs" / "ovr" / "notes.md").write_text("*Ten* models", "utf-8-sig")
    for folders in (["runs"], ["runs/fast", "runs/ovr"]):
        printed = fashionlab("report", *folders, cwd=tmp_path).stdout
        page = (tmp_path / "comparison.html").read_text("utf-8")
        assert ("<h1>Café</h1>" in page) == (folders == ["runs"])  # never from a folder not named
        assert re.search("<h3>[a-z/]*ovr: .*</h3>\\s*<section.*<em>Ten</em>", page)
        assert f"ovr: {tmp_path / 'runs/ovr/notes.md'}" in printed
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
    for fact in (f"{accuracy:.2%}", "0.232", "SAMPLE DATA", TRAIN.read_text("utf-8")):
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


def test_notes_show_their_own_pictures_and_a_comparisons_stay_on_it(trained, tmp_path, monkeypatch):
    top = shutil.copytree(trained, tmp_path / "outputs")
    monkeypatch.setattr("fashionlab.cli.report.OUTPUT_DIR", top)
    shutil.copytree(trained, top / "other")
    exif = Image.Exif()
    exif[ExifTags.Base.Artist] = "Ann Example"
    for file in (top / "my cat.jpg", tmp_path / "outside.jpg"):
        Image.new("RGB", (30, 20), "red").save(file, exif=exif)
    (top / "notes.md").write_text("Both. ![cat](<my cat.jpg>) ![no](../outside.jpg)")
    assert "../outside.jpg is no picture in" in fashionlab("report", top).stderr
    assert "Both." not in (top / "report.html").read_text("utf-8")
    page = (top / "comparison.html").read_text("utf-8")
    (picture,) = map(base64.b64decode, re.findall(r'jpeg;base64,([^"]*)', page))
    assert Image.open(io.BytesIO(picture)).size == (30, 20)
    assert b"Ann Example" not in picture


def test_what_is_sent_holds_no_path_and_no_users_name(home, monkeypatch):
    data = write_digits(home / "pictures", range(60))
    shutil.copy(data / "3" / "3.png", data / "4" / "again.png")  # for a warning that names files
    script = edited(TRAIN, home, "SEED = 42", f"MINE = {str(home / 'secret')!r}\nSEED = 42")
    (home / "notes.md").write_text("My diary")
    (home / "random.py").write_text("# My diary, which shares a loaded module's name")
    (home / "keys.py").write_text("KEY = 'diary'")
    edited(script, home, "import data_prep", "import data_prep, keys")
    monkeypatch.syspath_prepend(home)
    for name in ("a", "b"):
        run(script, "--data", data, "--epochs", 1, "--output", home / name)
    monkeypatch.setattr("fashionlab.cli.report.OUTPUT_DIR", home / "outputs")
    drawn, real = [], Text.set_text
    monkeypatch.setattr(Text, "set_text", lambda self, s: drawn.append(str(s)) or real(self, s))
    fashionlab("report", home / "a", home / "b")
    fashionlab("report", home / "a")
    files = "outputs/comparison.html", "a/report.html", "a/evaluation.txt"
    pages = [re.sub('base64,[^"]*', "", (home / file).read_text("utf-8")) for file in files]
    for text in (*pages, " ".join(drawn)):
        assert not re.search(f"{home.name}|{home.parent.name}|{re.escape(str(ROOT))}|diary", text)
    assert "Softmax regression" in " ".join(drawn)
    assert list(record(home / "a")["code"]) == ["train_multiclass.py", "keys.py"]
    assert "<td>4/again.png</td>" in pages[1].replace(' class="long"', "")
    assert "Weakest classes" in pages[1]


@pytest.mark.slow
def test_ten_runs_with_long_names_fit_on_paper_and_on_a_phone(small, tmp_path, monkeypatch):
    monkeypatch.setattr("fashionlab.cli.report.OUTPUT_DIR", tmp_path)
    names = [f"a_very_long_folder_name_{n}_with_dropout_and_a_second_layer" for n in range(10)]
    for n, name in enumerate(names):
        flags = "--epochs", 2, "--validation", 0.2, "--lr", (n + 1) / 1000
        run(TRAIN, "--data", small, *flags, "--output", tmp_path / "runs" / name, drawn=not n)
    fashionlab("report", tmp_path / "runs")
    fashionlab("report", tmp_path / "runs" / names[0])
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium") or need("chromium on the PATH")
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        for file in (tmp_path / "comparison.html", tmp_path / "runs" / names[0] / "report.html"):
            page.goto(file.as_uri())
            for media, width in (("screen", 360), ("print", 657)):  # A4, less its margins
                page.emulate_media(media=media)
                page.set_viewport_size({"width": width, "height": 800})
                assert page.evaluate("document.documentElement.scrollWidth") <= width
            page.pdf(path=tmp_path / f"{file.stem}.pdf", format="A4")
    reader = shutil.which("pdftotext") or need("pdftotext, from poppler-utils")
    printed = subprocess.check_output(
        [reader, "-layout", tmp_path / "comparison.pdf", "-"], text=True
    )
    shirts = "".join(re.findall(r"(?m)^\s*Shirt +(\d+%.*)", printed))
    assert shirts.count("%") == 10
