"""The training split's numerical statistics: the one scale on which all tables are compared."""

from functools import cached_property

import numpy as np
from numba import njit

EXTREME = 1e150
"""Stands for an infinite cell: beyond any real value, yet safe to square."""
MAX_STEPS = 10_000
ROUNDING = 1e-6
"""A number this close to a bin's edge or a grid point, in widths of a bin or step, lies on it."""


class Ranges:
    """Of encoded cells. Categorical columns, and columns without any number, have zeros."""

    def __init__(self, cells: np.ndarray, categorical: np.ndarray) -> None:
        self._cells, self._categorical = cells, categorical
        summary = np.zeros((5, len(categorical)))
        _summarise(cells, categorical, summary)
        self.low, self.span, self.mean, self.deviation = summary[:4]
        self.gaps = summary[4]
        """The share of missing cells in each numerical column."""

    def scaled(self, cells: np.ndarray) -> np.ndarray:
        """Numbers from 0 to 1 over the training range; level codes as they are. A constant
        column has no scale, so any other number is a whole range away: −1 or 1."""
        scaled = np.array(cells, float, order="C")
        _scale(scaled, self.low, self.span, self._categorical)
        return scaled

    @cached_property
    def steps(self) -> np.ndarray:
        """For numbers on a regular grid, such as counts, the steps in their range; otherwise 0."""
        columns, steps = self.scaled(self._cells).T[self.span > 0], np.zeros(len(self.span), int)
        columns.sort(axis=1)
        steps[self.span > 0] = [_steps(values) for values in np.ascontiguousarray(columns)]
        return steps


@njit(cache=True, error_model="numpy")
def _summarise(cells: np.ndarray, categorical: np.ndarray, summary: np.ndarray) -> None:
    for column in range(len(categorical)):
        if categorical[column]:
            continue
        low, high, count, missing, total, squares = np.inf, -np.inf, 0, 0, 0.0, 0.0
        for value in cells[:, column]:
            missing += value != value
            if abs(value) < EXTREME:
                low, high, count = min(low, value), max(high, value), count + 1
        summary[4, column] = missing / len(cells)
        if not count:
            continue
        for value in cells[:, column]:
            total += value - low if abs(value) < EXTREME else 0.0
        offset = total / count
        for value in cells[:, column]:
            squares += (value - low - offset) ** 2 if abs(value) < EXTREME else 0.0
        summary[0, column], summary[1, column] = low, high - low
        summary[2, column], summary[3, column] = low + offset, np.sqrt(squares / count)


@njit(cache=True, error_model="numpy")
def _scale(cells: np.ndarray, low: np.ndarray, span: np.ndarray, categorical: np.ndarray) -> None:
    for row in range(len(cells)):
        for column in range(len(low)):
            if not categorical[column]:
                above = cells[row, column] - low[column]
                cells[row, column] = above / span[column] if span[column] else np.sign(above)


@njit(cache=True)
def _steps(ordered: np.ndarray) -> int:
    """Of scaled numbers. Those that stand for infinite cells lie outside 0 to 1."""
    least, last = 1.0, 0.0
    for value in ordered:
        if last < value <= 1:
            least, last = min(least, value - last), value
    count = np.rint(1 / max(least, 0.5 / MAX_STEPS))
    for value in ordered:
        if 0 <= value <= 1 and abs(value * count - np.rint(value * count)) >= ROUNDING:
            return 0
    return int(count) if count <= MAX_STEPS else 0
