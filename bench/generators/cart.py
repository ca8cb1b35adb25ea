"""Sequential trees (Reiter, 2005), with the settings of synthpop (Nowok et al., 2016)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bench.registry.contract import Context, Generator
from bench.registry.options import Option, Range
from bench.toolkit.marginal import Marginal
from bench.toolkit.trees import grow, leaves_of, spans_of

MAX_CLASSES = 64
"""A tree tells this many levels of its own column apart, and takes the rarer ones for one."""


@dataclass(frozen=True)
class _Step:
    """One column's tree on the columns before it."""

    tree: np.ndarray
    ranks: dict[int, np.ndarray]
    """By earlier column of many levels, each level's place in this tree's order."""
    rows: np.ndarray
    spans: np.ndarray
    """Where each node's training rows start and stop in `rows`."""

    def donors(self, earlier: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        leaves = leaves_of(self.tree, _predictors(earlier, self.ranks))
        return self.rows[rng.integers(*self.spans[leaves].T)]


class Cart(Generator):
    version = 2

    leaf_size = Option(5, "The fewest training rows in a leaf.", low=1, search=Range(3, 100, True))
    depth = Option(30, "The most splits above a leaf.", low=1, search=Range(4, 30))
    bins = Option(1024, "The most bins of a number, between which trees split.", quick=128, low=2)

    def fit(self, train: pd.DataFrame, context: Context) -> None:
        self._train, self._steps = train, list[_Step]()
        columns, rng = context.schema.columns, np.random.default_rng(context.seed)
        self._levels = [len(column.levels) for column in columns]
        self._binned = np.empty((len(columns), len(train)), np.int32)
        for position, column in enumerate(columns):
            if column.is_categorical:
                self._binned[position] = column.codes(train[column.name])
                targets = _indicators(self._binned[position])
            else:
                values = train[column.name].to_numpy(float)
                self._binned[position] = Marginal(values).thresholds(self.bins).searchsorted(values)
                targets = ((values - column.low) / (column.high - column.low))[:, None]
            if position:
                levelled = [at for at in range(position) if columns[at].is_categorical]
                depth = 0 if context.out_of_time() else self.depth
                self._steps.append(self._step(position, levelled, targets, depth, rng))

    def _step(
        self,
        position: int,
        levelled: list[int],
        targets: np.ndarray,
        depth: int,
        rng: np.random.Generator,
    ) -> _Step:
        # Of three levels or fewer, every subset is one level or all the others.
        many = [at for at in levelled if self._levels[at] > 3]
        ranks = {at: _level_ranks(self._binned[at], targets) for at in many}
        predictors, rows = _predictors(self._binned[:position], ranks), np.arange(len(targets))
        is_unordered = np.isin(np.arange(len(predictors)), levelled)
        tree, _ = grow(
            predictors, is_unordered, targets, rows, self.leaf_size, depth, len(predictors), rng
        )
        return _Step(tree, ranks, rows, spans_of(tree, predictors, rows))

    def sample(self, rows: int, seed: int) -> pd.DataFrame:
        rng = np.random.default_rng(seed)
        binned, cells = np.empty((len(self._binned), rows), np.int32), {}
        donors = rng.integers(len(self._train), size=rows)
        for position, name in enumerate(self._train):
            if position:
                donors = self._steps[position - 1].donors(binned[:position], rng)
            binned[position] = self._binned[position, donors]
            cells[name] = self._train[name].array.take(donors)
        return pd.DataFrame(cells)


def _predictors(binned: np.ndarray, ranks: dict[int, np.ndarray]) -> np.ndarray:
    """A column of many levels comes twice: to split one level off, and ranked, for a subset."""
    return np.vstack([binned, *(places[binned[at]] for at, places in ranks.items())])


def _indicators(codes: np.ndarray) -> np.ndarray:
    """Squared error on these is Gini impurity."""
    by_frequency = np.argsort(-np.bincount(codes), kind="stable").argsort()
    classes = np.minimum(by_frequency[codes], MAX_CLASSES)
    return np.eye(classes.max() + 1)[classes]


def _level_ranks(codes: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Levels in the order of their mean target, or of its first principal component. For a number
    or two classes, the root's best subset is a cut in that order."""
    counts = np.bincount(codes).clip(1)[:, None]
    means = np.column_stack([np.bincount(codes, output) for output in targets.T]) / counts
    centred = means - targets.mean(axis=0)
    direction = np.linalg.eigh(centred.T @ (counts * centred))[1][:, -1]
    return np.argsort(centred @ direction, kind="stable").argsort().astype(np.int32)
