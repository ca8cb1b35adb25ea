"""A number's linear prediction, blended over its scales: sums are linear on one, products on
another."""

import numpy as np
from scipy.optimize import nnls

from bench.generators.canopy.experts import Ridge
from bench.generators.canopy.folds import Effort
from bench.generators.canopy.predictors import Scale, scales_of
from bench.toolkit.curves import NumberMarginal

LEAST_SHARE = 0.1


class Lines:
    """Stands in for a `Ridge` on `scale`, which is the one whose own line misses by least."""

    def __init__(
        self, features: np.ndarray, values: np.ndarray, marginal: NumberMarginal, effort: Effort
    ) -> None:
        self._range, folds = (marginal.low, marginal.high), effort.folds

        def miss(fit: tuple[Scale, Ridge]) -> float:
            # The root keeps a few outliers from choosing.
            guesses = marginal.rounded(fit[0].back(folds.held_out(fit[1].by_fold)[:, 0]))
            return round(np.sqrt(np.abs(guesses - values) / np.ptp(values)).mean(), 9)

        fits = [
            (scale, Ridge(features, scale.fenced(values)[:, None], effort))
            for scale in scales_of(marginal, values)
        ]
        (self.scale, self._own), *others = sorted(fits, key=miss)
        self.weights, self.by_fold = self._own.weights, self._own.by_fold
        self._others: list[tuple[float, tuple[Scale, Ridge]]] = []
        if others:
            moves = [self._on_scale(scale, ridge.by_fold) - self.by_fold for scale, ridge in others]
            errors = self.scale.fenced(values) - folds.held_out(self.by_fold)[:, 0]
            design = np.column_stack([folds.held_out(move) for move in moves])
            shares = nnls(design - design.mean(axis=0), errors)[0]
            shares *= (shares > LEAST_SHARE) / max(shares.sum(), 1)
            self.by_fold = self.by_fold + np.tensordot(shares, moves, 1)
            self._others = [pair for pair in zip(shares, others, strict=True) if pair[0]]
        for _, ridge in fits:
            del ridge.by_fold

    def predict(self, features: np.ndarray, fold: int) -> np.ndarray:
        own = self._own.predict(features, fold)
        return own + sum(
            share * (self._on_scale(scale, ridge.predict(features, fold)) - own)
            for share, (scale, ridge) in self._others
        )

    def _on_scale(self, other: Scale, scores: np.ndarray) -> np.ndarray:
        return self.scale.fenced(other.back(scores).clip(*self._range))
