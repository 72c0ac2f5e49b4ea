"""Load the network that --model names."""

import ast
import re
import sys
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from fashionlab.errors import UserError, reported_as
from fashionlab.paths import user_path

EXPECTED = "expected FILE.py:NAME, such as net.py:Net or net.py:Net(width=32)."


def parts_of(text: str) -> tuple[Path, str, str]:
    """The file, the name, and any arguments with their brackets."""
    # A path on Windows has a colon of its own.
    if not (parts := re.fullmatch(r"(.+):(\w+)(\(.*\))?", text)):
        raise UserError(f"--model {text}: {EXPECTED}")
    return user_path(parts[1]).resolve(), parts[2], parts[3] or ""


def load(text: str) -> Any:
    """`text` is FILE.py:NAME, or FILE.py:NAME(width=32). This runs the file, as importing would."""
    path, name, arguments = parts_of(text)
    with reported_as(lambda _: f"--model {text}: {EXPECTED}"):
        call: Any = ast.parse(f"call{arguments or '()'}", mode="eval").body
        values = [ast.literal_eval(each) for each in call.args]
        named = {each.arg: ast.literal_eval(each.value) for each in call.keywords}
    if not path.is_file():
        raise UserError(f"--model {text}: there is no file {path}.")
    module = _imported(path)
    if not hasattr(module, name):
        own = vars(module).items()
        found = [key for key, value in own if getattr(value, "__module__", 0) == module.__name__]
        raise UserError(f"{path} defines no {name}. It has: {', '.join(found) or 'nothing'}.")
    return partial(getattr(module, name), *values, **named) if arguments else getattr(module, name)


def _imported(path: Path) -> ModuleType:
    module = ModuleType(f"own_model_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # where pickle and dataclasses look for a class
    sys.path.insert(0, str(path.parent))  # it may import its neighbours
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except SystemExit:
        raise UserError(
            f"{path} reads flags or exits as soon as it is imported. "
            'Put that code under the line: if __name__ == "__main__":'
        ) from None
    finally:
        sys.path.remove(str(path.parent))
    return module
