"""CDTD (Mueller et al., 2025): Gaussian diffusion of numbers and of category embeddings."""

import math
from dataclasses import replace
from itertools import pairwise
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.registry.options import Option
from bench.toolkit.neural import table_diffusion as shared
from bench.toolkit.neural.base import Rows, decay_option
from bench.toolkit.neural.diffusion import (
    Hook,
    Strides,
    preconditioning,
    stratified_uniform,
    unguided,
)
from bench.toolkit.neural.encoders import Blocks
from bench.toolkit.neural.layers import Sinusoids, TimeMlp
from bench.toolkit.neural.tokens import BlockDiagonal, FeatureVectors
from bench.toolkit.neural.training import Plan

SIGMA_MAX_NUMERICAL, SIGMA_MAX_CATEGORICAL = 80.0, 100.0
EMBEDDING_WIDTH = 16
TIME_MARGIN = 0.003
"""Nearer to 0 or 1, the network is told no finer time: it would have seen too few such rows."""
SCHEDULE_PATH = 60.0
"""Steps times learning rate, which is how far Adam can move a parameter, that a schedule gets."""


class Timewarp(nn.Module):
    """Noise schedules σ(u) = σ_max·sigmoid(m + logit(u)/v), fitted to the loss at each σ.

    Columns are numerical, then categorical. `pace` speeds the learning up for short fits.
    """

    membership: Tensor
    sigma_max: Tensor

    def __init__(
        self, numerical: int, categorical: int, sharing: str, low_noise_weight: float, pace: float
    ) -> None:
        super().__init__()
        kinds = torch.tensor([0] * numerical + [1] * categorical)
        curves = {"single": 0 * kinds, "bytype": kinds, "all": torch.arange(len(kinds))}[sharing]
        membership = (curves.unique()[:, None] == curves).float()
        self.register_buffer("membership", membership)
        self.register_buffer(
            "sigma_max", torch.tensor([SIGMA_MAX_NUMERICAL, SIGMA_MAX_CATEGORICAL])[kinds]
        )
        slope = 1.01
        start = [-math.log(low_noise_weight) / slope, slope - 1, 1.0]
        self.pace = pace
        self.raw = nn.Parameter(torch.tensor(start)[:, None].repeat(1, len(membership)) / pace)

    def curves(self) -> tuple[Tensor, Tensor, Tensor]:
        """(m, v, g) of each curve."""
        middle, slope, height = self.raw * self.pace
        # Early steps push the slope down, and a softplus would leave it no gradient to come back.
        return middle, 1 + slope.abs(), height.abs()

    def position(self, u: Tensor) -> Tensor:
        """logit(σ/σ_max) on each curve, (rows, curves)."""
        middle, slope, _ = self.curves()
        return (middle + u.logit()[:, None] / slope).detach()

    def sigma(self, u: Tensor) -> Tensor:
        return self.position(u).sigmoid() @ self.membership * self.sigma_max

    def density(self, u: Tensor) -> Tensor:
        """du / d(σ/σ_max) on each curve."""
        position, slope = self.position(u), self.curves()[1].detach()
        return slope * (u * (1 - u))[:, None] / (position.sigmoid() * (-position).sigmoid())

    def loss(self, u: Tensor, column_losses: Tensor) -> Tensor:
        middle, slope, height = self.curves()
        expected = height * (slope * (self.position(u) - middle)).sigmoid()
        observed = column_losses.detach() @ self.membership.T / self.membership.sum(1)
        return ((expected - observed).square() / (self.density(u) + 1e-7)).mean()

    def time_of(self, sigma: Tensor, columns: slice) -> Tensor:
        """The u at which columns of one type have the noise `sigma`: on average, in logits, if
        their curves differ."""
        middle, slope, _ = self.curves()
        shares = self.membership[:, columns].mean(1)
        position = (sigma / self.sigma_max[columns][0]).logit(1e-7)
        return (
            ((position - shares @ middle) / (shares @ (1 / slope))).sigmoid().clamp(1e-5, 1 - 1e-5)
        )


