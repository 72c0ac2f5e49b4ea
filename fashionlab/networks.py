"""Build, check and describe any network: a built-in one, or the user's own."""

import inspect
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from fashionlab.data.table import PIXELS
from fashionlab.errors import UserError, explain, is_out_of_memory
from fashionlab.models import MODELS, score

Maker = str | Callable[..., nn.Module]  # a key of MODELS, a class, or a function that builds one


def name_of(maker: Any) -> str:
    if isinstance(maker, str):
        return MODELS[maker].title
    if isinstance(maker, partial):
        return name_of(maker.func)
    return str(getattr(maker, "__name__", type(maker).__name__)).strip("<>")


def build(maker: Maker, inputs: int, classes: int) -> nn.Module:
    """Call it with whichever of `inputs` and `classes` it takes."""
    if isinstance(maker, str) and maker not in MODELS:
        raise UserError(f"there is no built-in model {maker!r}, only {', '.join(MODELS)}.")
    make = MODELS[maker].build if isinstance(maker, str) else maker
    if isinstance(make, nn.Module) or not callable(make):
        raise UserError(
            f"the model is one {type(make).__name__}, already made. "
            "Give the network's class, or a function that returns a new one."
        )
    signature = inspect.signature(make)
    sizes = {"inputs": inputs, "classes": classes}
    taken = {name: size for name, size in sizes.items() if name in signature.parameters}
    try:
        signature.bind(**taken)
    except TypeError as error:
        raise UserError(
            f"{name_of(maker)} cannot be built ({error}). "
            "Name its arguments `inputs` and `classes`, and give any others a default."
        ) from error
    network = make(**taken)
    if not isinstance(network, nn.Module) or next(network.parameters(), None) is None:
        raise UserError(f"{name_of(maker)} does not give an nn.Module with weights to learn.")
    return network


def spare(maker: Maker, inputs: int, classes: int) -> nn.Module:
    """A network that is built without using up the caller's random numbers."""
    with torch.random.fork_rng(devices=[]):
        return build(maker, inputs, classes)


def lay_out_for(network: nn.Module, device: torch.device) -> nn.Module:
    if device.type == "mps":  # there, batch norm on channels-last input crashes or learns wrongly
        network.to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    return network


def check_shapes(network: nn.Module, name: str, X: Tensor, classes: int) -> None:
    inputs = X.shape[1]
    for rows in (X[:3], X[:1]):  # one alone too, as `predict` will give it
        try:
            scores = network.eval()(rows.cpu().clone())
        except (RuntimeError, ValueError, IndexError) as error:
            if is_out_of_memory(error):
                raise
            advice = f"The first layer must take {inputs} numbers, and each other the last one's."
            if inputs == PIXELS and any(isinstance(m, nn.Conv2d) for m in network.modules()):
                advice += " Before a convolution, reshape with nn.Unflatten(1, (1, 28, 28))."
            raise UserError(
                f"{name} fails on an input of shape (N, {inputs}): {explain(error)}. {advice}"
            ) from error
        found = tuple(scores.shape) if isinstance(scores, Tensor) else f"a {type(scores).__name__}"
        if found != (len(rows), classes):
            raise UserError(
                f"{name} returns {found} for {len(rows)} row(s). Expected an output of shape "
                f"({len(rows)}, {classes}): a score for each of the {classes} classes."
            )


def gives(network: nn.Module, X: Tensor, scores: Tensor) -> bool:
    """Whether it answers so, but for the rounding in which processors and GPUs differ."""
    try:
        ours = score(network, X.clone())
    except (RuntimeError, ValueError, IndexError) as error:
        if is_out_of_memory(error):
            raise
        return False
    tolerance = 0.003 * float(scores.abs().max()) + 1e-5
    return ours.shape == scores.shape and bool((ours - scores).abs().max() <= tolerance)


def shapes_of(state: dict[str, Any]) -> dict[str, tuple[int, ...]]:
    return {name: tuple(getattr(value, "shape", ())) for name, value in state.items()}


def batch_norms(network: nn.Module) -> list[_BatchNorm]:
    return [layer for layer in network.modules() if isinstance(layer, _BatchNorm)]


@torch.no_grad()
def settle_batch_norm(network: nn.Module, batches: Iterable[Tensor]) -> None:
    """Measure its statistics afresh. Those kept during training trail behind the weights."""
    layers = batch_norms(network)
    if not layers:
        return
    network.eval()  # dropout is off, as it will be in the test
    momenta = [layer.momentum for layer in layers]
    for layer in layers:
        layer.train().reset_running_stats()
        layer.momentum = None  # a plain average
    for batch in batches:
        network(batch)
    for layer, momentum in zip(layers, momenta, strict=True):
        layer.eval().momentum = momentum


def pixel_weights(network: nn.Module) -> NDArray[np.float32] | None:
    """A weight for each class and pixel, if the network is one linear layer on pixels."""
    matrices = [weights for weights in network.parameters() if weights.ndim > 1]
    if len(matrices) == 1 and matrices[0].shape[1:] == (PIXELS,):
        return matrices[0].detach().cpu().numpy()
    return None


def code_of(thing: Any) -> str:
    """The text of a class or a function, if Python still has it."""
    if isinstance(thing, partial):
        return code_of(thing.func)
    with suppress(OSError, TypeError, SyntaxError):
        return inspect.getsource(thing)
    if isinstance(thing, type):  # in a notebook, only its methods know their cell
        methods = [code_of(value) for value in vars(thing).values() if inspect.isfunction(value)]
        if any(methods):
            return f"class {thing.__name__}({thing.__bases__[0].__name__}):\n" + "\n".join(methods)
    return ""
