"""examples/label.py, in a real browser, and the sorting behind it."""

import csv
import runpy
import socket
import sys
from contextlib import contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np
import psutil
import pytest
from browser import served, started, until
from PIL import Image
from playwright.sync_api import expect
from sklearn.linear_model import Ridge
from support import ROOT, TRAIN, patched, record, refusal, run

from fashionlab.errors import UserError

LABEL = ROOT / "examples" / "label.py"
COLOURS = {"red": (220, 20, 20), "green": (20, 220, 20), "blue": (20, 20, 220)}

# A picture's features are its colour, and the only names that mean anything are colours.
# Reading a picture waits while GATES holds a file of its name, and fails if that file has text.
FAKE = f"""
import os, pathlib, sys, time
import numpy as np
from fashionlab.encoders import opening
from fashionlab.encoders.encoder import Prepared
from fashionlab.encoders.features import Features
from fashionlab.errors import UserError

def prepare(self, files):
    for file in files:
        while (gate := pathlib.Path(os.environ["GATES"], file.name)).exists():
            if gate.stat().st_size:
                raise UserError(gate.read_text())
            time.sleep(0.02)
    def colour(file):
        return Prepared(np.float32(opening.opened(file)[0, 0]).repeat(256), 0, None)
    return opening.each(colour, files)

def name_weights(self, names, rows):
    colours = [[name == each for each in {list(COLOURS)}] for name in names]
    return np.float32(colours).repeat(256, axis=1) / 8

Features.prepare, Features.name_weights = prepare, name_weights
sys.path.insert(0, {str(LABEL.parent)!r})
"""


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.syspath_prepend(LABEL.parent)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "gates").mkdir()
    (tmp_path / "pictures").mkdir()
    return tmp_path / "pictures"


def paint(file, colour):
    file.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (40, 30), colour).save(file)


@pytest.fixture
def unsorted(folder):
    """IMG_00 to IMG_03 are red, 10 to 13 green and 20 to 23 blue. IMG_99 is a greenish red."""
    for kind, colour in enumerate(COLOURS.values()):
        for n in range(4):
            paint(folder / f"IMG_{kind}{n}.png", tuple(level + 5 * n for level in colour))
    paint(folder / "IMG_99.png", (130, 120, 20))
    return folder


def files(folder):
    return {file: file.read_bytes() for file in folder.rglob("*.png")}


def table(folder):
    with (folder / "labels.csv").open(encoding="utf-8-sig", newline="") as stream:
        return {row["file"]: row for row in csv.DictReader(stream)}


def labels(folder):
    return {file: row["label"] for file, row in table(folder).items() if row["label"]}


@contextmanager
def opened(folder):
    """The page. Whatever a test does there, no picture changes and nothing goes elsewhere."""
    before, errors = files(folder), []
    with served(*patched(FAKE, LABEL), folder, GATES=folder.parent / "gates") as app:
        app.page.on("pageerror", lambda error: errors.append(error))
        yield app.page
        assert not errors and not app.blocked and "Traceback" not in "".join(app.printed)
    assert files(folder) == before


def add(page, names):
    page.get_by_label("Class names").fill(names)
    page.keyboard.press("Enter")


def section(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title, exact=True))


def card(page, name):
    return page.locator("main figure", has=page.get_by_alt_text(name, exact=True))


def shown(page, title):
    images = section(page, title).locator("img")
    return images.evaluate_all("(images) => images.map((image) => image.alt)")


def sees(page, title, *numbers):
    until(lambda: sorted(shown(page, title)) == [f"IMG_{number:02}.png" for number in numbers])


