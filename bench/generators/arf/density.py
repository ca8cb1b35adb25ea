"""The density of a finished forest: a mixture of leaves whose columns are independent."""

import numpy as np
from numba import njit
from scipy.special import ndtr, ndtri

from bench.generators.arf.forest import Grid
from bench.toolkit.trees import COLUMN, HIGH, LEAF, LEFT, leaves_of

# Sampling uses the leaves as they are. Only `log_density` is smoothed, so that it stays finite.
SPREAD_FLOOR = 0.05
"""The least standard deviation of a leaf, as a share of its column's."""
PSEUDO_COUNT = 1.0
"""Spread evenly over the levels in a leaf's box."""


class LeafMixture:
    def __init__(
        self,
        trees: list[np.ndarray],
        grid: Grid,
        numbers: np.ndarray,
        codes: np.ndarray,
        rng: np.random.Generator,
        spread: float = 1.0,
    ) -> None:
        binned = grid.binned(numbers, codes)
        self.trees = [TreeDensity(tree, grid, binned, numbers, codes, rng) for tree in trees]
        for tree in self.trees:
            tree.spread *= spread
        self._grid = grid
        self._range = numbers.min(axis=0), numbers.max(axis=0)
        self._least_spread = SPREAD_FLOOR * numbers.std(axis=0)
        self._categories = codes.shape[1]

    def sample(self, rows: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        numbers = np.empty((rows, len(self._least_spread)))
        codes = np.empty((rows, self._categories), np.int64)
        chosen = rng.integers(len(self.trees), size=rows)
        for position, tree in enumerate(self.trees):
            own = np.flatnonzero(chosen == position)
            numbers[own], codes[own] = tree.sample(len(own), rng)
        return np.clip(numbers, *self._range, out=numbers), codes

    def log_density(self, numbers: np.ndarray, codes: np.ndarray) -> np.ndarray:
        binned = self._grid.binned(numbers, codes)
        total = np.full(len(numbers), -np.inf)
        for tree in self.trees:
            own = tree.log_density(binned, numbers, codes, self._least_spread)
            total = np.logaddexp(total, own)
        return total - np.log(len(self.trees))


class TreeDensity:
    """In each leaf, normals truncated to the leaf's box, and an urn of levels for each category."""

    def __init__(
        self,
        tree: np.ndarray,
        grid: Grid,
        binned: np.ndarray,
        numbers: np.ndarray,
        codes: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        self.tree = tree
        nodes = leaves_of(tree, binned)
        self.nodes, leaves, self.sizes = np.unique(nodes, return_inverse=True, return_counts=True)
        self.starts = self.sizes.cumsum() - self.sizes
        bins, levels = np.split(
            _boxes(tree, binned.max(axis=1) + 1)[:, self.nodes], [len(grid.cuts)], 2
        )
        edges = np.insert(grid.cuts, 0, -np.inf, axis=1)
        self.low, self.high = edges[np.arange(len(edges)), bins]
        self.levels = levels[1] - levels[0]
        order = np.argsort(leaves, kind="stable")
        # Offsets from a member keep a leaf of equal values exactly at that value.
        anchor = numbers[order[self.starts]]
        offsets = (numbers - anchor[leaves])[order]
        shift = np.add.reduceat(offsets, self.starts) / self.sizes[:, None]
        squares = np.add.reduceat((offsets - shift[leaves[order]]) ** 2, self.starts)
        self.mean = anchor + shift
        self.spread = np.sqrt(squares / np.maximum(self.sizes - 1, 1)[:, None])
        self.urns = codes[order].astype(np.int32)
        _shuffle_urns(self.urns, self.starts, self.sizes, rng)

    def sample(self, rows: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        leaves = rng.choice(len(self.sizes), rows, p=self.sizes / self.sizes.sum())
        spread = self.spread[leaves]
        below, above = self._box_quantiles(leaves, spread)
        normal = ndtri(below + rng.random(spread.shape) * (above - below)).clip(-8, 8)
        offsets = rng.integers(self.sizes[leaves, None], size=(rows, self.urns.shape[1]))
        codes = np.take_along_axis(self.urns, self.starts[leaves, None] + offsets, axis=0)
        return self.mean[leaves] + spread * normal, codes

    def log_density(
        self,
        binned: np.ndarray,
        numbers: np.ndarray,
        codes: np.ndarray,
        least_spread: np.ndarray,
    ) -> np.ndarray:
        leaves = np.searchsorted(self.nodes, leaves_of(self.tree, binned))
        sizes, spread = self.sizes[leaves], np.maximum(self.spread[leaves], least_spread)
        below, above = self._box_quantiles(leaves, spread)
        scores = (numbers - self.mean[leaves]) / spread
        normal = -(scores**2) / 2 - np.log(np.sqrt(2 * np.pi) * spread * (above - below))
        matches = _count_matches(self.urns, self.starts[leaves], sizes, codes)
        frequency = (matches + PSEUDO_COUNT / self.levels[leaves]) / (sizes[:, None] + PSEUDO_COUNT)
        return np.log(sizes / self.sizes.sum()) + normal.sum(axis=1) + np.log(frequency).sum(axis=1)

    def _box_quantiles(
        self, leaves: np.ndarray, spread: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        mean, scale = self.mean[leaves], np.where(spread > 0, spread, 1.0)
        return ndtr((self.low[leaves] - mean) / scale), ndtr((self.high[leaves] - mean) / scale)


@njit(cache=True)
def _boxes(tree: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The bin at which each node starts in each column, and the one before which it stops."""
    bounds = np.zeros((2, len(tree), len(sizes)), np.int32)
    for other, size in enumerate(sizes):
        bounds[1, 0, other] = size
    for node in range(len(tree)):
        column, left = tree[node, COLUMN], tree[node, LEFT]
        if column == LEAF:
            continue
        for side in range(2):
            for other in range(len(sizes)):
                bounds[side, left, other] = bounds[side, node, other]
                bounds[side, left + 1, other] = bounds[side, node, other]
        bounds[1, left, column] = bounds[0, left + 1, column] = tree[node, HIGH] + 1
    return bounds


@njit(cache=True)
def _shuffle_urns(
    urns: np.ndarray, starts: np.ndarray, sizes: np.ndarray, rng: np.random.Generator
) -> None:
    """Leave each leaf's frequencies, and nothing of which levels shared a row."""
    for leaf, start in enumerate(starts):
        for offset in range(1, sizes[leaf]):
            for column in range(urns.shape[1]):
                own, other = start + offset, start + int(rng.random() * (offset + 1))
                urns[own, column], urns[other, column] = urns[other, column], urns[own, column]


@njit(cache=True)
def _count_matches(
    urns: np.ndarray, starts: np.ndarray, sizes: np.ndarray, codes: np.ndarray
) -> np.ndarray:
    matches = np.zeros(codes.shape)
    for row, start in enumerate(starts):
        for member in range(start, start + sizes[row]):
            for column in range(codes.shape[1]):
                matches[row, column] += urns[member, column] == codes[row, column]
    return matches
