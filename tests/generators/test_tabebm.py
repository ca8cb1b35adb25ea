import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.errors import Unavailable
from bench.generators import embedded
from bench.generators.tabebm import Indicators, TabEbmMini, corners
from bench.schema import Column
from tests.tables import dependent_table, fitted_on

pytest.importorskip("tabpfn")

import torch

from bench.generators.tabebm.langevin import Langevin


@given(features=st.sampled_from([1, 2, 3, 30]), seed=st.integers(0, 2**32))
def test_corners_are_opposite_pairs_and_distinct_where_there_is_room(features, seed):
    points = corners(features, np.random.default_rng(seed))
    assert (abs(points) == 5).all()
    assert not points.sum(axis=0).any()
    assert len(np.unique(points, axis=0)) == min(4, 2**features)


@pytest.mark.parametrize("levels", [2, 3, 10, 11, 300])
def test_levels_survive_encoding_and_any_point_decodes_to_one(levels):
    cells = pd.Series(pd.Categorical(np.arange(levels).repeat(2).astype(str)), name="c")
    column = Column.of(cells)
    indicators = Indicators(column, cells)
    assert indicators.scores.shape[1] <= 10
    assert np.array_equal(indicators.decode(indicators.scores), column.codes(cells))
    wild = indicators.decode(9 * np.random.default_rng(0).normal(size=indicators.scores.shape))
    assert set(wild) <= set(range(levels))


def test_the_gradient_is_that_of_the_uncached_energy_and_of_each_row_alone(monkeypatch):
    from bench.toolkit.incontext.tabpfn_network import Network

    monkeypatch.setattr(f"{Network.__module__}.computes_in_bfloat16", lambda device: False)
    rng = np.random.default_rng(0)
    members, points, negatives = rng.normal(size=(30, 2)), rng.normal(size=(6, 2)), corners(2, rng)
    network = Network(embedded.model_path("classifier"), "classifier", "cpu")

    def energy(at):
        logits = network.logits(np.vstack([members, negatives]), np.arange(34) >= 30, at)
        return -logits[:, :2].logsumexp(1).numpy()

    slopes = [
        (energy(points + shift) - energy(points - shift)) / 0.02 for shift in 0.01 * np.eye(2)
    ]
    gradient = network.energy_gradient(members, negatives)
    points = torch.from_numpy(points).float()
    np.testing.assert_allclose(gradient(points), np.transpose(slopes), atol=0.01, rtol=0.02)
    np.testing.assert_allclose(gradient(points[:1]), gradient(points)[:1], atol=1e-4)


def test_a_numerical_target_keeps_its_place_and_no_row_is_copied():
    table = dependent_table(120)[["z", "x", "y"]]
    sample = fitted_on(TabEbmMini().configure("quick"), table, "z").sample(90, 0)
    assert sample["z"].mean() == pytest.approx(table["z"].mean(), rel=0.2)
    assert sample.merge(table).empty


def test_classes_keep_their_shares():
    table = dependent_table(120)
    sample = fitted_on(TabEbmMini().configure(sgld_steps=1), table, "group").sample(180, 0)
    assert sample["group"].value_counts().equals(2 * table["group"][:90].value_counts())


def test_chains_behind_guides_reach_the_law_of_a_separable_energy():
    centres, spreads, asked = torch.tensor([1.0, -0.5]), torch.tensor([0.4, 0.8]), []

    def gradient(points):
        asked.append(len(points))
        return (points - centres) / spreads**2

    torch.manual_seed(0)
    ends = Langevin(300, 0.005, 0.1).walk_behind_guides(torch.randn(2000, 2), gradient, 50)
    assert set(asked) == {50}
    torch.testing.assert_close(ends.mean(0), centres, atol=0.06, rtol=0)
    torch.testing.assert_close(ends.std(0), spreads, atol=0, rtol=0.06)


def test_quick_declines_a_table_of_too_many_features_for_its_classes():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 520))).add_prefix("x")
    table["kind"] = pd.Categorical((np.arange(400) % 100).astype(str))
    with pytest.raises(Unavailable, match=r"520 features.*takes 500; use --preset standard"):
        fitted_on(TabEbmMini().configure("quick"), table, "kind")