@pytest.mark.slow
def test_names_sort_the_pictures_and_only_what_is_confirmed_is_saved(unsorted):
    with opened(unsorted) as page:
        expect(section(page, "Not sorted yet").locator("img")).to_have_count(13)
        add(page, "red, green, blue, Red")
        sees(page, "red", 0, 1, 2, 3, 99)
        sees(page, "blue", 20, 21, 22, 23)
        expect(page.locator("main h2")).to_have_text(list(COLOURS))
        assert shown(page, "red")[0] == shown(page, "Check these first")[0] == "IMG_99.png"
        page.wait_for_function("document.querySelector('img').naturalWidth === 40")
        assert not (unsorted / "labels.csv").exists()

        card(page, "IMG_99.png").get_by_role("button", name="No, green").click()
        sees(page, "green", 10, 11, 12, 13, 99)
        assert labels(unsorted) == {"IMG_99.png": "green"}
        assert "IMG_99.png" not in shown(page, "Check these first")
        page.get_by_role("button", name="Undo").click()
        sees(page, "red", 0, 1, 2, 3, 99)
        assert labels(unsorted) == {}

        card(page, "IMG_99.png").locator("img").dblclick(delay=150)
        card(page, "IMG_20.png").locator("img").click()
        expect(card(page, "IMG_20.png")).to_contain_text("✓ blue")
        assert labels(unsorted) == {"IMG_99.png": "red", "IMG_20.png": "blue"}
        expect(page.get_by_role("status")).to_contain_text("a class with no label: green.")

        page.set_viewport_size({"width": 360, "height": 700})  # a phone
        assert page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.slow
def test_labels_teach_names_that_say_nothing_and_all_names_stay_text(unsorted):
    odd = "<i>=1+1 &amp; ${x}"
    (unsorted / "IMG_99.png").rename(unsorted / "<i> #%.png")
    (unsorted / "<i>junk.png").write_bytes(b"junk")
    with opened(unsorted) as page:
        add(page, f"{odd}, two, typo")
        section(page, "typo").get_by_role("button", name="Remove").click()
        expect(page.locator("main h2")).to_have_text([odd, "two"])
        card(page, "IMG_00.png").locator("select").select_option(odd)
        card(page, "IMG_10.png").locator("select").select_option("two")
        add(page, "three")
        card(page, "IMG_20.png").locator("select").select_option("three")
        sees(page, "three", 20, 21, 22, 23)
        assert {"IMG_01.png", "IMG_02.png", "IMG_03.png"} < set(shown(page, odd))
        expect(card(page, "<i> #%.png")).to_be_visible()
        expect(page.locator("#unreadable")).to_contain_text("<i>junk.png is not a picture")
        assert page.locator("i").count() == 0
    with opened(unsorted) as page:  # the first was killed, and nothing is lost
        expect(card(page, "IMG_00.png")).to_contain_text(odd)
        expect(page.get_by_role("status")).to_have_text("3 of 13 labelled.")


@pytest.mark.slow
def test_clicks_do_not_wait_for_the_sorting_and_a_late_sorting_is_dropped(unsorted):
    with opened(unsorted) as page:
        add(page, "red, green, blue")
        sees(page, "blue", 20, 21, 22, 23)
        held = []
        page.route("**/state", lambda route: held.append((route, route.fetch())))
        for count, name in enumerate(["IMG_00.png", "IMG_10.png", "IMG_20.png"], 1):
            card(page, name).locator("img").click()
            until(lambda count=count: len(held) == count, lambda _: page.wait_for_timeout(20))
        assert list(labels(unsorted).values()) == list(COLOURS)
        for route, response in reversed(held):
            route.fulfill(response=response)
            page.wait_for_timeout(200)
            expect(page.get_by_role("status")).to_have_text("3 of 13 labelled.")


@pytest.mark.slow
def test_a_sorted_folder_shows_the_misfiled_first_and_keeps_its_other_labels(folder):
    for split, (name, colour) in ((s, c) for s in ("train", "test") for c in COLOURS.items()):
        for n in range(10):
            paint(folder / split / name / f"{n}.png", tuple(level + n for level in colour))
    paint(folder / "test/red/stray.png", COLOURS["blue"])
    with opened(folder) as page:
        until(lambda: shown(page, "Check these first") == ["test/red/stray.png"])
        assert shown(page, "red")[0] == "test/red/stray.png"
        section(page, "red").get_by_role("button", name="Show more (5 left)").click()
        assert len(shown(page, "red")) == 21
        card(page, "test/red/stray.png").get_by_role("button", name="No, blue").click()
        expect(section(page, "Check these first")).to_have_count(0)
    rows = table(folder)
    stray = rows.pop("test/red/stray.png")
    assert (stray["label"], stray["split"], len(rows)) == ("blue", "test", 60)
    assert all(file.startswith(f"{row['split']}/{row['label']}/") for file, row in rows.items())


