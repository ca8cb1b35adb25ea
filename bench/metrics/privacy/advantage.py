"""How much better the best of several attacks does on members than on others.

Rows are people. The best attack is chosen on some and measured on the rest, so its figure is free
of the bias of choosing. A p-value is that of shuffling the people's labels, in closed form, times
the number of attacks.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numba import njit

from bench.metrics.privacy.chance import hypergeometric_tail, normal_tail

FOLDS, ROUNDS = 5, 8
FALSE_POSITIVES = 0.01


@dataclass(frozen=True)
class Advantage:
    value: float
    p_value: float
    standard_error: float
    each: np.ndarray
    """Every attack's own figure, on all the people."""
    each_p_value: np.ndarray

    @property
    def best(self) -> int:
        return int(self.each.argmax())


Measure = Callable[[np.ndarray, np.ndarray, np.random.Generator], Advantage]


def mid_ranks(scores: np.ndarray) -> np.ndarray:
    """Each column's ranks, from 0 to 1, with ties at their mean."""
    columns, ranks = np.ascontiguousarray(scores.T, float), np.empty(scores.shape[::-1])
    _rank(columns, columns.argsort(axis=1), ranks)
    return np.ascontiguousarray(ranks.T)


@njit(cache=True)
def _rank(columns: np.ndarray, orders: np.ndarray, ranks: np.ndarray) -> None:
    rows = columns.shape[1]
    for column in range(len(columns)):
        values, order, first = columns[column], orders[column], 0
        for stop in range(1, rows + 1):
            if stop == rows or values[order[stop]] > values[order[first]]:
                for at in range(first, stop):
                    ranks[column, order[at]] = (first + stop) / 2 / rows
                first = stop


def mean_gap(members: np.ndarray, others: np.ndarray, rng: np.random.Generator) -> Advantage:
    """The members' mean less the others'."""
    each = members.mean(axis=0) - others.mean(axis=0)
    spread = np.concatenate([members, others]).std(axis=0, ddof=1)
    errors = spread * math.sqrt(1 / len(members) + 1 / len(others))
    p_values = _shared_out([normal_tail(z) for z in each / errors.clip(1e-9)])
    folds, measured = min(FOLDS, len(members), len(others)), []
    for _ in range(ROUNDS):
        gaps = _fold_means(members, folds, rng) - _fold_means(others, folds, rng)
        chosen = (gaps.sum(axis=0) - gaps).round(12).argmax(axis=1)
        measured.append(gaps[np.arange(folds), chosen].mean())
    return Advantage(
        float(np.mean(measured)), p_values.min(), errors[each.argmax()], each, p_values
    )


def area_under_curve(
    members: np.ndarray, others: np.ndarray, rng: np.random.Generator
) -> Advantage:
    """The AUC is a half plus the gap between the two groups' mean ranks."""
    n, m = len(members), len(others)
    ranks = mid_ranks(np.concatenate([members, others]))
    gap, error = mean_gap(ranks[:n], ranks[n:], rng), math.sqrt((n + m + 1) / (12 * n * m))
    value = min(max(0.5 + gap.value, 0.0), 1.0)
    return Advantage(value, gap.p_value, error, 0.5 + gap.each, gap.each_p_value)


def true_positive_rate(
    members: np.ndarray, others: np.ndarray, rng: np.random.Generator
) -> Advantage:
    """The share of members that are named when 1% of the others are."""
    each, measured = _rates(members, others), []
    for _ in range(ROUNDS):
        ours, theirs = rng.permutation(members), rng.permutation(others)
        first, second = (_rates(ours[half::2], theirs[half::2]) for half in (0, 1))
        measured += [second[first.argmax()], first[second.argmax()]]
    n, m, threshold = len(members), len(others), _threshold(others)[0]
    named = zip((members > threshold).sum(axis=0), (others > threshold).sum(axis=0), strict=True)
    p_values = _shared_out([hypergeometric_tail(right, n, wrong, m) for right, wrong in named])
    value = min(max(float(np.mean(measured)), 0.0), 1.0)
    rate = max(value, FALSE_POSITIVES)
    error = math.sqrt(rate * (1 - rate) * (1 / n + 1 / m))
    return Advantage(value, p_values.min(), error, each.clip(0), p_values)


def _shared_out(p_values: list[float]) -> np.ndarray:
    return (np.array(p_values) * len(p_values)).clip(max=1.0)


def _fold_means(values: np.ndarray, folds: int, rng: np.random.Generator) -> np.ndarray:
    sizes = (len(values) + np.arange(folds)[::-1]) // folds
    weights = np.zeros((folds, len(values)))
    weights[np.arange(folds).repeat(sizes), rng.permutation(len(values))] = 1
    return weights @ values / sizes[:, None]


def _threshold(others: np.ndarray) -> tuple[np.ndarray, int]:
    """The score of the first of the others who must not be named, and their place from the top."""
    place = int(FALSE_POSITIVES * len(others)) + 1
    return np.partition(others, -place, axis=0)[-place], place


def _rates(members: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Ties are broken at random, in expectation. Chance puts place / (others + 1) of the members
    above the threshold, which is rescaled to exactly 1%."""
    threshold, place = _threshold(others)
    tie_won = (place - (others > threshold).sum(axis=0)) / ((others == threshold).sum(axis=0) + 1)
    rates = (members > threshold).mean(axis=0) + tie_won * (members == threshold).mean(axis=0)
    return 1 - (1 - rates) * (1 - FALSE_POSITIVES) / (1 - place / (len(others) + 1))
