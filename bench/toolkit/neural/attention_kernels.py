"""Attention with one narrow head on a CPU, where torch would make tiny products row by row.

Arrays are float32 (width, tokens, rows), with a width that is a multiple of `UNROLLED`. Every inner
loop runs over rows, and so vectorises. Only one token's weights exist at a time.
"""

import numpy as np
from numba import njit

UNROLLED = 4
_compiled = njit(cache=True, error_model="numpy", fastmath={"contract", "arcp", "nsz", "nnan"})
_float = np.float32


@_compiled
def _exp(x: np.float32) -> np.float32:
    """For x ≤ 0, to about 1e-5. Unlike the library's, it vectorises."""
    y = max(x, _float(-30)) * _float(1 / 64)
    y = _float(1) + y * (_float(1) + y * (_float(1 / 2) + y * (_float(1 / 6) + y * _float(1 / 24))))
    for _ in range(6):
        y *= y
    return y


@_compiled
def _add_products(sums: np.ndarray, own: np.ndarray, token: int, others: np.ndarray) -> None:
    """The inner products of one token's vector with each of `others`."""
    for group in range(len(own) // UNROLLED):
        for other in range(len(sums)):
            for row in range(sums.shape[1]):
                total = sums[other, row]
                for offset in range(UNROLLED):
                    axis = UNROLLED * group + offset
                    total += own[axis, token, row] * others[axis, other, row]
                sums[other, row] = total


@_compiled
def _set_weights(weights: np.ndarray, query: np.ndarray, token: int, key: np.ndarray) -> None:
    tokens, rows = weights.shape
    weights[:] = 0
    _add_products(weights, query, token, key)
    peak, total = weights[0].copy(), np.zeros(rows, _float)
    for other in range(1, tokens):
        for row in range(rows):
            peak[row] = max(peak[row], weights[other, row])
    for other in range(tokens):
        for row in range(rows):
            weights[other, row] = _exp(weights[other, row] - peak[row])
            total[row] += weights[other, row]
    for row in range(rows):
        total[row] = _float(1) / total[row]
    for other in range(tokens):
        for row in range(rows):
            weights[other, row] *= total[row]


@_compiled
def _gather(own: np.ndarray, token: int, weights: np.ndarray, others: np.ndarray) -> None:
    for other in range(len(weights)):
        for axis in range(len(own)):
            for row in range(weights.shape[1]):
                own[axis, token, row] += weights[other, row] * others[axis, other, row]


@_compiled
def _scatter(own: np.ndarray, token: int, weights: np.ndarray, others: np.ndarray) -> None:
    for other in range(len(weights)):
        for axis in range(len(own)):
            for row in range(weights.shape[1]):
                others[axis, other, row] += weights[other, row] * own[axis, token, row]


@_compiled
def forward(query: np.ndarray, key: np.ndarray, value: np.ndarray, mixed: np.ndarray) -> None:
    """Add the attention's result to `mixed`."""
    weights = np.empty(query.shape[1:], _float)
    for token in range(len(weights)):
        _set_weights(weights, query, token, key)
        _gather(mixed, token, weights, value)


@_compiled
def backward(
    query: np.ndarray,
    key: np.ndarray,
    value: np.ndarray,
    of_mixed: np.ndarray,
    of_query: np.ndarray,
    of_key: np.ndarray,
    of_value: np.ndarray,
) -> None:
    """From the gradient `of_mixed`, add to the other three."""
    _, tokens, rows = query.shape
    weights, of_scores = np.empty((tokens, rows), _float), np.empty((tokens, rows), _float)
    for token in range(tokens):
        _set_weights(weights, query, token, key)
        _scatter(of_mixed, token, weights, of_value)
        of_scores[:] = 0
        _add_products(of_scores, of_mixed, token, value)
        mean = np.zeros(rows, _float)
        for other in range(tokens):
            for row in range(rows):
                mean[row] += weights[other, row] * of_scores[other, row]
        for other in range(tokens):
            for row in range(rows):
                of_scores[other, row] = weights[other, row] * (of_scores[other, row] - mean[row])
        _gather(of_query, token, of_scores, key)
        _scatter(query, token, of_scores, of_key)
