"""The real kagglehub and requests clients against a server on loopback."""

import base64
import shutil
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import kagglehub
import pytest
import requests
from kagglesdk import kaggle_env
from support import (
    PREPARE,
    TRAIN,
    TRAIN_CSV,
    dataset_of,
    patched,
    process,
    read,
    record,
    run,
    snapshot,
    write_csvs,
    write_idx,
)

from fashionlab.data import dataset, downloads, sources
from fashionlab.errors import UserError


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        if self.server.fault == "refusal":
            body = b'{"code": 403, "message": "Accept the rules first"}'
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            return self.wfile.write(body)
        self.send_response(302)
        self.send_header("Location", f"{self.server.url}/archive.zip")
        self.send_header("Content-Length", "0")
        self.end_headers()

    def do_GET(self):
        fault = self.server.fault
        self.server.requests += 1
        body = (self.server.files / self.path.lstrip("/")).read_bytes()
        if isinstance(fault, int):
            return self.send_error(fault)
        if fault == "stall before":
            return self.server.closing.wait(20)
        if fault == "html":
            body = b"<!DOCTYPE html><html>Sign in to the Wi-Fi</html>"
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        if fault == "checksum":
            self.send_header("x-goog-hash", "md5=" + base64.b64encode(bytes(16)).decode())
        self.end_headers()
        if fault in ("cut", "stall during"):
            self.wfile.write(body[: len(body) // 2])
            return self.server.closing.wait(20 if fault == "stall during" else 0)
        step = len(body) // 10 if fault == "slow" and len(body) > 1000 else len(body)
        for start in range(0, len(body), step):
            time.sleep(0.08 if fault == "slow" else 0)
            self.wfile.write(body[start : start + step])

    def log_message(self, *_):
        pass


def point_at(url, monkeypatch):
    monkeypatch.setitem(kaggle_env._env_to_endpoint, kaggle_env.KaggleEnv.PROD, url)
    monkeypatch.setattr(downloads, "ZALANDO_URL", url)


def scene(url, script):
    """The same redirection, for a script in a process of its own."""
    setup = f"""
from pathlib import Path
from kagglesdk import kaggle_env
from fashionlab.data import downloads, sources
kaggle_env._env_to_endpoint[kaggle_env.KaggleEnv.PROD] = downloads.ZALANDO_URL = {url!r}
sources.DEBIAN_DIR = Path.home() / "absent"
"""
    return patched(setup, script)


@pytest.fixture
def server(tmp_path, sample, home, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.files = write_idx(tmp_path / "served", sample, packed=True)
        server.fault, server.requests, server.closing = None, 0, threading.Event()
        csvs = write_csvs(tmp_path / "csvs", sample, slice(50), slice(50))
        shutil.make_archive(server.files / "archive", "zip", csvs)
        server.fingerprint = read(csvs).fingerprint
        monkeypatch.setitem(dataset.FINGERPRINTS, server.fingerprint, dataset.ZALANDO)
        monkeypatch.setattr(sources, "DEBIAN_DIR", tmp_path / "absent")
        monkeypatch.setattr(downloads, "TIMEOUT", (1, 0.6))
        point_at(server.url, monkeypatch)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture
def closed_port():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound.getsockname()[1]}"


each_source = pytest.mark.parametrize("source", sources.SERVERS)


@each_source
def test_a_slow_download_finishes_and_is_kept(source, server, capsys):
    server.fault = "slow"  # longer in all than the time-out, but never silent for that long
    first = dataset_of(source)
    assert (first.source, first.fingerprint) == (source, server.fingerprint)
    assert "%|" in capsys.readouterr().err
    server.requests = 0
    assert dataset_of(source).folder == dataset_of(None).folder == first.folder
    assert server.requests == 0


@each_source
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        *((status, f"HTTP {status}") for status in (401, 403, 404, 429, 500)),
        ("refused", "could not connect"),
        ("stall before", "stopped answering"),
        ("stall during", "stopped answering"),
        ("cut", "cut before the end"),
        ("html", "HTML page"),
        ("checksum", "wrong checksum"),
    ],
)
def test_a_bad_download(source, fault, cause, server, closed_port, home, monkeypatch):
    server.fault = fault
    if fault == "refused":
        point_at(closed_port, monkeypatch)
    if fault == "checksum":
        monkeypatch.delitem(dataset.FINGERPRINTS, server.fingerprint)
    with pytest.raises(UserError, match=f"{cause}.*--data FOLDER"):
        dataset_of(source)
    assert not list((home / "cache" / "fashionlab" / source).iterdir())


