import math

import pytest
import torch
from zuko.transforms import LULinearTransform, MonotonicRQSTransform

from bench.generators.nflow import LINEAR_MAPS, TAIL_BOUND, TRANSFORMS, LuMap, NFlow, Spline
from tests.tables import dependence, dependent_table, fitted_on


def test_learns_what_shuffled_columns_lose():
    fitted = fitted_on(NFlow().configure(), dependent_table())
    assert min(dependence(fitted.sample(1000, 0)).values()) > 0.8


def test_the_validation_loss_reaches_the_entropy_of_correlated_normals():
    fitted = fitted_on(NFlow().configure(epochs=20), dependent_table(3000)[["x", "y"]])
    entropy = math.log(2 * math.pi * math.e) + math.log(0.09 / 1.09) / 2
    assert fitted.validation_loss() == pytest.approx(entropy, abs=0.12)


@pytest.mark.parametrize("linear", LINEAR_MAPS)
@pytest.mark.parametrize("transform", TRANSFORMS)
def test_the_density_integrates_to_one_and_the_draws_follow_it(transform, linear):
    generator = NFlow().configure(transform=transform, linear=linear, epochs=3, learning_rate=0.02)
    fitted_on(generator, dependent_table()[["x", "y"]])
    torch.manual_seed(0)
    grid = torch.cartesian_prod(*[torch.arange(-6, 6, 0.1)] * 2)
    with torch.no_grad():
        mass = generator.model.log_density(grid).exp() * 0.1**2
        (drawn,) = generator.model.draw(8000)
    assert mass.sum().item() == pytest.approx(1, abs=0.02)
    moments = grid.T @ (mass[:, None] * grid)
    torch.testing.assert_close(drawn.T @ drawn / 8000, moments, atol=0.03, rtol=0.06)


def test_an_untrained_flow_is_the_standard_normal():
    generator = NFlow().configure(epochs=1, learning_rate=0, batch_norm=True)
    fitted_on(generator, dependent_table(40))
    scores = torch.linspace(-4, 4, 20).view(4, 5)
    expected = torch.distributions.Normal(0, 1).log_prob(scores).sum(1)
    torch.testing.assert_close(generator.model.log_density(scores), expected)


def test_the_lu_map_is_zukos():
    torch.manual_seed(0)
    factors, rows = torch.eye(6) + torch.randn(6, 6) / 4, torch.randn(9, 6)
    ours, theirs = LuMap(factors), LULinearTransform(factors)
    torch.testing.assert_close(ours.call_and_ladj(rows), theirs.call_and_ladj(rows))
    torch.testing.assert_close(ours.inv(rows), theirs.inv(rows))


@pytest.mark.parametrize("shape", [(50, 4), (1,)])
def test_the_spline_is_zukos(shape):
    torch.manual_seed(0)
    parts = (3 * torch.randn(*shape, 14, dtype=torch.float64)).split([5, 5, 4], -1)
    rows = 2.5 * torch.randn(50, shape[-1], dtype=torch.float64)
    ours, theirs = Spline(*parts), MonotonicRQSTransform(*parts, bound=TAIL_BOUND)
    torch.testing.assert_close(ours.call_and_ladj(rows), theirs.call_and_ladj(rows))
    torch.testing.assert_close(ours.inv(rows), theirs.inv(rows))
