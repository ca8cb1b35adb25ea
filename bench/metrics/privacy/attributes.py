"""Whether the synthetic table gives away a hidden value of the people whom the generator saw."""

import numpy as np

from bench.metrics.comparison import Comparison
from bench.metrics.contract import Score, Undefined
from bench.metrics.privacy.advantage import mean_gap
from bench.metrics.privacy.candidates import candidates_of
from bench.metrics.privacy.membership import leaking_columns, strongest
from bench.metrics.privacy.pool import Pool
from bench.metrics.utility.neighbours_without import neighbours_without

STEPS = 200
"""Whole-number steps from a column's least to its greatest rank."""
CAP = STEPS // 2
NEAR = STEPS // 20
"""A number is guessed right if it is within 5% of the real rows of the truth."""
MAX_WORK, MIN_SYNTHETIC_ROWS = 3 * 10**9, 5_000
"""Cell comparisons, beyond which the model learns from a sample of the synthetic rows."""


def attribute_risk(comparison: Comparison) -> Score:
    """The model guesses each column from the synthetic row that is nearest on all the others."""
    candidates = candidates_of(comparison)
    pool, names = candidates.pool, candidates.pool.names
    if len(names) < 2:
        raise Undefined("needs at least 2 columns")
    limit = max(MAX_WORK // (len(candidates.rows) * len(names)), MIN_SYNTHETIC_ROWS)
    cells = pool.sample(comparison.synthetic, limit)
    steps = _steps(pool, np.concatenate([pool.cells[candidates.rows], cells]))
    real, synthetic = np.split(steps, [len(candidates.rows)])
    columns, usable = np.arange(len(names)), np.ones(synthetic.T.shape, bool)
    caps = np.full(len(names), CAP)
    nearest = neighbours_without(real, synthetic, caps, pool.categorical, columns, usable, 1)
    is_right = np.abs(synthetic[nearest[:, :, 0].T, columns] - real) <= NEAR
    found, detail = strongest(candidates, candidates.by_person(is_right.astype(float)), mean_gap)
    detail |= {
        "column": names[found.best],
        "columns": dict(zip(names, found.each.tolist(), strict=True)),
        "leaking_columns": leaking_columns(comparison, found),
        "synthetic_rows": len(cells),
    }
    return Score(found.value, detail=detail)


def _steps(pool: Pool, cells: np.ndarray) -> np.ndarray:
    return (pool.quantiles.of(cells) * STEPS).round()
