"""A second process, which imports the slow libraries on another core while the first one trains.

multiprocessing would not do: on Windows and macOS its child imports the main script again,
and torch with it.
"""

import gc
import importlib
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from fashionlab.console import UserError, explain
from fashionlab.paths import IMPORT_ROOT

Result = TypeVar("Result")


class Helper:
    """Runs one function call. It ends by itself when the process that started it does."""

    def __init__(self, *modules: str) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-m", __name__, *modules],
            cwd=IMPORT_ROOT,
            env={**os.environ, "MPLBACKEND": "Agg", "OPENBLAS_NUM_THREADS": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # its errors come back as values
        )

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        reply, _ = self.process.communicate(pickle.dumps((function, arguments)))
        if not reply:
            raise UserError(f"the helper process ended early (status {self.process.returncode}).")
        result: Result
        result, error = pickle.loads(reply)
        if error:
            raise UserError(error)
        return result

    def close(self) -> None:
        with self.process:
            self.process.kill()


def _serve() -> None:
    channel, sys.stdout = sys.stdout.buffer, sys.stderr
    gc.disable()  # importing makes many objects, and little garbage
    for module in sys.argv[1:]:
        with suppress(Exception):  # it fails again, and is reported, where it is used
            importlib.import_module(module)
    gc.freeze()
    gc.enable()
    function, arguments = pickle.load(sys.stdin.buffer)
    try:
        reply = function(*arguments), ""
    except Exception as error:
        reply = None, explain(error)
    pickle.dump(reply, channel)
    channel.flush()
    os._exit(0)  # the caller is waiting, and there is nothing to tidy


if __name__ == "__main__":
    _serve()
