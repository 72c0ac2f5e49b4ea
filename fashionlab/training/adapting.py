"""Build any network so that it turns rows into a score for each class."""

import copy
import inspect
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from fashionlab.arrays import PIXELS, SIDE
from fashionlab.errors import UserError
from fashionlab.models import MODELS

type ModelFactory = str | Callable[..., nn.Module]  # a key of MODELS, a class, or a function

# Arguments that are filled in: these always, and the two patterns if they have no default.
ALWAYS = ("inputs", "classes", "num_classes", "n_classes", "in_channels")
CLASSES = re.compile(r"((n|num)_?)?(classes|labels|outputs)|out(put)?_(dim|features|shape|size)")
INPUTS = re.compile(r"inputs|(n|num)_(features|inputs)|in(put)?_(channels|dim|features|size)")


class Adapter(nn.Module):
    """Wraps a network that takes images or another dtype, or that ends in softmax.

    Its state_dict is the network's own, so the saved weights load without it.
    """

    def __init__(self, network: nn.Module, shape: tuple[int, ...], softmax_in: set[bool]) -> None:
        super().__init__()
        self.network, self.shape = network, shape
        self.softmax_in = softmax_in  # the values of `training` at which it ends in softmax

    def forward(self, x: Tensor) -> Any:
        output = self.network(x.reshape(-1, *self.shape).to(next(self.parameters()).dtype))
        if not isinstance(output, Tensor):  # several outputs, which the loop may know how to use
            return output
        scores = output.float()
        # The logarithms of probabilities are scores whose softmax is those probabilities.
        return scores.clamp_min(1e-37).log() if self.network.training in self.softmax_in else scores

    def state_dict(self, *args: Any, **options: Any) -> Any:
        return self.network.state_dict(*args, **options)

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *_: Any) -> None:
        renamed = {f"{prefix}network.{key.removeprefix(prefix)}": state[key] for key in state}
        state.clear()
        state.update(renamed)

    def describe(self) -> str:
        text = f"The network is model.network, in an Adapter that gives it the shape {self.shape}."
        if self.softmax_in:
            text += " It ends in softmax, as the loss does too, so the Adapter takes the logarithm."
        return text


def name_of(factory: Any) -> str:
    if isinstance(factory, str):
        return MODELS[factory].title
    if isinstance(factory, partial):
        return name_of(factory.func)
    return str(getattr(factory, "__name__", type(factory).__name__)).strip("<>")


def build(factory: ModelFactory, inputs: int, classes: int) -> nn.Module:
    """A new network, wrapped in an Adapter only if it needs one."""
    if isinstance(factory, str):
        if factory not in MODELS:
            raise UserError(f"there is no built-in model {factory!r}, only {', '.join(MODELS)}.")
        return _call(MODELS[factory].build, inputs, classes)
    if isinstance(factory, nn.Module) or not callable(factory):
        raise UserError(
            f"the model is one {type(factory).__name__}, already made. "
            "Give the network's class, or a function that returns a new one."
        )
    network = _call(factory, inputs, classes)
    with torch.random.fork_rng(devices=[]):
        trial = _call(factory, inputs, classes)  # trying the first would move its batch norm
        if set(trial.modules()) & set(network.modules()):
            trial = copy.deepcopy(trial)
        shape = _input_shape(trial, inputs)
        softmax_in = _check_output(Adapter(trial, shape, set()), inputs, classes, name_of(factory))
    if shape == (inputs,) and not softmax_in and next(trial.parameters()).dtype == torch.float32:
        return network
    return Adapter(network, shape, softmax_in)


def spare(factory: ModelFactory, inputs: int, classes: int) -> nn.Module:
    """One that is built without using up the caller's random numbers."""
    with torch.random.fork_rng(devices=[]):
        return build(factory, inputs, classes)


def _call(factory: Callable[..., Any], inputs: int, classes: int) -> nn.Module:
    given = factory.keywords if isinstance(factory, partial) else {}
    arguments = {}
    for name, each in inspect.signature(factory).parameters.items():
        is_variadic = each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        if is_variadic or name in given or (each.default is not each.empty and name not in ALWAYS):
            continue
        if CLASSES.fullmatch(name):
            arguments[name] = classes
        elif INPUTS.fullmatch(name):
            arguments[name] = 1 if name.endswith("channels") else inputs
        else:
            raise UserError(
                f"{name_of(factory)} needs {name}. Give it a default, or a value "
                f'as in --model "FILE.py:{name_of(factory)}({name}=1)".'
            )
    network = factory(**arguments)
    if not isinstance(network, nn.Module) or next(network.parameters(), None) is None:
        raise UserError(f"{name_of(factory)} does not give an nn.Module with weights to learn.")
    return network


def _input_shape(network: nn.Module, inputs: int) -> tuple[int, ...]:
    """The first that it accepts. If none, the error for the likeliest keeps its traceback."""
    shapes = [(inputs,), (1, SIDE, SIDE), (SIDE, SIDE)] if inputs == PIXELS else [(inputs,)]
    weights, errors = next(network.parameters()), []
    for shape in shapes:
        try:
            network.eval()(torch.rand(5, *shape, dtype=weights.dtype, device=weights.device))
            return shape
        except Exception as error:
            error.add_note(f"It was given 5 inputs of shape {shape}. It must take one of {shapes}.")
            errors.append(error)
    takes_images = inputs == PIXELS and any(isinstance(m, nn.Conv2d) for m in network.modules())
    raise errors[takes_images]


def _check_output(trial: Adapter, inputs: int, classes: int, name: str) -> set[bool]:
    """Returns the values of `training` at which it ends in softmax."""
    softmax_in, device = set(), next(trial.parameters()).device
    for training, count in ((False, 1), (False, 5), (True, 5)):
        scores = trial.train(training)(torch.rand(count, inputs, device=device))
        found = tuple(scores.shape) if isinstance(scores, Tensor) else f"a {type(scores).__name__}"
        if found != (count, classes):
            if training:
                continue
            raise UserError(
                f"{name} returns {found} for {count} row(s). Expected an output of "
                f"shape ({count}, {classes}): a score for each of the {classes} classes."
            )
        slack = 4 * torch.finfo(next(trial.parameters()).dtype).eps + 1e-5
        if count > 1 and scores.min() >= 0 and (scores.sum(dim=1) - 1).abs().max() < slack:
            softmax_in.add(training)
    return softmax_in
