"""Load the network that --model names."""

import sys
from types import ModuleType
from typing import Any
from unittest.mock import patch

from fashionlab.cli.console import remember_text
from fashionlab.errors import UserError
from fashionlab.paths import user_path


def load(text: str) -> Any:
    """`text` is FILE.py:NAME. This runs the file, as importing it would."""
    file, _, name = text.rpartition(":")  # a path on Windows has a colon of its own
    if not file or not name.isidentifier():
        raise UserError(f"--model {text}: expected FILE.py:NAME, such as net.py:Net.")
    path = user_path(file).resolve()
    if not path.is_file():
        raise UserError(f"--model {text}: there is no file {path}.")

    module = ModuleType(f"own_model_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # where `inspect` looks for a class's file
    remember_text(path)
    with patch.object(sys, "path", [str(path.parent), *sys.path]):  # it may import its neighbours
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    if not hasattr(module, name):
        found = [key for key, value in vars(module).items() if _is_from(module, value)]
        raise UserError(f"{path} defines no {name}. It has: {', '.join(found) or 'nothing'}.")
    return getattr(module, name)


def _is_from(module: ModuleType, value: object) -> bool:
    return getattr(value, "__module__", None) == module.__name__
