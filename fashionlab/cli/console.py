"""Run a function as a terminal command, and leave Python as it was: it may be a notebook's."""

import ctypes
import errno
import functools
import gc
import importlib.util
import os
import platform
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO

from fashionlab.errors import UserError, explain, is_out_of_memory, note

SCRIPTS = ("__main__", "train_multiclass", "data_prep", "own_model_")
PLUG_INS = {"inline": "matplotlib_inline", "widget": "ipympl", "ipympl": "ipympl"}


def command(main: Callable[[], None]) -> Callable[[], None]:
    """Make `main` a terminal command: one line and a non-zero exit in place of a traceback."""

    @functools.wraps(main)
    def run() -> None:
        _keep_freed_memory()
        _freeze_libraries()
        _drop_missing_backend()
        output: Any = SafeStream(sys.stdout)
        errors: Any = SafeStream(sys.stderr)
        with redirect_stdout(output), redirect_stderr(errors):
            try:
                main()
            except (Exception, KeyboardInterrupt) as error:
                _exit_if_expected(error)
                raise  # a slip in the code, for which a traceback is the best help
        _freeze_libraries()  # with those that `main` imported

    return run


def _keep_freed_memory() -> None:
    """Stop glibc from returning large buffers after every step. A CNN trains 8% faster."""
    if platform.libc_ver()[0] == "glibc" and "IPython" not in sys.modules:  # it cannot be undone
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 256 * 2**20)
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 * 2**20)


def _freeze_libraries() -> None:
    """Keep the garbage collector off all that is loaded, which saves a second at exit."""
    # A notebook goes on running, and triton reports its frozen objects as leaks.
    if not sys.modules.keys() & {"IPython", "triton"}:
        gc.freeze()


def _exit_if_expected(error: BaseException) -> None:
    # A library that is interrupted as it loads may raise an error of its own.
    if any(isinstance(each, KeyboardInterrupt) for each in (error, error.__context__)):
        note("Interrupted.")
        raise SystemExit(130) from None
    if is_out_of_memory(error):
        message = "out of memory. Close other programs, or use fewer rows or a lower --batch-size."
    elif isinstance(error, UserError) or (isinstance(error, OSError) and not _is_a_slip(error)):
        message = explain(error)
    elif isinstance(error, RuntimeError) and "inline_container" in str(error):  # torch.save's
        message = "could not write the weights. No space left on the disk?"
    else:
        return
    note(f"error: {message}")
    raise SystemExit(1) from None


def _is_a_slip(error: OSError) -> bool:
    """Whether it was the user's own line that asked for a file, and the disk is not to blame."""
    names = [
        frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)
    ]
    *_, last = (name for name in names if name.startswith(("fashionlab.", *SCRIPTS)))
    return last.startswith(SCRIPTS) and error.errno not in (errno.ENOSPC, errno.EDQUOT)


def _drop_missing_backend() -> None:
    """A notebook hands its MPLBACKEND down to every Python, even one that lacks that module."""
    backend = os.environ.get("MPLBACKEND", "")
    module = PLUG_INS.get(backend, "")
    if backend.startswith("module://"):
        module = backend.removeprefix("module://").partition(".")[0]
    if module and not importlib.util.find_spec(module):
        del os.environ["MPLBACKEND"]


class SafeStream:
    """Goes on after an encoding error or a closed pipe, so that printing never ends a run."""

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
