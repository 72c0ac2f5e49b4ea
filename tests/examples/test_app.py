"""examples/app.py, in a real browser."""

import gzip
import io
import json
import runpy
import shutil
import sys
import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace
from urllib.parse import urlsplit

import numpy as np
import pillow_heif
import psutil
import pytest
from browser import served, started, until
from PIL import Image
from playwright.sync_api import expect
from support import ROOT, patched, record, refusal

from fashionlab import load_run
from fashionlab.errors import UserError

APP = ROOT / "examples" / "app.py"
BAG = "<i>Bag</i> ${1+1} {{drawing}}"  # a class name that must stay text

# The model says when it is called, and waits while GATES holds a file of the method's name.
# Gradio's tunnel is always a mock, so that no test can open a real one.
SETUP = """
import os, pathlib, time
import fashionlab

def gate(kind, name):
    real = getattr(kind, name)
    def gated(*arguments):
        os.write(1, f"called {name}\\n".encode())
        while pathlib.Path(os.environ["GATES"], name).exists():
            time.sleep(0.02)
        return real(*arguments)
    setattr(kind, name, gated)

def load_run(*arguments, real=fashionlab.load_run):
    classifier = real(*arguments)
    gate(type(classifier), "predict")
    gate(type(classifier), "where_it_looked")
    gate(type(classifier.encoder), "layers")
    return classifier

def tunnel(local_host, **others):
    print("called tunnel to", local_host)
    return "https://friend.invalid"

import gradio.networking
assert gradio.networking.setup_tunnel
gradio.networking.setup_tunnel = tunnel
fashionlab.load_run = load_run
"""

# Notes every answer and heat map that the page ever shows, however briefly.
WATCH = """() => {
    window.shown = [];
    const seen = new WeakSet();
    new MutationObserver(() => {
        for (const each of document.querySelectorAll("h2, img[alt='Where it looked']")) {
            if (!seen.has(each)) shown.push(each.alt ?? each.textContent);
            seen.add(each);
        }
    }).observe(document.body, { childList: true, subtree: true });
}"""
STORED = """async () => [
    ...Object.keys(localStorage), ...Object.keys(sessionStorage),
    ...await indexedDB.databases(), ...await caches.keys(), ...await cookieStore.getAll(),
]"""


@pytest.fixture(scope="module")
def pictures():
    packed = (ROOT / "fashionlab/data/sample/t10k-images-idx3-ubyte.gz").read_bytes()
    images = np.frombuffer(gzip.decompress(packed), np.uint8, offset=16).reshape(-1, 28, 28)

    def png(row):
        content = io.BytesIO()
        image = Image.fromarray(255 - images[row])
        image.resize((200, 200)).save(content, "png")
        return content.getvalue()

    blank = io.BytesIO()
    Image.new("RGB", (200, 200), "white").save(blank, "png")
    rows = {"trouser": 2, "sneaker": 9, "bag": 18}
    return {name: png(row) for name, row in rows.items()} | {"blank": blank.getvalue()}


