"""The joint model: each column given those before it, once for each fold."""

from dataclasses import replace

import numpy as np

from bench.generators.canopy.conditionals import (
    MAX_LOGITS,
    Conditional,
    LevelConditional,
    NumberConditional,
)
from bench.generators.canopy.predictors import Encoded, LevelEncoder, NumberEncoder, Predictors
from bench.generators.canopy.stack import Effort
from bench.generators.contract import Context
from bench.schema import Column

# These keep a column's cost the same however wide the table is.
MAX_PARENTS = 40
MAX_FEATURES = 256
SCREENING_ROWS = 4000
SCREENING_FEATURES = 6


class Chain:
    """Tables are float arrays here, of numbers and level codes in the order of `columns`."""

    def __init__(
        self, table: np.ndarray, columns: list[Column], effort: Effort, context: Context
    ) -> None:
        self._columns, self._folds = columns, effort.folds
        self._encoders = [
            LevelEncoder(values) if column.is_categorical else NumberEncoder(values)
            for column, values in zip(columns, table.T, strict=True)
        ]
        encoded = [it.encode(values) for it, values in zip(self._encoders, table.T, strict=True)]
        related = _associations(encoded, effort.rng)
        self._first, *later = order = _order(columns, context.schema.target, related)
        self._first_values = table[:, self._first].copy()
        self._links: list[tuple[int, list[int], Conditional]] = []
        for done, position in enumerate(later, 1):
            if context.out_of_time():
                effort = replace(effort, rounds=0, landmarks=0, trees=1)
            parents = _parents(order[:done], related[position], encoded)
            predictors = Predictors([encoded[parent] for parent in parents])
            encoder, values = self._encoders[position], table[:, position]
            conditional = (
                LevelConditional(predictors, values, encoder, effort)
                if isinstance(encoder, LevelEncoder)
                else NumberConditional(predictors, values, encoder, effort)
            )
            self._links.append((position, parents, conditional))
            context.report(done / len(columns))

    def draw(self, rows: int, fold: int, rng: np.random.Generator) -> np.ndarray:
        table = np.empty((rows, len(self._columns)))
        encoded = {}

        def settle(position: int, values: np.ndarray) -> None:
            table[:, position] = self._columns[position].rounded(values)
            encoded[position] = self._encoders[position].encode(table[:, position])

        values = self._first_values[rng.choice(self._folds.seen[fold], rows)]
        if isinstance(encoder := self._encoders[self._first], NumberEncoder):
            values = encoder.marginal.redrawn(values, rng.random(rows))
        settle(self._first, values)
        for position, parents, conditional in self._links:
            predictors = Predictors([encoded[parent] for parent in parents])
            settle(position, conditional.draw(predictors, fold, rng))
        return table

    def coordinates(self, table: np.ndarray) -> np.ndarray:
        """Rows as points in a space where every column has about unit variance."""
        pairs = zip(self._encoders, table.T, strict=True)
        return np.hstack([encoder.coordinates(values) for encoder, values in pairs])


def _associations(encoded: list[Encoded], rng: np.random.Generator) -> np.ndarray:
    """For each pair of columns, the strongest correlation between their leading features."""
    rows = rng.permutation(len(encoded[0].cells))[:SCREENING_ROWS]
    blocks = [column.features[rows, :SCREENING_FEATURES] for column in encoded]
    starts = np.cumsum([0] + [block.shape[1] for block in blocks[:-1]])
    features = np.hstack(blocks)
    features -= features.mean(axis=0)
    features /= np.linalg.norm(features, axis=0) + 1e-9
    strengths = np.abs(features.T @ features)
    return np.maximum.reduceat(np.maximum.reduceat(strengths, starts), starts, axis=1)


def _order(columns: list[Column], target: str | None, related: np.ndarray) -> list[int]:
    """Wide categories come first, being easier to condition on than to predict. The target
    follows, and then the columns that say most about the others."""
    reach = (related**2).sum(axis=1)
    keys = [
        (len(column.levels) <= MAX_LOGITS, column.name != target, -own)
        for column, own in zip(columns, reach, strict=True)
    ]
    return sorted(range(len(columns)), key=keys.__getitem__)


def _parents(earlier: list[int], strengths: np.ndarray, encoded: list[Encoded]) -> list[int]:
    closest = sorted(earlier, key=lambda position: -strengths[position])[:MAX_PARENTS]
    widths = np.cumsum([encoded[position].features.shape[1] for position in closest])
    return closest[: np.searchsorted(widths, MAX_FEATURES, side="right")]
