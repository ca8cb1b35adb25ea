import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist

from bench.neighbours import Index
from tests.metrics.helpers import grids


@given(st.data(), st.sampled_from([1, 127, 128, 129, 900]), st.integers(1, 8), st.booleans())
def test_search_matches_brute_force_and_ties_go_to_the_earlier_row(data, rows, columns, squared):
    reference, queries = data.draw(grids(rows, columns)), data.draw(grids(70, columns))
    caps = data.draw(arrays(float, columns, elements=st.sampled_from([1, 2, np.inf])))
    k = data.draw(st.integers(1, min(rows, 12)))
    gaps = np.abs(queries[:, None] - reference[None, :])
    sums = np.minimum(gaps**2 if squared else gaps, caps).sum(axis=2)

    found, positions = Index(reference, caps, squared=squared).search(queries, k)

    np.testing.assert_array_equal(positions, np.argsort(sums, axis=1, kind="stable")[:, :k])
    np.testing.assert_array_equal(found, np.sort(sums, axis=1)[:, :k])


@given(st.integers(0, 2**32), st.sampled_from([1, 3, 40]), st.booleans())
def test_the_coarse_sums_rule_out_no_neighbour_at_any_scale(seed, columns, squared):
    """Heavy tails, columns of very different sizes, far cells and near copies."""
    rng = np.random.default_rng(seed)
    rows = rng.standard_cauchy((500, columns)) * 10.0 ** rng.integers(-6, 6, columns)
    rows[rng.random(rows.shape) < 0.02] = 2e100
    reference, queries = rows[:400], np.vstack([rows[400:], rows[:50] * (1 + 1e-9)])
    caps = rng.choice([1e-3, 1, 9, np.inf], columns)
    gaps = np.abs(queries[:, None] - reference[None, :])
    sums = np.minimum(gaps**2 if squared else gaps, caps).cumsum(axis=2)[..., -1]
    index, reach = Index(reference, caps, squared=squared), sums.min(axis=0)

    np.testing.assert_array_equal(index.search(queries, 3)[0], np.sort(sums)[:, :3])
    np.testing.assert_array_equal(index.covers(queries, reach), (sums <= reach).any(axis=1))


def test_threads_give_scipys_distances():
    reference, queries = np.random.default_rng(0).normal(size=(2, 2100, 4))
    distances = np.sqrt(Index(reference).search(queries, 3, threads=2)[0])
    np.testing.assert_allclose(distances, np.sort(cdist(queries, reference))[:, :3], rtol=1e-12)


def test_a_copy_is_at_zero_and_a_near_copy_is_not_however_large_the_numbers():
    reference = 1e9 + np.random.default_rng(0).random((300, 5))
    assert not Index(reference).search(reference)[0].any()
    assert Index(reference).search(reference + 1e-6)[0].all()


def test_covers_uses_each_reference_rows_own_reach():
    rng = np.random.default_rng(0)
    reference, queries, reach = rng.random((500, 3)), rng.random((400, 3)), rng.random(500) / 150
    expected = (cdist(queries, reference, "sqeuclidean") <= reach).any(axis=1)
    assert 0.2 < expected.mean() < 0.8
    np.testing.assert_array_equal(Index(reference).covers(queries, reach), expected)


@pytest.mark.parametrize(
    ("queries", "reference", "k", "message"),
    [
        ([[0.0]], [[np.nan]], 1, "finite"),
        ([[np.inf]], [[0.0]], 1, "finite"),
        ([[0.0]], [[0.0]], 2, "2 neighbours among 1"),
        ([[0.0, 1.0]], [[0.0]], 1, "columns"),
        ([[0.0]], np.empty((0, 1)), 1, "no reference rows"),
    ],
)
def test_impossible_searches_are_refused(queries, reference, k, message):
    with pytest.raises(ValueError, match=message):
        Index(np.array(reference)).search(np.array(queries), k)
