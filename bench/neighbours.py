"""Exact nearest neighbours, in memory that is linear in the rows.

Reference rows are the leaves of a k-d tree, which queries that lie close together walk as one
packet. In a leaf, sums of 16-bit differences rule out nearly every row. They never exceed the true
sums, so they decide nothing else: for the rows that are left, differences are taken directly in
float64. A copy is at distance 0, and no more.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from bench.lanes import (
    aligned,
    first_lane,
    gap,
    high_product,
    least,
    load,
    maximum,
    minimum,
    saturated_sum,
    spread,
    store,
)

GROUP, STRIP, LEAF = 8, 64, 128
"""Rows that are summed together exactly, that are summed together in 16 bits, and in one box."""
PACKET = 32
CHUNK = 1024
"""Queries in one call of the kernel: the unit of threading, and of answering Ctrl-C."""
TOP = 2**16 - 1
FARTHEST = 2.0**40 + 2**15
"""Steps from 0 at which a coarse value stops. Wrapped to 16 bits, it is still far from 0."""


class _Tree(NamedTuple):
    """A node comes before its first child's nodes, and those before its second child's."""

    seconds: np.ndarray
    """Each node's second child. A leaf has -1 less its number."""
    columns: np.ndarray
    cuts: np.ndarray
    """The value in that column from which rows belong to the second child."""
    lows: np.ndarray
    highs: np.ndarray
    groups: np.ndarray
    """The rows leaf by leaf, shaped (groups, columns, GROUP). The last row fills the last leaf."""
    positions: np.ndarray
    """Of those rows in the reference, without the filling."""


