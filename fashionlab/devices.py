"""Choose where to compute."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from fashionlab.errors import UserError, explain, note


def pick(name: str) -> torch.device:
    """`name` is cpu, cuda, mps, or auto: CUDA if it works, else the CPU."""
    wanted = name
    if name == "auto":
        wanted = "cuda" if torch.cuda.is_available() else "cpu"
    elif not torch.get_device_module(name).is_available():
        raise UserError(f"PyTorch finds no {name} device on this machine. Use --device cpu.")
    try:
        # A GPU older than this build of PyTorch is "available", and fails at its first sum.
        torch.ones(2, device=wanted).sum().item()
    except RuntimeError as error:
        cause = f"PyTorch cannot use this {wanted} device ({explain(error)})."
        if name != "auto":
            raise UserError(f"{cause} Use --device cpu.") from error
        note(f"{cause} Using the CPU.")
        wanted = "cpu"
    return torch.device(wanted)


def has_bfloat16(device: torch.device) -> bool:
    """Whether this is a processor with instructions for 16-bit numbers. Others gain nothing."""
    # The public torch.cpu.get_capabilities is missing from the oldest torch that we allow.
    asks = getattr(torch.cpu, "_is_avx512_bf16_supported", None)
    return device.type == "cpu" and asks is not None and asks()


@contextmanager
def cudnn(**flags: bool) -> Iterator[None]:
    """How a GPU computes convolutions, for a while. PyTorch's own `flags` resets all the others."""
    before = {name: getattr(torch.backends.cudnn, name) for name in flags}
    try:
        for name, value in flags.items():
            setattr(torch.backends.cudnn, name, value)
        yield
    finally:
        for name, value in before.items():
            setattr(torch.backends.cudnn, name, value)


@contextmanager
def threads(count: int) -> Iterator[None]:
    """How many cores each of PyTorch's operations may use, for a while."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
