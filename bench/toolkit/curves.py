"""A column's own distribution, in as few numbers as the rows clearly support."""

from itertools import pairwise

import numpy as np
from numba import njit
from scipy.linalg import solveh_banded
from scipy.special import ndtr, ndtri, pdtrc

EVIDENCE = {1000: 5.0, 8000: 3.3}
"""By number of rows, the standard errors that a knot or a spike must stand out by. Each says
something about the rows behind it, and the fewer these are, the more about each."""
DECIDING_SHARE = 0.02
"""The share of people without each of whom some level or spike would not be drawn."""
SAFE_LEVEL_HOLDERS, SAFE_SPIKE_HOLDERS = 5, 10
MAX_GRID = 100_000
WINDOW = 4
"""The values on each side that say how many holders are usual."""
TAIL_ROWS = 3
TALL_SHARE, TOWER, STATE_ROWS = 0.06, 3, 300
"""A value with this share is a state if it is so many times as common as its neighbours, or if so
many rows hold it."""


class Owners:
    """Whose each row is, and so how much evidence the rows amount to."""

    def __init__(self, people: np.ndarray) -> None:
        self.people = np.unique(people, return_inverse=True)[1]

    def holders(self, codes: np.ndarray) -> np.ndarray:
        """For each code from 0, the number of people who hold it."""
        people = self.people.max() + 1
        if people == len(codes):
            return np.bincount(codes)
        return np.bincount(np.unique(codes.astype(np.int64) * people + self.people) // people)

    def design_effect(self, values: np.ndarray) -> float:
        """How many rows tell as much about the mean of `values` as one independent row."""
        centred = values - values.mean()
        return max(1.0, (np.bincount(self.people, centred) ** 2).sum() / (centred @ centred or 1))


def _evidence(rows: float) -> float:
    return float(np.interp(np.log(rows), np.log(list(EVIDENCE)), list(EVIDENCE.values())))


def interpolated(points: np.ndarray, known: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """`np.interp`, ten times as fast on unsorted points."""
    return _interpolated(points.ravel(), known, heights).reshape(points.shape)


@njit(cache=True, error_model="numpy")
def _interpolated(points: np.ndarray, known: np.ndarray, heights: np.ndarray) -> np.ndarray:
    # All points bisect in step, which leaves no branch to mispredict.
    starts, size = np.zeros(len(points), np.uint32), len(known)
    while size > 1:
        half = size // 2
        for row in range(len(points)):
            starts[row] += np.uint32(half * (known[starts[row] + half] <= points[row]))
        size -= half
    found = np.empty(len(points))
    for row, point in enumerate(points):
        start, stop = starts[row], min(starts[row] + 1, len(known) - 1)
        along = min(max((point - known[start]) / (known[stop] - known[start] + 1e-300), 0.0), 1.0)
        height = heights[start] + along * (heights[stop] - heights[start])
        found[row] = np.nan if np.isnan(point) else height
    return found


class Curve:
    """A continuous distribution: a bent normal one, with a knot wherever that clearly misses."""

    def __init__(self, values: np.ndarray, design_effect: float = 1.0) -> None:
        values, rows = np.sort(values), len(values)
        self.values, self.shares = values[[0, -1]], np.array([0.0, 1.0])
        if values[0] == values[-1]:
            return
        scores = ndtri((np.arange(rows) + 0.5) / rows)
        centre, unit = _straightest_bend(values, scores)
        bent = np.arcsinh((values - centre) / unit)
        knots = _knots(bent, scores, _evidence(rows / design_effect) * np.sqrt(design_effect))
        heights = _heights(bent, scores, knots)
        dense = np.union1d(scores[knots], np.linspace(scores[0], scores[-1], 128))
        points = np.sinh(np.interp(dense, scores[knots], heights)) * unit + centre
        # Cut off at the ends, where a clip would pile rows up on them.
        self.values = np.unique(points.clip(values[0], values[-1]))
        shares = np.interp(self.values, points, ndtr(dense))
        self.shares = (shares - shares[0]) / (shares[-1] - shares[0])

    def share_below(self, values: np.ndarray) -> np.ndarray:
        return interpolated(values, self.values, self.shares)

    def value_at(self, shares: np.ndarray) -> np.ndarray:
        return interpolated(shares, self.shares, self.values)


def _straightest_bend(values: np.ndarray, scores: np.ndarray) -> tuple[float, float]:
    """The centre and unit under which arcsinh makes sorted `values` most nearly normal."""
    some = np.linspace(0, len(values) - 1, 64).astype(int)[1:-1]
    low, middle, high = values[[0, len(values) // 2, -1]]
    spread = np.ptp(values[some[[10, -11]]]) or high - low
    bends = [(middle, 1e3 * spread), (middle, spread / 2), (middle, spread / 8)]
    for offset in spread * np.array([0.001, 0.03, 0.2, 0.8]):
        bends += [(low - offset, offset), (high + offset, offset)]
    centres, units = np.array(bends).T[:, :, None]
    bent = np.arcsinh((values[some] - centres) / units)
    bent -= bent.mean(axis=1, keepdims=True)
    fits = bent @ scores[some] / (np.linalg.norm(bent, axis=1) + 1e-300)
    return bends[fits.round(9).argmax()]


def _knots(bent: np.ndarray, scores: np.ndarray, threshold: float) -> list[int]:
    last = len(bent) - 1
    tails = [0, last // 8, *(rank for rank in (last // 64, last // 512) if rank >= TAIL_ROWS)]
    knots = sorted({*tails, *(last - rank for rank in tails)})
    pending = list(pairwise(knots))
    while pending:
        start, stop = pending.pop()
        if stop - start < 6 or bent[start] == bent[stop]:
            continue
        ends, ranks = [start, stop], np.arange(stop - start + 1)
        shares = ndtr(np.interp(bent[start : stop + 1], bent[ends], scores[ends]))
        misses = np.abs((shares - shares[0]) * len(bent) - ranks)
        misses = (misses / np.sqrt(ranks * ranks[::-1] / ranks[-1] + 1))[3:-3].round(6)
        if misses.max() > threshold:
            knots.append(knot := start + 3 + int(misses.argmax()))
            pending += [(start, knot), (knot, stop)]
    return sorted(knots)


def _heights(bent: np.ndarray, scores: np.ndarray, knots: list[int]) -> np.ndarray:
    """The broken line's heights at the knots, by least squares, so that none is one row's value.
    Misses count in units of their own piece's slope."""
    piece = np.searchsorted(knots[1:-1], np.arange(len(bent)), side="right")
    widths, pieces = np.diff(scores[knots]), len(knots) - 1
    weights = (widths / (np.diff(bent[knots]) + 1e-6 * np.ptp(bent)))[piece] ** 2
    along = (scores - scores[knots][piece]) / widths[piece]
    misses = bent - np.interp(scores, scores[knots], bent[knots])

    def at_knots(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        sums = [np.bincount(piece, weights * side, pieces) for side in (left, right)]
        return np.r_[sums[0], 0] + np.r_[0, sums[1]]

    beside = np.r_[0, np.bincount(piece, weights * along * (1 - along), pieces)]
    bands = np.array([beside, at_knots((1 - along) ** 2, along**2)])
    moves = solveh_banded(bands, at_knots(misses * (1 - along), misses * along))
    return np.sort(bent[knots] + moves)


def least_holders(holders: np.ndarray, least: int) -> int:
    """How many people must hold a value for it to be drawn. Whoever holds a value that just
    qualifies decides whether it appears, so the bar rises until few people do."""
    deciding = np.bincount(holders, holders, minlength=least + 1)
    is_low_enough = np.r_[deciding[least:], 0] <= max(DECIDING_SHARE * holders.sum(), 8)
    return least + int(is_low_enough.argmax())


def level_shares(codes: np.ndarray, owners: Owners) -> np.ndarray:
    """The share to draw of each code: none of a rare one, and nearer to equal shares as far as
    the differences could be chance (James and Stein)."""
    holders, counts = owners.holders(codes), np.bincount(codes).astype(float)
    is_drawn = holders >= min(least_holders(holders, 2), SAFE_LEVEL_HOLDERS, holders.max())
    counts = counts[is_drawn]
    excess = counts - counts.mean()
    chance = (len(counts) - 1) * counts.mean()
    shares = np.zeros(len(holders))
    shares[is_drawn] = counts - excess * min(1, chance / (excess @ excess + 1e-9))
    return shares / shares.sum()


class NumberMarginal:
    """A curve, rounded to the column's grid if it has one, and spikes: values that many more
    people hold than the curve explains. No one person sets a bound."""

    def __init__(self, values: np.ndarray, owners: Owners) -> None:
        distinct, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
        holders = owners.holders(codes)
        self.step = _step(distinct)
        self._grid = None
        cells = np.rint((distinct - distinct[0]) / (self.step or 1)).astype(np.int64)
        if self.step:
            self._grid = distinct[0] + self.step * np.arange(cells[-1] + 1)
            self._grid[cells] = distinct
        is_spike, usual = _spikes(cells if self.step else None, holders)
        ordinary = np.where(is_spike, np.minimum(np.rint(usual * counts / holders), counts), counts)
        self.spikes = distinct[is_spike]
        self.tall_spikes = distinct[_is_tall(counts)]
        """Values that are states of their own, more than points on the scale."""
        heights = (counts - ordinary)[is_spike]

        self.low, self.high = _shared_bounds(values, owners.people)
        ordinary = ordinary.astype(int)
        spread = np.repeat(distinct.clip(self.low, self.high), ordinary)
        place = np.arange(len(spread)) - np.repeat(ordinary.cumsum() - ordinary, ordinary)
        spread += self.step * ((place + 0.5) / np.repeat(ordinary, ordinary) - 0.5)
        points, masses = [self.spikes, self.spikes], [0 * heights, heights]
        if len(spread) >= 3 or not len(self.spikes):
            if not self.step and len(spread) > 3:
                spread = _untied(spread)
            curve = Curve(spread, owners.design_effect(counts.cumsum()[codes].astype(float)))
            inside = self.spikes[(self.spikes > curve.values[0]) & (self.spikes < curve.values[-1])]
            own = np.union1d(curve.values, inside)
            points.insert(0, own)
            masses.insert(0, np.diff(curve.share_below(own), prepend=0) * len(spread))
        order = np.argsort(np.concatenate(points), kind="stable")
        self._values, shares = np.concatenate(points)[order], np.concatenate(masses)[order].cumsum()
        self._shares = shares / (shares[-1] or 1)

    def value_at(self, shares: np.ndarray) -> np.ndarray:
        return self.rounded(interpolated(shares, self._shares, self._values))

    def share_of(self, values: np.ndarray, within: np.ndarray | float = 0.5) -> np.ndarray:
        """The share of rows below each value, and a part `within` of those that equal it."""
        reach = self.step / 2 or 1e-12 * np.abs(values) + 1e-300
        below, upto = (
            interpolated(values + side, self._values, self._shares) for side in (-reach, reach)
        )
        return below + within * (upto - below)

    def is_spike(self, values: np.ndarray) -> np.ndarray:
        spikes = np.r_[self.spikes, np.inf]
        return spikes[np.searchsorted(self.spikes, values)] == values

    def is_inside(self, values: np.ndarray) -> np.ndarray:
        return (values > self.low) & (values < self.high)

    def rounded(self, values: np.ndarray) -> np.ndarray:
        values = values.clip(self.low, self.high)
        if self._grid is None:
            return values
        return self._grid[np.rint((values - self._grid[0]) / self.step).astype(np.int64)]


def _step(distinct: np.ndarray) -> float:
    """The spacing of the grid on which all values lie, or 0."""
    if len(distinct) < 2:
        return 0.0
    span, gap = distinct[-1] - distinct[0], np.diff(distinct).min()
    for parts in range(1, 11):
        if span * parts > MAX_GRID * gap:
            break
        step = span / np.rint(span / gap * parts)
        cells = (distinct - distinct[0]) / step
        if np.abs(cells - np.rint(cells)).max() < 1e-4:
            return float(step)
    return 0.0


def _spikes(cells: np.ndarray | None, holders: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which values are spikes, and how many holders are usual for a cell of the grid near each."""
    is_spike, usual = np.zeros(len(holders), bool), np.zeros(len(holders))
    evidence = _evidence(holders.sum())
    least = min(least_holders(holders, round(1.5 * evidence)), SAFE_SPIKE_HOLDERS)
    if cells is None:
        return holders >= least, usual
    own = np.arange(len(holders))
    first, last = (own - WINDOW).clip(0), (own + WINDOW).clip(max=own[-1])

    def around(amounts: np.ndarray) -> np.ndarray:
        sums = np.r_[0, amounts.cumsum()]
        return sums[last + 1] - sums[first] - amounts

    peaks = np.zeros(len(holders))
    is_flanked = cells[2:] - cells[:-2] == 2
    peaks[1:-1] = is_flanked * (holders[2:] + holders[:-2]) / 2
    for _ in range(4):
        ordinary_cells = cells[last] - cells[first] - around(is_spike)
        usual = around(holders * ~is_spike) / ordinary_cells.clip(1)
        usual = np.maximum(usual, peaks)
        is_spike |= (holders >= least) & (pdtrc(holders - 1, 1.25 * usual) < ndtr(-evidence))
    return is_spike, usual


def _is_tall(counts: np.ndarray) -> np.ndarray:
    if len(counts) <= 2:
        return np.ones(len(counts), bool)
    padded = np.pad(counts, 1, mode="reflect")
    towers = counts > TOWER * (padded[:-2] + padded[2:]) / 2
    is_common = counts >= max(TALL_SHARE * counts.sum(), 8)
    return is_common & (towers | (counts >= STATE_ROWS))


def _shared_bounds(values: np.ndarray, people: np.ndarray) -> tuple[float, float]:
    """The range, except that the most extreme person counts only as far as the next few make
    likely."""
    if people.max() < 10:
        return values.min(), values.max()

    def upper(numbers: np.ndarray) -> float:
        tops = np.full(people.max() + 1, -np.inf)
        np.maximum.at(tops, people, numbers)
        tenth, second, first = np.partition(tops, [-10, -2])[[-10, -2, -1]]
        return min(first, second + 2 * (second - tenth))

    return -upper(-values), upper(values)


def _untied(values: np.ndarray) -> np.ndarray:
    """Sorted values with ties spread towards their neighbours, or a curve would repeat them."""
    distinct, counts = np.unique(values, return_counts=True)
    return np.interp(np.arange(len(values)), counts.cumsum() - (counts + 1) / 2, distinct)
