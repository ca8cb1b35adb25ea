"""How a number scatters about its prediction: a size, a common shape, and warps of that shape."""

import numpy as np
from numba import njit

from bench.generators.canopy.experts import PATIENCE, Ridge, weak_tree
from bench.generators.canopy.folds import Effort
from bench.generators.canopy.predictors import Predictors
from bench.toolkit.curves import Curve
from bench.toolkit.trees import shallow_leaves_of

CELLS = 32
WAVES = np.sqrt(2) * np.cos(np.pi * np.outer((np.arange(CELLS) + 0.5) / CELLS, np.arange(1, 9)))
"""An orthonormal basis for densities on [0, 1], as (cells, waves)."""
SPLIT_WAVES = 4
LEAF_ROWS = 10
LEARNING_RATE = 0.5
EVIDENCE = 2.0
"""A wave counts as far as its squared z-score, for each unit of its order's root, exceeds this."""
POWERS = np.linspace(0, 2, 11)


class Sizes:
    """The size of an error, log-linear in the features."""

    def __init__(self, features: np.ndarray, errors: np.ndarray, effort: Effort) -> None:
        sizes = np.abs(errors)
        logs = np.log(sizes + 0.3 * np.median(sizes) + 1e-3 * sizes.mean() + 1e-12)
        self._centre = logs.mean()
        self._ridge = Ridge(features, logs[:, None] - self._centre, effort)
        self._limits = np.quantile(self._ridge.by_fold, [0.002, 0.998])
        fitted = self._ridge.by_fold[:, :, 0].clip(*self._limits)

        def cost(power: float) -> float:
            # The loss of a stretched exponential, whose tails forgive outliers.
            roots = np.sqrt(sizes) * np.exp(-power / 2 * fitted) + 1e-12
            return effort.cost(2 * roots / roots.mean() + power * fitted) + 2 * np.log(roots.mean())

        self._power = min(POWERS, key=lambda power: cost(power) + 1e-3 * power)
        self.held_out = np.exp(self._power * effort.folds.held_out(fitted) + self._centre)
        del self._ridge.by_fold

    def predict(self, features: np.ndarray, fold: int) -> np.ndarray:
        fitted = self._ridge.predict(features, fold)[:, 0].clip(*self._limits)
        return np.exp(self._power * fitted + self._centre)


class Warps:
    """Boosting of a conditional distribution on [0, 1]. Each tree finds rows whose `quantiles` are
    not uniform, and passes them through their leaf's smoothed distribution function, until they
    are uniform everywhere. Sampling undoes the trees in reverse."""

    def __init__(self, predictors: Predictors, quantiles: np.ndarray, effort: Effort) -> None:
        folds = effort.folds
        current = np.tile(quantiles, (folds.count, 1))
        losses = np.zeros_like(current)
        self._trees: list[list[tuple[np.ndarray, np.ndarray]]] = [[] for _ in folds.seen]
        least, kept, waves = 0.0, 0, np.rint(WAVES[:, :SPLIT_WAVES] * 2**14)
        for done in range(1, effort.rounds // 4 + 1):
            for fold, seen in enumerate(folds.seen):
                cells = np.minimum(current[fold] * CELLS, CELLS - 1).astype(np.int64)
                tree, _ = weak_tree(predictors, waves.take(cells, axis=0), seen, LEAF_ROWS, effort)
                leaves = shallow_leaves_of(tree, predictors.binned)
                edges = _fit_warps(leaves[seen], cells[seen], len(tree))
                _warp(edges, leaves, cells, current[fold], losses[fold])
                self._trees[fold].append((tree, edges.astype(np.float32)))
            if (cost := effort.cost(losses)) < least - 1e-3:
                least, kept = cost, done
            elif done >= kept + PATIENCE:
                break
        self._trees = [trees[:kept] for trees in self._trees]

    def undo(self, predictors: Predictors, fold: int, uniform: np.ndarray) -> np.ndarray:
        quantiles = uniform.copy()
        for tree, edges in reversed(self._trees[fold]):
            _unwarp(edges, shallow_leaves_of(tree, predictors.binned), quantiles)
        return quantiles


@njit(cache=True)
def _fit_warps(leaves: np.ndarray, cells: np.ndarray, nodes: int) -> np.ndarray:
    """For each leaf, a distribution function at the edges of the cells."""
    counts, edges = np.zeros((nodes, CELLS)), np.zeros((nodes, CELLS + 1))
    for row in range(len(leaves)):
        counts[leaves[row], cells[row]] += 1
    for node in range(nodes):
        rows = counts[node].sum()
        if rows == 0:
            continue
        density = np.ones(CELLS)
        for wave in range(WAVES.shape[1]):
            mean = 0.0
            for cell in range(CELLS):
                mean += counts[node, cell] * WAVES[cell, wave] / rows
            trust = 1 - EVIDENCE * np.sqrt(wave + 1) / (rows * mean**2 + 1e-12)
            for cell in range(CELLS):
                density[cell] += LEARNING_RATE * max(trust, 0.0) * mean * WAVES[cell, wave]
        for cell in range(CELLS):
            edges[node, cell + 1] = edges[node, cell] + max(density[cell], 0.3)
        for cell in range(CELLS):
            edges[node, cell + 1] /= edges[node, CELLS]
    return edges


@njit(cache=True)
def _warp(
    edges: np.ndarray,
    leaves: np.ndarray,
    cells: np.ndarray,
    quantiles: np.ndarray,
    losses: np.ndarray,
) -> None:
    widths = edges[:, 1:] - edges[:, :-1]
    gains = np.log(widths * CELLS + 1e-300)
    for row in range(len(leaves)):
        leaf, cell = leaves[row], cells[row]
        quantiles[row] = edges[leaf, cell] + (quantiles[row] * CELLS - cell) * widths[leaf, cell]
        losses[row] -= gains[leaf, cell]


@njit(cache=True, error_model="numpy")
def _unwarp(edges: np.ndarray, leaves: np.ndarray, quantiles: np.ndarray) -> None:
    for row, draw in np.ndindex(quantiles.shape):
        leaf, quantile, cell = leaves[row], quantiles[row, draw], 0
        for half in (16, 8, 4, 2, 1):
            cell += half * (edges[leaf, cell + half] <= quantile)
        low, high = edges[leaf, cell], edges[leaf, cell + 1]
        quantiles[row, draw] = (cell + (quantile - low) / (high - low)) / CELLS


class Errors:
    """The distribution of held-out `errors`, given the predictors."""

    def __init__(self, predictors: Predictors, errors: np.ndarray, effort: Effort) -> None:
        self._sizes = Sizes(predictors.features, errors, effort)
        standard = errors / self._sizes.held_out
        self._shape = Curve(standard, effort.folds.design_effect(standard))
        self._warps = Warps(predictors, self._shape.share_below(standard), effort)

    def draw(
        self, predictors: Predictors, fold: int, uniform: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The errors at the quantiles `uniform` (rows, draws), and each row's usual size of one."""
        sizes = self._sizes.predict(predictors.features, fold)[:, None]
        return self._shape.value_at(self._warps.undo(predictors, fold, uniform)) * sizes, sizes
