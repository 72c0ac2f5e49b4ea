"""Downloading a pretrained network, from a stand-in for the hub on loopback."""

import hashlib
import os
import socket
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from fashionlab.encoders import backbone, pretrained
from fashionlab.errors import UserError

CONTENT = b"the weights"
NETWORK = replace(
    pretrained.SIGLIP, sha256={"model.safetensors": hashlib.sha256(CONTENT).hexdigest()}
)


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(401 if "Authorization" in self.headers else self.server.status)
        self.send_header("X-Repo-Commit", NETWORK.revision)
        self.send_header("ETag", '"abc"')
        self.send_header("Content-Length", str(len(self.server.content)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.server.content)

    def log_message(self, *_):
        pass


def point_at(port, monkeypatch):
    url = f"http://127.0.0.1:{port}"
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", url)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.status, server.content = 200, CONTENT
        point_at(server.server_port, monkeypatch)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setenv("HF_TOKEN", "hf_stale")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_it_says_the_cost_sends_no_login_and_mends_damaged_weights(hub, capsys):
    file = pretrained.download(NETWORK) / "model.safetensors"
    assert "813 MB, once). --features dinov2" in capsys.readouterr().err
    before = file.stat()
    file.write_bytes(b"the wEights")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    pretrained.download(NETWORK)
    assert "is damaged" in capsys.readouterr().err
    hub.status = 500
    assert (pretrained.download(NETWORK) / file.name).read_bytes() == CONTENT


def test_a_file_that_has_not_changed_is_hashed_once(hub, monkeypatch):
    hashed, real = [], pretrained.checksum
    monkeypatch.setattr(pretrained, "checksum", lambda path: hashed.append(path) or real(path))
    assert pretrained.download(NETWORK) == pretrained.download(NETWORK)
    assert len(hashed) == 1


def test_a_wrong_download_is_refused(hub):
    hub.content = b"the wEights"
    with pytest.raises(UserError, match="wrong checksum"):
        pretrained.download(NETWORK)


def test_each_failure_is_named(hub, monkeypatch):
    def full(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("huggingface_hub.file_download.http_get", full)
    with pytest.raises(UserError, match=r"No space left.*HF_HOME"):
        pretrained.download(NETWORK)
    waits = []
    monkeypatch.setattr("time.sleep", waits.append)
    hub.status = 429
    with pytest.raises(UserError, match="429: too many requests"):
        pretrained.download(NETWORK)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        point_at(closed.getsockname()[1], monkeypatch)
        with pytest.raises(UserError, match=r"no connection.*refused"):
            pretrained.download(NETWORK)
    assert not waits


def test_a_stale_torchvision_is_named(hub, tmp_path, monkeypatch):
    import transformers

    def load(_):
        code = "raise RuntimeError('operator does not exist')"
        exec(compile(code, str(tmp_path / "torchvision" / "__init__.py"), "exec"))

    monkeypatch.setattr(type(transformers), "Dinov2Model", property(load), raising=False)
    monkeypatch.setattr(pretrained, "download", lambda _: tmp_path)
    with pytest.raises(UserError, match="pip uninstall torchvision"):
        backbone.Dinov2()