@pytest.mark.slow
def test_the_page_works_while_pictures_are_read_and_after_reading_fails(unsorted):
    (gate := unsorted.parent / "gates" / "IMG_20.png").touch()
    with opened(unsorted) as page:
        expect(page.get_by_role("status")).to_contain_text("Reading pictures: 0 so far")
        add(page, "red, blue")
        card(page, "IMG_00.png").locator("select").select_option("red")
        sees(page, "red", 0)
        gate.write_text("The download failed.")
        expect(page.locator("#failure")).to_contain_text("The download failed.")
        card(page, "IMG_20.png").locator("select").select_option("blue")
        sees(page, "blue", 20)
        assert labels(unsorted) == {"IMG_00.png": "red", "IMG_20.png": "blue"}


@pytest.mark.slow
def test_the_webcam_fills_an_empty_folder(folder):
    with opened(folder) as page:
        add(page, "red, green")
        page.get_by_text("Add pictures from the webcam").click()
        page.get_by_label("Class of the new picture").select_option("red")
        page.get_by_role("button", name="Take a picture").click()
        page.get_by_label("Class of the new picture").select_option("")
        page.get_by_role("button", name="Take a picture").click()
        expect(section(page, "Check these first").get_by_text("?")).to_have_count(1)
        assert [row["label"] for row in table(folder).values()] == ["red", ""]
        assert {Image.open(folder / file).size for file in table(folder)} == {(640, 480)}
        stream = page.evaluate_handle("video.srcObject")
        page.get_by_text("Add pictures from the webcam").click()
        page.wait_for_function("(stream) => !stream.active", arg=stream)


@pytest.mark.slow
def test_a_table_that_appears_meanwhile_is_not_overwritten(unsorted):
    with opened(unsorted) as page:
        add(page, "red, green, blue")
        sees(page, "blue", 20, 21, 22, 23)
        (unsorted / "labels.csv").write_text("mine")
        card(page, "IMG_20.png").locator("img").click()
        expect(page.locator("#error")).to_contain_text("Not saved. Another program changed")
        expect(page.get_by_role("status")).to_have_text("0 of 13 labelled.")
    assert (unsorted / "labels.csv").read_text() == "mine"


@pytest.mark.slow
def test_only_its_own_page_is_answered(unsorted):
    def status(method, path, headers):
        connection = HTTPConnection(urlsplit(app.url).netloc)
        connection.request(method, path, headers=headers)
        with connection.getresponse() as response:
            connection.close()
            return response.status

    with started(*patched(FAKE, LABEL), unsorted, GATES=unsorted.parent / "gates") as app:
        sockets = psutil.Process(app.process.pid).net_connections()
        assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
        for method, path in (("GET", "/state"), ("POST", "/add-classes?text=cat")):
            assert status(method, path, {"Origin": app.url.rstrip("/")}) == 200
            assert status(method, path, {"Origin": "http://127.0.0.1:1"}) == 403
            assert status(method, path, {"Host": "other.invalid"}) == 403
            assert status(method, path, {"Sec-Fetch-Site": "cross-site"}) == 403
        assert status("GET", "/picture?key=IMG_00.png", {}) == 400


