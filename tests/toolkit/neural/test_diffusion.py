"""For N(0, s²) data the best denoiser is c_skip·x, which a network of zeros gives."""

import math
from itertools import pairwise

import pytest
import torch
from torch import nn

from bench.toolkit.neural.diffusion import (
    Denoiser,
    Strides,
    generate,
    noise_levels,
    sample_in_batches,
    sampling,
    sigma_at,
    solve,
)


class Zeros(nn.Module):
    def forward(self, inputs, times):
        return torch.zeros_like(inputs)


@pytest.fixture(autouse=True)
def seed():
    with sampling(0, "cpu"):
        yield


@pytest.mark.parametrize("shape", [(), (3,), (3, 2)])
@pytest.mark.parametrize("sigma", [0.01, 1.0, 50.0])
def test_the_best_denoiser_has_unit_loss_at_every_noise_level(shape, sigma):
    clean = 0.5 * torch.randn(20_000, *shape)
    errors = Denoiser(Zeros(), 0.5).errors(clean, torch.full((20_000,), sigma))
    assert errors.shape == clean.shape
    assert errors.mean() == pytest.approx(1, abs=0.04)


def test_training_noise_is_log_normal():
    logs = Denoiser(Zeros(), log_sigma=(-1.0, 0.7)).draw_sigma(torch.empty(20_000, 2)).log()
    assert (logs.mean(), logs.std()) == pytest.approx((-1.0, 0.7), abs=0.02)


def test_levels_are_even_in_the_root_and_end_at_zero():
    assert noise_levels(3, high=25, low=1, rho=2) == pytest.approx([25, 9, 1, 0])


@pytest.mark.parametrize(("heun", "order"), [(False, 1), (True, 2)])
def test_the_solver_nears_the_exact_flow_at_its_order(heun, order):
    start, exact = torch.tensor([[80.0]], dtype=torch.float64), 80 * 0.5 / math.hypot(80, 0.5)
    coarse, fine = (
        abs(solve(Denoiser(Zeros()), start, noise_levels(steps), heun=heun).item() - exact)
        for steps in (50, 100)
    )
    assert math.log2(coarse / fine) == pytest.approx(order, abs=0.15)


def test_churn_keeps_the_distribution():
    noise = torch.randn(10_000, 2)
    drawn = solve(Denoiser(Zeros()), 80 * noise, noise_levels(50), churn=0.2)
    assert drawn.std() == pytest.approx(0.5, abs=0.015)
    assert (drawn * noise).mean().abs() < 0.1


def test_a_few_strides_keep_the_spread_of_gaussian_data():
    drawn = generate(Denoiser(Zeros()), torch.randn(100_000, 1), 8)
    assert drawn.std() == pytest.approx(0.5, rel=0.015)


def test_strides_near_the_exact_flow_of_other_data_at_second_order():
    """The data are N(1, 2²), which the flow only shifts and scales."""

    def error(steps):
        levels, stride = sigma_at(torch.linspace(1, 0, steps + 1).double()), Strides(1.0)
        noisy = 1 + (levels[0] ** 2 + 4).sqrt()
        for sigma, following in pairwise(levels):
            noisy = stride(noisy, 1 + (noisy - 1) * 4 / (sigma**2 + 4), sigma, following)
        return abs(noisy.item() - 3)

    assert error(80) < 0.002 and error(40) / error(80) > 3.3


def test_a_hook_replaces_the_evaluation_of_each_step():
    seen = []

    def hook(denoise, noisy, step, steps):
        seen.append((step, steps))
        return torch.full_like(noisy, 7.0)

    drawn = generate(Denoiser(Zeros()), torch.randn(4, 2), 3, hook=hook)
    assert seen == [(1, 3), (2, 3), (3, 3)]
    torch.testing.assert_close(drawn, torch.full((4, 2), 7.0))


def test_batches_are_bounded_distinct_and_repeatable():
    counts = []

    def draw(count):
        counts.append(count)
        return [torch.rand(count, dtype=torch.float64)]

    first, second = (sample_in_batches(draw, 300, 5, "cpu", 2**13)[0] for _ in range(2))
    assert counts == [128, 128, 44] * 2
    assert first.equal(second)
    assert len(first.unique()) == 300
