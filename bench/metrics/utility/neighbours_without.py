"""Nearest neighbours with each column left out in turn, for little more than a single search.

One row's distances to all training rows are summed once; leaving out a column subtracts its
term. Whole numbers make that exact, so the column to predict cannot leak in through rounding.
"""

from typing import Any

import numpy as np
import pandas as pd
from numba import njit

from bench.lanes import (
    aligned,
    first_lane,
    gap,
    lanes_in,
    least,
    load,
    maximum,
    minimum,
    resized,
    saturated_sum,
    spread,
    store,
    where_at_most,
)

STRIP = 64
TOP = 2**16 - 1
MAX_NUMBER = 2**14 - 1
"""Differences are taken in 16 bits."""


def neighbours_without(
    test: np.ndarray,
    train: np.ndarray,
    caps: np.ndarray,
    is_level: np.ndarray,
    columns: np.ndarray,
    usable: np.ndarray,
    k: int,
) -> np.ndarray:
    """For each of `columns`, the `k` nearest of its `usable` training rows by the sum over the
    other columns of min(cap, |difference|)². Two levels are a cap apart. Numbers lie within
    `MAX_NUMBER` of 0, and caps under 256. A tie goes to the earlier row. The result holds
    positions, shaped (columns, test rows, k), and is 0 where too few rows are usable."""
    rows = len(train) + -len(train) % STRIP
    cells = np.concatenate([test, train]).astype(np.int64)
    for column in np.flatnonzero(is_level & (np.abs(cells).max(axis=0) > MAX_NUMBER)):
        # Levels that no test row holds need not be told apart.
        cells[:, column] = pd.factorize(cells[:, column])[0].clip(max=len(test))
    by_column = aligned((train.shape[1], rows), np.uint16)
    by_column[:, : len(train)] = cells[len(test) :].T
    by_column[:, len(train) :] = by_column[:, :1]
    barred = aligned((len(columns), rows), np.uint16)
    barred[:] = TOP
    barred[:, : len(train)][usable] = 0
    found = np.zeros((len(columns), len(test), k), np.int32)
    _search(
        cells[: len(test)].astype(np.uint16, order="C"),
        by_column,
        caps.astype(np.uint16),
        np.array(is_level, bool),
        columns.astype(np.int64),
        (barred, ~usable.all(axis=1), len(train)),
        (
            aligned((rows,), np.uint32),
            aligned((rows,), np.uint16),
            aligned((rows,), np.uint16),
            np.empty(STRIP, np.uint16),
            np.empty((rows // STRIP + 1, 2), np.int64),
            np.empty(k, np.int64),
        ),
        found,
    )
    return found


@njit(cache=True)
def _terms(cells: Any, value: np.uint16, cap: np.uint16, is_level: bool) -> Any:
    if is_level:
        square = spread(np.uint16(cap * cap), STRIP)
        return where_at_most(spread(np.uint16(1), STRIP), cells - spread(value, STRIP), square)
    steps = minimum(gap(cells, spread(value, STRIP)), spread(cap, STRIP))
    return steps * steps


@njit(cache=True, nogil=True)
def _search(
    test: np.ndarray,
    train: np.ndarray,
    caps: np.ndarray,
    is_level: np.ndarray,
    columns: np.ndarray,
    allowed: Any,
    scratch: Any,
    found: np.ndarray,
) -> None:
    """Sums are compared in 16 bits, as their excess over a base, and stop at either end.
    Rows that are left are ranked by their whole sums."""
    barred, has_barred, real_rows = allowed
    totals, excess, rest, lane_least, strips, best = scratch
    rows, k, largest = train.shape[1], len(best), 1
    for cap in caps:
        largest = max(largest, int(cap) * int(cap))
    run = TOP // largest
    for query in range(len(test)):
        lowest = spread(np.uint32(2**32 - 1), STRIP)
        for start in range(0, rows, STRIP):
            total = spread(np.uint32(0), STRIP)
            for first in range(0, len(caps), run):
                part = spread(np.uint16(0), STRIP)
                for column in range(np.uint64(first), np.uint64(min(first + run, len(caps)))):
                    cells = load(train, np.int64(column) * rows + start, STRIP)
                    part = part + _terms(cells, test[query, column], caps[column], is_level[column])
                total = total + resized(part, np.uint32)
            store(totals, start, total)
            lowest = minimum(lowest, total)
        # In a wide table, or beside a copy, the k nearest rows lie more than 16 bits apart.
        least_total = base = np.int64(least(lowest))
        while lanes_in(lowest <= spread(np.uint32(base + TOP // 2), STRIP)) < min(k, STRIP):
            base += TOP // 4
        for start in range(0, rows, STRIP):
            floor = spread(np.uint32(base), STRIP)
            above = maximum(load(totals, start, STRIP), floor) - floor
            store(excess, start, resized(minimum(above, spread(np.uint32(TOP), STRIP)), np.uint16))
        for row in range(real_rows, rows):
            excess[row] = TOP

        for slot in range(len(columns)):
            column, is_partial = columns[slot], has_barred[slot]
            value, cap, level = test[query, column], caps[column], is_level[column]
            square, nearest = spread(np.uint16(cap * cap), STRIP), spread(np.uint16(TOP), STRIP)
            for start in range(0, rows, STRIP):
                terms = _terms(load(train, column * rows + start, STRIP), value, cap, level)
                sums = saturated_sum(load(excess, start, STRIP), square - terms)
                if is_partial:
                    sums = saturated_sum(sums, load(barred, slot * rows + start, STRIP))
                store(rest, start, sums)
                nearest = minimum(nearest, sums)

            # Each lane has found another row, so the k-th least of them bounds the search.
            bound = least(nearest)
            if k == 1 and bound < TOP:
                for start in range(0, rows, STRIP):
                    hits = load(rest, start, STRIP) <= spread(bound, STRIP)
                    if hits:
                        found[slot, query, 0] = start + first_lane(hits)
                        break
                continue
            store(lane_least, 0, nearest)
            ranks, one = spread(np.uint16(0), STRIP), spread(np.uint16(1), STRIP)
            for lane in range(STRIP):
                ranks = ranks + where_at_most(spread(lane_least[lane], STRIP), nearest, one)
            too_low = where_at_most(
                ranks, spread(np.uint16(k - 1), STRIP), spread(np.uint16(TOP), STRIP)
            )
            bound, met = least(saturated_sum(nearest, too_low)), np.uint64(0)
            inexact = np.int64(cap * cap) if base > least_total else -1
            bound = np.uint16(max(np.int64(bound), inexact))
            for start in range(0, rows, STRIP):
                hits = load(rest, start, STRIP) <= spread(bound, STRIP)
                strips[met, 0], strips[met, 1] = start, hits
                met += np.uint64(hits != 0)

            for rank in range(k):
                best[rank] = 2**63 - 1
            for strip in range(met):
                start, hits = strips[strip, 0], strips[strip, 1]
                while hits:
                    row = start + first_lane(hits)
                    hits &= hits - 1
                    whole = np.int64(rest[np.uint64(row)])
                    if whole == TOP or whole <= inexact:
                        if barred[slot, row]:
                            continue
                        apart = abs(np.int64(np.int16(train[column, row] - value)))
                        apart = min(apart * cap if level else apart, cap)
                        whole = totals[row] - base + np.int64(cap * cap) - apart * apart
                    key = whole << 32 | row
                    for rank in range(k):
                        best[rank], key = min(best[rank], key), max(best[rank], key)
            for rank in range(k):
                if best[rank] < 2**63 - 1:
                    found[slot, query, rank] = best[rank] & 2**32 - 1
