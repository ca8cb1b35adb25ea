"""TabPFN 2.5's blocks for a narrow network on a CPU, where torch spends its time between products.

Rows go through a block `LANES` at a time, one to a SIMD lane, so that each step is plain arithmetic
on vectors that stay in the cache. States are (tiles, columns, width, `LANES`), the target last.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numba import njit
from torch import Tensor

from bench.lanes import maximum
from bench.toolkit.incontext.vectors import (
    LANES,
    MULTIPLIES_PAIRS,
    exp,
    filled,
    jitable,
    load,
    multiply_add,
    operand,
    paired,
    sqrt,
    store,
)

WIDEST = 64
"""Torch's own products are the quicker for wider networks."""
OUTPUTS, KEYS = 8, 32
"""How many outputs of a product, and how many keys of an attention, are worked on together."""
CACHED_TOKENS = 2**11

Kept = list[tuple[np.ndarray, np.ndarray, int]]
"""In each block, the context's keys and values, and its number of rows."""


class _Weights(NamedTuple):
    """One block's, each (inputs, outputs). The queries' include the attention's scale."""

    feature_query: np.ndarray
    feature_key_value: np.ndarray
    feature_out: np.ndarray
    row_query: np.ndarray
    row_key_value: np.ndarray
    row_out: np.ndarray
    widen: np.ndarray
    narrow: np.ndarray

    @classmethod
    def of(cls, block: Any, in_pairs: bool) -> "_Weights":
        weights = []
        for part in (
            block.per_sample_attention_between_features,
            block.per_column_attention_between_cells,
        ):
            key_value = torch.cat([part.k_projection.weight, part.v_projection.weight])
            query = part.q_projection.weight * part.head_dim**-0.5
            weights += [query, key_value, part.out_projection.weight]
        weights += [block.mlp[0].weight, block.mlp[2].weight]
        return cls(*(_stored(weight.T.numpy(force=True).copy(), in_pairs) for weight in weights))


