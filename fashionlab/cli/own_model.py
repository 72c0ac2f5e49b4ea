"""Load the network that --model names."""

import argparse
import ast
import re
import sys
from functools import partial
from types import ModuleType
from typing import Any, NoReturn
from unittest.mock import patch

import torch

from fashionlab.cli.console import remember_text
from fashionlab.errors import UserError, reported_as
from fashionlab.paths import user_path


def load(text: str) -> Any:
    """`text` is FILE.py:NAME, or FILE.py:NAME(width=32). This runs the file, as importing would."""
    expected = f"--model {text}: expected FILE.py:NAME, such as net.py:Net or net.py:Net(width=32)."
    # A path on Windows has a colon of its own.
    if not (parts := re.fullmatch(r"(.+):(\w+)(\(.*\))?", text)):
        raise UserError(expected)
    path, name = user_path(parts[1]).resolve(), parts[2]
    with reported_as(lambda _: expected):
        call: Any = ast.parse(f"call{parts[3] or '()'}", mode="eval").body
        values = [ast.literal_eval(each) for each in call.args]
        named = {each.arg: ast.literal_eval(each.value) for each in call.keywords}
    if not path.is_file():
        raise UserError(f"--model {text}: there is no file {path}.")

    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise UserError(
            f"{path} reads flags, trains or exits as soon as it is imported. "
            'Put that code under the line: if __name__ == "__main__":'
        )

    module = ModuleType(f"own_model_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # where `inspect` looks for a class's file
    remember_text(str(path))
    with (
        patch.object(sys, "path", [str(path.parent), *sys.path]),  # it may import its neighbours
        patch.object(argparse.ArgumentParser, "parse_known_args", refuse),
        patch.object(torch.autograd, "backward", refuse),
    ):
        try:
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
        except SystemExit:
            refuse()
    if not hasattr(module, name):
        own = vars(module).items()
        found = [key for key, value in own if getattr(value, "__module__", 0) == module.__name__]
        raise UserError(f"{path} defines no {name}. It has: {', '.join(found) or 'nothing'}.")
    return partial(getattr(module, name), *values, **named) if parts[3] else getattr(module, name)