@pytest.mark.slow
def test_with_the_real_network_from_an_unsorted_folder_to_a_model(folder, pretrained, tmp_path):
    for n in range(9):
        picture = Image.new("RGB", (200, 200), "white")
        colour = list(COLOURS.values())[n % 3]
        picture.paste(colour, (10 + 9 * n, 90 - 9 * n, 110 + 2 * n * n // 3, 190 - 5 * n))
        picture.save(folder / f"IMG_{n:02}.png")
    with served(LABEL, folder) as app:
        add(app.page, "red, green, blue")
        for kind, name in enumerate(COLOURS):
            sees(app.page, name, kind, kind + 3, kind + 6)
        for n in (0, 2, 3, 5):
            card(app.page, f"IMG_{n:02}.png").locator("img").click()
            expect(card(app.page, f"IMG_{n:02}.png")).not_to_have_class("guessed")
    run(TRAIN, "--data", folder, "--output", tmp_path / "run")
    assert record(tmp_path / "run")["class_names"] == ["blue", "red"]


def test_it_refuses_at_the_start_what_it_cannot_do(unsorted, monkeypatch):
    assert "is not a folder" in refusal(LABEL, unsorted / "IMG_00.png")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "is not free" in refusal(LABEL, unsorted, "--port", taken.getsockname()[1])
    (unsorted / "labels.csv").write_text(mine := "file,label\nIMG_00.png,red\n")
    assert "a table of your own" in refusal(LABEL, unsorted)
    assert (unsorted / "labels.csv").read_text() == mine
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert 'pip install -e ".[app]"' in refusal(LABEL, unsorted)


def test_a_change_keeps_splits_and_groups_and_a_refused_one_leaves_nothing(unsorted):
    (unsorted / "labels.csv").write_text(
        "file,label,split,group\nIMG_00.png,red,test,a\nIMG_10.png,green,train,b\n"
        "IMG_11.png,red,unused,\nIMG_12.png,,unused,\n"
    )
    store = runpy.run_path(LABEL)["Labels"](unsorted)
    keys = {row.file.stem: key for key, row in store.rows.items()}
    for name in ("IMG_00", "IMG_11", "IMG_12"):
        store.set_label(keys[name], "green")
    Image.new("RGB", (8, 8)).save(shot := unsorted.parent / "shot.jpg")
    for change, words in (
        (lambda: store.remove_class("green"), "has labelled pictures"),
        (lambda: store.add_picture(b"junk", "red"), "gave no picture"),
        (lambda: store.add_picture(shot.read_bytes(), "blue"), "no class blue"),
    ):
        with pytest.raises(UserError, match=words):
            change()
    assert not list(unsorted.rglob("*.jpg"))
    assert [list(row.values()) for row in table(unsorted).values() if row["label"]] == [
        ["IMG_00.png", "green", "test", "a"],
        ["IMG_10.png", "green", "train", "b"],
        ["IMG_11.png", "green", "unused", ""],
        ["IMG_12.png", "green", "", ""],  # it was unused only for want of a label
    ]


def test_each_score_is_that_of_a_ridge_regression_that_never_saw_the_picture():
    from label_sorting import BIAS, PENALTY, scores

    X = np.random.default_rng(0).normal(size=(12, 768)).astype(np.float32)
    y = np.array([0, 1, 2, 0, 1, 2, 0, 0, -1, -1, -1, -1])
    found, X = scores(X, np.zeros((12, 3), np.float32), y), np.c_[X, np.full(12, BIAS * 8 / 12)]
    for at in range(12):
        rest = (y >= 0) & (np.arange(12) != at)
        ridge = Ridge(PENALTY, fit_intercept=False).fit(X[rest], np.eye(3)[y[rest]] - 1 / 3)
        np.testing.assert_allclose(found[at], ridge.predict(X[[at]])[0], atol=1e-4)


def test_names_that_the_labels_contradict_lose_their_say():
    from label_sorting import scores

    truth = np.arange(40) % 2
    X = np.float32(np.eye(2)[truth] * 2 - 1).repeat(384, axis=1)
    by_name = np.float32(np.eye(2)[1 - truth]) * 50
    by_name[-1] *= 10  # the names are very sure of this one, and wrong
    assert scores(X, by_name, np.full(40, -1))[-1].argmax() != truth[-1]
    assert scores(X, by_name, np.where(np.arange(40) < 10, truth, -1))[-1].argmax() == truth[-1]


def test_a_folder_with_a_rare_class_is_not_called_misfiled():
    from label_sorting import ranked, scores

    y, random = np.repeat([0, 1], [30, 4]), np.random.default_rng(0)
    X = np.float32(random.normal(size=(34, 768)) + random.normal(size=(2, 768))[y])
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    y[0] = 1
    *_, margins = ranked(scores(X, np.zeros((34, 2), np.float32), y), y)
    assert list(np.flatnonzero(margins < 0)) == [0]
