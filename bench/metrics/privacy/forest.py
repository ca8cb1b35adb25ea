"""A forest of randomised trees that tells synthetic from reference rows.

Only the candidates' leaves are wanted, so the candidates descend while a tree grows, and a branch
that holds none of them is never grown.
"""

import numpy as np
from numba import njit

MAX_TREES, MIN_TREES, MAX_WORK = 100, 24, 15 * 10**5
"""A forest over more rows has fewer trees."""
JUDGED_ROWS = 48
"""The rows of a node on which the proposed splits are compared."""


def synthetic_share(
    synthetic: np.ndarray,
    reference: np.ndarray,
    candidates: np.ndarray,
    categorical: np.ndarray,
    seed: int,
) -> np.ndarray:
    """For each candidate, the mean share of synthetic rows in its leaves."""
    columns = np.ascontiguousarray(np.concatenate([synthetic, reference, candidates]).T)
    known = len(synthetic) + len(reference)
    trees = int(np.clip(MAX_WORK // known, MIN_TREES, MAX_TREES))
    proposals = max(3, round(len(columns) ** 0.5))
    state = np.random.SeedSequence(seed).generate_state(1, np.uint64)
    shares = np.zeros(columns.shape[1])
    rows, nodes = np.arange(len(shares), dtype=np.uint32), np.empty((known + 2, 5), np.int64)
    for _ in range(trees):
        _grow(columns, categorical, len(synthetic), known, proposals, state, rows, nodes, shares)
    return shares[known:] / trees


@njit(cache=True)
def _below(state: np.uint64, bound: int) -> tuple[np.uint64, int]:
    """The generator's next state, and a random number."""
    state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return state, np.int64(((state >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32))  # type: ignore[return-value]


@njit(cache=True, nogil=True, error_model="numpy")
def _grow(
    columns: np.ndarray,
    categorical: np.ndarray,
    synthetic: int,
    known: int,
    proposals: int,
    generator: np.ndarray,
    rows: np.ndarray,
    nodes: np.ndarray,
    shares: np.ndarray,
) -> None:
    """A node is a span of the known rows and a span of the candidates, both within `rows`, and
    its count of synthetic rows. Unsigned positions need no test for negative ones."""
    for part, value in enumerate((0, known, known, len(rows), synthetic)):
        nodes[0, part] = value
    waiting, weight, state = 1, synthetic / (known - synthetic), generator[0]
    while waiting:
        waiting -= 1
        start, end, ones = nodes[waiting, 0], nodes[waiting, 1], nodes[waiting, 4]
        first, last, size = nodes[waiting, 2], nodes[waiting, 3], end - start
        best, best_column, best_low, best_high = -1.0, np.uint64(0), 0.0, 0.0
        stride, tried = (size + JUDGED_ROWS - 1) // JUDGED_ROWS, 0
        for _ in range(8 * proposals + 2 * len(columns) if 0 < ones < size else 0):
            state, drawn = _below(state, len(columns))
            state, pick = _below(state, size)
            state, ahead = _below(state, size - 1)
            column, ahead = np.uint64(drawn), pick + 1 + ahead
            one = columns[column, rows[np.uint64(start + pick)]]
            other = columns[column, rows[np.uint64(start + ahead - size * (ahead >= size))]]
            if one == other:
                continue
            low, high = one, one
            if not categorical[column]:
                state, share = _below(state, 1022)
                low, high = -np.inf, one + (other - one) * (1 + share) / 1024
            state, at = _below(state, stride)
            judged = judged_ones = left = left_ones = 0
            while at < size:
                row = rows[np.uint64(start + at)]
                inside = (columns[column, row] >= low) & (columns[column, row] <= high)
                judged, judged_ones, at = judged + 1, judged_ones + (row < synthetic), at + stride
                left, left_ones = left + inside, left_ones + (inside & (row < synthetic))
            # The fall in Gini impurity, up to a factor that all proposals share.
            gap = left_ones * judged - judged_ones * left
            gain = gap * gap / max(left * (judged - left), 1)
            if gain > best:
                best, best_column, best_low, best_high = gain, column, low, high
            tried += 1
            if tried == proposals:
                break

        middle, left_ones = start, 0
        if tried:
            middle, left_ones = _partition(
                rows, start, end, columns, best_column, best_low, best_high, synthetic
            )
        if middle in (start, end):
            for at in range(first, last):
                shares[rows[np.uint64(at)]] += ones / (ones + weight * (size - ones))
            continue
        between = _partition(rows, first, last, columns, best_column, best_low, best_high, 0)[0]
        for child in (
            (start, middle, first, between, left_ones),
            (middle, end, between, last, ones - left_ones),
        ):
            for part in range(5):
                nodes[waiting, part] = child[part]
            waiting += child[2] < child[3]
    generator[0] = state


@njit(cache=True)
def _partition(
    rows: np.ndarray,
    start: int,
    end: int,
    columns: np.ndarray,
    column: np.uint64,
    low: float,
    high: float,
    synthetic: int,
) -> tuple[int, int]:
    """Move the rows whose value lies from `low` to `high` to the front, without a branch. Return
    where they end, and how many are synthetic."""
    middle, ones = start, 0
    for at in range(start, end):
        row = rows[np.uint64(at)]
        rows[np.uint64(at)] = rows[np.uint64(middle)]
        rows[np.uint64(middle)] = row
        inside = (columns[column, row] >= low) & (columns[column, row] <= high)
        middle, ones = middle + inside, ones + (inside & (row < synthetic))
    return middle, ones
