"""Nearest neighbours with each column left out in turn, for little more than a single search.

One row's distances to all training rows are summed once; leaving out a column subtracts its
term. Whole numbers make that exact, so the column to predict cannot leak in through rounding.
"""

import numpy as np
from numba import njit

STRIDE = 64
BARRED = 2**30
"""Added to the distance of a row that cannot be a neighbour."""


def neighbours_without(
    test: np.ndarray,
    train: np.ndarray,
    caps: np.ndarray,
    columns: np.ndarray,
    usable: np.ndarray,
    k: int,
) -> np.ndarray:
    """For each of `columns`, the `k` nearest of its `usable` training rows by the sum over the
    other columns of min(cap, |difference|)². A tie goes to the earlier row. The result holds
    positions, shaped (columns, test rows, k), and is 0 where too few rows are usable."""
    padding = (0, -len(train) % STRIDE)
    barred = np.where(np.pad(usable, ((0, 0), padding)), 0, BARRED).astype(np.int32)
    found = np.zeros((len(columns), len(test), k), np.int32)
    _search(
        np.ascontiguousarray(test, np.int32),
        np.ascontiguousarray(np.pad(train, (padding, (0, 0))).T, np.int32),
        caps.astype(np.int32),
        columns.astype(np.int64),
        np.ascontiguousarray(barred),
        np.empty(barred.shape[1], np.int32),
        np.empty(barred.shape[1], np.int32),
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
    barred: np.ndarray,
    totals: np.ndarray,
    rest: np.ndarray,
    best: np.ndarray,
    found: np.ndarray,
) -> None:
    rows, k, kept = train.shape[1], len(best), 0
    for query in range(len(test)):
        for row in range(rows):
            totals[row] = 0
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
                rest[row] = totals[row] - gap * gap + barred[slot, row]

            # Any k distinct rows bound the search, and the last ones found bound it closely.
            worst = np.int32(BARRED - 1)
            if slot and kept >= k:
                farthest = np.int32(0)
                for rank in range(k):
                    distance = rest[found[slot - 1, query, rank]]
                    farthest = distance if distance > farthest else farthest
                worst = farthest if farthest < worst else worst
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
