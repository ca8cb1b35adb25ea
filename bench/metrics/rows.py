"""Tables as matrices whose layout is independent of names, units and every order."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, wraps
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd
from numba import njit

from bench.metrics.ranges import EXTREME, Ranges
from bench.ordering import content_order, mixed
from bench.schema import Column, Schema, people_of
from bench.storage import derive_seed

ORDINARY = 1e-50, 1e50
"""A column whose largest magnitude lies outside these gets another unit."""

Function = TypeVar("Function", bound=Callable[..., Any])


def shared(function: Function) -> Function:
    """Keep results in the `memo` of the first argument, so they live just as long as it does."""

    @wraps(function)
    def remembered(owner: Any, *arguments: Any) -> Any:
        key = (function, *arguments)
        if key not in owner.memo:
            owner.memo[key] = function(owner, *arguments)
        return owner.memo[key]

    return cast(Function, remembered)


class Layout:
    """The columns and their levels, in the order that the `train` rows give. Between those that
    they cannot tell apart, such as two constant columns, the `others` decide, and then names.

    A categorical column with L training levels has the codes 0 to L − 1. A missing cell is L,
    and any other level has a larger code that depends on its text alone.
    """

    def __init__(self, schema: Schema, train: pd.DataFrame, *others: pd.DataFrame | None) -> None:
        columns = sorted(schema, key=lambda column: column.name)
        self._arrange([replace(column, levels=tuple(sorted(column.levels))) for column in columns])
        tables = [table for table in others if table is not None]
        if len(train) and columns and not self._arrange_by(train) and tables:
            self._arrange_by(train, *tables)
            self._arrange_by(train)

    def _arrange(self, columns: list[Column]) -> None:
        self.columns = columns
        self.names = [column.name for column in columns]
        self.categorical = np.array([column.is_categorical for column in columns], bool)
        self.foreign = np.array([len(column.levels) + 1 for column in columns])
        """For each categorical column, the least code of a level that training lacks."""
        self.units = np.array([_unit(column) for column in columns])
        """What an encoded 1 stands for: 1, or a power of two that keeps squares within range."""

    def _arrange_by(self, *tables: pd.DataFrame) -> bool:
        """Whether these rows settle the whole order. What they leave open stays as it was."""
        cells = np.vstack([self.encode(table) for table in tables])
        ranges = Ranges(cells, self.categorical)
        scaled = (cells - ranges.low) / np.where(ranges.span > 0, ranges.span, 1.0)
        np.minimum(scaled, self.foreign - 1, out=scaled, where=self.categorical)
        counts = [len(column.levels) if column.is_categorical else None for column in self.columns]
        positions, orders, is_settled = content_order(scaled, counts)
        columns = list(self.columns)
        for position, order in orders.items():
            levels = tuple(columns[position].levels[code] for code in order.tolist())
            columns[position] = replace(columns[position], levels=levels)
        self._arrange([columns[position] for position in positions])
        return is_settled

    def encode(self, table: pd.DataFrame) -> np.ndarray:
        cells = np.empty((len(table), len(self.columns)))
        for position, column in enumerate(self.columns):
            cells[:, position] = self._encoded(table[column.name], column)
        _normalise(cells, self.units)
        return cells

    @staticmethod
    def _encoded(cells: pd.Series, column: Column) -> np.ndarray:
        if not column.is_categorical:
            return cells.to_numpy(float)
        known = {level: code for code, level in enumerate(column.levels)}
        levels = (
            cells.array if isinstance(cells.dtype, pd.CategoricalDtype) else pd.Categorical(cells)
        )
        codes = [
            known[level] if level in known else len(known) + 1 + derive_seed(level)
            for level in levels.categories.tolist()
        ]
        return np.array([*codes, len(known)], float)[levels.codes]

    def sort_keys(self, cells: np.ndarray) -> np.ndarray:
        """Bytes that are equal for equal rows, and sort as the numbers do, whatever their unit.
        A foreign level's name decides only between rows that are otherwise equal."""
        keys = np.zeros((len(cells), cells.shape[1] + 1), np.int64)
        keys[:, :-1] = cells.view(np.int64)
        is_foreign = cells >= np.where(self.categorical, self.foreign, np.inf)
        for position in np.flatnonzero(is_foreign.any(axis=0)) if is_foreign.any() else ():
            rows = np.flatnonzero(is_foreign[:, position])
            marked = (keys[rows, -1] + keys[rows, position]).view(np.uint64)
            keys[rows, -1] = mixed(marked).view(np.int64)
            keys[rows, position] = np.float64(self.foreign[position]).view(np.int64)
        keys ^= (keys >> 63) | np.iinfo(np.int64).min
        return keys.astype(">i8").view(f"S{8 * keys.shape[1]}").ravel()


