"""The discriminator: a random forest that tells real rows from fake ones.

Tables are binned, with the numerical columns first. The bins are fixed once, since every fake value
is some real row's value.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit

from bench.toolkit.marginal import Marginal
from bench.toolkit.trees import ANY_DEPTH, COLUMN, LEAF, LEFT, grow, leaves_of, partition

BINS = 256


class Grid:
    """For each numerical column, the cut points that trees may use: midpoints between values."""

    def __init__(self, numbers: np.ndarray) -> None:
        self.cuts = np.full((numbers.shape[1], BINS), np.inf)
        for cuts, values in zip(self.cuts, numbers.T, strict=True):
            own = Marginal(values).thresholds(BINS)
            cuts[: len(own)] = own

    def binned(self, numbers: np.ndarray, codes: np.ndarray) -> np.ndarray:
        bins = [np.searchsorted(*pair) for pair in zip(self.cuts, numbers.T, strict=True)]
        return np.array([*bins, *codes.T], np.int32)


@dataclass(frozen=True)
class Forest:
    trees: list[np.ndarray]
    accuracy: float
    """Out of bag, on the real and fake rows that it was grown on."""

    @classmethod
    def grow(
        cls,
        real: np.ndarray,
        fake: np.ndarray,
        size: int,
        leaf_size: int,
        rng: np.random.Generator,
        tries: int,
    ) -> "Forest":
        """A split is the best among `tries` columns. Real and fake rows count as equal halves."""
        binned = np.ascontiguousarray(np.hstack([real, fake]))
        rows = binned.shape[1]
        is_real = (np.arange(rows) < real.shape[1]).astype(float)
        # As in the reference, a category is split like a number, by its codes.
        is_unordered, real_share = np.zeros(len(binned), bool), real.shape[1] / rows
        node_size = round(leaf_size / (2 * real_share))
        trees, votes = [], np.zeros(rows)
        for _ in range(size):
            bag = np.sort(rng.integers(rows, size=rows))
            tree, _ = grow(
                binned, is_unordered, is_real[:, None], bag, node_size, ANY_DEPTH, tries, rng
            )
            leaves, unused = leaves_of(tree, binned), np.bincount(bag, minlength=rows) == 0
            reals, totals = np.bincount(leaves[bag], is_real[bag]), np.bincount(leaves[bag])
            votes[unused] += reals[leaves[unused]] / totals[leaves[unused]] - real_share
            trees.append(tree)
        # A row with a tied vote, or with none, counts as half right.
        signs = np.sign(votes)
        edge = signs[: real.shape[1]].sum() / real_share - signs[real.shape[1] :].sum() / (
            1 - real_share
        )
        return cls(trees, float(edge / 2 / rows + 1) / 2)

    def fakes(self, real: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Pick leaves by their share of real rows, and draw each column alone from those rows."""
        rows, parts = real.shape[1], []
        shares = rng.multinomial(rows, np.full(len(self.trees), 1 / len(self.trees)))
        for tree, share in zip(self.trees, shares, strict=True):
            leaves = leaves_of(tree, real)
            sizes = np.bincount(leaves)
            chosen = rng.choice(leaves, share)
            offsets = (rng.random((len(real), share)) * sizes[chosen]).astype(np.int64)
            donors = np.argsort(leaves, kind="stable")[(sizes.cumsum() - sizes)[chosen] + offsets]
            parts.append(np.take_along_axis(real, donors, axis=1))
        return np.ascontiguousarray(np.hstack(parts))

    def pruned(self, real: np.ndarray, leaf_size: int) -> list[np.ndarray]:
        return [_prune(tree, real, leaf_size) for tree in self.trees]


@njit(cache=True)
def _prune(tree: np.ndarray, real: np.ndarray, leaf_size: int) -> np.ndarray:
    """A branch with too few real rows is dropped, and its sibling takes over their parent's box."""
    rows = np.arange(real.shape[1])
    pruned = np.full(tree.shape, LEAF, np.int32)
    pending, size = [(0, 0, 0, len(rows))], 1
    while pending:
        old, new, start, stop = pending.pop()
        if tree[old, COLUMN] == LEAF:
            continue
        left: Any = np.int64(tree[old, LEFT])
        middle = start + partition(rows[start:stop], real, tree[old])
        if min(middle - start, stop - middle) < leaf_size:
            pending.append((left + (stop - middle > middle - start), new, start, stop))
            continue
        for field in range(LEFT):
            pruned[new, field] = tree[old, field]
        pruned[new, LEFT] = size
        pending.append((left, size, start, middle))
        pending.append((left + 1, size + 1, middle, stop))
        size += 2
    return pruned[:size].copy()
