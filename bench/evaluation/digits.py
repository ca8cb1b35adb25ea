"""A number that was copied from a training row is still a copy after losing its last digits."""

import numpy as np
import pandas as pd

from bench.schema import Schema

LOST = 1e-12
"""The most by which pandas' CSV reader, R's writer or a spreadsheet change a number, relatively."""


def with_training_digits(table: pd.DataFrame, train: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    """Only columns at full precision need it: the others are rounded anyway."""
    table = table.copy()
    for column in schema.numerical:
        known = np.unique(train[column.name].dropna()) if column.decimals is None else np.empty(0)
        if len(known):
            values = table[column.name].to_numpy(float)
            above = np.searchsorted(known, values).clip(max=len(known) - 1)
            low, high = known[(above - 1).clip(min=0)], known[above]
            nearest = np.where(values - low < high - values, low, high)
            is_same = np.isclose(values, nearest, rtol=LOST, atol=0)
            table[column.name] = np.where(is_same, nearest, values)
    return table
