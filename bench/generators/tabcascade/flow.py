"""The flow that carries each number from its group's Gaussian to its value."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.generators.tabcascade.groups import Groups
from bench.toolkit.neural.diffusion import stratified_uniform
from bench.toolkit.neural.encoders import Blocks
from bench.toolkit.neural.layers import TimeMlp, mlp
from bench.toolkit.neural.table_diffusion import column_mean
from bench.toolkit.neural.tokens import Tokeniser

EMBEDDING_WIDTH, SCHEDULE_WIDTH = 8, 16


def schedule(time: Tensor, a: Tensor, b: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
    """γ(t) and γ′(t), where γ′ is proportional to (at² + bt + c)² and γ rises from 0 to 1."""
    factors = (a * a / 5, a * b / 2, (b * b + 2 * a * c) / 3, b * c, c * c)
    integral, whole = torch.zeros_like(a), torch.zeros_like(a)
    for factor in factors:
        integral, whole = (integral + factor) * time, whole + factor
    return integral / whole, ((a * time + b) * time + c).square() / whole


class Flow(nn.Module):
    """A coarse row holds the numbers' groups, then the levels."""

    def __init__(self, groups: Groups, sizes: list[int], width: int, depth: int) -> None:
        super().__init__()
        self.groups, self.numerical, self.blocks = groups, len(groups.sizes), Blocks(sizes)
        self.embeddings, flat = Tokeniser(sizes, EMBEDDING_WIDTH), len(sizes) * EMBEDDING_WIDTH
        self.condition = nn.Linear(flat, width)
        self.coefficients = mlp([flat, SCHEDULE_WIDTH, 3 * self.numerical])
        for parameter in self.coefficients[-1].parameters():
            nn.init.zeros_(parameter)
        self.network = TimeMlp(2 * self.numerical, self.numerical, width, depth)

    def read(self, coarse: Tensor) -> tuple[Tensor, Tensor, Tensor, tuple[Tensor, Tensor, Tensor]]:
        """The groups' means and spreads, the network's condition, and the schedules' a, b, c."""
        embedded = self.embeddings(self.blocks.one_hot(coarse)).flatten(1)
        a, b, c = self.coefficients(embedded).chunk(3, 1)
        mean, spread = self.groups.gaussians(coarse[:, : self.numerical])
        return mean, spread, self.condition(embedded), (a, b, 1e-3 + functional.softplus(c))

    def direction(
        self, state: Tensor, time: Tensor, mean: Tensor, spread: Tensor, condition: Tensor
    ) -> Tensor:
        """The network works in each group's own units, so a spike stays where it is."""
        within = (state - mean) / spread.clamp(min=1e-6)
        return spread * self.network(torch.cat([state, within], 1), time, condition)

    def loss(self, numbers: Tensor, coarse: Tensor) -> Tensor:
        mean, spread, condition, coefficients = self.read(coarse)
        start = mean + spread * torch.randn_like(mean)
        stride, time = (numbers - start) * (spread > 0), stratified_uniform(numbers)
        progress, speed = schedule(time[:, None], *coefficients)
        found = self.direction(start + progress * stride, time, mean, spread, condition)
        return column_mean((speed * (stride - found)).square())

    def refine(self, coarse: Tensor, steps: int) -> Tensor:
        mean, spread, condition, coefficients = self.read(coarse)
        state = mean + spread * torch.randn_like(mean)
        times, done = torch.linspace(0, 1, steps + 1, device=state.device), torch.zeros_like(state)
        for time, following in pairwise(times[:, None]):
            progress = schedule(following, *coefficients)[0]
            direction = self.direction(state, time, mean, spread, condition)
            state, done = state + (progress - done) * direction, progress
        return state
