"""A number given the earlier columns: a prediction plus an error, then nudged and tilted."""

import numpy as np
from scipy.special import ndtr, ndtri

from bench.generators.canopy.batch import Batch
from bench.generators.canopy.errors import Errors
from bench.generators.canopy.folds import Effort
from bench.generators.canopy.lines import Lines
from bench.generators.canopy.predictors import Encoded, Predictors, thresholds_of
from bench.generators.canopy.stack import Stack
from bench.generators.canopy.tilt import Tilt
from bench.toolkit.curves import NumberMarginal, interpolated

NUDGE, NUDGE_TO_SPIKE = 0.5, 2.0
"""How far a number may be moved to fit its column's distribution, in usual errors."""
SLACK = 1.5
"""The misfit that is left alone, in standard errors of the column's distribution."""
LEAST_TILT_ROWS, MAX_TILT_ROWS = 600, 15_000
RIVALS = 3
"""The model's draws that a tilt learns to tell from each real value."""
CANDIDATES = 6
"""The model's draws that a tilt chooses from."""


class Numbers:
    def __init__(
        self, predictors: Predictors, values: np.ndarray, marginal: NumberMarginal, effort: Effort
    ) -> None:
        self._marginal, self._rows = marginal, len(values)
        lines = Lines(predictors.features, values, marginal, effort)
        self._scale = lines.scale
        self._stack = Stack(predictors, self._scale.fenced(values)[:, None], lines, effort)
        predicted = self._stack.held_out[:, 0]
        del self._stack.held_out
        self._thresholds = thresholds_of(predicted.round(6))
        errors = self._held_out_errors(values, predicted, effort)
        self._errors = Errors(self._guided(predictors, predicted), errors, effort)

        rows = np.argsort(models := effort.folds.model_of_row[:MAX_TILT_ROWS], kind="stable")
        uniform = effort.rng.random((len(rows), RIVALS))
        batch = Batch(predictors.take(rows), models[rows], uniform, is_pilot=True)
        rivals, *guides = self._candidates(batch, uniform)
        self._tilt = None
        if len(rows) >= LEAST_TILT_ROWS:
            self._cuts = thresholds_of(rivals.ravel())
            real = values[rows, None].clip(marginal.low, marginal.high)
            traits = self._traits(np.hstack([real, rivals]), *guides)
            tilt = Tilt(batch.predictors, traits, effort.on(rows))
            self._tilt = None if tilt.is_idle else tilt

    def draw(self, batch: Batch) -> np.ndarray:
        uniform = batch.uniform[:, 1:]
        if self._tilt is None:
            return self._candidates(batch, uniform)[0][:, 0]
        # A candidate from each stratum. The number's later digits place them, its first choose.
        strata = (np.arange(CANDIDATES) + uniform * 1021 % 1) / CANDIDATES
        values, *guides = self._candidates(batch, strata)
        chosen = batch.by_fold(self._tilt.choose, self._traits(values, *guides), uniform)
        return values[np.arange(len(values)), chosen]

    def _held_out_errors(
        self, values: np.ndarray, predicted: np.ndarray, effort: Effort
    ) -> np.ndarray:
        errors = self._scale.forward(values) - predicted
        scattered = self._scale.scattered(values, effort.rng.random(len(values))) - predicted
        # Scattering would blur a relation that is exact to within the column's grid.
        if np.mean(np.abs(errors) < 0.2 * np.abs(scattered - errors)) < 0.6:
            errors = scattered
        # A row that no model lacks has too small an error.
        is_seen = effort.folds.of_row >= effort.folds.count
        if is_seen.any():
            held, seen = (np.sqrt(np.abs(errors[rows])).mean() for rows in (~is_seen, is_seen))
            errors[is_seen] *= np.clip(held / (seen + 1e-12), 1, 1.3) ** 2
        return errors

    def _guided(self, predictors: Predictors, predicted: np.ndarray) -> Predictors:
        """The prediction is itself a predictor of the error."""
        bins = np.searchsorted(self._thresholds, predicted).astype(np.uint16)
        features = np.column_stack([predicted, np.sqrt(1 + predicted**2)])
        return predictors.beside(Encoded(features, bins, False, predicted))

    def _candidates(self, batch: Batch, quantiles: np.ndarray) -> tuple[np.ndarray, ...]:
        """The values at `quantiles` (rows, draws), each row's prediction, and its usual error."""

        def parts(predictors: Predictors, fold: int, own: np.ndarray) -> np.ndarray:
            predicted = self._stack.predict(predictors, fold)
            errors, sizes = self._errors.draw(self._guided(predictors, predicted[:, 0]), fold, own)
            return np.hstack([predicted, sizes, errors])

        predicted, sizes, errors = np.hsplit(batch.by_fold(parts, quantiles), [1, 2])
        scores = predicted + errors
        if batch.is_pilot:
            shares = ndtr(np.linspace(1, -1, 129) * ndtri(0.5 / (scores.size + 1)))
            self._pilot = np.quantile(scores, shares), shares
        return self._nudged(scores, sizes), predicted, sizes

    def _nudged(self, scores: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Values, moved towards those that have the same rank in the column's distribution."""
        marginal, scale = self._marginal, self._scale
        values, shares = scale.back(scores), interpolated(scores, *self._pilot)
        slack = SLACK * np.sqrt(shares * (1 - shares) / self._rows)
        own, exact = marginal.share_of(values), marginal.value_at(shares)
        is_near = (np.abs(own - shares) <= slack) & marginal.is_inside(values)
        near = marginal.value_at(own.clip(shares - slack, shares + slack))
        is_spike = marginal.is_spike(exact)
        wanted = np.where(is_spike, exact, np.where(is_near, marginal.rounded(values), near))
        moves = scale.forward(wanted) - scores
        nudged = scale.back(scores + moves.clip(-NUDGE * sizes, NUDGE * sizes))
        arrives = np.abs(moves) <= np.where(is_spike, NUDGE_TO_SPIKE, NUDGE) * sizes
        return np.where(arrives | ~marginal.is_inside(nudged), wanted, marginal.rounded(nudged))

    def _traits(self, values: np.ndarray, predicted: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Bins of what a tilt may judge a value by, as (rows, draws, traits)."""
        errors = np.arcsinh(3 * (self._scale.forward(values) - predicted) / sizes)
        traits = np.empty((*values.shape, 4), np.uint16)
        traits[..., 0] = np.searchsorted(self._cuts, values)
        traits[..., 1] = (8 * errors + 32.5).clip(0, 64)
        traits[..., 2] = self._marginal.is_spike(values)
        traits[..., 3] = np.searchsorted(self._thresholds, predicted)
        return traits
