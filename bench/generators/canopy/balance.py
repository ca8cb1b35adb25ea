"""Keep the half of a sample that represents it best: one point from each pair of similar ones."""

import numpy as np

BLOCK = 1024
SWEEPS = 4
SHARPNESS = 4.0
"""Two typical points have a kernel value of exp(−SHARPNESS)."""


def balanced_half(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The positions of half of an even number of `points`, such that kept and dropped ones have
    nearly the same mean under a Gaussian kernel. The halves are interchangeable, so each point is
    kept with probability one half, wherever it lies."""
    points = points.astype(np.float32)
    kept = []
    for block in _compact_blocks(points, np.arange(len(points)), rng):
        kernel = _gaussian_kernel(points[block])
        first, second = _similar_pairs(kernel)
        contrasts = kernel[first] - kernel[second]
        signs = _cancelling_signs(contrasts.take(first, 1) - contrasts.take(second, 1), rng)
        kept.append(block[np.where(signs > 0, first, second)])
    return np.concatenate(kept)


def _compact_blocks(
    points: np.ndarray, rows: np.ndarray, rng: np.random.Generator
) -> list[np.ndarray]:
    """Blocks of even size, cut along lines between random points."""
    if len(rows) <= BLOCK:
        return [rng.permutation(rows)]
    first, second = points[rng.choice(rows, 2)]
    rows = rows[np.argsort(points[rows] @ (first - second), kind="stable")]
    halves = np.split(rows, [len(rows) // 4 * 2])
    return [block for half in halves for block in _compact_blocks(points, half, rng)]


def _gaussian_kernel(points: np.ndarray) -> np.ndarray:
    points = (points - points.mean(axis=0)) / np.sqrt(points.var(axis=0).sum() / SHARPNESS + 1e-12)
    halves = (points**2).sum(axis=1) / 2
    exponents = points @ points.T.copy()
    exponents -= halves
    exponents -= halves[:, None]
    return np.exp(np.maximum(exponents, -30, out=exponents), out=exponents)


def _similar_pairs(kernel: np.ndarray) -> np.ndarray:
    """Each point in turn takes the most similar one that is still free."""
    is_free, pairs = np.ones(len(kernel), np.float32), []
    for point, similarities in enumerate(kernel):
        if is_free[point]:
            is_free[point] = 0
            partner = (similarities * is_free).argmax()
            is_free[partner] = 0
            pairs.append((point, partner))
    return np.array(pairs).T


def _cancelling_signs(gram: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Signs s that make s·Gs small, by coordinate descent from a random start."""
    np.fill_diagonal(gram, 0)
    signs = rng.choice(np.array([-1, 1], np.float32), len(gram))
    for _ in range(SWEEPS):
        for pair, couplings in enumerate(gram):
            if signs[pair] * (couplings @ signs) > 0:
                signs[pair] *= -1
    return signs
