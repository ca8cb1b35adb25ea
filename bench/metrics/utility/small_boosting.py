"""XGBoost's `hist` method for a few rounds of shallow trees, on a table that is binned once.

The library bins its table anew for every model, and spends most of a small model's time outside
the trees. Here it only chooses the bins. The trees follow its method (Chen and Guestrin, 2016) at
its precision, so they make the same splits and predictions.
"""

from typing import Any

import numpy as np
from numba import njit

from bench.lanes import (
    aligned,
    load,
    maximum,
    minimum,
    resized,
    spread,
    store,
    unzipped,
    where_at_most,
)
from bench.metrics.utility.boosting import Boosted

DEPTH = 5
WIDTH = 8
"""Columns whose splits are judged at once. A table is padded to a multiple of it."""
PAIRS = 2 * WIDTH
LEAST_GAIN, LEAST_HESSIAN = 1e-6, 1.0
NO_SPLIT = 255


class Binned:
    """Rows to learn from and rows to predict, in at most 250 `bins` a column. A missing cell has
    the code 0, and the bins count from 2, since a row to predict may lie below them all."""

    def __init__(self, known: np.ndarray, unknown: np.ndarray, bins: int) -> None:
        self.known = len(known)
        edges = Boosted(known, np.zeros(len(known)), None, max_depth=1, max_bin=bins).grow(1)
        cells = np.concatenate([known, unknown]).T.astype(np.float32, order="C")
        self.codes = np.empty(cells.shape, np.uint8)
        for codes, values, own in zip(self.codes, cells, edges.bin_edges(), strict=True):
            _encode(values, own, codes)

    def predict(
        self,
        columns: np.ndarray,
        labels: np.ndarray,
        classes: int | None,
        rounds: int,
        rate: float,
        penalty: float,
    ) -> np.ndarray:
        """As `Boosted` would from these columns: numbers, or one probability for each class."""
        by_column = self.codes[columns]
        by_row = np.zeros((self.known, len(columns) + -len(columns) % WIDTH), np.uint8)
        by_row[:, : len(columns)] = by_column[:, : self.known].T
        shape = (int(by_row.max()) + 1, by_row.shape[1])
        has_gaps = not by_column[:, : self.known].all()
        scratch = (
            aligned((DEPTH + 1, *shape, 2), np.float64),
            np.empty((2, shape[0], WIDTH), np.float32),
            np.empty((DEPTH + 1, 3), np.int64),
            np.empty((DEPTH + 1, 2)),
            np.empty((2, self.known), np.uint32),
            np.empty((2**DEPTH, 3), np.uint32),
            np.empty(2 ** (DEPTH + 1), np.float32),
        )
        targets = labels if (classes or 0) <= 2 else labels == np.arange(classes or 0)[:, None]
        targets = np.atleast_2d(targets)
        margins = np.repeat(_intercepts(targets, classes)[:, None], by_column.shape[1], axis=1)
        targets, pairs = targets.astype(np.float32), np.ones((self.known, 2))
        for _ in range(rounds):
            outputs = _outputs(margins[:, : self.known], classes)
            for output, target, margin in zip(outputs, targets, margins, strict=True):
                pairs[:, 0] = output - target
                if classes:
                    hessians = (1 + (classes > 2)) * output * (1 - output)
                    pairs[:, 1] = np.maximum(hessians, np.float32(1e-16))
                _add_tree(by_row, by_column, has_gaps, pairs, rate, penalty, scratch, margin)
        predicted = _outputs(margins[:, self.known :], classes).T.astype(float)
        if classes is None:
            return predicted[:, 0]
        return np.hstack([1 - predicted, predicted]) if classes == 2 else predicted


def _intercepts(targets: np.ndarray, classes: int | None) -> np.ndarray:
    means = targets.mean(axis=1).astype(np.float32)
    if classes is None:
        return means
    if classes == 2:
        return -np.log(1 / means - 1, dtype=float).astype(np.float32)
    logs = np.log(means + np.float32(1e-6), dtype=float).astype(np.float32)
    return logs - logs.mean()


