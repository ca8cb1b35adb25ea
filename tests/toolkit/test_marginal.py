import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bench.toolkit.marginal import Marginal

EVENLY = (np.arange(3000) + 0.5) / 3000


def spiked(seed):
    rng = np.random.default_rng(seed)
    return np.r_[np.zeros(400), rng.lognormal(size=600)], rng


@given(seed=st.integers(0, 2**32))
def test_draws_keep_the_spike_and_the_bounds_and_repeat_no_other_value(seed):
    values, rng = spiked(seed)
    marginal = Marginal(values)
    evenly = (np.arange(4000) + rng.random()) / 4000
    drawn = marginal.value_at(evenly)
    assert np.mean(drawn == 0) == 0.4
    assert 0 <= drawn.min() <= drawn.max() <= values.max()
    assert not np.isin(drawn[drawn > 0], values).any()
    assert (np.diff(drawn) >= 0).all()
    # A fresh sample of this size would be 0.03 away.
    assert stats.ks_2samp(drawn, values, method="asymp").statistic < 0.025


def test_a_row_does_not_make_its_own_rounded_value_likelier():
    rng, areas = np.random.default_rng(0), []
    for _ in range(20):
        members, others = rng.normal(0, 100, (2, 300)).round()
        drawn = Marginal(members).value_at(EVENLY).round()
        hits = [(drawn == values[:, None]).sum(1) for values in (members, others)]
        areas.append(stats.mannwhitneyu(*hits).statistic / 300**2)
    assert np.mean(areas) < 0.52


def test_a_grid_survives_without_its_rare_values_being_spikes():
    values = 5.0 * np.random.default_rng(0).poisson(60, 300)
    assert (Marginal(values).value_at(EVENLY) % 5 == 0).all()


def test_the_rows_of_one_person_make_no_spike():
    values = np.r_[np.random.default_rng(0).normal(size=300), np.full(70, 0.123)]
    assert 0.123 in Marginal(values).value_at(EVENLY)
    assert 0.123 not in Marginal(values, np.arange(370).clip(max=300)).value_at(EVENLY)


def test_levels_can_decode_exactly_however_rare():
    codes = np.array([0, 0, 0, 1, 7, 7.0])
    marginal = Marginal(codes, spike_rows=1)
    np.testing.assert_array_equal(marginal.value_at(marginal.quantile_of(codes)), codes)


def test_a_spike_takes_one_bin_and_leaves_the_others_to_the_rest():
    values, _ = spiked(0)
    bins = np.searchsorted(Marginal(values).thresholds(20), values)
    assert (bins[values > 0] > 0).all()
    assert 15 <= len(set(bins)) == bins.max() + 1 <= 20


def test_scores_of_distinct_values_are_those_of_their_ranks():
    values = np.random.default_rng(0).exponential(size=200)
    expected = stats.norm.ppf((stats.rankdata(values) - 0.5) / 200)
    np.testing.assert_allclose(Marginal(values).normal_scores(values), expected, atol=1e-12)


def test_spread_ties_are_standard_normal_and_decode_exactly():
    values, _ = spiked(0)
    marginal = Marginal(values)
    scores = marginal.normal_scores(values, np.random.default_rng(1))
    assert stats.kstest(scores, "norm").pvalue > 0.05
    np.testing.assert_array_equal(marginal.from_scores(scores) == 0, values == 0)


def test_normal_noise_decodes_to_the_spikes_at_their_rates():
    values = np.repeat([0.0, 10.0, 500.0], [700, 270, 30])
    decoded = Marginal(values).from_scores(stats.norm.ppf((np.arange(1000) + 0.5) / 1000))
    assert pd.Series(decoded).value_counts().to_dict() == {0.0: 700, 10.0: 270, 500.0: 30}


def test_values_beyond_the_training_range_get_finite_scores():
    scores = Marginal(np.arange(10.0)).normal_scores(np.array([-1e30, 1e30]))
    np.testing.assert_allclose(scores, stats.norm.ppf([0.05, 0.95]))


@given(st.lists(st.floats(-1e6, 1e6, width=32), min_size=1))
def test_any_column_decodes_in_order_and_within_its_range(values):
    decoded = Marginal(np.array(values)).value_at(EVENLY)
    assert min(values) <= decoded[0] <= decoded[-1] <= max(values)
    assert (np.diff(decoded) >= 0).all()


def test_a_score_of_nan_is_not_taken_for_a_spike():
    assert np.isnan(Marginal(np.array([0, 1, 1, 1.0])).from_scores(np.array([np.nan]))).all()
