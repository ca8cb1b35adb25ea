"""Each column's distribution, taken alone."""

from statistics import fmean

import numpy as np
from numba import njit

from bench.metrics.comparison import Comparison
from bench.metrics.contract import Score, Undefined
from bench.metrics.fidelity.empty import empty_in_both, named_empty
from bench.metrics.rows import Rows, shared


def shape(comparison: Comparison) -> Score:
    layout, left_out = comparison.real.layout, empty_in_both(comparison)
    real, synthetic = _sorted_columns(comparison.train), _sorted_columns(comparison.synthetic)
    positions = {name: position for position, name in enumerate(layout.names)}
    columns = {
        name: _similarity(real[position], synthetic[position], layout.categorical[position])
        for name in comparison.real.schema.names
        if not left_out[position := positions[name]]
    }
    if not columns:
        raise Undefined("every column is empty in both tables")
    return Score(fmean(columns.values()), detail={"columns": columns} | named_empty(comparison))


@shared
def _sorted_columns(rows: Rows) -> np.ndarray:
    """Missing numbers sort last, as a value of their own."""
    columns = np.ascontiguousarray(np.where(np.isnan(rows.cells), np.inf, rows.cells).T)
    columns.sort(axis=1)
    return columns


@njit(cache=True)
def _similarity(real: np.ndarray, synthetic: np.ndarray, is_categorical: bool) -> float:
    """For levels 1 − total variation, which is the mass that two distributions share. For
    numbers 1 − the Kolmogorov–Smirnov statistic."""
    # Rows of each column up to a value; scaled to a common whole number.
    at = other = common = widest = 0
    while at < len(real):
        value = real[at]
        while other < len(synthetic) and synthetic[other] < value:
            other += 1
        real_below, below = at * len(synthetic), other * len(real)
        while at < len(real) and real[at] == value:
            at += 1
        while other < len(synthetic) and synthetic[other] == value:
            other += 1
        real_through, through = at * len(synthetic), other * len(real)
        common += min(real_through - real_below, through - below)
        widest = max(widest, below - real_below, real_through - through)
    whole = len(real) * len(synthetic)
    return common / whole if is_categorical else 1 - widest / whole