class Embeddings(FeatureVectors):
    def __init__(self, sizes: list[int]) -> None:
        super().__init__(sizes, EMBEDDING_WIDTH, 0.001)
        self.bias = nn.Parameter(torch.zeros(len(sizes), EMBEDDING_WIDTH))

    def table(self) -> BlockDiagonal:
        """Probabilities times this are each column's mean embedding. A level's has norm √width."""
        biases = self.block_diagonal(torch.ones_like(self.vectors[:, :1])).read(self.bias.T).T
        directions = functional.normalize(self.vectors + biases, eps=1e-20)
        return self.block_diagonal(directions * math.sqrt(EMBEDDING_WIDTH))


class Model(shared.TableModel):
    """A state is a row's numbers, then its embeddings."""

    log_shares: Tensor
    calibration: Tensor
    repeats: Tensor

    def __init__(
        self, data: Rows, sizes: list[int], timewarp: Timewarp, width: int, depth: int, steps: int
    ) -> None:
        super().__init__()
        self.numerical, self.timewarp, self.sampling_steps = data[0].shape[1], timewarp, steps
        self.levels, self.embeddings = Blocks(sizes), Embeddings(sizes)
        shares = shared.level_shares(self.levels, data[1])
        # The floor is for a column of one level, as tabcascade's groups can be.
        entropies = self.levels.total(-(shares * shares.log())[None])[0].clamp(min=1e-9)
        self.register_buffer("log_shares", shares.log())
        self.register_buffer("calibration", torch.cat([torch.ones(self.numerical), entropies]))
        widths = torch.tensor([1] * self.numerical + [EMBEDDING_WIDTH] * len(sizes))
        self.register_buffer("repeats", torch.arange(len(widths)).repeat_interleave(widths))
        outputs = self.numerical + self.levels.width
        self.network = TimeMlp(len(self.repeats), outputs, width, depth)
        self.log_weight = nn.Sequential(Sinusoids(16, highest=8, ratio=16), nn.Linear(16, 1))
        for parameter in self.log_weight.parameters():
            nn.init.zeros_(parameter)
        self.floats_per_row = max(width, len(self.repeats), outputs)

    def predict(
        self, state: Tensor, u: Tensor, sigma: Tensor, table: BlockDiagonal
    ) -> tuple[Tensor, Tensor]:
        """Clean numbers and the levels' logits. `sigma` is that of each entry of the state."""
        count = self.numerical
        c_in = (sigma.square() + 1).rsqrt()
        output = self.network(c_in * state, u.logit(TIME_MARGIN) / 8)
        c_skip, c_out, _ = preconditioning(sigma[:, :count], 1.0)
        numbers = c_skip * state[:, :count] + c_out * output[:, :count]
        # With Bayes' rule for a column on its own, the network learns only the dependence.
        evidence = table.read((state / (sigma.square() + 0.1))[:, count:])
        return numbers, output[:, count:] + self.log_shares + evidence

    def column_losses(self, numbers: Tensor, codes: Tensor, u: Tensor) -> tuple[Tensor, Tensor]:
        """Calibrated losses, (rows, columns), without and with the EDM weights of the numbers.
        At high noise the weighted loss is 1 in every column."""
        sigma = self.timewarp.sigma(u).index_select(1, self.repeats)
        table = self.embeddings.table()
        clean = torch.cat([numbers, table.embed(self.levels.one_hot(codes))], 1)
        found, logits = self.predict(clean + sigma * torch.randn_like(clean), u, sigma, table)
        errors, entropies = (found - numbers).square(), self.levels.cross_entropy(logits, codes)
        c_out = preconditioning(sigma[:, : self.numerical], 1.0)[1]
        plain = torch.cat([errors, entropies], 1)
        weighted = torch.cat([errors / (c_out.square() + 1e-7), entropies], 1)
        return plain / self.calibration, weighted / self.calibration

    def loss(self, numbers: Tensor, codes: Tensor) -> Tensor:
        u = stratified_uniform(numbers)
        plain, weighted = self.column_losses(numbers, codes, u)
        by_row, expected = weighted.mean(1), self.log_weight(u.log() / 4)[:, 0].exp()
        tracking = (expected - by_row.detach()).square().mean()
        return (by_row / expected.detach()).mean() + tracking + self.timewarp.loss(u, plain)

    def validation_loss(self, numbers: Tensor, codes: Tensor) -> Tensor:
        """Each type is scored on a fixed grid of its own σ, wherever its schedule has moved."""
        scores = torch.special.ndtri(stratified_uniform(numbers))
        total = numbers.new_zeros(())
        for columns, median in (slice(self.numerical), 1.0), (slice(self.numerical, None), 4.0):
            if len(self.calibration[columns]):
                u = self.timewarp.time_of(median * scores.exp(), columns)
                total += self.column_losses(numbers, codes, u)[1][:, columns].mean(0).sum()
        return total / len(self.calibration)

    def draw(self, rows: int, hook: Hook = unguided) -> Rows:
        # Finer at both ends, where σ changes fastest with u.
        even = torch.linspace(1, 0, self.sampling_steps + 1, device=self.device)
        times = (even * math.pi / 2).sin().square()
        sigmas = self.timewarp.sigma(times).index_select(1, self.repeats)[:, None]
        table, stride = self.embeddings.table(), Strides(1.0)
        state = sigmas[0] * torch.randn(rows, len(self.repeats), device=self.device)
        for u, (sigma, following) in zip(times[:-1, None], pairwise(sigmas), strict=True):
            numbers, logits = self.predict(state, u, sigma, table)
            denoised = torch.cat([numbers, table.embed(self.levels.softmax(logits))], 1)
            state = stride(state, denoised, sigma, following)
        return numbers, self.levels.argmax(self.predict(state, u, sigma, table)[1])


