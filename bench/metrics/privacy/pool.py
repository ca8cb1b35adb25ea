"""All the real rows of a split in one matrix. The tests for a leak compare people whom the
generator saw with others, so every scale here is blind to who is which."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bench.metrics.comparison import Comparison, RealTables
from bench.metrics.contract import Undefined
from bench.metrics.overlap import are_the_same
from bench.metrics.ranges import EXTREME
from bench.metrics.rows import Rows, shared

TRAIN, VALIDATION, TEST, HOLDOUT = range(4)
ROLES = ("train", "validation", "test", "holdout")
FAR = 1e9
LEVEL_CAP, NUMBER_CAP = 2.0, 9.0
"""The most that a column adds to a squared distance, so that one spoilt cell hides no copy."""
GRID, RANK_GRID = 2.0**-36, 2.0**-24
"""Scaled numbers are rounded to these steps, so that a column's unit cannot break a tie."""


class Pool:
    """`cells`, with each row's role and person. People are numbered from 0, role by role."""

    def __init__(self, real: RealTables, tables: dict[int, Rows]) -> None:
        self.real = real
        self.memo: dict[Any, Any] = {}
        cells, people = zip(*map(_with_people, tables.values()), strict=True)
        counts = [person.max() + 1 for person in people]
        firsts = np.cumsum([0, *counts])
        self._kept = np.flatnonzero(~np.all([rows.is_empty for rows in tables.values()], axis=0))
        self.columns = [real.layout.columns[position] for position in self._kept]
        self.names = [column.name for column in self.columns]
        self.categorical = real.layout.categorical[self._kept]
        encoded = np.concatenate(cells)
        self._levels = {}
        for column in np.flatnonzero(self.categorical):
            met = pd.unique(encoded[:, self._kept[column]])
            self._levels[column] = np.sort(met), met.argsort()
        self.cells = self.narrowed(encoded)
        self.people = np.concatenate([own + firsts[at] for at, own in enumerate(people)])
        self.role_of_person = np.repeat(list(tables), counts)
        self.roles = self.role_of_person[self.people]
        self.given = [role for role in tables if role in (TRAIN, VALIDATION)]
        self.unseen = [role for role in tables if role in (TEST, HOLDOUT)]

    def narrowed(self, encoded: np.ndarray) -> np.ndarray:
        """Without the columns that no real row fills. Levels are numbered as the real rows meet
        them, and any other level is −1."""
        cells = np.ascontiguousarray(encoded[:, self._kept])
        for column, (codes, numbers) in self._levels.items():
            at = codes[:-1].searchsorted(cells[:, column])
            cells[:, column] = np.where(codes[at] == cells[:, column], numbers[at], -1)
        return cells

    def distinct(self, rows: Rows) -> np.ndarray:
        return _narrowed(rows, self)

    def sample(self, rows: Rows, limit: int) -> np.ndarray:
        return self.distinct(rows)[rows.drawn(limit, self.real.seed)]

    def is_gap(self, cells: np.ndarray) -> np.ndarray:
        codes = np.array([self.real.layout.foreign - 1], float)
        return np.isnan(cells) | (self.categorical & (cells == self.narrowed(codes)))

    def rng(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.real.seed, purpose])

    @cached_property
    def _bounds(self) -> tuple[np.ndarray, np.ndarray]:
        usable = (np.abs(self.cells) < EXTREME) & ~self.categorical
        low = self.cells.min(axis=0, where=usable, initial=EXTREME)
        span = self.cells.max(axis=0, where=usable, initial=-EXTREME) - low
        return np.where(span >= 0, low, 0.0), span

    def by_range(self, cells: np.ndarray) -> np.ndarray:
        """Numbers from 0 to 1. Levels, a gap and a change to a constant are 1 apart, or more."""
        low, span = self._bounds
        with np.errstate(over="ignore"):
            scaled = ((cells - low) / np.where(span > 0, span, 1e-300)).clip(-FAR, FAR)
        scaled = np.where(self.categorical, cells, np.round(scaled / GRID) * GRID)
        return np.where(np.isnan(cells), 2 * FAR, scaled) + 0.0

    @cached_property
    def points(self) -> np.ndarray:
        return self.by_range(self.cells)

    @cached_property
    def deviations(self) -> np.ndarray:
        """Of `points`; 1 for a column that holds no two numbers."""
        usable = (np.abs(self.points) <= 1) & ~self.categorical
        count = usable.sum(axis=0).clip(1)
        centred = self.points - self.points.sum(axis=0, where=usable) / count
        deviation = np.sqrt((centred**2).sum(axis=0, where=usable) / count)
        return np.where(deviation > 0, deviation.astype(np.float32), 1.0).astype(float)

    def standard(self, points: np.ndarray) -> np.ndarray:
        """Points in standard deviations, for squared distances under `caps`."""
        return points * np.where(self.categorical, LEVEL_CAP, 1 / self.deviations)

    @property
    def caps(self) -> np.ndarray:
        return np.where(self.categorical, LEVEL_CAP, NUMBER_CAP)

    @cached_property
    def quantiles(self) -> "Quantiles":
        return Quantiles(self.cells, self.categorical)

    @cached_property
    def fixed_columns(self) -> np.ndarray:
        """Those that nearly always agree between two rows of one person."""
        order = np.argsort(self.people, kind="stable")
        pairs = np.flatnonzero(np.diff(self.people[order]) == 0)
        agree = self.points[order[pairs]] == self.points[order[pairs + 1]]
        return np.flatnonzero(agree.sum(axis=0) > 0.95 * len(pairs))


class Quantiles:
    """Numbers as their mid-rank in a table, from 0 to 1; a gap is −2, and levels stay codes. Other
    numbers are interpolated, so that slight noise keeps a value near its ties."""

    def __init__(self, cells: np.ndarray, categorical: np.ndarray) -> None:
        self._maps = {}
        for column in np.flatnonzero(~categorical):
            present = cells[~np.isnan(cells[:, column]), column]
            values, counts = np.unique(present if len(present) else [0.0], return_counts=True)
            self._maps[column] = values, (counts.cumsum() - counts / 2) / counts.sum()

    def of(self, cells: np.ndarray) -> np.ndarray:
        ranked = cells.copy()
        for column, (values, ranks) in self._maps.items():
            order = np.argsort(cells[:, column])
            found = np.interp(cells[order, column], values, ranks)
            ranked[order, column] = np.round(found / RANK_GRID) * RANK_GRID
        return np.where(np.isnan(cells), -2.0, ranked)


def pool_of(comparison: Comparison) -> Pool:
    return _pool(comparison.real, comparison.is_holdout)


@shared
def _pool(real: RealTables, without_holdout: bool) -> Pool:
    test, holdout = real.test, None if without_holdout else real.holdout
    if test and holdout and are_the_same(test, holdout):
        test = None
    tables = enumerate((real.train, real.validation, test, holdout))
    if real.train.is_empty.all():
        raise Undefined("the real rows hold no values")
    return Pool(real, {role: rows for role, rows in tables if rows})


@shared
def _narrowed(rows: Rows, pool: Pool) -> np.ndarray:
    return pool.narrowed(rows.distinct)


def _with_people(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """The rows and their people, in an order that depends on their content alone."""
    if rows.people is None:
        return rows.cells, np.arange(len(rows))
    cells = rows.layout.encode(rows.frame)
    order = np.argsort(rows.layout.sort_keys(cells), kind="stable")
    return cells[order], pd.factorize(rows.people[order])[0]
