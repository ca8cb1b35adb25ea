import math

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn
from torch.distributions import Normal, kl_divergence

from bench.generators.tvae import Autoencoder, Tvae
from bench.schema import Schema
from bench.toolkit.neural.encoders import ModeEncoder
from bench.toolkit.neural.variational import draw_latent
from tests.tables import dependence, dependent_table, fitted_on


def constant(inputs, outputs):
    layer = nn.Linear(inputs, len(outputs))
    layer.weight.data.zero_()
    layer.bias.data = torch.tensor(outputs)
    return layer


@pytest.fixture
def fixed():
    """A network that ignores its input, on a number that is 0 or normal, and a binary column."""
    amount = np.append(np.zeros(100), np.random.default_rng(0).normal(9, 1, 100))
    table = pd.DataFrame({"amount": amount, "kind": pd.Categorical(["a", "b"] * 100)})
    decoder = constant(1, [math.atanh(0.2), 0.0, 0.0, math.log(0.9), math.log(0.1)])
    return Autoencoder(constant(5, [1.0, 0.0]), decoder, 1, ModeEncoder(table, Schema.of(table)))


def test_learns_what_shuffled_columns_lose():
    fitted = fitted_on(Tvae().configure(epochs=150), dependent_table())
    assert min(dependence(fitted.sample(1000, 0)).values()) > 0.65


def test_the_latent_follows_its_posterior_and_pays_its_divergence():
    torch.manual_seed(0)
    means, spreads = torch.tensor([1.0, -2.0]), torch.tensor([0.5, 3.0])
    latent, divergence = draw_latent(torch.cat([means, 2 * spreads.log()]).expand(20_000, -1))
    expected = kl_divergence(Normal(means, spreads), Normal(0.0, 1.0)).sum()
    torch.testing.assert_close(divergence[0], expected)
    torch.testing.assert_close(torch.std_mean(latent, 0), (spreads, means), atol=0.06, rtol=0)


@pytest.mark.parametrize("weight", [1.0, 2.0])
def test_the_loss_is_the_negative_evidence_bound(fixed, weight):
    levels = math.log(2) - math.log(0.1)
    scalar = -Normal(0.2, 0.15).log_prob(torch.tensor(0.5)).item()
    at_spike = fixed.loss(torch.tensor([[0.0]]), torch.tensor([[0, 1]]), weight)
    elsewhere = fixed.loss(torch.tensor([[0.5]]), torch.tensor([[1, 1]]), weight)
    assert at_spike.item() == pytest.approx(weight * levels + 0.5)
    assert elsewhere.item() == pytest.approx(weight * (levels + scalar) + 0.5)


def test_rare_levels_are_drawn_and_not_lost_to_the_likeliest(fixed):
    torch.manual_seed(0)
    scalars, codes = fixed.draw(10_000)
    assert codes[:, 1].float().mean().item() == pytest.approx(0.1, abs=0.01)
    assert scalars.std().item() == pytest.approx(0.15, abs=0.005)


def test_temperature_narrows_numbers_and_sharpens_levels(fixed):
    fixed.temperature = 0.5
    torch.manual_seed(0)
    scalars, codes = fixed.draw(20_000)
    assert scalars.std().item() == pytest.approx(0.15 / 2, rel=0.03)
    assert (codes[:, 1] == 1).float().mean().item() == pytest.approx(0.01 / 0.82, abs=0.003)
