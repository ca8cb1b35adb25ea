"""Pairs of columns: a correlation for two numerical ones, a joint table for any other pair."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numba import njit

from bench.metrics.comparison import Comparison, RealTables
from bench.metrics.contract import Score, Undefined
from bench.metrics.fidelity.empty import empty_in_both, named_empty
from bench.metrics.ranges import ROUNDING, Ranges
from bench.metrics.rows import Rows, shared

BINS = 10
STRONG_CORRELATION, STRONG_ASSOCIATION = 0.5, 0.3


def trend(comparison: Comparison) -> Score:
    real, synthetic = _correlations(comparison.train), _correlations(comparison.synthetic)
    # A constant column has no correlation: that counts as 0, so that collapse is not free.
    numerical = _similarity(comparison, np.nan_to_num(real), np.nan_to_num(synthetic))
    codes = _binned(comparison.synthetic, comparison.real.ranges, own_top_bin=False)
    return _over_all_pairs(comparison, numerical, codes, own_top_bin=False)


def trend_tabsyn(comparison: Comparison) -> Score:
    """As the TabSyn and TabDiff papers report it, from SDMetrics 0.11 to 0.24: every pair counts,
    and each table is binned over its own range."""
    real, synthetic = _correlations(comparison.train), _correlations(comparison.synthetic)
    numerical = _similarity(comparison, real, synthetic)
    codes = _in_own_bins(comparison.synthetic)
    return _over_all_pairs(comparison, numerical, codes, own_top_bin=True)


def _over_all_pairs(
    comparison: Comparison, numerical: np.ndarray, codes: np.ndarray, *, own_top_bin: bool
) -> Score:
    counted = ~empty_in_both(comparison)
    numbers = counted[~comparison.real.layout.categorical]
    pairs = np.outer(numbers, numbers)[_pairs(len(numbers))]
    scores = [numerical[pairs & ~np.isnan(numerical)]]
    for tables in _real_tables(comparison.real, own_top_bin):
        scores.append(tables.overlap(codes)[counted[tables.partners] & counted[tables.column]])
    score = _mean(np.concatenate(scores), "no pair of columns can be compared")
    score.detail |= named_empty(comparison)
    return score


def trend_paper(comparison: Comparison) -> Score:
    real, synthetic = _correlations(comparison.train), _correlations(comparison.synthetic)
    counted = (np.abs(real) > STRONG_CORRELATION) & ~np.isnan(synthetic)
    scores = [_similarity(comparison, real, synthetic)[counted]]
    codes = _in_own_bins(comparison.synthetic)
    for tables in _real_tables(comparison.real, True):
        if (strong := tables.association() > STRONG_ASSOCIATION).any():
            scores.append(tables.overlap(codes)[strong])
    return _mean(np.concatenate(scores), "no strongly related pair of columns can be compared")


def _mean(scores: np.ndarray, if_none: str) -> Score:
    if not len(scores):
        raise Undefined(if_none)
    return Score(float(scores.mean()), detail={"pairs": len(scores)})


def _similarity(comparison: Comparison, real: np.ndarray, synthetic: np.ndarray) -> np.ndarray:
    """1 − |ρ − ρ′| / 2, times the overlap of the pair's patterns of missing cells."""
    patterns = np.minimum(_gap_patterns(comparison.train), _gap_patterns(comparison.synthetic))
    return (1 - np.abs(real - synthetic) / 2) * patterns.sum(axis=0)


@shared
def _gap_patterns(rows: Rows) -> np.ndarray:
    """For each numerical pair, the share of rows that lack both, either or neither number."""
    gaps = np.isnan(rows.cells[:, ~rows.layout.categorical]).astype(float)
    first, second = _pairs(gaps.shape[1])
    both, each = (gaps.T @ gaps)[first, second], gaps.sum(axis=0)
    lacking = np.stack([both, each[first] - both, each[second] - both])
    return np.vstack([lacking, len(rows) - lacking.sum(axis=0)]) / len(rows)


@shared
def _correlations(rows: Rows) -> np.ndarray:
    """Pearson's ρ of each numerical pair, on the rows that have both; NaN if one is constant."""
    numbers = rows.cells[:, ~rows.layout.categorical]
    present = ~np.isnan(numbers)
    # Measured from one of its own cells, a constant column is exactly zero.
    origin = numbers[present.argmax(axis=0), np.arange(numbers.shape[1])]
    values, weights = np.where(present, numbers - origin, 0.0), present.astype(float)
    with np.errstate(all="ignore"):
        values /= np.abs(values).max(axis=0).clip(1e-300)
        count, sums, squares = weights.T @ weights, values.T @ weights, (values**2).T @ weights
        spread = squares - sums**2 / count
        spread = np.sqrt(np.where(spread > 1e-12 * squares, spread, np.nan))
        correlations = (values.T @ values - sums * sums.T / count) / (spread * spread.T)
    return correlations[_pairs(len(correlations))].clip(-1, 1)


def _in_own_bins(rows: Rows) -> np.ndarray:
    return _binned(rows, Ranges(rows.cells, rows.layout.categorical), own_top_bin=True)


