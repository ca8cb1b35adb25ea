"""EDM diffusion (Karras et al., 2022) on tensors of shape (rows, ...), and sampling in batches."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import torch
from torch import Tensor, nn

from bench.toolkit.neural.training import flushed_denormals, rows_at_once, seeded

SIGMA_MIN, SIGMA_MAX, RHO = 0.002, 80.0, 7.0
LOG_SIGMA = (-1.2, 1.2)
ANGLE_POWER = 1.6

Denoise = Callable[[Tensor], Tensor]
"""From noisy values to the estimate of the clean ones, at a noise level that is already fixed."""
Hook = Callable[[Denoise, Tensor, int, int], Tensor]
"""`hook(denoise, noisy, step, steps)` stands in for `denoise(noisy)` at each evaluation of step
1 to `steps`. Gradients are off, but the hook may turn them on and differentiate `denoise`."""


def unguided(denoise: Denoise, noisy: Tensor, step: int, steps: int) -> Tensor:
    return denoise(noisy)


def preconditioning(sigma: Tensor, scale: Tensor | float) -> tuple[Tensor, Tensor, Tensor]:
    """(c_skip, c_out, c_in) for data of standard deviation `scale`. The loss weight is 1/c_out²."""
    c_in = (sigma.square() + scale**2).rsqrt()
    return (scale * c_in).square(), sigma * scale * c_in, c_in


def per_row(values: Tensor, like: Tensor) -> Tensor:
    """One value a row, or one for all rows, shaped to broadcast against `like`."""
    return values.reshape(-1, *[1] * (like.dim() - 1))


def stratified_uniform(like: Tensor) -> Tensor:
    """One U(0, 1) draw a row, evenly spaced over the batch, and never quite 0 or 1."""
    rows, device = len(like), like.device
    spaced = (torch.rand(1, device=device) + torch.arange(rows, device=device) / rows) % 1
    return spaced.clamp(1e-5, 1 - 1e-5)


def sigma_at(shares: Tensor) -> Tensor:
    """From 0 to SIGMA_MAX as `shares` go to 1: even in a root of the angle atan σ."""
    return (shares**ANGLE_POWER * math.atan(SIGMA_MAX)).tan()


class Denoiser(nn.Module):
    """D(x, σ) around `network(c_in·x, ln σ / 4, *condition)`.

    σ has shape (rows,), or (1,) while sampling, so the network must broadcast its time input.
    `log_sigma` holds the mean and the standard deviation of ln σ in training. With None, σ is
    spread as the steps of `generate` are, which trains the high levels that set the marginals.
    """

    def __init__(
        self,
        network: nn.Module,
        scale: float = 0.5,
        log_sigma: tuple[float, float] | None = LOG_SIGMA,
    ) -> None:
        super().__init__()
        self.network, self.scale, self.log_sigma = network, scale, log_sigma

    def deviations(self) -> Tensor | float:
        """Of the Gaussian whose ideal denoiser the network corrects: one, or one for each entry."""
        return self.scale

    def forward(self, noisy: Tensor, sigma: Tensor, *condition: Tensor) -> Tensor:
        spread = per_row(sigma, noisy)
        c_skip, c_out, _ = preconditioning(spread, self.deviations())
        c_in = (spread.square() + self.scale**2).rsqrt()
        return c_skip * noisy + c_out * self.network(c_in * noisy, sigma.log() / 4, *condition)

    def draw_sigma(self, clean: Tensor) -> Tensor:
        if self.log_sigma is None:
            return sigma_at(stratified_uniform(clean)).clamp(min=SIGMA_MIN)
        mean, std = self.log_sigma
        return clean.new_empty(len(clean)).log_normal_(mean, std).clamp(SIGMA_MIN, SIGMA_MAX)

    def errors(self, clean: Tensor, sigma: Tensor, *condition: Tensor) -> Tensor:
        """The weighted squared error of each cell, after fresh noise of size σ."""
        spread = per_row(sigma, clean)
        denoised = self(clean + spread * torch.randn_like(clean), sigma, *condition)
        return ((denoised - clean) / preconditioning(spread, self.scale)[1]).square()

    def loss(self, clean: Tensor, *condition: Tensor) -> Tensor:
        return self.errors(clean, self.draw_sigma(clean), *condition).mean()


def noise_levels(
    steps: int, high: float = SIGMA_MAX, low: float = SIGMA_MIN, rho: float = RHO
) -> list[float]:
    """`steps` levels evenly spaced in σ^(1/ρ) from `high` to `low`, then 0."""
    roots = torch.linspace(high ** (1 / rho), low ** (1 / rho), steps, dtype=torch.float64)
    return [*(roots**rho).tolist(), 0.0]


def churn_for(steps: int) -> float:
    """The γ of the tabular references, by which each step first raises σ with fresh noise."""
    return min(1 / steps, math.sqrt(2) - 1)


def solve(
    denoiser: Callable[..., Tensor],
    noisy: Tensor,
    levels: Sequence[float],
    *condition: Tensor,
    churn: float = 0.0,
    heun: bool = True,
    hook: Hook = unguided,
) -> Tensor:
    """Algorithm 2 of the paper: carry `noisy` from the noise level `levels[0]` to the last one.
    To start from pure noise, pass `levels[0] * torch.randn(...)`."""

    def slope(x: Tensor, level: float, step: int) -> Tensor:
        sigma = x.new_full((1,), level)
        denoised = hook(lambda noisy: denoiser(noisy, sigma, *condition), x, step, len(levels) - 1)
        return (x - denoised) / level

    for step, (level, following) in enumerate(pairwise(levels), 1):
        raised = level * (1 + churn)
        if churn:
            noisy = noisy + math.sqrt(raised**2 - level**2) * torch.randn_like(noisy)
        direction = slope(noisy, raised, step)
        if heun and following:
            ahead = noisy + (following - raised) * direction
            direction = (direction + slope(ahead, following, step)) / 2
        noisy = noisy + (following - raised) * direction
    return noisy


class Strides:
    """Steps of the same ODE in the angle atan(σ/scale), along which x/√(σ² + scale²) moves as fast
    as the network's raw output says. They are exact for N(0, scale²), whose spread Heun's steps
    inflate. Each takes one evaluation, and extrapolates from the one before (Adams-Bashforth)."""

    def __init__(self, scale: Tensor | float) -> None:
        self._scale = scale
        self._before: tuple[Tensor, Tensor] | None = None

    def __call__(self, noisy: Tensor, clean: Tensor, sigma: Tensor, following: Tensor) -> Tensor:
        """From `noisy` at the level `sigma`, with its estimate, to the level `following`."""
        c_skip, c_out, c_in = preconditioning(sigma, self._scale)
        angle = (sigma / self._scale).atan()
        stride = angle - (following / self._scale).atan()
        midway = speed = (clean - c_skip * noisy) / c_out
        if self._before:
            earlier_speed, earlier_angle = self._before
            reach = stride / (2 * (earlier_angle - angle).clamp(min=1e-9))
            midway = speed + reach.clamp(max=1) * (speed - earlier_speed)
        self._before = speed, angle
        return (c_in * noisy + stride * midway) * (following.square() + self._scale**2).sqrt()


def generate(
    denoiser: Denoiser, noise: Tensor, steps: int, *condition: Tensor, hook: Hook = unguided
) -> Tensor:
    """Clean values from N(0, 1) `noise`, by `Strides` with churn."""
    levels = sigma_at(torch.linspace(1, 0, steps + 1, device=noise.device))[:, None]
    raised = levels * (1 + churn_for(steps))
    added, stride = (raised.square() - levels.square()).sqrt(), Strides(denoiser.deviations())

    def at_level(sigma: Tensor) -> Denoise:
        return lambda noisy: denoiser(noisy, sigma, *condition)

    noisy = levels[0] * noise
    for step, sigma in enumerate(raised[:-1]):
        noisy = noisy + added[step] * torch.randn_like(noisy)
        clean = hook(at_level(sigma), noisy, step + 1, steps)
        noisy = stride(noisy, clean, sigma, levels[step + 1])
    return clean


@contextmanager
def sampling(seed: int, device: str | torch.device) -> Iterator[None]:
    with torch.no_grad(), seeded(seed, device), flushed_denormals():
        yield


def sample_in_batches(
    draw: Callable[[int], Sequence[Tensor]],
    rows: int,
    seed: int,
    device: str | torch.device,
    floats_per_row: int,
) -> list[Tensor]:
    """Call `draw(count)` until there are `rows` rows, and join each of its results on the CPU.
    `floats_per_row`, the size of the widest activation, bounds the batch and so the memory."""
    budget = 2**20 if torch.device(device).type == "cpu" else 2**26
    size = max(min(64, rows_at_once(floats_per_row)), budget // floats_per_row)
    with sampling(seed, device):
        parts = [
            [tensor.cpu() for tensor in draw(min(size, rows - start))]
            for start in range(0, rows, size)
        ]
    return [torch.cat(pieces) for pieces in zip(*parts, strict=True)]