def rows_in_cache(columns: int) -> int:
    """The number of query rows that `TiledBlocks.answer` is quickest on."""
    return LANES * max(1, CACHED_TOKENS // (LANES * columns))


def _stored(weights: np.ndarray, in_pairs: bool) -> np.ndarray:
    """Matrices, along the last two axes, as `_product` reads them."""
    if not in_pairs:
        return weights
    *outer, _, outputs = weights.shape
    return paired(weights.reshape(-1, outputs)).reshape(*outer, -1, outputs)


class TiledBlocks:
    """The library's result, without gradients. Only products' factors are ever in bfloat16."""

    def __init__(self, blocks: Sequence[Any], is_half: bool) -> None:
        self._in_pairs = is_half and MULTIPLIES_PAIRS
        self._heads = blocks[0].per_column_attention_between_cells.num_heads
        self._blocks = [_Weights.of(block, self._in_pairs) for block in blocks]

    @staticmethod
    def suit(blocks: Sequence[Any]) -> bool:
        attention = blocks[0].per_column_attention_between_cells
        return len(attention.q_projection.weight) <= WIDEST and attention.head_dim % OUTPUTS == 0

    def keep(self, context: Tensor, target_only: bool = True) -> Kept:
        """Run the context's tokens, which are (rows, columns, width), with the thinking rows."""
        rows, state, kept = len(context), _tiled(context.contiguous().numpy()), []
        for weights in self._blocks:
            is_last = weights is self._blocks[-1]
            asking = 1 if is_last and target_only else context.shape[1]
            state = _between_features(state, asking, weights, self._heads)
            seen = _keys_and_values(state, rows, weights, self._heads)
            keys, values = (_stored(part, self._in_pairs) for part in seen)
            kept.append((keys, values, rows))
            if not is_last:
                _between_rows(state, keys, values, rows, weights, self._heads)
        return kept

    def answer(self, queries: Tensor, kept: Kept) -> Tensor:
        """The last block's tokens of query rows: the target's alone, if only that was kept."""
        state = _tiled(queries.contiguous().numpy())
        for weights, (keys, values, rows) in zip(self._blocks, kept, strict=True):
            state = _between_features(state, len(keys), weights, self._heads)
            _between_rows(state, keys, values, rows, weights, 1)
        return torch.from_numpy(state).permute(0, 3, 1, 2).flatten(0, 1)[: len(queries)]


@jitable
def _vectors(count: int) -> np.ndarray:
    """Zeros that start on a cache line, or else every load would read two."""
    spare = np.zeros(count * LANES + 16, np.float32)
    start = -np.intp(spare.ctypes.data) % 64 // 4
    return spare[start : start + count * LANES].reshape((count, LANES))


@njit(cache=True, fastmath={"contract"})
def _tiled(tokens: np.ndarray) -> np.ndarray:
    rows, columns, width = tokens.shape
    tiles = -(-rows // LANES)
    state = _vectors(tiles * columns * width).reshape((tiles, columns, width, LANES))
    for row in range(rows):
        for column in range(columns):
            for at in range(width):
                state[row // LANES, column, at, row % LANES] = tokens[row, column, at]
    return state


@jitable
def _product(x: np.ndarray, weights: np.ndarray, out: np.ndarray, adds: bool) -> None:
    """`out` becomes, or gains, `weights.T @ x`."""
    for at in range(0, len(out), OUTPUTS):
        a = b = c = d = e = f = g = h = filled(0.0)
        if adds:
            a, b, c, d = load(out, at), load(out, at + 1), load(out, at + 2), load(out, at + 3)
            e, f, g, h = load(out, at + 4), load(out, at + 5), load(out, at + 6), load(out, at + 7)
        for row in range(len(weights)):
            given, w = operand(x, row, weights), weights[row, at:]
            a, b = multiply_add(a, given, w[0]), multiply_add(b, given, w[1])
            c, d = multiply_add(c, given, w[2]), multiply_add(d, given, w[3])
            e, f = multiply_add(e, given, w[4]), multiply_add(f, given, w[5])
            g, h = multiply_add(g, given, w[6]), multiply_add(h, given, w[7])
        store(out, at, a), store(out, at + 1, b), store(out, at + 2, c), store(out, at + 3, d)
        store(out, at + 4, e), store(out, at + 5, f), store(out, at + 6, g), store(out, at + 7, h)


@jitable
def _add_and_normalise(x: np.ndarray, weights: np.ndarray, token: np.ndarray) -> None:
    _product(x, weights, token, True)
    mean = variance = filled(0.0)
    for at in range(len(token)):
        mean = mean + load(token, at) * (1 / len(token))
    for at in range(len(token)):
        centred = load(token, at) - mean
        variance = variance + centred * centred
    scale = 1.0 / sqrt(variance * (1 / len(token)) + 1e-5)
    for at in range(len(token)):
        store(token, at, (load(token, at) - mean) * scale)


@jitable
def _exponentiate(scores: np.ndarray, peak: Any) -> tuple[Any, Any]:
    """Makes each exp(score - peak), once the peak covers them all. Gives the peak and the sum."""
    total = filled(0.0)
    for at in range(len(scores)):
        peak = maximum(peak, load(scores, at))
    for at in range(len(scores)):
        share = exp(load(scores, at) - peak)
        store(scores, at, share)
        total = total + share
    return peak, total


@jitable
def _scale(x: np.ndarray, factor: Any) -> None:
    for at in range(len(x)):
        store(x, at, load(x, at) * factor)


@jitable
def _gelu(x: np.ndarray) -> None:
    """Through the error function's formula 7.1.26 of Abramowitz and Stegun."""
    for at in range(len(x)):
        value = load(x, at)
        size = maximum(value, 0.0 - value)
        t = 1.0 / (1.0 + size * (0.3275911 / math.sqrt(2)))
        series = 1.421413741 + t * (-1.453152027 + t * 1.061405429)
        tail = t * (0.254829592 + t * (-0.284496736 + t * series)) * exp(-0.5 * size * size)
        store(x, at, maximum(filled(0.0), value) - 0.5 * size * tail)


@njit(cache=True, fastmath={"contract"})
def _between_features(state: np.ndarray, asking: int, weights: _Weights, heads: int) -> np.ndarray:
    """The new state of the last `asking` columns. If that is all of them, it replaces the old."""
    tiles, columns, width, _ = state.shape
    size = width // heads
    query, mixed, scores = _vectors(width), _vectors(width), _vectors(columns)
    seen = _vectors(columns * 2 * width)
    result = state
    if asking < columns:
        result = _vectors(tiles * asking * width).reshape((tiles, asking, width, LANES))
    for tile in range(tiles):
        for column in range(columns):
            own = seen[column * 2 * width :][: 2 * width]
            _product(state[tile, column], weights.feature_key_value, own, False)
        for column in range(asking):
            token, before = result[tile, column], state[tile, columns - asking + column]
            for at in range(width):
                store(token, at, load(before, at))
            _product(token, weights.feature_query, query, False)
            for head in range(0, width, size):
                for other in range(columns):
                    key, even, odd = other * 2 * width, filled(0.0), filled(0.0)
                    for at in range(head, head + size, 2):
                        even = even + load(query, at) * load(seen, key + at)
                        odd = odd + load(query, at + 1) * load(seen, key + at + 1)
                    store(scores, other, even + odd)
                _scale(scores, 1.0 / _exponentiate(scores, filled(-np.inf))[1])
                for at in range(head, head + size):
                    mean = filled(0.0)
                    for other in range(columns):
                        mean = mean + load(scores, other) * load(seen, (other * 2 + 1) * width + at)
                    store(mixed, at, mean)
            _add_and_normalise(mixed, weights.feature_out, token)
    return result


@njit(cache=True, fastmath={"contract"})
def _keys_and_values(
    context: np.ndarray, rows: int, weights: _Weights, heads: int
) -> tuple[np.ndarray, np.ndarray]:
    """By column, head and run of `KEYS` rows, the weights for queries and for their shares."""
    tiles, columns, width, _ = context.shape
    size, runs, both = width // heads, -(-rows // KEYS), _vectors(2 * width)
    keys = np.zeros((columns, heads, runs, size, KEYS), np.float32)
    values = np.zeros((columns, heads, runs, KEYS, size), np.float32)
    for tile in range(tiles):
        run, first = divmod(tile * LANES, KEYS)
        for column in range(columns):
            _product(context[tile, column], weights.row_key_value, both, False)
            for head in range(heads):
                for at in range(size):
                    for lane in range(LANES):
                        keys[column, head, run, at, first + lane] = both[head * size + at, lane]
                        value = both[width + head * size + at, lane]
                        values[column, head, run, first + lane, at] = value
    return keys, values


@njit(cache=True, fastmath={"contract"})
def _between_rows(
    state: np.ndarray, keys: np.ndarray, values: np.ndarray, rows: int, weights: _Weights, read: int
) -> None:
    """The rest of a block, in place. The heads attend to the first `read` heads of keys in turn."""
    tiles, columns, width, _ = state.shape
    _, heads, runs, run_length, size = values.shape
    query, mixed, scores = _vectors(width), _vectors(width), _vectors(KEYS)
    hidden = _vectors(weights.widen.shape[1])
    for column in range(columns):
        for tile in range(tiles):
            token = state[tile, column]
            _product(token, weights.row_query, query, False)
            for head in range(heads):
                asked, mean = query[head * size :][:size], mixed[head * size :][:size]
                peak, total = filled(-np.inf), filled(0.0)
                # The softmax is kept up run by run, and rescaled whenever its peak rises.
                for run in range(runs):
                    count = min(KEYS, rows - run * KEYS)
                    padded = scores[: -(-count // OUTPUTS) * OUTPUTS]
                    _product(asked, keys[column, head % read, run], padded, False)
                    for beyond in range(count, len(padded)):
                        store(padded, beyond, filled(-np.inf))
                    risen, added = _exponentiate(padded, peak)
                    shrink = exp(peak - risen)
                    peak, total = risen, total * shrink + added
                    _scale(mean, shrink)
                    own = values[column, head % read, run, : run_length * len(padded) // KEYS]
                    _product(padded, own, mean, run > 0)
                _scale(mean, 1.0 / total)
            _add_and_normalise(mixed, weights.row_out, token)
            _product(token, weights.widen, hidden, False)
            _gelu(hidden)
            _add_and_normalise(hidden, weights.narrow, token)
