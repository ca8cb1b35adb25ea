import math

import pytest
import torch
from scipy import stats

from bench.generators.tabdiff import Model, TabDiff
from bench.generators.tabdiff.network import Network
from bench.generators.tabdiff.schedules import Schedules, draw_masks, draw_turns, log_sigma_density
from bench.toolkit.neural.diffusion import unguided
from tests.tables import dependent_table, fitted_on


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def moved_schedules():
    schedules = Schedules(2, 2).requires_grad_(False).double()
    schedules.raw_rho.copy_(torch.tensor([0.0, 9.0]))
    schedules.raw_power.copy_(torch.tensor([-6.0, 1.0]))
    return schedules


def test_schedules_share_their_ends():
    schedules, ends = moved_schedules(), torch.tensor([[0.0], [1.0]]).double()
    assert schedules.sigma(ends).flatten().tolist() == pytest.approx([0.002, 0.002, 80, 80])
    assert schedules.masking(ends)[0].flatten().tolist() == pytest.approx(
        [1e-5, 1e-5, 0.999, 0.999]
    )


def test_rates_match_finite_differences():
    schedules, time = moved_schedules(), torch.tensor([[0.1], [0.6]]).double()
    (chance, rate), sigma = schedules.masking(time), schedules.sigma(time)
    close = {"rtol": 1e-4, "atol": 0}
    torch.testing.assert_close(rate, (schedules.masking(time + 1e-7)[0] - chance) / 1e-7, **close)
    growth = (schedules.sigma(time + 1e-7) / sigma).log()
    torch.testing.assert_close(log_sigma_density(sigma, schedules.rho()), 1e-7 / growth, **close)


def test_churn_raises_the_fastest_column_by_its_factor_and_stops_at_one():
    schedules, time = moved_schedules(), torch.tensor([[0.1], [0.6], [1.0]]).double()
    growth = schedules.sigma(schedules.raised(time, 0.05)) / schedules.sigma(time)
    assert growth.amax(1).tolist() == pytest.approx([1.05, 1.05, 1])


def test_masks_are_hard_and_have_the_mean_and_the_gradient_of_their_chance():
    chance = torch.tensor(0.3, requires_grad=True)
    masks = draw_masks(chance.expand(200_000))
    assert masks.unique().tolist() == [0, 1]
    assert masks.mean().item() == pytest.approx(0.3, abs=0.005)
    assert torch.autograd.grad(masks.mean(), chance)[0] == pytest.approx(1, abs=0.06)


def test_turns_are_uniform_and_evenly_spaced_in_a_row():
    turns = draw_turns(torch.zeros(4000, 5, dtype=torch.long))
    assert stats.kstest(turns, "uniform").pvalue.min() > 0.01
    torch.testing.assert_close(turns.sort().values.diff(), torch.full((4000, 4), 0.2))


def untrained_model(weights=(1.0, 1.0)):
    """It is the exact model of independent columns."""
    data = torch.randn(40_000, 1), (torch.arange(40_000) % 5 == 0).long()[:, None]
    model = Model(data, [2], Network(1, [2], 8, 1, 1, 1), weights, True, 25)
    return model.requires_grad_(False), data


ENTROPY = -(0.2 * math.log(0.2) + 0.8 * math.log(0.8))


@pytest.mark.parametrize("power", [-6.0, 0.5])
def test_the_masked_bound_is_the_entropy_under_any_schedule(power):
    model, data = untrained_model(weights=(0.0, 1.0))
    model.schedules.raw_power.fill_(power)
    assert model.loss(*data) == pytest.approx(ENTROPY, abs=0.03)


def test_the_validation_loss_is_the_same_under_other_schedules():
    model, data = untrained_model()
    expected = model.validation_loss(*data).item()
    assert 2 * expected > ENTROPY
    model.schedules.raw_power.fill_(0.0)
    model.schedules.raw_rho.fill_(2.0)
    assert model.validation_loss(*data) == pytest.approx(expected, abs=0.02)


def test_a_focused_loss_counts_every_column_alike():
    def levels_loss(numerical):
        data = torch.randn(40_000, numerical), (torch.arange(40_000) % 5 == 0).long()[:, None]
        network = Network(numerical, [2], 8, 1, 1, 1)
        return Model(data, [2], network, (0.0, 1.0), True, 25, is_focused=True).loss(*data).item()

    assert levels_loss(1) / levels_loss(7) == pytest.approx(4, rel=0.06)


def test_the_numerical_loss_fades_over_training():
    model, data = untrained_model(weights=(1.0, 0.0))
    model.anneal(0.75)
    assert model.loss(*data) == pytest.approx(0.25, abs=0.01)


def test_the_sampler_recovers_independent_columns():
    numbers, codes = untrained_model()[0].draw(5000, unguided)
    assert numbers.std() == pytest.approx(1, abs=0.025)
    assert codes.float().mean() == pytest.approx(0.2, abs=0.02)


def test_every_column_learns_its_schedule():
    generator = TabDiff().configure("quick", steps=20)
    learnt = fitted_on(generator, dependent_table(100)).generator.model.schedules
    for moved, start in zip(learnt.parameters(), Schedules(3, 2).parameters(), strict=True):
        assert (moved != start).all()
