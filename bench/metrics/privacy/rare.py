"""Whether values that single out a few people come back in the synthetic table."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bench.metrics.comparison import Comparison
from bench.metrics.contract import Score, Undefined
from bench.metrics.privacy.chance import binomial_tail
from bench.metrics.privacy.pool import TRAIN, Pool, pool_of
from bench.metrics.rows import Rows, shared
from bench.schema import MIN_PEOPLE


def rare_values(comparison: Comparison) -> Score:
    synthetic, unseen = comparison.synthetic, comparison.unseen
    pool = pool_of(comparison)
    ours, theirs = (recurrences(rows, pool) for rows in (synthetic, unseen))
    if not ours:
        raise Undefined(f"no level or extreme value is held by fewer than {MIN_PEOPLE} people")
    in_synthetic, in_unseen = (np.concatenate(list(own.values())) for own in (ours, theirs))
    share, chance = float(np.mean(in_synthetic > 0)), float(np.mean(in_unseen > 0))
    # More fresh rows would meet more of the values, though no more than this.
    chance = 1 - (1 - chance) ** max(len(synthetic) / len(unseen), 1)
    # Each value that recurs at all casts one vote, shared out by where it recurs.
    total = in_synthetic + in_unseen
    votes = (in_synthetic / total.clip(1)).sum()
    expected = len(synthetic) / (len(synthetic) + len(unseen))
    excess = {name: int((ours[name] > 0).sum() - (theirs[name] > 0).sum()) for name in ours}
    detail = {
        "values": len(total),
        "recur": share,
        "chance": chance,
        "p_value": binomial_tail(int(votes), int(np.count_nonzero(total)), expected),
        "leaking_columns": most_first(excess),
    }
    return Score(share - chance, detail=detail)


@shared
def recurrences(rows: Rows, pool: Pool) -> dict[str, np.ndarray]:
    """For each column that has rare training values, how many of these rows hold each."""
    found, cells = {}, pool.distinct(rows)
    for column, values in _rare_values(pool).items():
        at = values[:-1].searchsorted(cells[:, column])
        holders = rows.counts * (values[at] == cells[:, column])
        found[pool.names[column]] = np.bincount(at, holders, len(values))
    return found


def most_first(counts: dict[str, int]) -> list[str]:
    return [name for name in sorted(counts, key=lambda name: -counts[name]) if counts[name] > 0]


@shared
def _rare_values(pool: Pool) -> dict[int, np.ndarray]:
    cells, people = pool.cells[pool.roles == TRAIN], pool.people[pool.roles == TRAIN]
    found, is_present = {}, ~pool.is_gap(cells)
    for position, column in enumerate(pool.columns):
        values = cells[:, position]
        if column.is_categorical:
            holdings = (values.astype(np.int64) * len(people) + people)[is_present[:, position]]
            counts = np.bincount(pd.unique(holdings) // len(people))
            found[position] = np.flatnonzero((counts > 0) & (counts < MIN_PEOPLE)).astype(float)
        else:
            found[position] = np.unique(np.concatenate(list(_extremes(values, people))))
    return {position: values for position, values in found.items() if len(values)}


def _extremes(values: np.ndarray, people: np.ndarray) -> Iterator[np.ndarray]:
    """At each end, the values that fewer than `MIN_PEOPLE` people reach."""
    for sign in (1, -1):
        furthest = np.full(max(people.max() + 1, MIN_PEOPLE), -np.inf)
        np.fmax.at(furthest, people, sign * values)
        yield values[sign * values > np.partition(furthest, -MIN_PEOPLE)[-MIN_PEOPLE]]
