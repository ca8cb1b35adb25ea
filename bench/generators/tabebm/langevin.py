"""Langevin chains, and a cheap stand-in for the energy's gradient where there are many."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

Gradient = Callable[[Tensor], Tensor]
"""From points to the energy's gradient at each; both are (chains, features)."""

REACH, KNOTS = 3.0, 9
"""The stand-in is piecewise linear between evenly spaced scores from -`REACH` to `REACH`."""
BEND_PENALTY, RIDGE = 0.1, 0.01
"""Where no guide has been, the stand-in goes on nearly straight."""
CELLS_AT_ONCE = 2**20


@dataclass(frozen=True)
class Langevin:
    steps: int
    step_size: float
    noise_std: float

    def walk(self, chains: Tensor, gradient: Gradient) -> Tensor:
        for _ in range(self.steps):
            drift = self.step_size * gradient(chains)
            chains = chains - drift + self.noise_std * torch.randn_like(chains)
        return chains

    def walk_behind_guides(self, chains: Tensor, gradient: Gradient, guides: int) -> Tensor:
        """The first `guides` chains follow `gradient`, and the rest a fit to what those met."""
        if len(chains) <= guides:
            return self.walk(chains, gradient)
        points, slopes = [], []

        def recorded(at: Tensor) -> Tensor:
            points.append(at)
            slopes.append(gradient(at))
            return slopes[-1]

        ends = self.walk(chains[:guides], recorded)
        fitted = separable_fit(torch.cat(points), torch.cat(slopes))
        rest = chains[guides:].split(max(1, CELLS_AT_ONCE // chains.shape[1]))
        return torch.cat([ends, *(self.walk(part, fitted) for part in rest)])


def separable_fit(points: Tensor, slopes: Tensor) -> Gradient:
    """The gradient of a sum of one energy for each feature, fitted to `slopes`."""
    knots = torch.arange(KNOTS, device=points.device)
    basis = (1 - (_among_knots(points).T[..., None] - knots).abs()).clip(min=0)
    mean = slopes.mean(0)[:, None]
    identity = torch.eye(KNOTS, device=points.device)
    bends = identity.diff(2, 0)
    normal = basis.mT @ basis + BEND_PENALTY * bends.T @ bends + RIDGE * identity
    # Unlike `solve`, it does not wait on a GPU to check for a singular matrix, which this is not.
    departures = torch.linalg.solve_ex(normal, basis.mT @ (slopes.T - mean)[..., None])[0]
    heights = (mean + departures[..., 0]).T

    def gradient(at: Tensor) -> Tensor:
        place = _among_knots(at)
        below = place.long().clip(0, KNOTS - 2)
        return heights.gather(0, below).lerp(heights.gather(0, below + 1), place - below)

    return gradient


def _among_knots(points: Tensor) -> Tensor:
    return (points.clip(-REACH, REACH) + REACH) * ((KNOTS - 1) / (2 * REACH))
