import numpy as np
import pandas as pd
import pytest
from scipy.stats import kstest, truncnorm

from bench.generators.arf import Arf
from bench.generators.arf.density import LeafMixture
from bench.generators.arf.forest import Forest, Grid
from bench.toolkit.trees import COLUMN, LEAF, leaves_of
from tests.tables import dependence, dependent_table, fitted_on


def test_learns_dependence_and_wins_the_game():
    notes = {}
    sample = fitted_on(Arf(), dependent_table(1200), notes=notes).sample(1000, 0)
    assert min(dependence(sample).values()) > 0.8
    first, *_, last = notes["out_of_bag_accuracy"]
    assert first > 0.8
    assert last < 0.6


def test_out_of_bag_accuracy_is_chance_on_tables_that_are_alike():
    rng = np.random.default_rng(0)
    real, fake = rng.integers(40, size=(2, 3, 1000), dtype=np.int32)
    assert Forest.grow(real, fake, 20, 5, rng, tries=1).accuracy == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("leaf_size", [2, 5, 20])
def test_pruned_leaves_hold_enough_real_rows(leaf_size):
    rng = np.random.default_rng(leaf_size)
    real = rng.integers(9, size=(3, 400), dtype=np.int32).cumsum(axis=0, dtype=np.int32)
    forest = Forest.grow(real, rng.permuted(real, axis=1), 5, leaf_size, rng, tries=2)
    for tree in forest.pruned(real, leaf_size):
        sizes = np.bincount(leaves_of(tree, real), minlength=len(tree))
        assert len(tree) > 1
        assert sizes[tree[:, COLUMN] == LEAF].min() >= leaf_size


def test_a_leaf_is_a_truncated_normal():
    rng = np.random.default_rng(0)
    values = np.sort(rng.normal(size=200))
    numbers, codes = values[:, None], np.empty((200, 0), np.int64)
    stump = np.full((3, 4), LEAF, np.int32)
    stump[0] = 0, 0, 59, 1
    mixture = LeafMixture([stump], Grid(numbers), numbers, codes, rng)

    cut, right = values[59:61].mean(), values[60:]
    mean, spread = right.mean(), right.std(ddof=1)
    leaf = truncnorm((cut - mean) / spread, np.inf, mean, spread)
    density = np.exp(mixture.log_density(right[:, None], codes[60:]))
    assert density == pytest.approx(0.7 * leaf.pdf(right))
    drawn = mixture.sample(5000, rng)[0]
    assert np.mean(drawn > cut) == pytest.approx(0.7, abs=0.02)
    assert kstest(drawn[drawn > cut], leaf.cdf).statistic < 0.03


def test_the_density_integrates_to_one():
    arf = Arf().configure(trees=4)
    fitted_on(arf, dependent_table(200)[["x", "label"]])
    grid = np.linspace(-8, 8, 16001)[:, None]
    densities = [arf._mixture.log_density(grid, np.full(grid.shape, code)) for code in (0, 1)]
    assert np.exp(densities).sum() / 1000 == pytest.approx(1, abs=0.005)


def test_validation_loss_prefers_leaves_that_can_show_the_dependence():
    fine, coarse = (
        fitted_on(Arf().configure(leaf_size=size), dependent_table()).validation_loss()
        for size in (10, 400)
    )
    assert fine < coarse - 1


def test_a_leaf_of_equal_values_stays_a_spike():
    rng = np.random.default_rng(0)
    owes = rng.random(800) < 0.5
    debt = np.where(owes, 5 + rng.random(800), 1 / 3)
    table = pd.DataFrame({"owes": pd.Categorical(owes.astype(str)), "debt": debt})
    sample = fitted_on(Arf(), table).sample(1000, 0)
    assert np.mean(sample["debt"] == 1 / 3) == pytest.approx(0.5, abs=0.08)


def test_more_fakes_leave_the_accuracy_of_a_guess_at_a_half():
    rng = np.random.default_rng(0)
    real, fake = (rng.integers(40, size=(3, rows), dtype=np.int32) for rows in (800, 3200))
    assert Forest.grow(real, fake, 20, 5, rng, tries=1).accuracy == pytest.approx(0.5, abs=0.04)


def test_spread_scales_the_deviation_in_a_leaf():
    table = dependent_table(300)
    wide, narrow = (
        fitted_on(Arf().configure(leaf_size=1000, spread=spread), table).sample(3000, 0)["x"].std()
        for spread in (0.5, 0.25)
    )
    assert narrow / wide == pytest.approx(0.5, abs=0.03)