def _outputs(margins: np.ndarray, classes: int | None) -> np.ndarray:
    """Powers are rounded from float64, as NumPy's in float32 differ between processors."""
    if classes is None:
        return margins
    if classes == 2:
        return 1 / (np.exp(np.minimum(-margins, 88.7), dtype=float).astype(np.float32) + 1)
    powers = np.exp(margins - margins.max(axis=0), dtype=float).astype(np.float32)
    return powers / powers.sum(axis=0, dtype=float).astype(np.float32)


@njit(cache=True, nogil=True)
def _encode(values: np.ndarray, edges: np.ndarray, codes: np.ndarray) -> None:
    for row in range(len(values)):
        codes[row] = values[row] == values[row]
    for edge in edges:
        for row in range(len(values)):
            codes[row] += np.uint8(values[row] >= edge)


@njit(cache=True, error_model="numpy")
def _scores(gradients: Any, hessians: Any, penalty: float) -> Any:
    squares = resized(gradients * gradients, np.float32)
    return squares / resized(hessians + spread(penalty, WIDTH), np.float32)


@njit(cache=True, nogil=True, error_model="numpy")
def _best_split(
    histogram: np.ndarray,
    gradient: float,
    hessian: float,
    penalty: float,
    has_gaps: bool,
    gains: np.ndarray,
) -> tuple[int, int, int]:
    """The column, the last code on the left, and whether missing cells go left. A tie goes to the
    first column, then to missing cells on the right, and then to the bin that is met first."""
    codes, columns = histogram.shape[0], histogram.shape[1]
    gradients, hessians = spread(gradient, WIDTH), spread(hessian, WIDTH)
    unsplit = _scores(gradients, hessians, penalty)
    best, found = np.float32(LEAST_GAIN), (0, NO_SPLIT, 0)
    for first in range(0, columns, WIDTH):
        most = spread(np.float32(0), WIDTH)
        for gaps_left in range(1 + has_gaps):
            side = spread(0.0, PAIRS)
            for step in range(2, codes):
                code = codes + 1 - step if gaps_left else step
                side = side + load(histogram, 2 * (code * columns + first), PAIRS)
                own, weight = unzipped(side)
                gain = _scores(own, weight, penalty)
                gain = gain + _scores(gradients - own, hessians - weight, penalty) - unsplit
                lighter = minimum(weight, hessians - weight)
                gain = where_at_most(spread(LEAST_HESSIAN, WIDTH), lighter, gain)
                store(gains, (gaps_left * codes + step) * WIDTH, gain)
                most = maximum(gain, most)
        store(gains, 0, most)
        lane = -1
        for other in range(WIDTH):
            if gains[0, 0, other] > best:
                best, lane = gains[0, 0, other], other
        if lane >= 0:
            gaps_left, step = 0, 2
            while gains[gaps_left, step, lane] != best:
                gaps_left, step = (gaps_left, step + 1) if step + 1 < codes else (1, 2)
            found = (first + lane, codes - step if gaps_left else step, gaps_left)
    return found


@njit(cache=True, nogil=True)
def _count(
    by_row: np.ndarray,
    pairs: np.ndarray,
    rows: np.ndarray,
    histogram: np.ndarray,
) -> None:
    columns = by_row.shape[1]
    for at in range(0, histogram.size, PAIRS):
        store(histogram, at, spread(0.0, PAIRS))
    for row in rows:
        pair = load(pairs, 2 * row, 2)
        for first in range(0, columns, WIDTH):
            for lane in range(WIDTH):
                at = 2 * (by_row[row, np.uint64(first + lane)] * columns + first + lane)
                store(histogram, at, load(histogram, at, 2) + pair)


