"""One numerical column's own distribution, for generators that work on its bins or quantiles."""

from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from bench.schema import MIN_PEOPLE
from bench.toolkit.curves import NumberMarginal, Owners, interpolated

SPIKE_ROWS = 60
"""A value that this many people share, or a tenth of them, is a feature of the column. So it is in
the quantile map of TabDDPM and its successors, which has a knot every 30 rows."""
LARGEST_MISS = 0.6
"""Of the smooth curve, as a Kolmogorov distance times the root of the rows. A sample is typically
0.87 from its own distribution."""


class Marginal:
    """Each distinct value owns its share of the quantiles. A spike's share decodes to the spike.
    The rest decodes through a smooth curve, on the column's grid if it has one: anything finer
    would bring back each row's own value, and so show who was among the rows.

    `people` numbers each row's person. With `spike_rows=1`, every value decodes exactly.
    """

    def __init__(
        self, values: np.ndarray, people: np.ndarray | None = None, spike_rows: int = SPIKE_ROWS
    ) -> None:
        self.values, self.counts = np.unique(values, return_counts=True)
        self.midpoints = self.values[:-1] / 2 + self.values[1:] / 2
        self.shares = np.r_[0, self.counts.cumsum()] / len(values)
        """The share of rows below each value, and then 1."""
        self._cells, self._people, self._spike_rows = np.array(values, float), people, spike_rows

    @cached_property
    def _owners(self) -> Owners:
        return Owners(np.arange(len(self._cells)) if self._people is None else self._people)

    @cached_property
    def _is_common(self) -> np.ndarray:
        holders = self.counts
        if self._people is not None:
            holders = self._owners.holders(np.searchsorted(self.values, self._cells))
        return holders >= min(self._spike_rows, max(MIN_PEOPLE, holders.sum() // 10))

    def cuts(self, bins: int) -> np.ndarray:
        """The intervals that start a new bin, of at most `bins`. Half the cuts are even in rows,
        and half in distinct values, so that a spike does not use up the bins."""
        intervals = len(self.values)
        if intervals <= bins:
            return np.arange(1, intervals)
        position = (self.shares + np.linspace(0, 1, intervals + 1)) / 2
        bin_of = ((position[:-1] + position[1:]) / 2 * bins).astype(np.int64)
        return np.flatnonzero(np.diff(bin_of)) + 1

    def thresholds(self, bins: int) -> np.ndarray:
        """`np.searchsorted(thresholds, values)` gives each value's bin."""
        return self.midpoints[self.cuts(bins) - 1]

    def quantile_of(self, values: np.ndarray) -> np.ndarray:
        """A training value goes to the middle of its interval's share, and others in between."""
        return np.interp(values, self.values, (self.shares[:-1] + self.shares[1:]) / 2)

    def share_of(self, values: np.ndarray, least_rows: int = 1) -> np.ndarray:
        """Two rows: the quantiles where each value's share starts and ends. They coincide where
        fewer than `least_rows` training rows hold the value."""
        intervals = np.searchsorted(self.values[:-1], values)
        has_share = (self.values[intervals] == values) & (self.counts[intervals] >= least_rows)
        between = self.quantile_of(values)
        return np.where(has_share, self.shares[np.stack([intervals, intervals + 1])], between)

    def normal_scores(
        self, values: np.ndarray, rng: np.random.Generator | None = None
    ) -> np.ndarray:
        """With `rng`, each value goes anywhere in its share, which makes the column N(0, 1)."""
        if rng is None:
            return ndtri(self.quantile_of(values))
        margin = 0.25 / self.counts.sum()
        return ndtri(rng.uniform(*self.share_of(values)).clip(margin, 1 - margin))

    def from_scores(self, scores: np.ndarray) -> np.ndarray:
        """NaN stays NaN, so that a network which diverged is not taken to have drawn a spike."""
        return np.where(np.isnan(scores), np.nan, self.value_at(ndtr(np.nan_to_num(scores))))

    def value_at(self, quantiles: np.ndarray) -> np.ndarray:
        intervals = np.searchsorted(self.shares[1:-1], quantiles, side="right")
        if self._is_common.all():
            return self.values[intervals]
        curve, is_spike, pins = self._smoothed
        smooth = curve.value_at(interpolated(quantiles, *pins))
        return np.where(is_spike[intervals], self.values[intervals], smooth)

    @cached_property
    def _smoothed(self) -> tuple[NumberMarginal, np.ndarray, np.ndarray]:
        """The curve, which values are spikes, and pins: quantiles of the rows over those of the
        curve. Pins keep the curve off the spikes' shares, and its misses small."""
        curve = NumberMarginal(self._cells, self._owners)
        is_spike = self._is_common | curve.is_spike(self.values)
        of_rows = np.r_[0, self.shares[:-1][is_spike], self.shares[1:][is_spike], 1]
        ends = [curve.share_of(self.values[is_spike], within) for within in (0.0, 1.0)]
        pins = np.sort([of_rows, np.r_[0, *ends, 1]])
        between = np.stack([self.shares[1:-1], curve.share_of(self.midpoints)])
        while True:
            misses = np.abs(np.interp(between[1], pins[1], pins[0]) - between[0])
            if misses.max(initial=0) <= LARGEST_MISS / np.sqrt(len(self._cells)):
                return curve, is_spike, pins
            worst = misses.argmax()
            pins, between = np.sort(np.c_[pins, between[:, worst]]), np.delete(between, worst, 1)
