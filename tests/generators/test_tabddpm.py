import math

import numpy as np
import pytest
import torch

from bench.generators.tabddpm import (
    Model,
    Multinomial,
    TabDdpm,
    cosine_schedule,
    gaussian_posterior,
)
from tests.tables import dependent_table, fitted_on


def test_the_schedule_multiplies_up_to_the_squared_cosine():
    alpha, kept_before = cosine_schedule(torch.arange(1.0, 51), 50)
    curve = np.cos((np.arange(50) / 50 + 0.008) / 1.008 * math.pi / 2) ** 2
    np.testing.assert_allclose(kept_before, curve / curve[0], atol=1e-6)
    torch.testing.assert_close(alpha.cumprod(0)[:-1], kept_before[1:])


def test_the_gaussian_posterior_follows_bayes_rule():
    noisy, clean, alpha, kept_before = torch.tensor([0.7, -1.2, 0.8, 0.6])
    grid = torch.linspace(-8, 8, 4001)
    prior = (grid - kept_before.sqrt() * clean).square() / (1 - kept_before)
    likelihood = (noisy - alpha.sqrt() * grid).square() / (1 - alpha)
    weights = (-(prior + likelihood) / 2).softmax(0)
    mean = weights @ grid
    found = gaussian_posterior(noisy, clean, alpha, kept_before)
    torch.testing.assert_close(found, (mean, weights @ (grid - mean).square()))


def test_the_multinomial_posterior_follows_bayes_rule():
    def transition(kept, size):
        return kept * torch.eye(size) + (1 - kept) / size

    levels = Multinomial([3, 2])
    noisy, clean = levels.one_hot(torch.tensor([[2, 0]])), levels.one_hot(torch.tensor([[0, 0]]))
    found = levels.softmax(levels.posterior(noisy, clean, torch.tensor(0.8), torch.tensor(0.6)))
    joints = [
        transition(0.6, size)[0] * transition(0.8, size)[:, at] for size, at in [(3, 2), (2, 0)]
    ]
    torch.testing.assert_close(found[0], torch.cat([joint / joint.sum() for joint in joints]))


def test_an_untrained_model_draws_standard_normals_and_the_class_shares():
    torch.manual_seed(0)
    data = torch.randn(10, 2), torch.tensor([[0, 1]] * 8 + [[2, 0]] * 2)
    with torch.no_grad():
        numbers, codes = Model(data, [3, 2], 1, 8, 1, 200).draw(4000, None)
    assert (numbers.mean(), numbers.std()) == pytest.approx((0, 1), abs=0.04)
    assert codes[:, 1].float().mean() == pytest.approx(0.8, abs=0.02)
    assert (codes[:, 0].bincount() / 4000).tolist() == pytest.approx([1 / 3] * 3, abs=0.03)


def test_the_validation_loss_does_not_depend_on_the_timesteps():
    losses = {
        fitted_on(
            TabDdpm().configure("quick", steps=1, learning_rate=0, timesteps=timesteps),
            dependent_table(100),
        ).validation_loss()
        for timesteps in (10, 1000)
    }
    assert len(losses) == 1


def test_noiseless_steps_draw_the_rows_closer_to_their_trend():
    fitted = fitted_on(TabDdpm().configure(steps=60, timesteps=10), dependent_table(200))
    spreads = []
    for share in (0.0, 0.6):
        fitted.generator.model.noiseless = share
        table = fitted.sample(500, 0)
        spreads.append((table["y"] - table["x"]).std())
    assert spreads[1] < 0.8 * spreads[0]


def test_without_early_stopping_the_last_weights_are_kept():
    notes = {}
    generator = TabDdpm().configure(early_stop=False, step_factor=0.5, width=16)
    fitted_on(generator, dependent_table(40), notes=notes)
    whole = generator.configure().plan().steps
    assert notes["kept_step"] == notes["steps"] == pytest.approx(whole / 2, abs=1)
