import numpy as np
import pandas as pd


def assert_same_intervals(decoded, table):
    """Levels and common values come back exactly. Any other number keeps its place in the order,
    and passes few rows on its way to the smooth curve."""
    pd.testing.assert_frame_equal(*(rows.select_dtypes("category") for rows in (decoded, table)))
    for name, values in table.select_dtypes("number").items():
        found = decoded[name]
        is_common = values.map(values.value_counts()) >= 60
        assert found[is_common].equals(values[is_common])
        assert found[np.lexsort([found, values])].is_monotonic_increasing
        low, high = np.sort([found, values], axis=0)[:, :, None]
        assert ((low < values.to_numpy()) & (values.to_numpy() < high)).mean(1).max() < 0.03
