"""Nearest neighbours with each column left out in turn, for little more than a single search.

One row's distances to all training rows are summed once; leaving out a column subtracts its
term. Whole numbers make that exact, so the column to predict cannot leak in through rounding.
"""

import numpy as np
from numba import njit

STRIDE = 64
PADDING = 2**30
"""The distance of the rows that fill up the last stride."""


def neighbours_without(
    test: np.ndarray, train: np.ndarray, caps: np.ndarray, columns: np.ndarray, k: int
) -> np.ndarray:
    """Positions of the `k` nearest training rows, shaped (columns, test rows, k), by the sum over
    the other columns of min(cap, |difference|)². Ties go to the earlier row."""
    k = min(k, len(train))
    padded = np.pad(train, ((0, -len(train) % STRIDE), (0, 0)))
    starts = np.zeros(len(padded), np.int32)
    starts[len(train) :] = PADDING
    found = np.empty((len(columns), len(test), k), np.int32)
    _search(
        np.ascontiguousarray(test, np.int32),
        np.ascontiguousarray(padded.T, np.int32),
        caps.astype(np.int32),
        columns.astype(np.int64),
        starts,
        np.empty_like(starts),
        np.empty_like(starts),
        np.empty(k, np.int32),
        found,
    )
    return found


@njit(cache=True, nogil=True)
def _search(
    test: np.ndarray,
    train: np.ndarray,
    caps: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    totals: np.ndarray,
    rest: np.ndarray,
    best: np.ndarray,
    found: np.ndarray,
) -> None:
    rows, k = train.shape[1], len(best)
    for query in range(len(test)):
        for row in range(rows):
            totals[row] = starts[row]
        for column in range(len(train)):
            value, cap = test[query, column], caps[column]
            for row in range(rows):
                gap = np.int32(train[column, row] - value)
                gap = np.int32(gap if gap > 0 else -gap)
                gap = gap if gap < cap else cap
                totals[row] += gap * gap
        for slot in range(len(columns)):
            column = columns[slot]
            value, cap = test[query, column], caps[column]
            for row in range(rows):
                gap = np.int32(train[column, row] - value)
                gap = np.int32(gap if gap > 0 else -gap)
                gap = gap if gap < cap else cap
                rest[row] = totals[row] - gap * gap

            # The previous column's neighbours bound the search: no nearest row is farther.
            worst = np.int32(PADDING - 1)
            if slot:
                worst = np.int32(0)
                for rank in range(k):
                    distance = rest[found[slot - 1, query, rank]]
                    worst = distance if distance > worst else worst
            kept = 0
            for start in range(0, rows, STRIDE):
                # Unsigned positions need no test for negative ones, so this loop vectorises.
                hits = np.int32(0)
                for offset in range(STRIDE):
                    hits = np.int32(hits + (rest[np.uint64(start + offset)] <= worst))
                for row in range(start, start + STRIDE):
                    if not hits:
                        break
                    distance = rest[np.uint64(row)]
                    if distance > worst:
                        continue
                    rank = kept if kept < k else k - 1
                    while rank and best[rank - 1] > distance:
                        best[rank] = best[rank - 1]
                        found[slot, query, rank] = found[slot, query, rank - 1]
                        rank -= 1
                    best[rank], found[slot, query, rank] = distance, row
                    kept, hits = kept + 1, np.int32(hits - 1)
                    if kept >= k:
                        worst = np.int32(best[k - 1] - 1)
