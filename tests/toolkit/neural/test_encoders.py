import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats
from sklearn.mixture import GaussianMixture

from bench.schema import Schema
from bench.toolkit.neural.encoders import (
    BinEncoder,
    Blocks,
    ModeEncoder,
    QuantileEncoder,
)
from bench.toolkit.neural.modes import Modes, fit_mixture
from tests.tables import dependent_table
from tests.toolkit.intervals import assert_same_intervals


def spiky(rows=2000, seed=0):
    """Four in ten are zero, and the rest have a long tail."""
    rng = np.random.default_rng(seed)
    return np.where(rng.random(rows) < 0.4, 0.0, rng.lognormal(3, 1.5, rows))


@pytest.mark.parametrize("names", [["x", "group", "z", "label"], ["x", "z"], ["group"]])
def test_decoding_undoes_encoding(names):
    table, rng = dependent_table()[names], np.random.default_rng(0)
    modes, quantiles = (kind(table, Schema.of(table)) for kind in (ModeEncoder, QuantileEncoder))
    pd.testing.assert_frame_equal(modes.decode(*modes.encode(table, rng)), table, atol=1e-3)
    assert_same_intervals(quantiles.decode(*quantiles.encode(table, rng)), table)


def test_the_mixture_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    values = np.sort(np.concatenate([rng.normal(-5, 1, 3500), rng.normal(3, 2, 1500)]))
    counts, means, spreads = fit_mixture(values, 10)
    reference = GaussianMixture(2, means_init=[[-5], [3]], tol=1e-6).fit(values[:, None])
    np.testing.assert_allclose(counts / 5000, reference.weights_, atol=0.005)
    np.testing.assert_allclose(means, reference.means_.ravel(), atol=0.03)
    np.testing.assert_allclose(spreads, np.sqrt(reference.covariances_.ravel()), rtol=0.02)


def test_a_normal_column_has_one_mode_and_scalars_of_a_quarter_z_score():
    values = np.random.default_rng(0).normal(50, 5, 1000)
    modes = Modes.of(values, 10)
    scalars, _ = modes.encode(values, np.random.default_rng(0))
    assert len(modes) == 1
    np.testing.assert_allclose(scalars, stats.zscore(values) / 4, atol=1e-3)


def test_a_spike_is_a_mode_that_ignores_its_scalar():
    values = spiky()
    modes = Modes.of(values, 10)
    _, chosen = modes.encode(values, np.random.default_rng(0))
    decoded = modes.decode(np.full(len(values), 0.3), chosen)
    np.testing.assert_array_equal(decoded == 0, values == 0)


@given(
    digits=arrays(np.int64, st.integers(3, 200), elements=st.integers(-(10**6), 10**6)),
    exponent=st.integers(-11, 8),
    most=st.integers(1, 10),
)
def test_modes_of_any_column_are_few_enough_and_finite(digits, exponent, most):
    values, rng = digits * 10.0**exponent, np.random.default_rng(0)
    modes = Modes.of(values, most)
    scalars, chosen = modes.encode(np.append(values, [1e15, 0.123]), rng)
    decoded = modes.decode(scalars, chosen)
    assert 1 <= len(modes) <= most
    assert np.abs(scalars).max() < 1
    assert values.min() <= decoded.min() <= decoded.max() <= values.max()


def test_bins_keep_a_spike_apart_and_decode_inside_themselves():
    table = pd.DataFrame({"amount": spiky(), "stars": np.arange(2000.0) % 3})
    encoder = BinEncoder(table, Schema.of(table), bins=10)
    codes = encoder.encode(table)
    decoded = encoder.decode(torch.linspace(0.02, 0.98, 4000).view(2000, 2), codes)
    np.testing.assert_array_equal(codes[:, 0] == 0, table["amount"] == 0)
    np.testing.assert_array_equal(decoded["stars"], table["stars"])
    np.testing.assert_array_equal(decoded["amount"] == 0, table["amount"] == 0)
    # The smooth curve carries a few rows over a bin's edge.
    moves = (encoder.encode(decoded) - codes)[:, 0].abs()
    assert moves.max() <= 1 and moves.float().mean() < 0.05
    assert codes[:, 0].bincount()[2:].tolist() == [200] * (encoder.sizes[0] - 2)


@given(sizes=st.lists(st.integers(1, 40), min_size=1, max_size=8))
@example(sizes=[3, 2, 1300, 4, 1, 2, 7])
def test_blocks_agree_with_a_loop_over_columns(sizes):
    torch.manual_seed(0)
    blocks = Blocks(sizes)
    logits = (30 * torch.randn(6, sum(sizes))).requires_grad_()
    parts = logits.split(sizes, 1)
    codes = torch.stack([torch.randint(size, (6,)) for size in sizes], 1)
    pairs = list(zip(parts, codes.T, strict=True))
    losses = [torch.nn.functional.cross_entropy(*pair, reduction="none") for pair in pairs]
    one_hot = [torch.eye(part.shape[1])[code] for part, code in pairs]
    close = torch.testing.assert_close
    close(blocks.softmax(logits), torch.cat([part.softmax(1) for part in parts], 1))
    close(blocks.cross_entropy(logits, codes), torch.stack(losses, 1))
    close(blocks.one_hot(codes), torch.cat(one_hot, 1))
    close(blocks.argmax(logits), torch.stack([part.argmax(1) for part in parts], 1))
    close(blocks.total(logits.abs()), torch.stack([part.abs().sum(1) for part in parts], 1))
    close(
        torch.autograd.grad(blocks.cross_entropy(logits, codes).sum(), logits),
        torch.autograd.grad(sum(losses).sum(), logits),
    )


def test_blocks_draw_at_the_rates_of_their_softmax():
    rates = torch.tensor([0.7, 0.2, 0.1, 0.4, 0.6, 0.0, 0.25, 0.25, 0.5])
    blocks = Blocks([3, 2, 4])
    codes = blocks.draw(rates.log().expand(20_000, -1), torch.Generator().manual_seed(0))
    torch.testing.assert_close(blocks.one_hot(codes).mean(0), rates, atol=0.012, rtol=0)


def test_blocks_without_columns_give_empty_results():
    blocks, logits = Blocks([]), torch.empty(4, 0)
    codes = blocks.draw(logits)
    assert blocks.cross_entropy(logits, codes).shape == blocks.one_hot(codes).shape == (4, 0)
