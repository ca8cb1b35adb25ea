"""Muon (Jordan et al., 2024): momentum steps whose singular values are all moved towards one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from bench.toolkit.neural.training import Loss, Update

# Of the quintic Newton-Schulz iteration, as published with Muon.
_A, _B, _C = 3.4445, -4.7750, 2.0315
MOMENTUM = 0.9


def orthogonalised(matrices: Tensor) -> Tensor:
    """Roughly U Vᵀ of each matrix's singular value decomposition."""
    if matrices.shape[-2] > matrices.shape[-1]:
        return orthogonalised(matrices.mT).mT
    x = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-12)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=_B, alpha=_C), x, beta=_A)
    return x


def matrices_of(module: nn.Module) -> list[Tensor]:
    return [weight for weight in module.parameters() if weight.dim() == 2]


class Muon:
    """Muon for `matrices`, and AdamW at the same rate for the rest of `parameters`.

    Small transformers need several times fewer steps this way. `torch.optim.Muon` takes about
    twice the CPU time for a step on these networks: it orthogonalises one matrix at a time, where
    this stacks all those of one shape.
    """

    def __init__(
        self,
        parameters: Iterable[Tensor],
        matrices: Sequence[Tensor] = (),
        decay: float = 0.0,
        rate_factor: float = 1.0,
    ) -> None:
        by_shape = defaultdict(list)
        for matrix in matrices:
            by_shape[matrix.shape].append(matrix)
        self._groups, self._decay = list(by_shape.values()), decay
        self._rate_factor = rate_factor
        taken = {id(matrix) for matrix in matrices}
        self._others = [other for other in parameters if other.numel() and id(other) not in taken]
        self.parameters = [matrix for group in self._groups for matrix in group] + self._others
        self._momenta = [group[0].new_zeros(len(group), *group[0].shape) for group in self._groups]
        self._means = [torch.zeros_like(weight) for weight in self._others]
        self._squares = [torch.zeros_like(weight) for weight in self._others]
        self._counts = [weight.new_zeros(()) for weight in self._others]

    def state(self) -> list[Tensor]:
        return [*self.parameters, *self._momenta, *self._means, *self._squares, *self._counts]

    @torch.no_grad()
    def apply(self, gradients: Iterator[Tensor], rate: float) -> None:
        """Take one gradient for each of `parameters` from `gradients`, and step."""
        rate = rate * self._rate_factor
        for group, momentum in zip(self._groups, self._momenta, strict=True):
            gradient = torch.stack([next(gradients) for _ in group])
            momentum.lerp_(gradient, 1 - MOMENTUM)
            # The factor gives a step the typical size of AdamW's, so that one rate serves both.
            size = 0.2 * max(gradient.shape[1:]) ** 0.5
            change = size * orthogonalised(gradient.lerp(momentum, MOMENTUM))
            change = rate * (change + self._decay * torch.stack(group))
            torch._foreach_sub_(group, change.contiguous().unbind())
        adamw(
            self._others,
            [next(gradients).contiguous() for _ in self._others],
            self._means,
            self._squares,
            [],
            self._counts,
            fused=True,
            amsgrad=False,
            beta1=MOMENTUM,
            beta2=0.98,
            lr=rate,
            weight_decay=0.0,
            eps=1e-8,
            maximize=False,
        )


def descend(loss: Tensor, optimisers: Sequence[Muon], rate: float) -> Tensor:
    """One step of each of `optimisers` on `loss`."""
    wanted = [weight for optimiser in optimisers for weight in optimiser.parameters]
    gradients = iter(torch.autograd.grad(loss, wanted, materialize_grads=True))
    for optimiser in optimisers:
        optimiser.apply(gradients, rate)
    return loss.detach()


class MuonUpdate(Update):
    """For the shared training loop."""

    def __init__(
        self, optimiser: Muon, loss: Loss, learning_rate: float, floats_per_row: int = 1
    ) -> None:
        super().__init__(optimiser.parameters, loss, learning_rate, floats_per_row=floats_per_row)
        self._optimiser = optimiser

    def step(self, batch: Sequence[Tensor], rate_factor: float = 1.0) -> Tensor:
        loss, gradients = self.gradients(batch)
        self._optimiser.apply(iter(gradients), self._learning_rate * rate_factor)
        return loss
