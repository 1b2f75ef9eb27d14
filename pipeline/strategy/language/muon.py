"""Muon (Jordan et al., 2024), which trains the small transformer in about half of Adam's steps."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

MOMENTUM = 0.9
ROUNDS = 5
QUINTIC = (3.4445, -4.775, 2.0315)  # a polynomial that, repeated, takes singular values to about 1


class Muon(torch.optim.Optimizer):
    """Steps each matrix along its orthogonalised momentum, scaled to the size of Adam's step.

    `torch.optim.Muon` computes in bfloat16, which triples the cost of a step on processors without it.
    """

    def __init__(self, matrices: Iterable[nn.Parameter], lr: float) -> None:
        super().__init__(matrices, {"lr": lr})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for matrix in group["params"]:
                momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix))
                direction = matrix.grad.lerp(momentum.lerp_(matrix.grad, 1 - MOMENTUM), MOMENTUM)
                matrix.sub_(_orthogonalised(direction), alpha=group["lr"] * 0.2 * max(matrix.shape) ** 0.5)


def _orthogonalised(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    linear, cubic, quintic = QUINTIC
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(ROUNDS):
        gram = matrix @ matrix.T
        matrix = linear * matrix + (cubic * gram + quintic * gram @ gram) @ matrix
    return matrix
