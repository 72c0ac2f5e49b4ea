"""The programs in examples/, run as their users run them."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import psutil
import pytest
from conftest import need, onnx_runtime
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from support import ROOT, TRAIN, digits, probabilities_of, process, run, snapshot, write_pair

from fashionlab import load_run

EXAMPLES = ROOT / "examples"


def exported(file, views):
    session = onnx_runtime().InferenceSession(file)
    names = json.loads(session.get_modelmeta().custom_metadata_map["class_names"])
    return names, session.run(None, {"pixels": views})[0]


@pytest.mark.parametrize("recipe", ["ovr", "mlp"])
def test_an_export_gives_the_runs_probabilities(recipe, sample, tmp_path):
    run(TRAIN, "--recipe", recipe, "--epochs", 1, "--output", tmp_path)
    run(EXAMPLES / "export_onnx.py", tmp_path / "a.onnx", tmp_path)
    names, shares = exported(tmp_path / "a.onnx", sample.test.images.reshape(-1, 28, 28))
    assert names == sample.classes.names
    np.testing.assert_allclose(shares, np.load(tmp_path / "run.npz")["probabilities"], atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("features", ["siglip", "dinov2"])
def test_a_photo_run_is_exported_whole_on_a_windows_code_page(features, photos, tmp_path):
    run(TRAIN, "--data", photos, "--features", features, "--output", tmp_path)
    process(EXAMPLES / "export_onnx.py", tmp_path / "a.onnx", tmp_path, PYTHONIOENCODING="cp1252")
    classifier, files = load_run(tmp_path), sorted(photos.glob("*/1.jpg"))
    views = np.array([classifier.encoder.view(file) for file in files])
    shares = exported(tmp_path / "a.onnx", views)[1]
    np.testing.assert_allclose(shares, probabilities_of(classifier, files), atol=1e-3)


def test_sorting_copies_and_never_overwrites_whatever_the_names(tmp_path):
    images, labels = digits()
    names = ["../up", "a/b", "a_b", "CON", "strangers", "..", "x", "X", "nine.", "/"]
    write_pair(tmp_path / "data", images, labels, 500)
    (tmp_path / "data" / "classes.txt").write_text("\n".join(names))
    run(
        TRAIN,
        "--data",
        tmp_path / "data",
        "--recipe",
        "fast",
        "--epochs",
        60,
        "--output",
        tmp_path / "run",
    )
    pictures, sorted_ = tmp_path / "pictures", tmp_path / "pictures" / "sorted"
    for row in range(20):  # ten classes, twice, all with one name
        (pictures / str(row)).mkdir(parents=True)
        Image.fromarray(images[row].reshape(28, 28)).save(pictures / str(row) / "a.png")
    Image.new("L", (28, 28)).save(pictures / "blank.png")
    before = {file: file.read_bytes() for file in pictures.rglob("*.png")}

    for _ in range(2):
        run(EXAMPLES / "sort_photos.py", pictures, sorted_, tmp_path / "run")
        assert len(list(sorted_.iterdir())) == 11
        assert sorted(f.read_bytes() for f in sorted_.glob("*/*")) == sorted(before.values())
    assert all(file.read_bytes() == content for file, content in before.items())
    assert list(snapshot(sorted_ / "strangers")) == ["blank.png"]
    assert (sorted_ / "_up" / "a.png").read_bytes() == before[pictures / "0" / "a.png"]


@contextmanager
def served(folder, scratch):
    """The app's process, and a page of a real browser with a made-up webcam."""
    chromium = shutil.which("chromium") or need("chromium on the PATH")
    command = [sys.executable, EXAMPLES / "app.py", folder]
    # The environment's own settings must not open it to others.
    variables = os.environ | {"TMPDIR": str(scratch), "GRADIO_SERVER_NAME": "0.0.0.0"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=variables) as app:
        try:
            url = next(found[0] for line in app.stdout if (found := re.search(r"http://\S+", line)))
            with sync_playwright() as playwright:
                flags = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
                page = playwright.chromium.launch(executable_path=chromium, args=flags).new_page()
                page.elsewhere = []
                page.route(
                    lambda address: not address.startswith(url),
                    lambda route: (page.elsewhere.append(route.request.url), route.abort()),
                )
                page.goto(url)
                yield app, page
        finally:
            app.send_signal(signal.SIGTERM)


def keeps_nothing(scratch):
    (uploads,) = scratch.glob("fashionlab-*")
    for _ in range(60):
        if not any(files for _, _, files in os.walk(uploads)):
            return True
        time.sleep(0.5)
    return False


@pytest.mark.slow
def test_the_app_in_a_browser(trained, sample, tmp_path):
    expect.set_options(timeout=30_000)
    scratch, picture = tmp_path / "scratch", tmp_path / "mine.png"
    scratch.mkdir()
    Image.fromarray(255 - sample.test.images[2].reshape(28, 28)).resize((200, 200)).save(picture)
    (tmp_path / "<b>.jpg").write_text("junk")
    with served(trained, scratch) as (app, page):
        sockets = psutil.Process(app.pid).net_connections()
        assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}

        page.locator("input[type=file]").first.set_input_files(picture)
        expect(page.get_by_role("heading", name="Trouser")).to_be_visible()
        expect(page.get_by_alt_text("What it saw")).to_be_visible()
        page.get_by_role("button", name="Where did it look?").click()
        expect(page.get_by_alt_text("Where it looked")).to_be_visible()

        page.locator("input[type=file]").first.set_input_files(tmp_path / "<b>.jpg")
        expect(page.get_by_text("is not a picture")).to_be_visible()

        page.get_by_role("tab", name="Draw").click()
        page.wait_for_timeout(2000)  # for its canvas to start
        page.get_by_role("button", name="Brush", exact=True).click()
        box = page.locator("canvas:visible").first.bounding_box()
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        page.mouse.move(x - 20, y + 90)
        page.mouse.down()
        for across, down in ((-15, -90), (15, -90), (20, 90)):
            page.mouse.move(x + across, y + down, steps=10)
        page.mouse.up()
        for again in (False, True):
            assert not again or keeps_nothing(scratch)  # and the drawing works without its files
            page.get_by_role("button", name="Classify the drawing").click()
            expect(page.get_by_alt_text("Where it looked")).to_be_hidden()
            expect(page.get_by_role("heading", name="Trouser")).to_be_visible()
            page.get_by_role("button", name="Where did it look?").click()
            expect(page.get_by_alt_text("Where it looked")).to_be_visible()

        page.get_by_role("tab", name="Webcam").click()
        page.get_by_text("Click to Access Webcam").click()
        page.wait_for_timeout(1500)
        page.get_by_role("button", name="capture photo").click()
        expect(page.get_by_alt_text("Where it looked")).to_be_hidden()
        expect(page.get_by_alt_text("What it saw")).to_be_visible()

        assert keeps_nothing(scratch)
        assert not page.elsewhere
