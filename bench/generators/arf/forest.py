"""The discriminator: a random forest that tells real rows from fake ones.

Tables are *cells* here: integer bins or level codes, one array row for each column, numerical
columns first. The bins are fixed once, since every fake value is some real row's value. Split
search is then a count, which makes a forest several times cheaper than scikit-learn's.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

MAX_BINS = 255
# A tree is an array with these four fields for each node. A cell at or below CUT goes left.
COLUMN, CUT, LEFT, RIGHT = range(4)
LEAF = -1


class Grid:
    """For each numerical column, the cut points that trees may use: midpoints between values."""

    def __init__(self, numbers: np.ndarray) -> None:
        self.cuts = np.full((numbers.shape[1], MAX_BINS), np.inf)
        for cuts, values in zip(self.cuts, numbers.T, strict=True):
            distinct = np.unique(values)
            below = np.arange(len(distinct) - 1)
            if len(below) > MAX_BINS:
                # Even in the distinct values, so that a spike does not use up the bins.
                below = np.linspace(0, below[-1], MAX_BINS).round().astype(int)
            cuts[: len(below)] = distinct[below] / 2 + distinct[below + 1] / 2

    def cells(self, numbers: np.ndarray, codes: np.ndarray) -> np.ndarray:
        bins = [np.searchsorted(*pair) for pair in zip(self.cuts, numbers.T, strict=True)]
        return np.array([*bins, *codes.T], np.int32)


@dataclass(frozen=True)
class Forest:
    trees: list[np.ndarray]
    accuracy: float
    """Out of bag, on the real and fake rows that it was grown on."""

    @classmethod
    def grow(
        cls, real: np.ndarray, fake: np.ndarray, size: int, leaf_size: int, rng: np.random.Generator
    ) -> "Forest":
        cells = np.ascontiguousarray(np.hstack([real, fake]))
        rows = cells.shape[1]
        is_real = np.arange(rows) < real.shape[1]
        trees, votes = [], np.zeros(rows)
        for _ in range(size):
            weights = np.bincount(rng.integers(rows, size=rows), minlength=rows)
            tree, real_share = _grow_tree(cells, weights, weights * is_real, leaf_size, rng)
            unused = np.flatnonzero(weights == 0)
            votes[unused] += real_share[leaves_of(tree, cells, unused)] - 0.5
            trees.append(tree)
        # A row with a tied vote, or with none, counts as half right.
        return cls(trees, float(np.mean(np.sign(votes) * (2 * is_real - 1)) + 1) / 2)

    def fakes(self, real: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Pick leaves by their share of real rows, and draw each column alone from those rows."""
        rows, parts = real.shape[1], []
        shares = rng.multinomial(rows, np.full(len(self.trees), 1 / len(self.trees)))
        for tree, share in zip(self.trees, shares, strict=True):
            leaves = leaves_of(tree, real, np.arange(rows))
            sizes = np.bincount(leaves)
            chosen = rng.choice(leaves, share)
            offsets = (rng.random((len(real), share)) * sizes[chosen]).astype(np.int64)
            donors = np.argsort(leaves, kind="stable")[(sizes.cumsum() - sizes)[chosen] + offsets]
            parts.append(np.take_along_axis(real, donors, axis=1))
        return np.hstack(parts)

    def pruned(self, real: np.ndarray, leaf_size: int) -> list[np.ndarray]:
        return [_prune(tree, real, leaf_size) for tree in self.trees]


@njit(cache=True)
def leaves_of(tree: np.ndarray, cells: np.ndarray, rows: np.ndarray) -> np.ndarray:
    leaves = np.empty(len(rows), np.int64)
    for position, row in enumerate(rows):
        node = 0
        while tree[node, COLUMN] != LEAF:
            node = tree[node, LEFT + (cells[tree[node, COLUMN], row] > tree[node, CUT])]
        leaves[position] = node
    return leaves


@njit(cache=True)
def _partition(rows: np.ndarray, column: np.ndarray, cut: int) -> int:
    """Move the rows that go left to the front, and count them."""
    left = 0
    for position in range(len(rows)):
        row = rows[position]
        rows[position] = rows[left]
        rows[left] = row
        left += column[row] <= cut
    return left


