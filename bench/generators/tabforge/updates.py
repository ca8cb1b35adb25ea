"""Muon steps for the shared training loop."""

from collections.abc import Sequence

import torch
from torch import Tensor

from bench.generators.embedded.muon import Muon, descend
from bench.generators.embedded.stages import Replayer
from bench.generators.neural.training import Loss, Update


class ReplayedUpdate(Update):
    """An `Update` by `optimiser`, which on CUDA runs as one graph over a fixed batch buffer."""

    def __init__(self, optimiser: Muon, loss: Loss, learning_rate: float, device: str) -> None:
        rate, last = torch.zeros((), device=device), torch.zeros((), device=device)
        batch: list[Tensor] = []

        # No method, which would tie the graph and its memory into a reference cycle.
        def take_step() -> None:
            last.copy_(descend(loss(*batch), [optimiser], rate))

        self._take_step, self._replayer = take_step, Replayer(device)
        self._rate, self._peak, self._batch, self._last = rate, learning_rate, batch, last

    def step(self, batch: Sequence[Tensor], rate_factor: float = 1.0) -> Tensor:
        if not self._batch:
            self._batch.extend(torch.empty_like(it) for it in batch)
        for buffer, values in zip(self._batch, batch, strict=True):
            buffer.copy_(values)
        self._rate.fill_(self._peak * rate_factor)
        self._replayer.run(self._take_step)
        return self._last
