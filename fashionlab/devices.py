"""Choose where to compute."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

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
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


@contextmanager
def _set(settings: object, name: str, value: object) -> Iterator[None]:
    before = getattr(settings, name)
    setattr(settings, name, value)
    try:
        yield
    finally:
        setattr(settings, name, before)


def deterministic() -> AbstractContextManager[None]:
    """Have a GPU use only convolutions that give one result for one seed."""
    return _set(torch.backends.cudnn, "deterministic", True)


def full_precision() -> AbstractContextManager[None]:
    """By default a GPU's convolutions round to 10 bits (TF32), which no CPU could repeat."""
    return _set(torch.backends.cudnn.conv, "fp32_precision", "ieee")  # type: ignore[attr-defined]


@contextmanager
def threads(count: int) -> Iterator[None]:
    """How many cores each of PyTorch's operations may use, for a while."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