@lru_cache(maxsize=1)
def _pairs(columns: int) -> tuple[np.ndarray, np.ndarray]:
    first, second = np.triu_indices(columns, 1)
    return first, second


def _binned(rows: Rows, ranges: Ranges, *, own_top_bin: bool) -> np.ndarray:
    """Codes, one column a row. Numbers beyond the range fall in the edge bins. SDMetrics' report
    gives the largest number a bin of its own."""
    layout, codes = rows.layout, np.empty(rows.cells.shape[::-1], np.int64)
    top = BINS if own_top_bin else BINS - 1
    _bin(ranges.scaled(rows.cells), layout.categorical, layout.foreign, ranges.span, top, codes)
    return codes


@njit(cache=True)
def _bin(
    scaled: np.ndarray,
    categorical: np.ndarray,
    foreign: np.ndarray,
    span: np.ndarray,
    top: int,
    codes: np.ndarray,
) -> None:
    for row in range(len(scaled)):
        for column in range(len(codes)):
            value = scaled[row, column]
            if categorical[column]:
                codes[column, row] = min(value, foreign[column])
            elif np.isnan(value):
                codes[column, row] = BINS + 1
            else:
                # A constant lies in the middle bin.
                share = value + (0.0 if span[column] else 0.5)
                codes[column, row] = min(max(share * BINS + ROUNDING, 0), top)


@dataclass
class _JointTables:
    """The real joint tables of one categorical column with each of its partners, laid end to
    end. Only occupied entries are kept, so that many levels cost no more than many rows."""

    column: int
    partners: np.ndarray
    sizes: np.ndarray
    real: np.ndarray

    def __post_init__(self) -> None:
        extents = self.sizes[self.partners] * self.sizes[self.column]
        self._starts, self._extent = np.cumsum(extents) - extents, int(extents.sum())
        if self._is_small(self.real):
            counts = self._all_counts(self.real)
            self._entries = np.flatnonzero(counts)
            self._counts = counts[self._entries]
        else:
            self._entries, self._counts = np.unique(self._keys(self.real), return_counts=True)
        self._pairs = np.searchsorted(self._starts, self._entries, "right") - 1

    def _keys(self, codes: np.ndarray) -> np.ndarray:
        keys = codes[self.partners] * self.sizes[self.column]
        keys += codes[self.column]
        keys += self._starts[:, None]
        return keys.ravel()

    def _is_small(self, codes: np.ndarray) -> bool:
        return self._extent <= 8 * len(self.partners) * codes.shape[1]

    def _all_counts(self, codes: np.ndarray) -> np.ndarray:
        counts = np.zeros(self._extent, np.int64)
        _count(codes, self.column, self.sizes[self.column], self.partners, self._starts, counts)
        return counts

    def overlap(self, codes: np.ndarray) -> np.ndarray:
        """1 − total variation between each real table and that of `codes`."""
        if self._is_small(codes):
            counts = self._all_counts(codes)[self._entries]
        else:
            keys = np.sort(self._keys(codes))
            counts = keys.searchsorted(self._entries + 1) - keys.searchsorted(self._entries)
        real_rows, rows = self.real.shape[1], codes.shape[1]
        common = np.minimum(self._counts * rows, counts * real_rows)
        return np.bincount(self._pairs, common) / (rows * real_rows)

    def association(self) -> np.ndarray:
        """Cramér's V of each real table; 0 where a column is constant."""
        theirs, own = np.divmod(self._entries - self._starts[self._pairs], self.sizes[self.column])
        own_margin = np.bincount(self.real[self.column])
        _, line = np.unique(self._pairs * self.sizes.max() + theirs, return_inverse=True)
        their_margin = np.bincount(line, self._counts)[line]
        phi_squared = np.bincount(self._pairs, self._counts**2 / (own_margin[own] * their_margin))
        their_levels = np.bincount(self._pairs, self._counts / their_margin).round()
        freedom = np.minimum(their_levels, np.count_nonzero(own_margin)) - 1
        return np.sqrt((phi_squared - 1).clip(0) / freedom.clip(1))


@njit(cache=True)
def _count(
    codes: np.ndarray,
    column: int,
    size: int,
    partners: np.ndarray,
    starts: np.ndarray,
    counts: np.ndarray,
) -> None:
    for at in range(len(partners)):
        partner, start = np.uint64(partners[at]), starts[at]
        for row in range(codes.shape[1]):
            counts[np.uint64(start + codes[partner, row] * size + codes[column, row])] += 1


@shared
def _real_tables(real: RealTables, own_top_bin: bool) -> list[_JointTables]:
    is_level = real.layout.categorical
    codes = _binned(real.train, real.ranges, own_top_bin=own_top_bin)
    sizes, positions = np.where(is_level, real.layout.foreign + 1, BINS + 2), np.arange(len(codes))
    return [
        _JointTables(int(column), partners, sizes, codes)
        for column in np.flatnonzero(is_level)
        if len(partners := positions[~is_level | (positions > column)])
    ]
