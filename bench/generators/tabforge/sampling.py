"""DPM-Solver++(2M) in its stochastic form (Lu et al., 2022): second order at one pass a level."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor


def solve_multistep(
    denoiser: Callable[[Tensor, Tensor], Tensor], noisy: Tensor, levels: Sequence[float]
) -> Tensor:
    """Carry `noisy` through `levels`, the last of which is 0. Each step swaps part of the noise
    for fresh noise, which lets later steps mend the errors of earlier ones."""
    earlier: tuple[Tensor, float] | None = None
    for level, following in pairwise(levels[:-1]):
        denoised = estimate = denoiser(noisy, noisy.new_full((1,), level))
        length, kept = math.log(level / following), (following / level) ** 2
        if earlier:
            estimate = denoised + (denoised - earlier[0]) * (length / earlier[1] / 2)
        fresh = following * math.sqrt(1 - kept) * torch.randn_like(noisy)
        noisy, earlier = estimate.lerp(noisy, kept) + fresh, (denoised, length)
    return denoiser(noisy, noisy.new_full((1,), levels[-2]))