@pytest.fixture(scope="module")
def proxy():
    """A stand-in for a company's proxy, which lists what it is asked for and refuses it."""
    asked = []

    class Refuse(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(502)

        do_HEAD = do_POST = do_CONNECT = do_GET

    with HTTPServer(("127.0.0.1", 0), Refuse) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        yield SimpleNamespace(variables={"HTTP_PROXY": url, "HTTPS_PROXY": url}, asked=asked)
        server.shutdown()


@pytest.fixture(scope="module")
def running(trained, proxy, tmp_path_factory):
    gates, scratch = tmp_path_factory.mktemp("gates"), tmp_path_factory.mktemp("scratch")
    folder = shutil.copytree(trained, tmp_path_factory.mktemp("app") / "run")
    facts = record(folder)
    facts["class_names"][8] = BAG
    (folder / "run.json").write_text(json.dumps(facts))
    # The environment's own settings must not open it to others.
    settings = {"GRADIO_SERVER_NAME": "0.0.0.0", "GRADIO_SHARE": "True"} | proxy.variables
    with served(*patched(SETUP, APP), folder, GATES=gates, TMPDIR=scratch, **settings) as app:
        app.gates, app.scratch, app.folder = gates, scratch, folder
        yield app


class Visit:
    """One person at the page."""

    def __init__(self, app, pictures):
        self.app, self.pictures, self.page = app, pictures, app.page.context.new_page()
        self.earlier, self.pending, self.errors = len(app.printed), set(), []
        self.page.on("request", lambda request: self.pending.add(request))
        for end in ("requestfinished", "requestfailed"):
            self.page.on(end, lambda request: self.pending.discard(request))
        self.page.on("pageerror", lambda error: self.errors.append(error))
        self.page.goto(app.url)
        self.page.evaluate(WATCH)
        self.result = self.page.locator("#result")
        self.heat_map = self.page.get_by_alt_text("Where it looked")

    def give(self, name, content=None):
        file = {"name": f"{name}.png", "mimeType": "", "buffer": content or self.pictures[name]}
        self.page.locator("input[type=file]").set_input_files(file)

    def sees(self, answer):
        expect(self.page.get_by_role("heading", level=2)).to_have_text(answer)
        return self.page.get_by_alt_text("What it saw").get_attribute("src")

    def ask(self):
        self.page.get_by_role("button", name="Where did it look?").click()

    def look(self):
        self.ask()
        return self.heat_map.get_attribute("src")

    def hold(self, method):
        (self.app.gates / method).touch()

    def release(self, method):
        (self.app.gates / method).unlink(missing_ok=True)

    def calls(self, method):
        return self.app.printed[self.earlier :].count(f"called {method}\n")

    def wait(self, condition):
        until(condition, lambda seconds: self.page.wait_for_timeout(seconds * 1000))

    def shown(self):
        """All that the page has shown, once every reply is in."""
        self.wait(lambda: not self.pending)
        return self.page.evaluate("new Promise((done) => setTimeout(() => done(shown), 200))")


@pytest.fixture
def visit(running, pictures):
    """After whatever a test does, nothing is kept on either side, and nothing went elsewhere."""
    visit = Visit(running, pictures)
    yield visit
    visit.release("predict")
    visit.release("where_it_looked")
    visit.shown()
    assert visit.page.evaluate(STORED) == []
    assert [file for file in running.scratch.rglob("*") if file.is_file()] == []
    assert not running.blocked and not visit.errors
    assert "Traceback" not in "".join(running.printed)
    visit.page.close()


def status(app, method, path):
    connection = HTTPConnection(urlsplit(app.url).netloc)
    connection.request(method, path)
    with connection.getresponse() as response:
        connection.close()
        return response.status


@pytest.mark.slow
def test_it_starts_behind_a_proxy_for_this_computer_only_with_the_network_loaded(running, proxy):
    assert not proxy.asked
    sockets = psutil.Process(running.process.pid).net_connections()
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
    printed = "".join(running.printed)
    assert "tunnel" not in printed and "Sharing" not in printed
    assert printed.index("called layers") < printed.index(running.url)


@pytest.mark.slow
def test_the_page_names_its_classes_and_accuracy_but_no_path(visit):
    facts, text = record(visit.app.folder), visit.page.locator("header").inner_text()
    accuracy, (low, high) = facts["metrics"]["accuracy"], facts["metrics"]["interval"]
    assert ", ".join(facts["class_names"]) in text
    assert f"{accuracy:.2%} (95% interval {low:.2%} to {high:.2%})" in text
    assert "SAMPLE DATA" in text
    visit.page.set_viewport_size({"width": 360, "height": 700})  # a phone
    assert visit.page.evaluate("document.documentElement.scrollWidth") == 360
    assert not any(str(path) in visit.page.content() for path in (visit.app.folder.parent, ROOT))


@pytest.mark.slow
def test_a_new_picture_takes_the_heat_map_away_and_one_can_ask_again(visit):
    visit.give("trouser")
    seen, heat = visit.sees("Trouser"), visit.look()
    assert visit.look() == heat and visit.calls("where_it_looked") == 2

    visit.hold("predict")
    visit.give("sneaker")
    expect(visit.result).to_have_text("sneaker.pngWorking…")
    assert visit.result.locator("img").count() == 0
    visit.release("predict")
    assert visit.sees("Sneaker") != seen and visit.heat_map.count() == 0
    assert visit.look() != heat

    visit.give("trouser")
    assert (visit.sees("Trouser"), visit.look()) == (seen, heat)


@pytest.mark.slow
def test_pictures_that_wait_are_all_read_and_only_the_latest_is_shown(visit):
    visit.hold("predict")
    visit.give("trouser")
    visit.wait(lambda: visit.calls("predict"))
    visit.give("bag")
    visit.give("sneaker")
    visit.wait(lambda: len(visit.pending) == 3)
    visit.release("predict")
    visit.sees("Sneaker")
    assert visit.shown() == ["Sneaker"]
    visit.wait(lambda: visit.calls("predict") == 3)


@pytest.mark.slow
def test_a_slow_upload_does_not_replace_the_picture_that_overtook_it(visit):
    held = []
    visit.page.route("**/answer", lambda route: route.continue_() if held else held.append(route))
    visit.give("trouser")
    visit.wait(lambda: held)
    visit.give("sneaker")
    seen = visit.sees("Sneaker")
    held[0].continue_()
    assert visit.shown() == ["Sneaker"] and visit.sees("Sneaker") == seen


@pytest.mark.slow
@pytest.mark.parametrize("asks_again", [False, True])
def test_a_late_heat_map_is_not_shown_under_a_new_picture(visit, asks_again):
    visit.give("sneaker")
    visit.sees("Sneaker")
    heat = visit.look()
    visit.give("trouser")
    visit.sees("Trouser")
    visit.hold("where_it_looked")
    visit.ask()
    visit.wait(lambda: visit.calls("where_it_looked") == 2)
    visit.give("sneaker")
    visit.sees("Sneaker")
    if asks_again:
        visit.ask()
    visit.release("where_it_looked")
    if asks_again:
        assert visit.heat_map.get_attribute("src") == heat
    assert visit.shown()[2:] == ["Trouser", "Sneaker"] + ["Where it looked"] * asks_again


@pytest.mark.slow
def test_two_people_with_one_link_each_see_their_own_picture(visit, pictures):
    friend = Visit(visit.app, pictures)
    visit.give("trouser")
    visit.sees("Trouser")
    heat = visit.look()
    friend.give("sneaker")
    friend.sees("Sneaker")
    assert visit.look() == heat != friend.look()
    friend.page.close()


@pytest.mark.slow
def test_no_item_has_no_class_and_no_heat_map(visit):
    visit.give("trouser")
    visit.sees("Trouser")
    visit.look()
    visit.give("blank")
    visit.sees("no item found")
    assert visit.result.text_content() == "blank.pngno item foundWhat the model saw"
    assert visit.heat_map.count() == 0


@pytest.mark.slow
def test_names_stay_text_and_a_bad_file_is_explained(visit):
    visit.give("bag")
    visit.sees(BAG)
    visit.look()
    assert visit.page.locator("i").count() == 0
    visit.give("<i>junk", b"junk")
    expect(visit.result).to_contain_text("<i>junk.pngThe file is not a picture.")
    assert visit.page.locator("i, img").count() == 0


@pytest.mark.slow
def test_an_iphones_picture_is_read(visit, pictures):
    picture = Image.open(io.BytesIO(pictures["trouser"])).convert("RGB")
    pillow_heif.from_pillow(picture).save(content := io.BytesIO())
    visit.give("heic", content.getvalue())
    visit.sees("Trouser")


@pytest.mark.slow
def test_a_file_over_the_limit_is_refused(visit, tmp_path):
    with (tmp_path / "film.mov").open("wb") as film:
        film.truncate(150_000_000)
    # A page with no routes, or Playwright would copy all the bytes of the request.
    page = visit.page.context.browser.new_page()
    page.goto(visit.app.url)
    page.locator("input[type=file]").set_input_files(tmp_path / "film.mov")
    expect(page.get_by_role("alert")).to_contain_text("over 100 MB")
    page.close()


@pytest.mark.slow
def test_an_upload_that_is_cut_off_does_no_harm(visit):
    connection = HTTPConnection(urlsplit(visit.app.url).netloc)
    connection.request("POST", "/answer", b"half", {"Content-Length": "8"})
    connection.close()
    visit.give("trouser")
    visit.sees("Trouser")


@pytest.mark.slow
def test_a_dropped_picture_is_classified_and_a_lost_connection_is_reported(visit, pictures):
    drop = """(bytes) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(bytes)], "dropped.png"));
        document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    visit.page.evaluate(drop, list(pictures["trouser"]))
    visit.sees("Trouser")
    visit.page.route("**/heat-map", lambda route: route.fulfill(status=502), times=1)
    visit.ask()
    expect(visit.result).to_contain_text("No answer (HTTP 502)")
    visit.look()


@pytest.mark.slow
def test_a_drawing_needs_no_click_first_and_the_webcam_follows_it(visit):
    page = visit.page

    def draw():
        box = page.locator("canvas").bounding_box()  # the page may have scrolled
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        page.mouse.move(x - 28, y + 90)
        page.mouse.down()
        for across, down in ((-15, -90), (15, -90), (28, 90)):
            page.mouse.move(x + across, y + down, steps=3)
        page.mouse.up()

    draw()
    seen = visit.sees("Trouser")
    visit.look()
    page.get_by_label("Eraser").check()
    page.get_by_label("Size").fill("80")
    draw()
    visit.sees("no item found")
    page.get_by_role("button", name="Clear").click()
    expect(visit.result).to_be_empty()

    page.get_by_text("Webcam").click()
    page.get_by_role("button", name="Take a picture").click()
    expect(visit.result).to_contain_text("From the webcam")
    assert page.get_by_alt_text("What it saw").get_attribute("src") != seen
    stream = page.evaluate_handle("video.srcObject")
    page.get_by_text("Draw", exact=True).click()
    page.wait_for_function("(stream) => !stream.active", arg=stream)


@pytest.mark.slow
def test_share_says_what_it_exposes_before_it_asks_for_a_link(trained, proxy, tmp_path):
    arguments = *patched(SETUP, APP), trained, "--share"
    with started(*arguments, GATES=tmp_path, **proxy.variables) as app:
        printed = "".join(app.printed)
        assert (
            printed.index("anyone with the public link")
            < printed.index("called tunnel to 127.0.0.1")
            < printed.index("https://friend.invalid")
        )
        assert status(app, "GET", "/") == 200
        assert status(app, "GET", "/config") == status(app, "POST", "/gradio_api/upload") == 404
    assert not proxy.asked


def test_a_run_of_photographs_has_no_drawing_and_bare_weights_no_accuracy():
    classifier = SimpleNamespace(
        title="<b>",
        run=None,
        classes=SimpleNamespace(names=["cat", "dog"]),
        encoder=SimpleNamespace(column="feature"),
    )
    page = runpy.run_path(APP)["page"](classifier)
    assert '<details name="source" hidden>' in page
    assert "<p>&lt;b&gt;</p><p>Classes: cat, dog</p><p>Test accuracy: not measured</p>" in page


def test_a_failure_of_the_model_goes_to_the_terminal_only(trained, pictures, capsys):
    def job(classifier, picture):
        raise UserError(f"{trained} is at fault.")

    html = runpy.run_path(APP)["reply"](job, load_run(trained), pictures["bag"])
    assert "The model failed" in html and str(trained) not in html
    assert str(trained) in capsys.readouterr().err


def test_the_model_gets_an_image_at_full_size_and_no_path_that_it_would_cache():
    Image.new("RGB", (2000, 1500)).save(content := io.BytesIO(), "jpeg")
    reply = runpy.run_path(APP)["reply"]
    assert reply(lambda _, picture: picture.copy().size, None, content.getvalue()) == (2000, 1500)


def test_without_gradio_it_says_how_to_install_it(trained, monkeypatch):
    monkeypatch.setitem(sys.modules, "gradio", None)
    assert 'pip install -e ".[app]"' in refusal(APP, trained)
