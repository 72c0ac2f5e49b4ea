"""How a command talks to the terminal, and the one place where an error becomes an exit."""

import argparse
import functools
import gc
import io
import os
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn


class UserError(ValueError):
    """Something the user can put right. The message says what, where and how."""


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. See --help.")


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def explain(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return str(error) or type(error).__name__


def table(rows: Sequence[Sequence[object]], left: int = 1) -> str:
    """Rows as text columns: the first `left` of them flush left, the rest flush right."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(widths[i]) if i < left else cell.rjust(widths[i])
            for i, cell in enumerate(row)
        ).rstrip()
        for row in cells
    )


def command(main: Callable[[], None]) -> Callable[[], None]:
    """Make `main` a terminal command: one line and a non-zero exit in place of a traceback."""

    @functools.wraps(main)
    def run() -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            # A path may hold letters that the console's code page lacks.
            sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
        gc.set_threshold(100_000)  # importing torch makes many objects, and little garbage
        try:
            main()
        except BrokenPipeError:  # `| head` has seen enough
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(1)
        except (UserError, OSError) as error:
            sys.exit(f"error: {explain(error)}")
        except MemoryError:
            sys.exit("error: out of memory. Close other programs, or use fewer rows.")
        except KeyboardInterrupt:
            note("Interrupted.")
            sys.exit(130)
        finally:
            gc.freeze()  # or Python spends half a second collecting torch on its way out

    return run
