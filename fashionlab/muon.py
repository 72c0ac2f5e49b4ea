"""Muon (Keller Jordan and others, 2024) for a network's hidden layers, with Adam for the rest.

torch.optim.Muon takes only matrices, and works in bfloat16, which many processors lack.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn, optim

MOMENTUM = 0.9
ADAM_SHARE = 0.1  # of the learning rate


def orthogonalise(matrix: Tensor) -> Tensor:
    """Newton-Schulz steps that bring each singular value near 1, so rare directions learn too."""
    x: Tensor = matrix / (matrix.norm() + 1e-7)
    for _ in range(4):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


class Muon(optim.Optimizer):
    def __init__(self, parameters: Iterable[nn.Parameter], lr: float, weight_decay: float) -> None:
        parameters = list(parameters)
        matrices = [weights for weights in parameters if weights.ndim > 1]
        # The first and the last layer do better with Adam, unless there is no other.
        hidden = matrices[1:-1] or matrices[:1]
        others = [weights for weights in parameters if not any(weights is h for h in hidden)]
        super().__init__(hidden, {"lr": lr, "weight_decay": weight_decay, "momentum": MOMENTUM})
        self.adam = optim.Adam([{"params": others}], lr * ADAM_SHARE, fused=True)
        self.add_param_group(self.adam.param_groups[0])

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        # Adam works on this optimizer's group and state, so schedulers and checkpoints reach them.
        self.adam.param_groups, self.adam.state = self.param_groups[1:], self.state
        self.adam.step()
        group = self.param_groups[0]
        for weights in group["params"]:
            if weights.grad is None:  # frozen, or unused
                continue
            velocity = self.state[weights].setdefault("velocity", torch.zeros_like(weights))
            velocity.mul_(group["momentum"]).add_(weights.grad)
            nesterov = weights.grad.add(velocity, alpha=group["momentum"])
            direction = orthogonalise(nesterov.flatten(1))
            weights.mul_(1 - group["lr"] * group["weight_decay"])
            weights.sub_(group["lr"] * direction.view(weights.shape))