class Index:
    """Rows to search by the sum over columns of min(cap, d²), or of min(cap, |d|).

    Caps make one column of level codes as good as its one-hot block, however many levels it has.
    Sums that differ by less than the share `tie` are equal, so that rounding decides no neighbour.
    Any tie goes to the earlier row.
    """

    def __init__(
        self,
        reference: np.ndarray,
        caps: np.ndarray | None = None,
        *,
        squared: bool = True,
        tie: float = 0.0,
    ) -> None:
        reference = _finite_matrix(reference)
        self._rows, self._columns = reference.shape
        if not self._rows:
            raise ValueError("there are no reference rows to search")
        self._caps = np.full(self._columns, np.inf) if caps is None else np.array(caps, float)
        self._squared, self._tie = squared, tie
        leaves = -(-self._rows // LEAF)
        nodes = 2 * leaves - 1
        self._tree = _Tree(
            np.empty(nodes, np.int64),
            np.zeros(nodes, np.int64),
            np.zeros(nodes),
            np.empty((nodes, self._columns)),
            np.empty((nodes, self._columns)),
            aligned((leaves * LEAF // GROUP, self._columns, GROUP), np.float64),
            np.arange(self._rows),
        )
        self._halve(reference, 0, 0, self._rows)
        _fill(self._tree, reference)

    def _halve(self, reference: np.ndarray, node: int, start: int, stop: int) -> None:
        """Along the column that adds most to the rows' distances, down to leaves."""
        tree = self._tree
        if stop - start <= LEAF:
            tree.seconds[node] = -1 - start // LEAF
            return
        rows, leaves = tree.positions[start:stop], (stop - start + 2 * LEAF - 1) // (2 * LEAF)
        cut, second = leaves * LEAF, node + 2 * leaves
        tree.seconds[node] = second
        if self._columns:
            column = _widest(reference, rows, self._caps, self._squared)
            rows[:] = rows[reference[rows, column].argpartition(cut)]
            tree.columns[node], tree.cuts[node] = column, reference[rows[cut], column]
        self._halve(reference, node + 1, start, start + cut)
        self._halve(reference, second, start + cut, stop)

    def search(
        self, queries: np.ndarray, k: int = 1, *, threads: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """The `k` smallest sums for each query, and the positions of their reference rows."""
        if not 1 <= k <= self._rows:
            raise ValueError(f"cannot find {k} neighbours among {self._rows} rows")
        return self._search(queries, k, np.empty(0), threads)

    def covers(self, queries: np.ndarray, reach: np.ndarray, *, threads: int = 1) -> np.ndarray:
        """Whether each query has a reference row within that row's own `reach`, a sum."""
        by_leaf = np.pad(reach[self._tree.positions].astype(float), (0, -self._rows % LEAF), "edge")
        return self._search(queries, 1, by_leaf, threads)[1][:, 0] < self._rows

    def _search(
        self, queries: np.ndarray, k: int, reach: np.ndarray, threads: int
    ) -> tuple[np.ndarray, np.ndarray]:
        queries, tree = _finite_matrix(queries), self._tree
        if queries.shape[1] != self._columns:
            raise ValueError("the queries and the reference rows differ in their columns")
        sums = np.full((len(queries), k), np.inf)
        positions = np.full((len(queries), k), self._rows, np.int64)
        if not len(queries):
            return sums, positions
        homes = np.zeros(len(queries), np.int64)
        if self._columns:
            _descend(tree, queries, homes)
        order, scale = homes.argsort(kind="stable"), self._scale(queries, homes)
        strips = aligned((len(tree.groups) * GROUP // STRIP, self._columns, STRIP), np.uint16)
        coarse_reach, node_reach = np.empty(len(reach), np.uint16), np.zeros(len(tree.seconds))
        _coarsen(tree, reach, scale, self._squared, strips, coarse_reach, node_reach)
        caps = np.sqrt(self._caps) if self._squared else self._caps
        coarse_caps = np.minimum(caps * scale, TOP).astype(np.uint16)

        def search_chunk(first: int) -> None:
            _search_packets(
                tree,
                (self._caps, self._squared, self._tie, reach, node_reach),
                (strips, coarse_caps, scale, coarse_reach),
                (queries, homes, order[first : first + CHUNK]),
                (
                    np.zeros((self._columns, PACKET)),
                    np.empty((PACKET, self._columns), np.uint16),
                    np.empty(PACKET),
                    np.empty(PACKET, np.uint16),
                    np.empty(GROUP),
                    np.empty(64, np.int64),
                ),
                sums,
                positions,
            )

        chunks = range(0, len(queries), CHUNK)
        if threads > 1 and len(chunks) > 1:
            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(search_chunk, chunks))
        else:
            for first in chunks:
                search_chunk(first)
        return sums, positions

    def _scale(self, queries: np.ndarray, homes: np.ndarray) -> float:
        """Coarse steps in a unit, so that a sum within one leaf takes a good part of 16 bits.
        Only the speed depends on it."""
        some = slice(None, None, len(queries) // 32 + 1)
        leaves = -1 - self._tree.seconds[homes[some]]
        gaps = np.abs(queries[some] - self._tree.groups[leaves * (LEAF // GROUP), :, 0])
        sums = np.minimum(gaps * gaps if self._squared else gaps, self._caps).sum(axis=1)
        sums = np.sort(sums[(sums > 1e-100) & (sums < 1e100)])
        usual = sums[3 * len(sums) // 4] if len(sums) else 1.0
        # Each column adds its rounding, but sums over many vary less and need less room.
        steps = min(max(64 * self._columns, 2**13 if self._squared else 2**14), 3 * 2**14)
        return math.sqrt(2**16 * steps / usual) if self._squared else float(steps / usual)


def _finite_matrix(rows: np.ndarray) -> np.ndarray:
    rows = np.require(rows, float, ["C", "W"])
    if rows.ndim != 2 or not np.isfinite(rows).all():
        raise ValueError("a neighbour search needs a matrix of finite numbers")
    return rows


@njit(cache=True)
def _widest(reference: np.ndarray, rows: np.ndarray, caps: np.ndarray, squared: bool) -> int:
    step, widest, most = len(rows) // 32, 0, -1.0
    for column in range(len(caps)):
        total = 0.0
        for at in range(step, len(rows), step):
            apart = abs(reference[rows[at], column] - reference[rows[at - step], column])
            total += min(apart * apart if squared else apart, caps[column])
        if total > most:
            widest, most = column, total
    return widest


@njit(cache=True)
def _fill(tree: _Tree, reference: np.ndarray) -> None:
    seconds, _, _, lows, highs, groups, positions = tree
    columns = reference.shape[1]
    for node in range(len(seconds) - 1, -1, -1):
        if seconds[node] >= 0:
            for column in range(columns):
                lows[node, column] = min(lows[node + 1, column], lows[seconds[node], column])
                highs[node, column] = max(highs[node + 1, column], highs[seconds[node], column])
            continue
        for column in range(columns):
            lows[node, column], highs[node, column] = np.inf, -np.inf
        first = (-1 - seconds[node]) * LEAF
        for at in range(first, first + LEAF):
            row = positions[min(at, len(positions) - 1)]
            for column in range(columns):
                value = groups[at // GROUP, column, at % GROUP] = reference[row, column]
                lows[node, column] = min(lows[node, column], value)
                highs[node, column] = max(highs[node, column], value)


@njit(cache=True)
def _descend(tree: _Tree, queries: np.ndarray, homes: np.ndarray) -> None:
    """Find the leaf in which each query would lie."""
    seconds, columns, cuts = tree.seconds, tree.columns, tree.cuts
    for query in range(len(queries)):
        node = 0
        while seconds[node] >= 0:
            node = node + 1 if queries[query, columns[node]] < cuts[node] else seconds[node]
        homes[query] = node


@njit(cache=True)
def _coarse(value: float, scale: float) -> np.uint16:
    """Stopping and wrapping bring values no farther apart, and rounding by less than a step."""
    return np.uint16(np.int64(np.floor(min(max(value * scale, -FARTHEST), FARTHEST))) & TOP)


@njit(cache=True)
def _coarse_limit(total: float, scale: float, columns: int, squared: bool) -> np.uint16:
    """The largest coarse sum of a row whose true sum is at most `total`."""
    if squared:
        steps = math.sqrt(max(total, 0.0)) * scale + 1.01 * math.sqrt(columns)
        return np.uint16(min(steps * steps / 2**16 + 1, TOP))
    return np.uint16(min(max(total, 0.0) * scale + 1.01 * columns + 1, TOP))


@njit(cache=True)
def _coarsen(
    tree: _Tree,
    reach: np.ndarray,
    scale: float,
    squared: bool,
    strips: np.ndarray,
    coarse_reach: np.ndarray,
    node_reach: np.ndarray,
) -> None:
    groups, seconds, columns = tree.groups, tree.seconds, strips.shape[1]
    for group in range(len(groups)):
        strip, first = divmod(group * GROUP, STRIP)
        for column in range(columns):
            for lane in range(GROUP):
                strips[strip, column, first + lane] = _coarse(groups[group, column, lane], scale)
    for node in range(len(seconds) - 1 if len(reach) else -1, -1, -1):
        if seconds[node] >= 0:
            node_reach[node] = max(node_reach[node + 1], node_reach[seconds[node]])
            continue
        for row in range((-1 - seconds[node]) * LEAF, -seconds[node] * LEAF):
            coarse_reach[row] = _coarse_limit(reach[row], scale, columns, squared)
            node_reach[node] = max(node_reach[node], reach[row])


@njit(cache=True, nogil=True, error_model="numpy")
def _search_packets(
    tree: _Tree,
    measure: Any,
    coarse: Any,
    asked: Any,
    scratch: Any,
    sums: np.ndarray,
    positions: np.ndarray,
) -> None:
    """Given a `reach`, a query is done with the first row that reaches it. One function, because
    numba counts references to every array at each call."""
    seconds, _, _, lows, highs, groups, row_positions = tree
    caps, squared, tie, reach, node_reach = measure
    strips, coarse_caps, scale, coarse_reach = coarse
    queries, homes, order = asked
    packet, coarse_packet, worst, limits, totals, pending = scratch
    columns, last, is_cover = len(caps), sums.shape[1] - 1, len(reach) > 0
    for first in range(0, len(order), PACKET):
        size = min(PACKET, len(order) - first)
        for slot in range(PACKET):
            worst[slot], limits[slot] = (np.inf if slot < size else -np.inf), TOP
        for slot in range(size):
            for column in range(columns):
                value = packet[column, slot] = queries[order[first + slot], column]
                coarse_packet[slot, column] = _coarse(value, scale)
        home = homes[order[first + size // 2]]
        pending[0], waiting = 0, 1
        while waiting:
            waiting -= 1
            node = pending[waiting]
            # Sums keep their order, so a box's bound is never above the sum of a row inside it.
            bounds = spread(0.0, PACKET)
            for column in range(columns):
                values = load(packet, column * PACKET, PACKET)
                inside = maximum(values, spread(lows[node, column], PACKET))
                apart = values - minimum(inside, spread(highs[node, column], PACKET))
                apart = apart * apart if squared else gap(apart, spread(0.0, PACKET))
                bounds = bounds + minimum(apart, spread(caps[column], PACKET))
            slots = bounds <= load(worst, 0, PACKET)
            if is_cover:
                slots &= bounds <= spread(node_reach[node], PACKET)
            if slots and seconds[node] >= 0:
                second = seconds[node]
                near, far = (node + 1, second) if home < second else (second, node + 1)
                pending[waiting], pending[waiting + 1] = far, near
                waiting += 2
                continue

            start = (-1 - seconds[node]) * LEAF
            while slots:
                slot = first_lane(slots)
                slots &= slots - 1
                for row in range(start, min(start + LEAF, len(row_positions)), STRIP):
                    rough = spread(np.uint16(0), STRIP)
                    for column in range(columns):
                        steps = gap(
                            load(strips, row * columns + column * STRIP, STRIP),
                            spread(coarse_packet[slot, column], STRIP),
                        )
                        steps = minimum(steps, spread(coarse_caps[column], STRIP))
                        rough = saturated_sum(
                            rough, high_product(steps, steps) if squared else steps
                        )
                    hits = rough <= spread(limits[slot], STRIP)
                    if is_cover:
                        hits &= rough <= load(coarse_reach, row, STRIP)
                    if not hits:
                        continue

                    # The most promising group first, which may rule out the others.
                    query = order[first + slot]
                    chosen = hits
                    if hits & (hits - 1) and not is_cover:
                        chosen = rough <= spread(least(rough), STRIP)
                    while hits and worst[slot] >= 0:
                        lane = first_lane(chosen) // GROUP * GROUP
                        hits &= ~((2**GROUP - 1) << lane)
                        exact = spread(0.0, GROUP)
                        for column in range(columns):
                            term = gap(
                                load(groups, (row + lane) * columns + column * GROUP, GROUP),
                                spread(packet[column, slot], GROUP),
                            )
                            term = term * term if squared else term
                            exact = exact + minimum(term, spread(caps[column], GROUP))
                        if is_cover:
                            if exact <= load(reach, row + lane, GROUP):
                                worst[slot], positions[query, 0] = -np.inf, 0
                            chosen = hits
                            continue
                        nearer = exact <= spread(worst[slot], GROUP)
                        store(totals, 0, exact)
                        while nearer:
                            at = first_lane(nearer)
                            nearer &= nearer - 1
                            if row + lane + at >= len(row_positions):
                                break
                            total, position = totals[at], row_positions[row + lane + at]
                            rank, margin = last + 1, total * tie
                            while rank > 0 and (
                                total + margin < sums[query, rank - 1]
                                or (
                                    total - margin <= sums[query, rank - 1]
                                    and position < positions[query, rank - 1]
                                )
                            ):
                                rank -= 1
                                if rank < last:
                                    sums[query, rank + 1] = sums[query, rank]
                                    positions[query, rank + 1] = positions[query, rank]
                            if rank <= last:
                                sums[query, rank], positions[query, rank] = total, position
                        worst[slot] = sums[query, last] * (1.0 + tie)
                        limits[slot] = _coarse_limit(worst[slot], scale, columns, squared)
                        hits &= rough <= spread(limits[slot], STRIP)
                        chosen = hits