@njit(cache=True)
def _normalise(cells: np.ndarray, units: np.ndarray) -> None:
    """Equal cells get equal bits: one zero, and one NaN."""
    for row in range(len(cells)):
        for column in range(len(units)):
            value = cells[row, column] / units[column]
            is_missing = value != value
            cells[row, column] = np.nan if is_missing else min(max(value, -EXTREME), EXTREME) + 0.0


def _unit(column: Column) -> float:
    largest = max(abs(column.low), abs(column.high))
    if not 0 < largest < np.inf or ORDINARY[0] < largest < ORDINARY[1]:
        return 1.0
    return float(np.ldexp(0.5, np.frexp(largest)[1]))


class Counted:
    """Distinct rows, each with the number of rows that it stands for."""

    counts: np.ndarray

    def each(self, by_distinct_row: np.ndarray) -> np.ndarray:
        """Values that were found once for each distinct row, repeated for every row."""
        return np.repeat(by_distinct_row, self.counts, axis=0)

    def mean(self, by_distinct_row: np.ndarray) -> float:
        return float((by_distinct_row * self.counts).sum() / self.counts.sum())


class Part(Counted):
    """Some rows of a table, as `positions` among its distinct rows."""

    def __init__(self, positions: np.ndarray, counts: np.ndarray) -> None:
        self.positions, self.counts = positions, counts

    def __len__(self) -> int:
        return int(self.counts.sum())


class Rows(Counted):
    """One table: `frame` as it was given, and `cells`, its rows encoded and sorted."""

    def __init__(self, frame: pd.DataFrame, layout: Layout) -> None:
        self._given, self.layout = frame, layout
        self.people = people_of(frame)
        """For each row of `frame`, its person; None where every row is a person of its own."""
        self.memo: dict[Any, Any] = {}
        cells = layout.encode(frame)
        keys = layout.sort_keys(cells)
        order = keys.argsort(kind="stable")
        keys, is_first = keys[order], np.ones(len(keys) + 1, bool)
        is_first[1:-1] = keys[1:] != keys[:-1]
        starts = np.flatnonzero(is_first)
        self._keys, self.counts = keys[starts[:-1]], starts[1:] - starts[:-1]
        self.distinct = cells.take(order[starts[:-1]], axis=0)

    def __len__(self) -> int:
        return len(self._given)

    @cached_property
    def frame(self) -> pd.DataFrame:
        return self._given.reset_index(drop=True)

    @cached_property
    def cells(self) -> np.ndarray:
        return self.distinct if len(self.distinct) == len(self) else self.each(self.distinct)

    @cached_property
    def is_empty(self) -> np.ndarray:
        """For each column, whether all of its cells are missing."""
        cells, layout = self.distinct, self.layout
        return (np.isnan(cells) | (layout.categorical & (cells == layout.foreign - 1))).all(axis=0)

    @property
    def digest(self) -> str:
        content = hashlib.sha256(repr((self.layout.names, self.layout.foreign.tolist())).encode())
        content.update(self.cells.tobytes())
        return content.hexdigest()

    def found_in(self, other: "Rows") -> np.ndarray:
        """Whether each distinct row is also a row of `other`."""
        mine, theirs = self._keys, other._keys
        return theirs[np.searchsorted(theirs, mine).clip(max=len(theirs) - 1)] == mine

    def _order(self, seed: int) -> np.ndarray:
        return np.random.default_rng([seed, len(self)]).permutation(len(self))

    def drawn(self, limit: int, seed: int) -> np.ndarray:
        """The positions in `distinct` of the rows of a `sample`."""
        return self.each(np.arange(len(self.counts)))[self._order(seed)[:limit]]

    def sample(self, limit: int, seed: int) -> np.ndarray:
        """At most `limit` rows of `cells`, in a seeded random order."""
        return self.cells[self._order(seed)[:limit]]

    def part(self, size: int, seed: int, number: int = 0) -> Part:
        """At most `size` seeded random rows. Parts with different numbers are disjoint."""
        if size >= len(self):
            return Part(np.arange(len(self.counts)), self.counts)
        chosen = self._order(seed)[number * size : (number + 1) * size]
        kinds = np.searchsorted(np.cumsum(self.counts), chosen, "right")
        return Part(*np.unique(kinds, return_counts=True))
