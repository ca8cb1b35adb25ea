import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.metrics.utility.boosting import Boosted
from bench.metrics.utility.small_boosting import DEPTH, Binned


@pytest.mark.parametrize("classes", [None, 2, 4])
@settings(max_examples=12)
@given(
    st.integers(0, 2**32),
    st.sampled_from([12, 90, 1500]),
    st.sampled_from([0, 0.15]),
    st.sampled_from([(32, 10.0), (128, 1.0)]),
)
def test_predictions_are_those_of_xgboost(classes, seed, rows, gaps, method):
    """With tied, constant and empty columns, and rows to predict beyond the known range."""
    (bins, penalty), rng = method, np.random.default_rng(seed)
    cells = rng.normal(size=(rows + 200, 12))
    labels = (cells[:, 0] * cells[:, 2] + cells[:, 10] + rng.normal(size=len(cells)))[:rows]
    if classes:
        labels = labels.argsort().argsort() ** 2 * classes // rows**2
    cells[:, 2:5], cells[:, 5] = cells[:, 2:5].round(), 1
    cells[:, 6], cells[:rows, 7] = cells[:, 2], np.nan if gaps else 0
    cells[rng.random(cells.shape) < gaps] = np.nan
    cells[-50:] *= 10
    cells[-5:, 0] = np.nan
    known, unknown, columns = cells[:rows], cells[rows:], np.delete(np.arange(12), 1)
    trees = {"max_depth": DEPTH, "max_bin": bins, "lambda": penalty, "eta": 0.35}
    expected = Boosted(known[:, columns], labels, classes, **trees).grow(6)

    found = Binned(known, unknown, bins).predict(columns, labels, classes, 6, 0.35, penalty)

    np.testing.assert_allclose(found, expected.predict(unknown[:, columns]), atol=1e-5)
