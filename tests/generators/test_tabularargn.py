import itertools

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

from bench.errors import Unavailable
from bench.generators.tabularargn import (
    SIZES,
    Autoregression,
    TabularArgn,
    embedding_width,
    hidden_widths,
)
from bench.registry.contract import Context
from bench.schema import Schema
from tests.tables import dependence, dependent_table, fitted_on

LEVELS = [3, 12, 2]
EVERY_ROW = torch.cartesian_prod(*map(torch.arange, LEVELS))


def random_network(size):
    torch.manual_seed(0)
    network = Autoregression(EVERY_ROW, LEVELS, 1, size, dropout=0.25).eval()
    for parameter in network.parameters():
        nn.init.normal_(parameter, std=0.5)
    return network.requires_grad_(False)


def test_learns_what_shuffled_columns_lose():
    fitted = fitted_on(TabularArgn().configure(), dependent_table())
    assert min(dependence(fitted.sample(1000, 0)).values()) > 0.75


@pytest.mark.parametrize("size", SIZES)
def test_every_order_gives_a_distribution_over_rows(size):
    network = random_network(size)
    for places in itertools.permutations(range(3)):
        probabilities = (-network.cross_entropy(EVERY_ROW, torch.tensor(places))).exp()
        assert probabilities.sum().item() == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("size", SIZES)
def test_rows_are_drawn_at_their_probabilities(size):
    network = random_network(size)
    _, codes = network.draw(30_000)
    rates = (codes[:, None] == EVERY_ROW).all(2).float().mean(0)
    expected = (-network.cross_entropy(EVERY_ROW, torch.arange(3))).exp()
    torch.testing.assert_close(rates, expected, atol=0.008, rtol=0)


def test_any_order_reaches_the_entropy_of_a_copied_column():
    first = np.random.default_rng(0).choice(list("abcd"), 800)
    generator = TabularArgn().configure(epochs=60, dropout=0.0)
    fitted = fitted_on(generator, pd.DataFrame({"first": first, "copy": first}, dtype="category"))
    backwards = generator.model.cross_entropy(torch.arange(4).expand(2, 4).T, torch.tensor([1, 0]))
    assert fitted.validation_loss() == pytest.approx(np.log(4), abs=0.1)
    assert backwards.mean().item() == pytest.approx(np.log(4), abs=0.1)


def test_widths_follow_the_number_of_levels():
    assert [embedding_width(levels, "M") for levels in (2, 50, 1300)] == [2, 10, 21]
    assert [hidden_widths(100, 400, size) for size in SIZES] == [(20,), (80,), (96, 80)]


@pytest.mark.parametrize(
    ("preset", "columns", "fix"),
    [("standard", 800, "size=S"), ("quick", 500, "preset standard"), ("quick", 1600, "use fewer")],
)
def test_a_network_too_large_for_the_preset_is_declined(preset, columns, fix):
    levels = pd.Categorical(list("abcdefghijklmnopqrst"))
    table = pd.DataFrame(dict.fromkeys(map(str, range(columns)), levels))
    with pytest.raises(Unavailable, match=fix):
        TabularArgn().configure(preset).fit(table, Context(Schema.of(table), table))
