"""Read a .pth as people save it, and fit it into a network."""

import io
import pickle
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from fashionlab.errors import UserError, reported_as
from fashionlab.text import some
from fashionlab.training.networks import are_equal

OLDEST_FORMAT = pickle.dumps(torch.serialization.MAGIC_NUMBER, protocol=2)

type State = dict[str, Tensor]


def read(path: Path) -> list[State]:
    """The state_dicts in a file: itself, or those inside a checkpoint."""
    content = io.BytesIO(path.read_bytes())

    def fault(error: Exception) -> str:
        refused = re.search(r"GLOBAL ([\w.]+)", str(error))
        if isinstance(error, pickle.UnpicklingError) and refused:
            return (
                f"{path} is not the plain state_dict of a model: it holds a {refused[1]}, and "
                "opening that could run code. Save it again: torch.save(model.state_dict(), ...)."
            )
        if content.getvalue().startswith(OLDEST_FORMAT):
            return (
                f"{path} is in torch's oldest format, which torch cannot open without the risk of "
                "running code. If you trust the file, save it again: "
                "torch.save(torch.load(FILE, weights_only=False), NEW_FILE)."
            )
        return f"{path} is damaged, or was not written by torch.save."

    with reported_as(fault):
        # The file is a zip. torch.load skips its checksums, and would load a flipped bit.
        if zipfile.is_zipfile(content) and zipfile.ZipFile(content).testzip():
            raise zipfile.BadZipFile
        content.seek(0)
        # weights_only reads tensors and plain containers, and runs no code from the file.
        found = torch.load(content, "cpu", weights_only=True)
    states = list(_states_in(found))
    if not states:
        raise UserError(f"{path} holds a {type(found).__name__} with no state_dict in it.")
    return states


def _states_in(found: Any) -> Iterator[State]:
    if isinstance(found, dict) and found:
        plain = {k: v for k, v in found.items() if not str(k).endswith("_extra_state")}
        if all(isinstance(k, str) and isinstance(v, Tensor) for k, v in plain.items()):
            yield found
        for value in found.values():
            yield from _states_in(value)


def load_into(network: nn.Module, states: list[State]) -> bool:
    """Load the first that has this network's weights, under whatever prefix. False if none has."""
    names = list(network.state_dict())
    short = list(_unprefixed(network.state_dict()))
    for state in map(_unprefixed, states):
        if state.keys() == set(short):
            with suppress(RuntimeError):  # the shapes differ
                network.load_state_dict({a: state[b] for a, b in zip(names, short, strict=True)})
                return True
    return False


def differ(path: Path, state: State) -> bool:
    """Whether a file holds this network's layers, with other values."""
    with suppress(UserError):  # it need not be a state_dict
        alike = [saved for saved in read(path) if saved.keys() >= state.keys()]
        return bool(alike) and not any(are_equal(saved, state) for saved in alike)
    return False


def _unprefixed(state: State) -> State:
    """Without what torch.compile, AveragedModel or DataParallel adds, or any other common start."""
    state = {k.replace("_orig_mod.", ""): v for k, v in state.items() if k != "n_averaged"}
    while len({name.partition(".")[0] for name in state}) == 1 and all("." in n for n in state):
        state = {name.partition(".")[2]: value for name, value in state.items()}
    return state


def contents(state: State) -> str:
    return some([f"{k} {tuple(v.shape)}" for k, v in state.items() if isinstance(v, Tensor)], 4)
