"""Questions about a network. None of them changes it."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from fashionlab.arrays import PIXELS
from fashionlab.models import score

type State = dict[str, Any]


def is_finite(network: nn.Module) -> bool:
    """A buffer may hold -inf on purpose, as a mask does, but never NaN."""
    learned = all(weights.isfinite().all() for weights in network.parameters())
    return learned and not any(values.isnan().any() for values in network.buffers())


def reproduces(network: nn.Module, X: Tensor, scores: Tensor) -> bool:
    """Whether it gives these scores, but for the rounding in which processors and GPUs differ."""
    ours = score(network, X)
    rounding = max(0.003, 4 * torch.finfo(next(network.parameters()).dtype).eps)
    tolerance = rounding * float(scores.abs().max()) + 1e-5
    return ours.shape == scores.shape and bool((ours - scores).abs().max() <= tolerance)


def tensors_of(state: State) -> State:
    """A copy of a state_dict's tensors, on the CPU."""
    return {k: v.to("cpu", copy=True) for k, v in state.items() if isinstance(v, Tensor)}


def are_equal(state: State, other: State) -> bool:
    ours, theirs = tensors_of(state), tensors_of(other)
    return ours.keys() == theirs.keys() and all(ours[name].equal(theirs[name]) for name in ours)


def only_matrix(network: nn.Module) -> Tensor | None:
    """Its weights, if it is a single linear layer."""
    matrices = [weights for weights in network.parameters() if weights.ndim > 1]
    return matrices[0] if len(matrices) == 1 else None


def pixel_weights(network: nn.Module, classes: int) -> NDArray[np.float32] | None:
    """A weight for each class and pixel, if the network is one linear layer on pixels."""
    matrix = only_matrix(network)
    if matrix is None or matrix.shape != (classes, PIXELS):
        return None
    return matrix.detach().float().cpu().numpy()