class Cdtd(shared.TableDiffusion):
    version = 3

    steps = shared.steps_option(paper=30_000, quick=220)
    batch_size = shared.batch_option(paper=4096)
    learning_rate = shared.rate_option(6e-3, paper=1e-3)
    weight_decay = decay_option(search=None)
    ema = shared.ema_option(paper=0.999)
    width = shared.width_option(paper=1024)
    depth = shared.depth_option(paper=5)
    timewarp = Option(
        "bytype",
        "One noise schedule in all, one for each type, or one for each column.",
        choices=("single", "bytype", "all"),
        search=("single", "bytype", "all"),
    )
    low_noise_weight = Option(
        1.0, "Odds of low noise at the start of training.", low=0.01, search=(1.0, 2.0, 3.0, 4.0)
    )
    sampling_steps = Option(
        50, "Steps in sampling.", quick=20, paper=200, low=1, search=(25, 50, 100, 200)
    )

    base_steps = 350
    max_norm = None
    scores_samples = True
    check_options: ClassVar[dict[str, Any]] = {"steps": 20, "width": 32, "sampling_steps": 10}

    def plan(self) -> Plan:
        """No early stopping: as one type's schedule moves, so does the other type's loss."""
        return replace(super().plan(), keep_best=False)

    def build(self, data: Rows, width: int, depth: int) -> shared.TableModel:
        return self.diffusion(data, self.encoder.sizes, width, depth)

    def diffusion(self, data: Rows, sizes: list[int], width: int, depth: int) -> Model:
        path = self.plan().steps * self.learning_rate
        pace = 1.0 if self.preset == "paper" else min(1 + SCHEDULE_PATH / (path + 1e-9), 100.0)
        warp = Timewarp(data[0].shape[1], len(sizes), self.timewarp, self.low_noise_weight, pace)
        return Model(data, sizes, warp, width, depth, self.sampling_steps)