@njit(cache=True)
def best_cut(
    column: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    real_weights: np.ndarray,
    leaf_size: int,
    counts: np.ndarray,
) -> tuple[float, int]:
    """The cut with the least Gini impurity, and a score that is higher for purer children, or -1
    if no cut leaves `leaf_size` rows on both sides. `counts` is zeroed scratch space."""
    low, high, total, real = len(counts), 0, 0, 0
    for row in rows:
        cell = column[row]
        counts[cell, 0] += 1
        counts[cell, 1] += weights[row]
        counts[cell, 2] += real_weights[row]
        total += weights[row]
        real += real_weights[row]
        low, high = min(low, cell), max(high, cell)
    best_score, cut, previous = -1.0, 0, low
    left_rows = left_total = left_real = 0
    for cell in range(low, high + 1):
        if counts[cell, 0] == 0:
            continue
        if leaf_size <= left_rows <= len(rows) - leaf_size:
            score = left_real**2 / left_total + (real - left_real) ** 2 / (total - left_total)
            if score > best_score:
                best_score, cut = score, (previous + cell - 1) // 2
        left_rows += counts[cell, 0]
        left_total += counts[cell, 1]
        left_real += counts[cell, 2]
        counts[cell, 0] = counts[cell, 1] = counts[cell, 2] = 0
        previous = cell
    return best_score, cut


@njit(cache=True)
def _grow_tree(
    cells: np.ndarray,
    weights: np.ndarray,
    real_weights: np.ndarray,
    leaf_size: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """A tree on the rows with a bootstrap weight, and each node's share of real rows."""
    rows = np.flatnonzero(weights)
    tree = np.full((2 * (len(rows) // leaf_size) + 1, 4), LEAF, np.int32)
    real_share = np.empty(len(tree))
    counts = np.zeros((cells.max() + 1, 3), np.int64)
    columns = np.arange(len(cells))
    tries = int(np.sqrt(len(cells)))
    pending, size = [(0, 0, len(rows))], 1
    while pending:
        node, start, stop = pending.pop()
        members = rows[start:stop]
        total = real = 0
        for row in members:
            total += weights[row]
            real += real_weights[row]
        real_share[node] = real / total
        if len(members) < 2 * leaf_size or real == 0 or real == total:
            continue
        best_score, tried = -1.0, 0
        for turn in range(len(columns)):
            swap = turn + int(rng.random() * (len(columns) - turn))
            columns[turn], columns[swap] = columns[swap], columns[turn]
            column = columns[turn]
            score, cut = best_cut(cells[column], members, weights, real_weights, leaf_size, counts)
            if score > best_score:
                best_score, tree[node, COLUMN], tree[node, CUT] = score, column, cut
            tried += score >= 0
            if tried == tries:
                break
        if tried:
            middle = start + _partition(members, cells[tree[node, COLUMN]], tree[node, CUT])
            tree[node, LEFT], tree[node, RIGHT] = size, size + 1
            pending.append((size, start, middle))
            pending.append((size + 1, middle, stop))
            size += 2
    return tree[:size].copy(), real_share[:size]


@njit(cache=True)
def _prune(tree: np.ndarray, real: np.ndarray, leaf_size: int) -> np.ndarray:
    """A branch with too few real rows is dropped, and its sibling takes over their parent's box."""
    rows = np.arange(real.shape[1])
    pruned = np.full(tree.shape, LEAF, np.int32)
    pending, size = [(0, 0, 0, len(rows))], 1
    while pending:
        old, new, start, stop = pending.pop()
        column, cut = tree[old, COLUMN], tree[old, CUT]
        if column == LEAF:
            continue
        left, right = np.int64(tree[old, LEFT]), np.int64(tree[old, RIGHT])
        middle = start + _partition(rows[start:stop], real[column], cut)
        if min(middle - start, stop - middle) < leaf_size:
            pending.append((left if middle - start > stop - middle else right, new, start, stop))
            continue
        pruned[new, COLUMN], pruned[new, CUT] = column, cut
        pruned[new, LEFT], pruned[new, RIGHT] = size, size + 1
        pending.append((left, size, start, middle))
        pending.append((right, size + 1, middle, stop))
        size += 2
    return pruned[:size].copy()
