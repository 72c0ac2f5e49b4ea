"""Run a function as a terminal command, and leave Python as it was: it may be a notebook's."""

import atexit
import errno
import functools
import gc
import importlib.util
import linecache
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any, TextIO

from fashionlab.errors import UserError, explain, is_out_of_memory, note

INSTALLED_AS = ("fashionlab-train", "fashionlab-prepare")
RESTORED = ("FASHION_DATA", "FASHION_DEVICE")  # variables that a flag sets for one command
PLUG_INS = {"inline": "matplotlib_inline", "widget": "ipympl", "ipympl": "ipympl"}


def command(main: Callable[[], None]) -> Callable[[], None]:
    """Make `main` a terminal command: one line and a non-zero exit in place of a traceback."""

    @functools.wraps(main)
    def run() -> None:
        atexit.register(gc.freeze)  # or Python spends half a second collecting torch on its way out
        with _as_a_command():
            main()

    return run


@contextmanager
def starting(name: str, read_flags: Callable[[], object] | None = None) -> Iterator[None]:
    """Around the slow imports of the script called `name`. Importing a script is left alone."""
    if name != "__main__" and Path(sys.argv[0]).stem not in INSTALLED_AS:
        yield
        return
    with _as_a_command(), interrupt_afterwards():
        if read_flags:
            read_flags()  # answers --help, or refuses a wrong flag, at once
        if file := getattr(sys.modules.get(name), "__file__", None):
            remember_text(Path(file))
        yield


def remember_text(path: Path) -> None:
    """Have the record and tracebacks show the code that runs, even if its file is edited."""
    linecache.cache.pop(str(path), None)
    if lines := linecache.getlines(str(path)):
        linecache.cache[str(path)] = 0, None, lines, str(path)  # with no time, it is never reread


@contextmanager
def _as_a_command() -> Iterator[None]:
    _drop_missing_backend()
    variables, thresholds = {name: os.environ.get(name) for name in RESTORED}, gc.get_threshold()
    gc.set_threshold(100_000)  # importing torch makes many objects, and little garbage
    output: Any = Forgiving(sys.stdout)
    errors: Any = Forgiving(sys.stderr)
    try:
        with redirect_stdout(output), redirect_stderr(errors):
            try:
                yield
            except (Exception, KeyboardInterrupt) as error:
                _exit_if_expected(error)
                raise  # a slip in the code, for which a traceback is the best help
    finally:
        gc.set_threshold(*thresholds)
        for name, value in variables.items():
            os.environ.pop(name, None)
            if value is not None:
                os.environ[name] = value


def _exit_if_expected(error: BaseException) -> None:
    # A library that is interrupted as it loads may raise an error of its own.
    if any(isinstance(each, KeyboardInterrupt) for each in (error, error.__context__)):
        note("Interrupted.")
        raise SystemExit(130) from None
    if is_out_of_memory(error):
        message = "out of memory. Close other programs, or use fewer rows or a lower --batch-size."
    elif isinstance(error, UserError | OSError):
        message = explain(error)
    elif isinstance(error, RuntimeError) and "inline_container" in str(error):  # torch.save's
        message = "could not write the weights. No space left on the disk?"
    else:
        return
    note(f"error: {message}")
    raise SystemExit(1) from None


@contextmanager
def interrupt_afterwards() -> Iterator[None]:
    """Ctrl-C in the middle of `import torch` can abort Python, so it waits for the end."""
    before = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(before):
        yield
        return
    pressed = []
    signal.signal(signal.SIGINT, lambda *_: pressed.append(True))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
    if pressed:
        raise KeyboardInterrupt


def _drop_missing_backend() -> None:
    """A notebook hands its MPLBACKEND down to every Python, even one that lacks that module."""
    backend = os.environ.get("MPLBACKEND", "")
    module = PLUG_INS.get(backend, "")
    if backend.startswith("module://"):
        module = backend.removeprefix("module://").partition(".")[0]
    if module and not importlib.util.find_spec(module):
        del os.environ["MPLBACKEND"]


class Forgiving:
    """A stream whose troubles never cost the job."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream

    def write(self, text: str) -> int:
        # A path may hold letters that the console's code page lacks.
        encoding = self.stream.encoding or "utf-8"
        with self._reader_may_leave():
            self.stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
        if "\n" in text:
            self.flush()
        return len(text)

    def flush(self) -> None:
        with self._reader_may_leave():
            self.stream.flush()

    @contextmanager
    def _reader_may_leave(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.EINVAL):  # the second is Windows' word for it
                raise
            # `| head` has seen enough. The rest goes nowhere, and the work goes on.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.stream.fileno())

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)
