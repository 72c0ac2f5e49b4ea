"""Start an example that serves a page, and open that page in Chromium."""

import os
import re
import shutil
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from types import SimpleNamespace

from conftest import need
from playwright.sync_api import expect, sync_playwright

PATIENCE = 40  # seconds; only a failing test waits so long
FAKE_WEBCAM = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]


def until(condition, pause=time.sleep):
    """What `condition` returns, once that is true."""
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        pause(0.05)
    return found


@contextmanager
def started(*arguments, **variables):
    """Python with these arguments: its `process`, its `url`, and the lines that it `printed`."""
    printed = []
    with subprocess.Popen(
        [sys.executable, "-u", *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        env=os.environ | {name: str(value) for name, value in variables.items()},
    ) as process:

        def read():
            for line in process.stdout:
                print(line, end="")  # for pytest's report of a failure
                printed.append(line)

        def address():
            assert reader.is_alive(), "".join(printed)
            return re.search(r"http://127\.0\.0\.1:\d+", "".join(printed))

        reader = threading.Thread(target=read, daemon=True)
        reader.start()
        try:
            yield SimpleNamespace(process=process, url=until(address)[0] + "/", printed=printed)
        finally:
            process.kill()
            reader.join(PATIENCE)


@contextmanager
def served(*arguments, **variables):
    """The same, with a `page` at that URL. Its requests to other places are listed in `blocked`."""
    chromium = shutil.which("chromium") or need("chromium on the PATH")
    expect.set_options(timeout=PATIENCE * 1000)
    with started(*arguments, **variables) as app, sync_playwright() as playwright:
        context = playwright.chromium.launch(
            executable_path=chromium, args=FAKE_WEBCAM
        ).new_context()
        context.set_default_timeout(PATIENCE * 1000)
        app.blocked = []
        context.route(
            lambda address: not address.startswith(app.url),
            lambda route: (app.blocked.append(route.request.url), route.abort()),
        )
        app.page = context.new_page()
        app.page.goto(app.url)
        yield app
