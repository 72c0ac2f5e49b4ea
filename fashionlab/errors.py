"""The one kind of error that a user can cause, and how to put any error in a line."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# PyTorch and OpenCV have no exception type for it, so only their words tell.
OUT_OF_MEMORY = (
    "can't allocate memory",
    "cannot allocate memory",
    "not enough memory",
    "insufficient memory",
    "out of memory",
    "bad_alloc",
    "failed to map segment",
)
HTTP_CAUSES = {
    401: ": it wants a valid login",
    403: ": it refuses access",
    404: ": the data is not there",
    429: ": too many requests, try later",
}


class UserError(ValueError):
    """Something the user can put right. The message says what, where and how."""


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def explain(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return str(error).strip().partition("\n")[0] or type(error).__name__


def explain_status(status: int) -> str:
    return f"the server answered HTTP {status}{HTTP_CAUSES.get(status, '')}."


@contextmanager
def reported_as(message: Callable[[Exception], str]) -> Iterator[None]:
    """Around a library that has no one type for its failures: each becomes a UserError."""
    try:
        yield
    except Exception as error:
        if isinstance(error, UserError) or is_out_of_memory(error):
            raise
        raise UserError(message(error)) from error


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, UserError):
        return False
    message = str(error).lower()
    return isinstance(error, MemoryError) or any(words in message for words in OUT_OF_MEMORY)
