"""One column given the earlier ones. Each model turns uniform numbers into cells."""

import numpy as np

from bench.generators.canopy.batch import Batch
from bench.generators.canopy.experts import Ridge
from bench.generators.canopy.folds import Effort
from bench.generators.canopy.lookups import Echo, Pools, find_echoes, find_lookup
from bench.generators.canopy.numbers import Numbers
from bench.generators.canopy.predictors import Predictors
from bench.generators.canopy.stack import LogitStack, softmax
from bench.toolkit.curves import NumberMarginal, level_shares

MAX_LOGITS = 32
"""A column with more levels is drawn from pools of similar rows."""
OPEN, ECHOED = np.inf, 1e9
"""Codes for a cell that awaits a number, and for the first echo. Cells are far smaller."""


def _can_learn(predictors: Predictors, effort: Effort) -> bool:
    return bool(len(predictors.widths)) and effort.folds.can_validate


class Levels:
    """Draws one of the distinct `values`."""

    def __init__(self, predictors: Predictors, values: np.ndarray, effort: Effort) -> None:
        distinct, codes = np.unique(values, return_inverse=True)
        shares = level_shares(codes, effort.folds)
        self._levels, self._shares = distinct[shares > 0], shares[shares > 0]
        rows = np.flatnonzero(shares[codes])
        codes = (np.cumsum(shares > 0) - 1)[codes[rows]]
        predictors, effort = predictors.take(rows), effort.on(rows)
        self._model: Pools | LogitStack | None = None
        self._offsets = np.zeros(len(self._levels))
        if len(self._levels) == 1 or not _can_learn(predictors, effort):
            return
        if len(self._levels) > MAX_LOGITS:
            self._model = Pools(predictors, codes, effort)
        else:
            targets = np.eye(len(self._levels))[codes]
            ridge = Ridge(predictors.features, targets, effort)
            self._model = LogitStack(predictors, targets, ridge, effort)
            del self._model.held_out

    def draw(self, batch: Batch) -> np.ndarray:
        model, uniform = self._model, batch.uniform[:, 0]
        if model is None:
            return self._levels[np.searchsorted(self._shares.cumsum()[:-1], uniform)]
        if isinstance(model, Pools):
            return self._levels[model.draw(batch.predictors, uniform)]
        logits = batch.by_fold(model.predict)
        for _ in range(4 * batch.is_pilot):
            drawn = softmax(logits + self._offsets).mean(axis=0)
            self._offsets += np.log(self._shares / (drawn + 1e-12)).clip(-0.5, 0.5)
        below = softmax(logits + self._offsets).cumsum(axis=1)[:, :-1]
        return self._levels[(uniform[:, None] > below).sum(axis=1)]


class Conditional:
    """Three steps, each fitted on the rows that reach it: a lookup of cells that other columns
    decide; a choice of a level or, in a numerical column, of a state (a gap, a tall spike, an echo
    of another column, or none of these); and a number."""

    def __init__(
        self,
        predictors: Predictors,
        values: np.ndarray,
        marginal: NumberMarginal | None,
        effort: Effort,
    ) -> None:
        """`marginal` is None for a category."""
        self._marginal, self._echoes = marginal, list[Echo]()
        self._lookup = self._levels = self._open = self._numbers = None
        if _can_learn(predictors, effort):
            self._lookup = find_lookup(predictors, values, effort)
        if self._lookup:
            rows = np.flatnonzero(self._lookup.values(predictors, OPEN) == OPEN)
            if not len(rows):
                return
            predictors, values, effort = predictors.take(rows), values[rows], effort.on(rows)
        if marginal is None:
            self._levels = Levels(predictors, values, effort)
            return
        states = np.where(np.isin(values, marginal.tall_spikes) | np.isnan(values), values, OPEN)
        self._echoes = find_echoes(predictors, values, states == OPEN)
        for number, echo in enumerate(self._echoes):
            states[(states == OPEN) & echo.matches(predictors, values)] = ECHOED + number
        self._levels = Levels(predictors, states, effort)
        if len(rows := np.flatnonzero(states == OPEN)):
            predictors, values, effort = predictors.take(rows), values[rows], effort.on(rows)
            self._open = NumberMarginal(values, effort.folds)
            if self._open.low < self._open.high and _can_learn(predictors, effort):
                self._numbers = Numbers(predictors, values, self._open, effort)

    def draw(self, batch: Batch) -> np.ndarray:
        values, uniform = np.full(len(batch.folds), OPEN), batch.uniform[:, 1]
        if self._lookup:
            values = self._lookup.values(batch.predictors, OPEN)
        if self._levels and len(rows := np.flatnonzero(values == OPEN)):
            values[rows] = self._levels.draw(batch.take(rows))
        for number, echo in enumerate(self._echoes):
            assert self._marginal
            rows = np.flatnonzero(values == ECHOED + number)
            echoed = echo.values(batch.predictors)[rows]
            echoed = np.where(np.isnan(echoed), self._marginal.value_at(uniform[rows]), echoed)
            values[rows] = self._marginal.rounded(echoed)
        if self._open and len(rows := np.flatnonzero(values == OPEN)):
            values[rows] = (
                self._numbers.draw(batch.take(rows))
                if self._numbers
                else self._open.value_at(uniform[rows])
            )
        return values
