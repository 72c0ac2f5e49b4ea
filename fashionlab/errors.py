"""The one kind of error that a user can cause, and how to put any error in a line."""

import sys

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


class UserError(ValueError):
    """Something the user can put right. The message says what, where and how."""


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def explain(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return str(error).strip().partition("\n")[0] or type(error).__name__


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, UserError):
        return False
    message = str(error).lower()
    return isinstance(error, MemoryError) or any(words in message for words in OUT_OF_MEMORY)
