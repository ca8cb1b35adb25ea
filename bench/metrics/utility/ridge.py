"""Ridge regression of any column on the others, from one product of the design matrix."""

import numpy as np

from bench.metrics.comparison import RealTables
from bench.metrics.utility.targets import Problem, level_count

PENALTY = 3.0
MAX_LEVELS, MAX_INDICATORS = 32, 1024
"""A column's most frequent levels get indicators, and fewer in a table of many such columns."""
MAX_DEVIATIONS = 6.0


class Ridge:
    def __init__(self, real: RealTables, known: np.ndarray, unknown: np.ndarray) -> None:
        self._known, self._owners = _design(real, known)
        self._unknown, _ = _design(real, unknown)
        self._gram = self._known.T @ self._known
        self._columns = known.shape[1]

    def most_related(self, column: int, limit: int) -> np.ndarray:
        """The other columns; of more than `limit`, those most correlated with this one."""
        others = np.delete(np.arange(self._columns), column)
        if len(others) <= limit:
            return others
        own, sums, rows = self._owners == column, self._gram[-1], len(self._known)
        spread = (self._gram.diagonal() - sums**2 / rows).clip(1e-9)
        covariance = self._gram[own] - np.outer(sums[own], sums) / rows
        # Less what chance alone would give, or columns of many levels would always win.
        squares = (covariance**2 / np.outer(spread[own], spread) - 1 / rows).sum(axis=0)
        strength = np.bincount(self._owners[:-1], squares[:-1])[others]
        return np.sort(others[np.argsort(-strength, kind="stable")[:limit]])

    def predict(self, problem: Problem, columns: np.ndarray, answers: np.ndarray) -> np.ndarray:
        is_used = np.zeros(self._columns + 1, bool)
        is_used[columns] = is_used[-1] = True
        used = np.flatnonzero(is_used[self._owners])
        left_out = self._known[np.ix_(~problem.train_rows, used)]
        gram = self._gram[np.ix_(used, used)] - left_out.T @ left_out
        gram[np.diag_indices(len(used) - 1)] += PENALTY
        padded = np.zeros((len(self._known), *answers.shape[1:]))
        padded[problem.train_rows] = answers
        # Copying columns out costs more than multiplying by a few unused ones.
        span = used if 3 * len(used) < len(self._gram) else slice(None)
        sums, weights = np.zeros((2, len(self._gram), *answers.shape[1:]))
        sums[span] = self._known.T[span] @ padded
        weights[used] = np.linalg.solve(gram, sums[used])
        return (self._unknown.T[span].T @ weights[span])[problem.test_rows]


def _design(real: RealTables, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The design matrix, and the table column behind each of its own. The last is the intercept."""
    is_level = real.layout.categorical
    limit = int(np.clip(MAX_INDICATORS // max(is_level.sum(), 1), 2, MAX_LEVELS))
    blocks = []
    for column, values in enumerate(features.T):
        if is_level[column]:
            blocks.append(values == np.arange(min(level_count(real, column), limit))[:, None])
        else:
            numbers = np.nan_to_num(values).clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)
            has_gaps = real.ranges.gaps[column] > 0
            blocks.append(np.array([numbers, np.isnan(values)] if has_gaps else [numbers]))
    owners = np.repeat([*range(len(blocks)), -1], [*map(len, blocks), 1])
    return np.vstack([*blocks, np.ones(len(features))]).T, owners
