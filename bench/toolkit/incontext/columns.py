"""A column as a predictor sees it: as an input, and as something to draw."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtr

from bench.schema import Column
from bench.toolkit.incontext import MAX_CLASSES
from bench.toolkit.incontext.loop import Drawer
from bench.toolkit.marginal import Marginal

ROWS_PER_BIN = 10


class Levels:
    """A categorical column, as its codes."""

    def __init__(self, column: Column, cells: pd.Series) -> None:
        self.inputs = column.codes(cells)
        self.coarse = self.inputs % MAX_CLASSES

    def draw(self, drawer: Drawer, inputs: np.ndarray, queries: np.ndarray) -> np.ndarray:
        return drawer.classes(inputs, self.inputs, queries)

    def as_inputs(self, codes: np.ndarray) -> np.ndarray:
        return codes


class Numbers:
    """A numerical column, as normal scores, so that skew and spikes need not be learnt."""

    def __init__(self, cells: pd.Series, people: np.ndarray | None = None) -> None:
        self._values = values = cells.to_numpy(float)
        self._marginal = Marginal(values, people)
        self.inputs = self.as_inputs(values)
        self.coarse = (self._marginal.quantile_of(values) * MAX_CLASSES).astype(np.int64)

    def draw(self, drawer: Drawer, inputs: np.ndarray, queries: np.ndarray) -> np.ndarray:
        if not inputs.shape[1]:
            quantiles = drawer.uniforms(len(queries))
        elif drawer.regress and len(self._marginal.values) > MAX_CLASSES:
            scores = self._marginal.normal_scores(self._values, drawer.rng)
            quantiles = ndtr(drawer.values(inputs, scores, queries))
        else:
            quantiles = self._through_bins(drawer, inputs, queries)
        return self._marginal.value_at(quantiles)

    def as_inputs(self, values: np.ndarray) -> np.ndarray:
        return self._marginal.normal_scores(values)

    def _through_bins(self, drawer: Drawer, inputs: np.ndarray, queries: np.ndarray) -> np.ndarray:
        bins = int(np.clip(len(inputs) // ROWS_PER_BIN, MAX_CLASSES, MAX_CLASSES**2))
        cuts = self._marginal.cuts(bins)
        edges = self._marginal.shares[[0, *cuts, -1]]
        labels = np.searchsorted(self._marginal.values[cuts], self._values, side="right")
        drawn = drawer.classes(inputs, labels, queries)
        return drawer.rng.uniform(edges[drawn], edges[drawn + 1])


def associations(column: np.ndarray, others: Sequence[np.ndarray]) -> np.ndarray:
    """Pearson's χ² of one `coarse` column with each other, less what chance alone would give."""
    tens = column * MAX_CLASSES
    counts = np.array([np.bincount(tens + other, minlength=MAX_CLASSES**2) for other in others])
    counts = counts.reshape(-1, MAX_CLASSES, MAX_CLASSES)
    own, theirs = counts[0].sum(axis=1), counts.sum(axis=1)
    shares = counts**2 / (own.clip(1)[:, None] * theirs.clip(1)[:, None])
    freedom = (np.count_nonzero(own) - 1) * (np.count_nonzero(theirs, axis=1) - 1)
    return len(column) * (shares.sum(axis=(1, 2)) - 1) - freedom
