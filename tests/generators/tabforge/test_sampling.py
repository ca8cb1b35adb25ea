import torch

from bench.generators.tabforge.sampling import solve_multistep
from bench.toolkit.neural.diffusion import noise_levels


def test_an_exact_denoiser_gives_back_its_distribution():
    """Two normal modes at ±1, of weights 0.8 and 0.2 and standard deviation 0.2."""

    def denoiser(x, sigma):
        total = 0.04 + sigma**2
        centre = torch.tanh(x / total + torch.tensor(4.0).log() / 2)
        return centre + 0.04 / total * (x - centre)

    torch.manual_seed(0)
    found = solve_multistep(denoiser, 20 * torch.randn(40_000), noise_levels(32, 20, 0.01))
    upper = found[found > 0]
    assert abs(len(upper) / len(found) - 0.8) < 0.015
    assert abs(upper.mean() - 1) < 0.01
    assert abs(upper.std() - 0.2) < 0.012
