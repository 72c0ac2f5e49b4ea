"""Build any network, as people write them, so that it turns rows into a score for each class.

Hooks do the adapting, so that the network keeps its class and the names of its weights.
"""

import inspect
import re
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import torch
from torch import Tensor, nn

from fashionlab.arrays import PIXELS, SIDE
from fashionlab.errors import UserError, explain, is_out_of_memory
from fashionlab.models import MODELS

type ModelFactory = (
    str | Callable[..., nn.Module]
)  # a key of MODELS, a class, or a function that builds one

# What people call the arguments that we can fill in.
CLASSES = re.compile(r"((n|num)_?)?(classes|labels|outputs)|out(put)?_(dim|features|shape|size)")
INPUTS = re.compile(r"inputs|(n|num)_(features|inputs)|in(put)?_(channels|dim|features|shape|size)")


@dataclass(frozen=True)
class Blueprint:
    make: Callable[[], nn.Module]
    shape: tuple[int, ...] = ()  # of one picture, if it does not take rows
    softmax_modes: tuple[bool, ...] = ()  # the values of `training` at which it ends in softmax

    def build(self) -> nn.Module:
        network = self.make()
        if not isinstance(network, nn.Module) or next(network.parameters(), None) is None:
            raise UserError(
                f"{name_of(self.make)} does not give an nn.Module with weights to learn."
            )
        if self.shape or self.softmax_modes or next(network.parameters()).dtype != torch.float32:
            network.register_forward_pre_hook(partial(_fit_input, self.shape))
            network.register_forward_hook(partial(_fit_output, self.softmax_modes))
        return network

    def spare(self) -> nn.Module:
        """One that is built without using up the caller's random numbers."""
        with torch.random.fork_rng(devices=[]):
            return self.build()


def are_probabilities(scores: Tensor) -> bool:
    slack = 1e-5 if (scores != scores.bfloat16()).any() else 0.01
    return bool(scores.min() >= 0 and (scores.sum(dim=1) - 1).abs().max() < slack)


def undo_softmax(network: nn.Module) -> None:
    """For one that the loop built by itself, and so has trained as it was written."""
    network.register_forward_hook(partial(_fit_output, (False,)))
    print(
        f"{type(network).__name__} ends in softmax, which the test would apply again, so its "
        "logarithm is tested. If the loss applies softmax too, take it out of the network."
    )


def _fit_input(shape: tuple[int, ...], network: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    X = inputs[0].to(next(network.parameters()).dtype)
    return X.reshape(-1, *shape) if shape else X


def _fit_output(softmax_modes: tuple[bool, ...], network: nn.Module, _: Any, output: Any) -> Any:
    if not isinstance(output, Tensor):
        return output
    # The logarithms of probabilities are scores whose softmax is those probabilities.
    scores = output.float()
    return scores.clamp_min(1e-37).log() if network.training in softmax_modes else scores


def name_of(factory: Any) -> str:
    if isinstance(factory, str):
        return MODELS[factory].title
    if isinstance(factory, partial):
        return name_of(factory.func)
    return str(getattr(factory, "__name__", type(factory).__name__)).strip("<>")


def blueprint(factory: ModelFactory, inputs: int, classes: int) -> Blueprint:
    """The first way of calling it and feeding it that gives a score for each class."""
    if isinstance(factory, str):
        if factory not in MODELS:
            raise UserError(f"there is no built-in model {factory!r}, only {', '.join(MODELS)}.")
        return Blueprint(next(_calls(MODELS[factory].build, inputs, classes)))
    if isinstance(factory, nn.Module) or not callable(factory):
        raise UserError(
            f"the model is one {type(factory).__name__}, already made. "
            "Give the network's class, or a function that returns a new one."
        )
    shapes = [(), (1, SIDE, SIDE), (SIDE, SIDE)] if inputs == PIXELS else [()]
    failures = []
    for make, shape in product(_calls(factory, inputs, classes), shapes):
        plan, passed = Blueprint(make, shape), list[nn.Module]()
        try:
            with torch.random.fork_rng(devices=[]):
                return replace(plan, softmax_modes=_tried(plan, inputs, classes, passed))
        except Exception as error:
            if is_out_of_memory(error):
                raise
            failures.append((len(passed), error))

    # The way that got furthest is the one that was meant.
    layers, failure = max(failures, key=lambda each: each[0])
    *_, (frame, _) = traceback.walk_tb(failure.__traceback__)
    module, function = frame.f_globals["__name__"], frame.f_code.co_name
    if not layers and module.startswith("torch.") and function.endswith("forward"):
        forms = f"(N, {inputs}){' or (N, 1, 28, 28)' if inputs == PIXELS else ''}"
        raise UserError(
            f"the first layer of {name_of(factory)} must take {forms}: {explain(failure)}"
        )
    raise failure  # most likely a slip in their code, for which its traceback is the best help


def _calls(factory: Callable[..., Any], inputs: int, classes: int) -> Iterator[partial[Any]]:
    """Ways to fill in its arguments. Its own defaults go first: a name may mean something else."""
    parameters = inspect.signature(factory).parameters
    needed = {
        name
        for name, each in parameters.items()
        if each.default is each.empty and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    }
    outs, ins = (set(filter(names.fullmatch, parameters)) for names in (CLASSES, INPUTS))
    if unknown := sorted(needed - outs - ins):
        raise UserError(
            f"{name_of(factory)} needs {' and '.join(unknown)}. Give each a default, or a value "
            f'as in --model "FILE.py:{name_of(factory)}({unknown[0]}=10)".'
        )
    tried = []
    for also, size in product((set(), outs, outs | ins), (inputs, 1, SIDE, (1, SIDE, SIDE))):
        names = parameters.keys() & {"inputs", "classes", *needed, *also}
        arguments = {name: classes if name in outs else size for name in names}
        if arguments not in tried and arguments.get("inputs", inputs) == inputs:
            tried.append(arguments)
            yield partial(factory, **arguments)


def _tried(plan: Blueprint, inputs: int, classes: int, passed: list[nn.Module]) -> tuple[bool, ...]:
    """The modes in which it ends in softmax. `passed` collects each layer that works."""
    network, modes = plan.build(), set()
    for layer in network.modules():
        if layer is network or next(layer.parameters(recurse=False), None) is not None:
            layer.register_forward_hook(lambda module, *_: passed.append(module))
    device = next(network.parameters()).device
    for training, count in ((False, 5), (False, 1), (True, 5)):  # one alone, as `predict` gives it
        network.train(training)
        scores = network(torch.rand(count, inputs, device=device))
        found = tuple(scores.shape) if isinstance(scores, Tensor) else f"a {type(scores).__name__}"
        # In training, the loop may know what to do with a second output.
        if found != (count, classes) and not training:
            raise UserError(
                f"{name_of(plan.make)} returns {found} for {count} row(s). Expected an output of "
                f"shape ({count}, {classes}): a score for each of the {classes} classes."
            )
        if found == (5, classes) and are_probabilities(scores):
            modes.add(training)
    return tuple(modes)
