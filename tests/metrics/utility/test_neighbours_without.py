import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from bench.metrics.utility.neighbours_without import neighbours_without
from tests.metrics.helpers import grids


@given(
    st.data(),
    st.sampled_from([3, 64, 65, 300]),
    st.sampled_from([2, 3, 6, 30]),
    st.sampled_from([1, 36]),
    st.sampled_from([1, 5]),
)
def test_neighbours_without_a_column_match_brute_force(data, rows, width, unit, k):
    """In the larger unit, sums pass 16 bits. So do the codes of levels."""
    is_level = data.draw(arrays(bool, width))
    units = np.where(is_level, 2**16 * (unit > 1) or 1, unit)
    train, test = data.draw(grids(rows, width)) * units, data.draw(grids(20, width)) * units
    caps = data.draw(arrays(int, width, elements=st.integers(1, 7))) * unit
    columns = np.array(data.draw(st.permutations(range(width))))[:6]
    gaps = np.abs(test[:, None] - train[None, :])
    terms = np.minimum(np.where(is_level, gaps * caps, gaps), caps) ** 2
    usable = data.draw(grids(len(columns), rows)) >= data.draw(grids(len(columns), 1))
    found = neighbours_without(test, train, caps, is_level, columns, usable, k)
    for column, allowed, nearest in zip(columns, usable, found, strict=True):
        sums = np.where(allowed, np.delete(terms, column, axis=2).sum(axis=2), np.inf)
        kept = min(k, allowed.sum())
        np.testing.assert_array_equal(nearest[:, :kept], np.argsort(sums, kind="stable")[:, :kept])
