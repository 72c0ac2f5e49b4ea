"""Put settings and code into words, so that two which differ never read the same."""

import inspect
from contextlib import suppress
from functools import partial
from typing import Any

from torch import Tensor, nn, optim

from fashionlab.text import digest

LIBRARIES = ("torch.", "fashionlab.", "builtins", "typing", "abc")


def setting(value: Any) -> str | None:
    if value is None:
        return None
    if isinstance(value, partial):
        return _call(str(setting(value.func)), dict(enumerate(value.args)) | value.keywords)
    if isinstance(value, Tensor):
        return f"[{', '.join(f'{number:.4g}' for number in value.flatten()[:100].tolist())}]"
    if isinstance(value, nn.Module):
        return _call(
            type(value).__name__, _changed(value, vars(value) | dict(value.named_buffers()))
        )
    if not inspect.isfunction(value):
        return str(getattr(value, "__name__", value))
    if value.__module__.startswith(LIBRARIES):
        return value.__name__
    return f"{value.__name__.strip('<>')} {digest(code_with_values(value))}"


def optimizer(value: optim.Optimizer) -> str:
    options = _changed(value, value.defaults | {"lr": None, "weight_decay": None})
    return _call(type(value).__name__, options).removesuffix("()")


def _changed(group: object, values: dict[str, Any]) -> dict[str, Any]:
    """Those of its arguments that are not its class's defaults."""
    return {
        name: values[name]
        for name, parameter in inspect.signature(type(group)).parameters.items()
        if values.get(name) is not None and repr(values[name]) != repr(parameter.default)
    }


def _call(name: str, options: dict[Any, Any]) -> str:
    return f"{name}({', '.join(f'{key}={setting(value)}' for key, value in options.items())})"


def code_with_values(function: Any) -> str:
    """Its text, and below it the numbers and losses that it takes from outside."""
    lines = [code_of(function)]
    with suppress(TypeError, ValueError):
        found = inspect.getclosurevars(function)
        for name, value in sorted({**found.globals, **found.nonlocals}.items()):
            if isinstance(value, int | float | Tensor | nn.modules.loss._Loss):
                lines.append(f"# {name} = {setting(value)}\n")
    return "".join(lines)


def own_code(factory: Any, network: nn.Module) -> str:
    """The text of what builds the network, and of each class in it that the user wrote."""
    kinds = [kind for layer in network.modules() for kind in type(layer).__mro__]
    own = [each for each in (factory, *kinds) if not _module_of(each).startswith(LIBRARIES)]
    return "\n\n".join(filter(None, dict.fromkeys(map(code_of, own))))


def _module_of(group: Any) -> str:
    return str(getattr(group.func if isinstance(group, partial) else group, "__module__", ""))


def code_of(group: Any) -> str:
    """The text of a class or a function, if Python still has it."""
    if isinstance(group, partial):
        return code_of(group.func)
    with suppress(OSError, TypeError, SyntaxError):
        return inspect.getsource(group)
    if isinstance(group, type):  # in a notebook, only its methods know their cell
        methods = [code_of(value) for value in vars(group).values() if inspect.isfunction(value)]
        if any(methods):
            return f"class {group.__name__}({group.__bases__[0].__name__}):\n" + "\n".join(methods)
    return ""