def test_a_download_since_damaged_is_fetched_again(server, capsys):
    path = dataset_of("kaggle").folder / TRAIN_CSV
    path.write_text("".join(path.read_text().splitlines(True)[:-1]))  # still a valid CSV
    assert dataset_of("kaggle").fingerprint == server.fingerprint
    assert "changed since it was downloaded" in capsys.readouterr().err


def test_kagglehubs_own_cache_is_used_and_never_touched(server, home, monkeypatch):
    monkeypatch.setenv("KAGGLEHUB_CACHE", str(home / "hub"))
    cached = Path(kagglehub.dataset_download(downloads.KAGGLE_HANDLE))
    server.requests = 0
    assert dataset_of(None).folder == cached
    assert server.requests == 0
    (cached / TRAIN_CSV).write_text("label,pix")
    before = snapshot(cached)
    assert dataset_of("kaggle").fingerprint == server.fingerprint
    assert snapshot(cached) == before


def test_zalando_is_next_when_kaggle_fails(server):
    (server.files / "archive.zip").write_text("not a zip")
    assert dataset_of(None).source == "zalando"


def test_zalando_is_next_when_kagglehub_cannot_be_imported(server, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "kagglehub", None)
    assert dataset_of(None).source == "zalando"
    assert "kagglehub cannot be imported" in capsys.readouterr().err


def test_kaggles_own_refusal_is_passed_on(server):
    server.fault = "refusal"
    with pytest.raises(UserError, match="refused"):
        dataset_of("kaggle")


@pytest.mark.parametrize("content", [b"{", b'{"username": "a"}', b"\xff\xfe{\0"])
def test_a_broken_kaggle_json_is_named(content, server, home, monkeypatch):
    (home / "kaggle.json").write_bytes(content)
    monkeypatch.setenv("KAGGLE_CONFIG_DIR", str(home))
    with pytest.raises(UserError, match=r"your kaggle\.json is broken"):
        dataset_of("kaggle")


def test_a_time_out_of_kagglehubs_own_is_kept(server, tmp_path, monkeypatch):
    used = []
    monkeypatch.setattr(requests.Session, "send", lambda *_, timeout, **__: used.append(timeout))

    def attach(*_, output_dir):
        requests.post(server.url, timeout=(5, 30))
        requests.post(server.url)
        return output_dir

    monkeypatch.setattr(kagglehub, "dataset_download", attach)
    downloads.kaggle(tmp_path)
    assert used == [(5, 30), downloads.TIMEOUT]


def test_a_killed_download_is_cleared_and_a_live_one_is_not(server, home):
    server.fault = "stall during"
    command = [sys.executable, *scene(server.url, PREPARE), "--data", "zalando"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as child:
        while not list(home.rglob("*.gz")) and child.poll() is None:
            time.sleep(0.02)
        dataset_of("sample")
        assert list(home.rglob("*.gz"))
        child.kill()
    dataset_of("sample")
    assert not list((home / "cache" / "fashionlab" / "zalando").iterdir())


def test_an_unwritable_cache_still_downloads(server, home):
    shutil.rmtree(home / "cache")
    (home / "cache").touch()
    assert dataset_of(None).fingerprint == server.fingerprint


def test_two_runs_at_once(server):
    server.fault = "slow"
    command = (*scene(server.url, PREPARE), "--data", "kaggle")
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(lambda _: process(*command).stdout, range(2))
    assert first == second
    server.requests = 0
    assert dataset_of("kaggle").fingerprint == server.fingerprint
    assert server.requests == 0


def test_a_fallback_says_why_and_spares_full_results(
    server, closed_port, sample, tmp_path, monkeypatch
):
    point_at(closed_port, monkeypatch)
    output = Path(tmp_path, "out")
    run(TRAIN, "--data", write_csvs(tmp_path / "own", sample), "--epochs", 1, "--output", output)
    before = snapshot(output)
    result = run(TRAIN, "--epochs", 1, "--output", output, FASHION_DATA="")
    for step in ("Kaggle: could not connect", "Zalando: could not connect", "bundled sample"):
        assert step in result.stderr
    assert result.stdout.count("SAMPLE DATA") == 1
    assert snapshot(output) == before
    assert record(output / "sample")["data"]["is_sample"]
    assert "SAMPLE DATA" in (output / "sample" / "evaluation.txt").read_text()
