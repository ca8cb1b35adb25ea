"""How much noise and how many masks there are at each time."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.toolkit.neural.diffusion import (
    SIGMA_MAX,
    SIGMA_MIN,
)

INITIAL_RHO = 12.0
MASK_FLOOR, MASK_SPAN = 1e-5, 0.99899
MASK_TEMPERATURE = 0.01


def power_mean(time: Tensor, rho: Tensor | float) -> Tensor:
    """σ(t), from SIGMA_MIN at t = 0 to SIGMA_MAX at t = 1."""
    low, high = SIGMA_MIN ** (1 / rho), SIGMA_MAX ** (1 / rho)
    return (low + time * (high - low)) ** rho


def log_sigma_density(sigma: Tensor, rho: Tensor | float) -> Tensor:
    """dt / d ln σ under `power_mean`."""
    return sigma ** (1 / rho) / (rho * (SIGMA_MAX ** (1 / rho) - SIGMA_MIN ** (1 / rho)))


class Schedules(nn.Module):
    """A learnt schedule for each column. Times are (rows, 1) and results (rows, columns)."""

    def __init__(self, numerical: int, categorical: int) -> None:
        super().__init__()
        self.raw_rho = nn.Parameter(torch.full((numerical,), INITIAL_RHO - 5))
        self.raw_power = nn.Parameter(torch.full((categorical,), -6.0))

    def rho(self) -> Tensor:
        return 5 + functional.softplus(self.raw_rho)

    def sigma(self, time: Tensor) -> Tensor:
        return power_mean(time, self.rho())

    def masking(self, time: Tensor) -> tuple[Tensor, Tensor]:
        """The chance m(t) that a cell is masked, and m′(t)."""
        power = 1 + functional.softplus(self.raw_power)
        chance = MASK_SPAN * time**power + MASK_FLOOR
        return chance, MASK_SPAN * power * time ** (power - 1)

    def raised(self, time: Tensor, churn: float) -> Tensor:
        """The first time at which some column's σ has grown by the factor 1 + `churn`."""
        rho = self.rho()
        if not len(rho):
            return time
        growth = (1 + churn) ** (1 / rho) - 1
        gain = rho * log_sigma_density(self.sigma(time), rho) * growth
        return (time + gain.amin(1, keepdim=True)).clamp(max=1)


def draw_masks(chance: Tensor) -> Tensor:
    """0 or 1 by straight-through Gumbel-softmax, so that the schedule receives a gradient."""
    margin = chance.logit() + torch.rand_like(chance).logit(1e-7)
    soft = (margin / MASK_TEMPERATURE).sigmoid()
    return (margin > 0).float() + (soft - soft.detach())


def draw_turns(codes: Tensor) -> Tensor:
    """The chance of a mask at which each cell is revealed: uniform, but evenly spaced within a row.
    Cells that share a step are drawn independently, which loses what ties them."""
    return (uniform_like(codes).argsort(stable=True) + uniform_like(codes[:, :1])) / codes.shape[1]


def uniform_like(like: Tensor) -> Tensor:
    return torch.rand_like(like, dtype=torch.float32)
