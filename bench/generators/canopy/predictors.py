"""Columns as predictors of later ones: standardised features, and bins for trees."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from bench.generators.canopy.folds import Folds
from bench.toolkit.curves import NumberMarginal
from bench.toolkit.marginal import Marginal

ONE_HOT_LEVELS = 64
"""A wider column has features for its commonest levels only."""
COORDINATE_LEVELS = 16
FENCE = 1.5
"""How far beyond the central 98% of a column a value is wild, in widths of that part."""
FENCE_ROWS = 5
"""No value is wild if this many rows reach it."""
BIN_ROWS = 10
MAX_CODE = 2**16 - 3


class Scale:
    """The numbers as they are, standardised. Subclasses bend them first."""

    def __init__(self, marginal: NumberMarginal, values: np.ndarray) -> None:
        self._marginal = marginal
        bent = np.sort(self._bend(values))
        low, high = np.quantile(bent, [0.01, 0.99], method="nearest")
        reach, rank = FENCE * (high - low) or np.inf, min(FENCE_ROWS, len(bent))
        fences = np.array([min(low - reach, bent[rank - 1]), max(high + reach, bent[-rank])])
        fenced = bent.clip(*fences)
        self._mean, self._spread = fenced.mean(), fenced.std() or 1.0
        self._fences = (fences - self._mean) / self._spread

    def forward(self, values: np.ndarray) -> np.ndarray:
        return (self._bend(values) - self._mean) / self._spread

    def fenced(self, values: np.ndarray) -> np.ndarray:
        """Scores for least squares, which one outlier would otherwise decide."""
        return self.forward(values).clip(*self._fences)

    def scattered(self, values: np.ndarray, uniform: np.ndarray) -> np.ndarray:
        """Scores from anywhere in the stretch that would be rounded to each value."""
        return self.forward(values + self._marginal.step * (uniform - 0.5))

    def back(self, scores: np.ndarray) -> np.ndarray:
        return self._unbend(scores * self._spread + self._mean)

    def _bend(self, values: np.ndarray) -> np.ndarray:
        return values

    def _unbend(self, bent: np.ndarray) -> np.ndarray:
        return bent


class LogScale(Scale):
    """Logarithmic in size, and linear near zero, so that products and ratios become sums."""

    def __init__(self, marginal: NumberMarginal, values: np.ndarray) -> None:
        smallest = np.quantile(np.abs(values[values != 0]), 0.01 if values.min() >= 0 else 0.2)
        self._unit = smallest / (100 if values.min() > marginal.step else 1)
        super().__init__(marginal, values)

    def _bend(self, values: np.ndarray) -> np.ndarray:
        return np.arcsinh(values / self._unit)

    def _unbend(self, bent: np.ndarray) -> np.ndarray:
        return np.sinh(bent.clip(-300, 300)) * self._unit


class RankScale(Scale):
    """Normal scores."""

    def __init__(self, marginal: NumberMarginal, values: np.ndarray) -> None:
        self._margin = 0.5 / (len(values) + 1)
        super().__init__(marginal, values)

    def scattered(self, values: np.ndarray, uniform: np.ndarray) -> np.ndarray:
        return (self._bend(values, uniform) - self._mean) / self._spread

    def _bend(self, values: np.ndarray, within: np.ndarray | float = 0.5) -> np.ndarray:
        return ndtri(self._marginal.share_of(values, within).clip(self._margin, 1 - self._margin))

    def _unbend(self, bent: np.ndarray) -> np.ndarray:
        return self._marginal.value_at(ndtr(bent))


def scales_of(marginal: NumberMarginal, values: np.ndarray) -> list[Scale]:
    scales = [Scale(marginal, values)]
    if np.any((values > values.min()) & (values < values.max())):
        scales.append(RankScale(marginal, values))
        scores = scales[0].fenced(values)
        if np.mean(scores**3) > 0.3 if values.min() >= 0 else np.mean(scores**4) > 6:
            scales.append(LogScale(marginal, values))
    return scales


def thresholds_of(values: np.ndarray) -> np.ndarray:
    """Bins for trees. Few rows get few bins, as a split among many would single rows out."""
    marginal = Marginal(values)
    cuts = marginal.cuts(int(np.clip(len(values) // BIN_ROWS, 16, 128)))
    # Not half-way, where a value of the grid can lie and the last digit would choose its side.
    return marginal.values[cuts - 1] + 0.4999271 * np.diff(marginal.values)[cuts - 1]


@dataclass(frozen=True)
class Encoded:
    """One column of some rows."""

    features: np.ndarray
    binned: np.ndarray
    is_unordered: bool
    values: np.ndarray


class NumberEncoder:
    def __init__(self, values: np.ndarray, folds: Folds) -> None:
        present = np.flatnonzero(~np.isnan(values))
        self._has_gaps, values = len(present) < len(values), values[present]
        self.marginal = marginal = NumberMarginal(values, folds.take(present))
        self._thresholds = thresholds_of(values)
        self._scales = scales_of(marginal, values)
        self._middle = np.median(values)
        self._flagged = marginal.tall_spikes[: 3 * (len(self._scales) > 1)]

    def encode(self, values: np.ndarray) -> Encoded:
        gaps = np.isnan(values)
        filled = np.where(gaps, self._middle, values)
        features = [scale.fenced(filled) for scale in self._scales]
        features += [2.0 * (values == spike) for spike in self._flagged]
        binned = np.where(gaps, 0, np.searchsorted(self._thresholds, filled) + 1).astype(np.uint16)
        return Encoded(
            np.column_stack(features + [2.0 * gaps] * self._has_gaps), binned, False, values
        )

    def coordinates(self, values: np.ndarray) -> np.ndarray:
        """Points of about unit variance whose distances follow the ranks."""
        waves = np.arange(1, 5, dtype=np.float32)
        angles = np.pi * self.marginal.share_of(values).astype(np.float32)
        return np.nan_to_num(1.2 * np.cos(angles[:, None] * waves) / waves, nan=1.0)


class LevelEncoder:
    def __init__(self, codes: np.ndarray) -> None:
        self.shares = np.bincount(codes.astype(np.int64)) / len(codes)
        width = 1 if len(self.shares) == 2 else ONE_HOT_LEVELS
        self._common = np.argsort(-self.shares, kind="stable")[:width]

    def encode(self, codes: np.ndarray) -> Encoded:
        # Not standardised level by level: a rare level would then escape shrinkage.
        shares = self.shares[self._common]
        features = 2 * ((codes[:, None] == self._common) - shares)
        return Encoded(features, codes.clip(max=MAX_CODE).astype(np.uint16), True, codes)

    def coordinates(self, codes: np.ndarray) -> np.ndarray:
        """Points of about unit variance."""
        common = self._common[:COORDINATE_LEVELS]
        variance = self.shares[common] @ (1 - self.shares[common])
        return (codes[:, None] == common) / np.float32(np.sqrt(variance + 0.003))


@dataclass(frozen=True)
class Predictors:
    """Several columns of the same rows, side by side."""

    features: np.ndarray
    widths: np.ndarray
    binned: np.ndarray
    is_unordered: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, columns: list[Encoded], rows: int) -> "Predictors":
        return cls(
            np.hstack([np.empty((rows, 0)), *(column.features for column in columns)]),
            np.array([column.features.shape[1] for column in columns], int),
            np.array([column.binned for column in columns], np.uint16).reshape(len(columns), rows),
            np.array([column.is_unordered for column in columns], bool),
            np.array([column.values for column in columns]).reshape(len(columns), rows),
        )

    def take(self, rows: np.ndarray | slice) -> "Predictors":
        binned = np.ascontiguousarray(self.binned[:, rows])
        features, values = self.features[rows], self.values[:, rows]
        return Predictors(features, self.widths, binned, self.is_unordered, values)

    def beside(self, column: Encoded) -> "Predictors":
        return Predictors(
            np.hstack([self.features, column.features]),
            np.r_[self.widths, column.features.shape[1]],
            np.vstack([self.binned, column.binned]),
            np.r_[self.is_unordered, column.is_unordered],
            np.vstack([self.values, column.values]),
        )
