"""Whether synthetic rows lie where real rows do, and reach all of them, in Euclidean space."""

import numpy as np

from bench.metrics.comparison import Comparison
from bench.metrics.contract import Score, Undefined
from bench.metrics.rows import Rows
from bench.metrics.spaces import (
    MANIFOLD_NEIGHBOURS,
    Cloud,
    cloud,
    euclidean,
    exceeds,
    loosened,
    to_synthetic,
)

LEVELS = np.linspace(0, 1, 30)
VARIANT = "raw space, no learned embedding"


def alpha_precision(comparison: Comparison) -> Score:
    """α-precision (Alaa et al., 2022)."""
    train, synthetic = comparison.train, comparison.synthetic
    radii = np.quantile(_from_mean(comparison, train, train), LEVELS)
    return _calibration(_from_mean(comparison, synthetic, train), radii, len(synthetic))


def beta_recall(comparison: Comparison) -> Score:
    """β-recall (Alaa et al., 2022)."""
    train, synthetic, space = comparison.train, comparison.synthetic, euclidean(comparison)
    if len(train) < 2:
        raise Undefined("needs at least 2 real rows")
    nearest = to_synthetic(comparison, train, space)
    covered = ~exceeds(nearest.first, cloud(train, space).own_neighbours.counting_duplicates(2))
    first_of_kind = np.cumsum(synthetic.counts) - 1
    reach = _from_mean(comparison, synthetic, synthetic)[first_of_kind[nearest.positions[:, 0]]]
    reach = train.each(reach)
    return _calibration(reach[train.each(covered)], np.quantile(reach, LEVELS), len(train))


def _calibration(distances: np.ndarray, radii: np.ndarray, rows: int) -> Score:
    within = np.searchsorted(np.sort(distances), loosened(radii), "right") / rows
    value = 1 - np.abs(within - LEVELS).sum() / LEVELS.sum()
    return Score(max(float(value), 0.0), detail={"variant": VARIANT})


def _from_mean(comparison: Comparison, rows: Rows, centre: Rows) -> np.ndarray:
    """Each row's distance from the mean row of `centre`, without building one-hot columns."""
    space = euclidean(comparison)
    points, around, is_level = cloud(rows, space).points, cloud(centre, space), space.is_level
    weights = around.counts / len(centre)
    squares = ((points[:, ~is_level] - weights @ around.points[:, ~is_level]) ** 2).sum(axis=1)
    for column in np.flatnonzero(is_level):
        levels, level_of = np.unique(around.points[:, column], return_inverse=True)
        shares = np.bincount(level_of, around.counts) / len(centre)
        found = np.searchsorted(levels, points[:, column]).clip(max=len(levels) - 1)
        own = np.where(levels[found] == points[:, column], shares[found], 0.0)
        squares += 1 - 2 * own + shares @ shares
    return rows.each(np.sqrt(squares.clip(0)))


def precision(comparison: Comparison) -> Score:
    """Improved precision (Kynkäänniemi et al., 2019)."""
    space = euclidean(comparison)
    return _share_on_manifold(comparison.synthetic, cloud(comparison.train, space), "real")


def recall(comparison: Comparison) -> Score:
    """Improved recall (Kynkäänniemi et al., 2019)."""
    space = euclidean(comparison)
    return _share_on_manifold(comparison.train, cloud(comparison.synthetic, space), "synthetic")


def _share_on_manifold(rows: Rows, manifold: Cloud, kind: str) -> Score:
    if manifold.counts.sum() <= MANIFOLD_NEIGHBOURS:
        raise Undefined(f"needs more than {MANIFOLD_NEIGHBOURS} {kind} rows")
    # Duplicates count as neighbours, or a few rows repeated would span a wide manifold.
    radii = manifold.own_neighbours.counting_duplicates(MANIFOLD_NEIGHBOURS + 1)
    inside = manifold.index.covers(
        cloud(rows, manifold.space).points,
        loosened(radii) ** 2,
        threads=manifold.space.real.threads,
    )
    return Score(rows.mean(inside), detail={"neighbours": MANIFOLD_NEIGHBOURS})
