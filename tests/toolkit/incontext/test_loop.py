"""The loop's statistics, with predictors whose answers are known exactly."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import ndtri

from bench.registry.contract import Context
from bench.registry.fitting import fit
from bench.schema import Schema
from bench.toolkit.incontext import MAX_CLASSES
from bench.toolkit.incontext.autoregressive import Autoregressive
from bench.toolkit.incontext.columns import associations
from bench.toolkit.incontext.loop import QUERY_ROWS, Drawer
from tests.tables import dependence, dependent_table

LEVELS = ndtri(np.linspace(0, 1, 401).clip(1e-4, 1 - 1e-4))


def by_counting(inputs, labels, queries):
    """The labels' frequencies among the nearest context rows; exact for discrete inputs."""
    assert np.array_equal(np.unique(labels), np.arange(labels.max() + 1))
    assert 2 <= labels.max() + 1 <= MAX_CLASSES
    assert np.ptp(inputs, axis=0).all()
    distances = np.abs(queries[:, None] - inputs).sum(axis=2)
    counts = (distances == distances.min(axis=1, keepdims=True)) @ np.eye(labels.max() + 1)[labels]
    return counts / counts.sum(axis=1, keepdims=True)


def by_least_squares(inputs, values, queries):
    """The conditional law of jointly normal columns."""
    design, asked = (np.column_stack([rows, np.ones(len(rows))]) for rows in (inputs, queries))
    slopes = np.linalg.lstsq(design, values)[0]
    edges = (asked @ slopes)[:, None] + (values - design @ slopes).std() * LEVELS
    return edges, np.full((1, len(LEVELS) - 1), 1 / (len(LEVELS) - 1))


def sampled(table, rows, classify=by_counting, regress=by_least_squares, **options):
    class Exact(Autoregressive):
        def load(self, context):
            return classify, regress

    generator = Exact().configure(**{"context_size": len(table), **options})
    return fit(generator, table, Context(Schema.of(table), table[:1])).sample(rows, 0)


def categories(**codes):
    return pd.DataFrame(
        {name: pd.Categorical(column.astype(str)) for name, column in codes.items()}
    )


def assert_same_joint_law(table, sample):
    real, drawn = (rows.astype(str).value_counts() for rows in (table, sample))
    assert set(drawn.index) <= set(real.index)
    expected = real / len(table) * len(sample)
    assert stats.chisquare(drawn.reindex(real.index, fill_value=0), expected).pvalue > 0.01


@pytest.mark.parametrize("orders", [1, 5])
def test_categories_follow_the_joint_law_even_where_no_pair_shows_it(orders):
    rng = np.random.default_rng(0)
    a, b = rng.integers(0, 3, (2, 400))
    table = categories(a=a, b=b, total=(a + b + (rng.random(400) < 0.1)) % 3)
    assert_same_joint_law(table, sampled(table, 20_000, n_permutations=orders))


@pytest.mark.parametrize("levels", [11, 37, 240])
def test_more_levels_than_the_predictor_takes_keep_their_law(levels):
    rng = np.random.default_rng(levels)
    a = rng.integers(0, levels, 600)
    table = categories(a=a, b=(a + rng.integers(0, 2, 600)) % 4)
    assert_same_joint_law(table, sampled(table, 12_000, n_permutations=4))


def test_numbers_keep_their_copula_their_skew_and_a_spike():
    correlation = np.array([[1, 0.8, -0.5], [0.8, 1, -0.1], [-0.5, -0.1, 1]])
    normal = np.random.default_rng(0).multivariate_normal(np.zeros(3), correlation, 2000)
    table = pd.DataFrame(
        {"a": normal[:, 0], "skewed": np.exp(3 * normal[:, 1]), "spike": normal[:, 2].clip(-1)}
    )
    sample = sampled(table, 8000, n_permutations=3)
    np.testing.assert_allclose(sample.corr("spearman"), table.corr("spearman"), atol=0.03)
    assert all(stats.ks_2samp(sample[name], table[name]).statistic < 0.025 for name in table)
    assert (sample["spike"] == -1).mean() == pytest.approx((table["spike"] == -1).mean(), abs=0.015)
    assert not sample["a"].isin(table["a"]).any()


def test_without_a_regressor_bins_keep_the_spread_that_points_would_lose():
    table = dependent_table(800)
    sample = sampled(table, 800, regress=None)
    assert min(dependence(sample).values()) > 0.75
    np.testing.assert_allclose(sample[["x", "y", "z"]].std(), table[["x", "y", "z"]].std(), 0.1)


def test_temperature_raises_the_density_to_a_power():
    def skewed(inputs, labels, queries):
        return np.tile([0.75, 0.25], (len(queries), 1))

    def standard_normal(inputs, values, queries):
        return LEVELS, np.full((1, 400), 1 / 400)

    drawer = Drawer(skewed, standard_normal, 10, 0.5, np.random.default_rng(0))
    inputs, queries = np.arange(4.0)[:, None], np.zeros((4000, 1))
    assert drawer.classes(inputs, np.array([3, 8, 3, 8]), queries).mean() == pytest.approx(3.5)
    assert drawer.values(inputs, inputs[:, 0], queries).var() == pytest.approx(0.5, rel=0.02)


def test_calls_are_bounded_and_the_strongest_inputs_are_kept():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(1000, 8)), columns=list("abcdefgh"))
    table["twin"] = table["c"] + 0.2 * rng.normal(size=1000)
    shapes = []

    def recorded(inputs, values, queries):
        shapes.append((*inputs.shape, len(queries)))
        return by_least_squares(inputs, values, queries)

    sample = sampled(table, 5000, None, recorded, context_size=100, max_inputs=2, n_permutations=1)
    assert np.max(shapes, axis=0).tolist() == [100, 2, QUERY_ROWS[1]]
    assert sample["twin"].corr(sample["c"]) > 0.95


def test_a_prediction_that_is_not_finite_is_an_error_and_not_a_first_level():
    def broken(inputs, labels, queries):
        return np.full((len(queries), labels.max() + 1), np.nan)

    with pytest.raises(FloatingPointError):
        sampled(dependent_table(50)[["group", "label"]], 10, broken)


def test_associations_are_scipys_chi_squared_less_its_degrees_of_freedom():
    rng = np.random.default_rng(0)
    column = rng.choice([0, 3, 9], 200)
    others = [column // 4, rng.integers(0, 10, 200), (column + rng.integers(0, 2, 200)) % 10]
    tests = [stats.chi2_contingency(pd.crosstab(column, other), False) for other in others]
    expected = [test.statistic - test.dof for test in tests]
    np.testing.assert_allclose(associations(column, others), expected)
