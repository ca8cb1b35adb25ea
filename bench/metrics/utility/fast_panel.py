"""The fast panel: XGBoost, nearest neighbours and ridge regression, with fixed settings."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from bench.metrics.comparison import RealTables
from bench.metrics.utility.neighbours_without import MAX_NUMBER, neighbours_without
from bench.metrics.utility.ridge import Ridge
from bench.metrics.utility.small_boosting import Binned
from bench.metrics.utility.targets import Problem, features

NEIGHBOURS = 10
MAX_FEATURES = 24
MAX_BOOSTED_CLASSES = 32
"""XGBoost grows a tree for each class, so it is left out on columns with more."""
RARE = 5
"""Added to a class's rows before weighting by them, so that a class of one row cannot win all."""
BINS, PENALTY = 32, 10.0
STEPS = 16
"""Whole-number steps to a standard deviation, for the neighbour search."""


def score_members(
    real: RealTables, train: np.ndarray, test: np.ndarray, problems: list[Problem]
) -> list[dict[str, float]]:
    """Each member's score on each problem."""
    known, unknown = features(real, train), features(real, test)
    ridge = Ridge(real, known, unknown)
    neighbours = _neighbours(real, known, unknown, problems)
    binned = Binned(known, unknown, BINS)

    def score(problem: Problem, nearest: np.ndarray) -> dict[str, float]:
        columns = ridge.most_related(problem.target.column, MAX_FEATURES)
        answers = _Answers(problem)
        predictions = {}
        if problem.target.classes <= MAX_BOOSTED_CLASSES:
            if problem.train_rows.all():
                outputs = _boosted(binned, columns, answers)
            else:
                own = Binned(known[:, columns][problem.train_rows], unknown[:, columns], BINS)
                outputs = _boosted(own, np.arange(len(columns)), answers)
            predictions["xgboost"] = outputs[problem.test_rows]
        predictions["neighbours"] = answers.averaged(nearest)
        predictions["linear"] = ridge.predict(problem, columns, answers.matrix())
        return {member: problem.score(answers.decide(raw)) for member, raw in predictions.items()}

    with ThreadPoolExecutor(real.threads) as pool:
        return list(pool.map(score, problems, neighbours))


class _Answers:
    """A problem's labels as the members learn them, and their outputs as predictions."""

    def __init__(self, problem: Problem) -> None:
        self.labels, self.classes = problem.labels, None
        if not problem.target.is_number:
            self._names, self.labels, self._rows = np.unique(
                problem.labels, return_inverse=True, return_counts=True
            )
            self.classes = len(self._names)

    def matrix(self) -> np.ndarray:
        return self.labels if self.classes is None else np.eye(self.classes)[self.labels]

    def averaged(self, nearest: np.ndarray) -> np.ndarray:
        if self.classes is None:
            return self.labels[nearest].mean(axis=1)
        slots = self.labels[nearest] + self.classes * np.arange(len(nearest))[:, None]
        votes = np.bincount(slots.ravel(), minlength=len(nearest) * self.classes)
        return votes.reshape(-1, self.classes)

    def decide(self, outputs: np.ndarray) -> np.ndarray:
        if self.classes is None:
            return outputs.clip(self.labels.min(), self.labels.max())
        # Balanced accuracy weighs all classes alike, and so must the choice among them.
        return self._names[(outputs / (self._rows + RARE)).argmax(axis=1)]


def _boosted(binned: Binned, columns: np.ndarray, answers: _Answers) -> np.ndarray:
    rounds, rate = (16, 0.35) if (answers.classes or 0) <= 2 else (6, 0.7)
    return binned.predict(columns, answers.labels, answers.classes, rounds, rate, PENALTY)


def _neighbours(
    real: RealTables, known: np.ndarray, unknown: np.ndarray, problems: list[Problem]
) -> list[np.ndarray]:
    """For each problem, its test rows' nearest rows among its training rows. Two levels, or a
    number and a gap, are as far apart as a column's cap."""
    is_level = real.layout.categorical
    caps = np.where(is_level, 3 * STEPS // 2, 4 * STEPS)
    train, test = (
        np.nan_to_num(
            np.where(is_level, rows, rows.clip(-1e3, 1e3) * STEPS), nan=-MAX_NUMBER
        ).round()
        for rows in (known, unknown)
    )

    columns = np.array([problem.target.column for problem in problems])
    usable = np.array([problem.train_rows for problem in problems])
    with ThreadPoolExecutor(real.threads) as pool:
        parts = pool.map(
            lambda part: neighbours_without(
                part, train, caps, is_level, columns, usable, NEIGHBOURS
            ),
            np.array_split(test, real.threads),
        )
        found = np.concatenate(list(parts), axis=1)
    return [
        (np.cumsum(problem.train_rows) - 1)[nearest[problem.test_rows, : len(problem.labels)]]
        for problem, nearest in zip(problems, found, strict=True)
    ]
