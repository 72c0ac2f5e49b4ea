"""What is done to any network around its training."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from fashionlab.arrays import PIXELS
from fashionlab.models import score


def lay_out_for(network: nn.Module, device: torch.device) -> nn.Module:
    if device.type == "mps":  # there, batch norm on channels-last input crashes or learns wrongly
        network.to(memory_format=torch.contiguous_format)
    return network


def train_in_bfloat16(network: nn.Module) -> None:
    """Its sums use 16-bit numbers while it trains. Its weights and its scores stay float32."""
    autocast = torch.autocast("cpu", torch.bfloat16)

    def enter(module: nn.Module, _: Any) -> None:
        if module.training:
            autocast.__enter__()

    def leave(module: nn.Module, _: Any, scores: Any) -> Any:
        if module.training:
            autocast.__exit__(None, None, None)
        return scores.float() if isinstance(scores, Tensor) else scores

    network.register_forward_pre_hook(enter)
    network.register_forward_hook(leave, always_call=True)


def is_finite(network: nn.Module) -> bool:
    """A buffer may hold -inf on purpose, as a mask does, but never NaN."""
    learned = all(weights.isfinite().all() for weights in network.parameters())
    return learned and not any(values.isnan().any() for values in network.buffers())


def gives(network: nn.Module, X: Tensor, scores: Tensor) -> bool:
    """Whether it answers so, but for the rounding in which processors and GPUs differ."""
    ours = score(network, X.clone())
    rounding = max(0.003, 4 * torch.finfo(next(network.parameters()).dtype).eps)
    tolerance = rounding * float(scores.abs().max()) + 1e-5
    return ours.shape == scores.shape and bool((ours - scores).abs().max() <= tolerance)


def shapes_of(state: dict[str, Any]) -> dict[str, tuple[int, ...]]:
    return {name: tuple(getattr(value, "shape", ())) for name, value in state.items()}


def batch_norms(network: nn.Module) -> list[_BatchNorm]:
    """Those that are learning their statistics. A frozen one is not."""
    layers = [layer for layer in network.modules() if isinstance(layer, _BatchNorm)]
    return [layer for layer in layers if layer.training and layer.momentum != 0]


@torch.no_grad()
def settle_batch_norm(network: nn.Module, X: Tensor) -> None:
    """Measure its statistics afresh. Those kept during training trail behind the weights."""
    layers = batch_norms(network)
    network.eval()  # dropout is off, as it will be in the test
    momenta = [layer.momentum for layer in layers]
    for layer in layers:
        layer.train().reset_running_stats()
        layer.momentum = None  # a plain average
    for batch in X.tensor_split(max(len(X) // 256, 1)) if layers else []:
        network(batch)
    for layer, momentum in zip(layers, momenta, strict=True):
        layer.eval().momentum = momentum


def only_matrix(network: nn.Module) -> Tensor | None:
    matrices = [weights for weights in network.parameters() if weights.ndim > 1]
    return matrices[0] if len(matrices) == 1 else None


def pixel_weights(network: nn.Module, classes: int) -> NDArray[np.float32] | None:
    """A weight for each class and pixel, if the network is one linear layer on pixels."""
    matrix = only_matrix(network)
    if matrix is None or matrix.shape != (classes, PIXELS):
        return None
    return matrix.detach().float().cpu().numpy()
