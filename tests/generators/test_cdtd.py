import math

import pytest
import torch

from bench.generators.cdtd import Model, Timewarp
from bench.toolkit.neural.diffusion import stratified_uniform
from bench.toolkit.neural.training import Update


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def moved_timewarp(sharing):
    timewarp = Timewarp(2, 3, sharing, 1.0, 1.0)
    with torch.no_grad():
        timewarp.raw += torch.randn_like(timewarp.raw)
    return timewarp


@pytest.mark.parametrize(("sharing", "curves"), [("single", 1), ("bytype", 2), ("all", 5)])
def test_schedules_run_from_no_noise_to_the_maximum(sharing, curves):
    low, middle, high = moved_timewarp(sharing).sigma(torch.tensor([0.0, 0.5, 1.0]))
    assert (low.tolist(), high.tolist()) == ([0] * 5, [80, 80, 100, 100, 100])
    assert len((middle / high).round(decimals=5).unique()) == curves


def test_the_low_noise_weight_is_the_odds_of_the_lower_half():
    assert Timewarp(1, 0, "single", 3.0, 1.0).sigma(torch.tensor([0.75])).item() == pytest.approx(
        40
    )


def test_the_density_is_the_slope_of_the_inverse_schedule():
    timewarp, u = moved_timewarp("all"), torch.tensor([0.2, 0.5, 0.9])
    rise = (timewarp.sigma(u + 1e-3) - timewarp.sigma(u - 1e-3)) / timewarp.sigma_max
    torch.testing.assert_close(timewarp.density(u), 2e-3 / rise, rtol=2e-3, atol=0)


def test_time_of_inverts_the_schedule_of_a_type():
    timewarp, sigma = moved_timewarp("bytype"), torch.tensor([2.0, 10.0, 50.0])
    torch.testing.assert_close(timewarp.sigma(timewarp.time_of(sigma, slice(2, None)))[:, 4], sigma)


def test_the_schedule_learns_the_loss_curve_of_gaussian_data():
    """That curve is σ²/(1 + σ²), or sigmoid(2 ln σ)."""
    timewarp = Timewarp(1, 0, "single", 1.0, 40.0)

    def loss(u):
        variance = timewarp.sigma(u).square()
        return timewarp.loss(u, variance / (1 + variance))

    update = Update(timewarp.parameters(), loss, 4e-3, betas=(0.9, 0.99))
    for step in range(400):
        update.step([stratified_uniform(torch.empty(128))], 1 - step / 400)
    quartiles = timewarp.sigma(torch.tensor([0.25, 0.5, 0.75]))[:, 0]
    assert quartiles.tolist() == pytest.approx([3**-0.5, 1, 3**0.5], rel=0.1)


def untrained_model():
    codes = torch.multinomial(torch.tensor([0.7, 0.2, 0.1]), 8000, replacement=True)[:, None]
    data, timewarp = (torch.randn(8000, 1), codes), Timewarp(1, 1, "bytype", 30.0, 1.0)
    return Model(data, [3], timewarp, 8, 1, 200).requires_grad_(False), data


def test_calibrated_losses_are_one_at_high_noise():
    model, data = untrained_model()
    weighted = model.column_losses(*data, torch.full((8000,), 0.9999))[1]
    assert weighted.mean(0).tolist() == pytest.approx([1, 1], abs=0.05)


def test_an_untrained_model_draws_each_columns_own_distribution():
    model, _ = untrained_model()
    assert model.embeddings.table().embed(torch.eye(3)).norm(dim=1).tolist() == pytest.approx(
        [math.sqrt(16)] * 3
    )
    numbers, codes = model.draw(3000, None)
    assert numbers.std() == pytest.approx(1, abs=0.06)
    assert (codes[:, 0].bincount() / 3000).tolist() == pytest.approx([0.7, 0.2, 0.1], abs=0.03)
