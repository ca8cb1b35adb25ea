"""Keep the half of a sample that represents it best (kernel halving; Dwivedi and Mackey, 2021)."""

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
        contrasts = kernel[::2] - kernel[1::2]
        signs = _cancelling_signs(contrasts[:, ::2] - contrasts[:, 1::2], rng)
        kept.append(np.where(signs > 0, block[::2], block[1::2]))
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


def _cancelling_signs(gram: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Signs s that make s·Gs small, by coordinate descent from a random start."""
    np.fill_diagonal(gram, 0)
    signs = rng.choice(np.array([-1, 1], np.float32), len(gram))
    for _ in range(SWEEPS):
        for pair, couplings in enumerate(gram):
            if signs[pair] * (couplings @ signs) > 0:
                signs[pair] *= -1
    return signs