@njit(cache=True, nogil=True, error_model="numpy")
def _add_tree(
    by_row: np.ndarray,
    by_column: np.ndarray,
    has_gaps: bool,
    pairs: np.ndarray,
    rate: float,
    penalty: float,
    scratch: Any,
    margins: np.ndarray,
) -> None:
    """Grow a tree on each row's gradient and hessian. Node n has the children 2n and 2n + 1. A
    waiting node has a span of `rows`, their sums, and the histogram at its place in the stack."""
    histograms, gains, nodes, sums, both_rows, splits, leaves = scratch
    rows, spare, known = both_rows[0], both_rows[1], len(by_row)
    gradient = hessian = 0.0
    for row in range(known):
        rows[row] = row
        gradient, hessian = gradient + pairs[row, 0], hessian + pairs[row, 1]
    _count(by_row, pairs, rows, histograms[0])
    for node in range(len(splits)):
        splits[node, 0], splits[node, 1], splits[node, 2] = 0, NO_SPLIT, 1
    nodes[0, 0], nodes[0, 1], nodes[0, 2] = 1, 0, known
    sums[0, 0], sums[0, 1], top = gradient, hessian, 0
    while top >= 0:
        node, start, stop = nodes[top, 0], nodes[top, 1], nodes[top, 2]
        gradient, hessian, histogram = sums[top, 0], sums[top, 1], histograms[top]
        last = NO_SPLIT
        if node < 2**DEPTH and hessian >= 2 * LEAST_HESSIAN:
            column, last, gaps_left = _best_split(
                histogram, gradient, hessian, penalty, has_gaps, gains
            )
        if last == NO_SPLIT:
            weight = np.float32(-gradient / (hessian + penalty) if hessian >= LEAST_HESSIAN else 0)
            weight *= np.float32(rate)
            while node < 2**DEPTH:
                node *= 2
            leaves[node], top = weight, top - 1
            for at in range(start, stop):
                margins[rows[np.uint64(at)]] += weight
            continue

        splits[node, 0], splits[node, 1], splits[node, 2] = column, last, gaps_left
        left_gradient = left_hessian = 0.0
        for code in range(1 - gaps_left, last + 1):
            left_gradient += histogram[code, column, 0]
            left_hessian += histogram[code, column, 1]
        codes, middle, moved = by_column[column], start, 0
        for at in range(start, stop):
            row = rows[np.uint64(at)]
            rows[np.uint64(middle)] = spare[np.uint64(moved)] = row
            is_left = (codes[row] <= last) & (codes[row] + gaps_left > 0)
            middle, moved = middle + is_left, moved + 1 - is_left
        for at in range(moved):
            rows[np.uint64(middle + at)] = spare[at]

        # The smaller child goes on top. The larger one's histogram is the parent's less that one.
        left, right = (top + 1, top) if middle - start < moved else (top, top + 1)
        nodes[left, 0], nodes[left, 1], nodes[left, 2] = 2 * node, start, middle
        nodes[right, 0], nodes[right, 1], nodes[right, 2] = 2 * node + 1, middle, stop
        sums[left, 0], sums[left, 1] = left_gradient, left_hessian
        sums[right, 0], sums[right, 1] = gradient - left_gradient, hessian - left_hessian
        top += 1
        if 2 * node < 2**DEPTH:
            smaller = histograms[top]
            _count(by_row, pairs, rows[nodes[top, 1] : nodes[top, 2]], smaller)
            for at in range(0, histogram.size, PAIRS):
                store(histogram, at, load(histogram, at, PAIRS) - load(smaller, at, PAIRS))

    for row in range(known, len(margins)):
        place = np.uint32(1)
        for _ in range(DEPTH):
            code = by_column[splits[place, 0], np.uint64(row)]
            is_right = (code > splits[place, 1]) | (code + splits[place, 2] == 0)
            place = np.uint32(2 * place + is_right)
        margins[np.uint64(row)] += leaves[place]
