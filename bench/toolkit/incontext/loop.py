"""The autoregressive loop: draw each column from a predictor that has the real rows as context."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import softmax

from bench.toolkit.incontext import MAX_CLASSES

QUERY_CELLS, QUERY_ROWS = 2**17, (256, 4096)
"""About how many cells one call's queries hold, and the bounds on their rows."""

Classify = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""From (inputs, labels, queries) to each query's class probabilities. The labels are 0 to C - 1,
each present, with C from 2 to `MAX_CLASSES`. No input column is constant."""
Regress = Callable[[np.ndarray, np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From (inputs, values, queries) to each query's histogram: K + 1 rising edges and K masses.
Either may have one row for all queries. Quantiles are edges with equal masses."""


@dataclass(frozen=True)
class Drawer:
    """Draws one value for each query, given the real rows' inputs and their values."""

    classify: Classify
    regress: Regress | None
    context_rows: int
    temperature: float
    rng: np.random.Generator

    def classes(self, inputs: np.ndarray, labels: np.ndarray, queries: np.ndarray) -> np.ndarray:
        """Beyond `MAX_CLASSES`, first a group of neighbouring labels, then a label within it."""
        present, codes = np.unique(labels, return_inverse=True)
        if len(present) <= MAX_CLASSES or not inputs.shape[1]:
            return self._few_classes(inputs, labels, queries)
        count = min(MAX_CLASSES, math.ceil(len(present) / MAX_CLASSES))
        groups = codes * count // len(present)
        chosen = self._few_classes(inputs, groups, queries)
        drawn = np.empty(len(queries), np.int64)
        for group in np.unique(chosen):
            inside, asking = groups == group, chosen == group
            drawn[asking] = self.classes(inputs[inside], labels[inside], queries[asking])
        return drawn

    def values(self, inputs: np.ndarray, values: np.ndarray, queries: np.ndarray) -> np.ndarray:
        assert self.regress
        drawn = np.empty(len(queries))
        for context, columns, batch in self._calls(inputs, len(queries)):
            count = len(drawn[batch])
            if not columns.any():
                drawn[batch] = np.quantile(values, self.uniforms(count))
                continue
            distinct, which = _distinct(queries[batch][:, columns])
            edges, masses = self.regress(inputs[context][:, columns], values[context], distinct)
            widths = np.diff(edges).clip(1e-12)
            shape = (len(distinct), masses.shape[1])
            buckets = self._pick(np.broadcast_to(self._tempered(masses, widths), shape), which)
            low, width = (
                np.broadcast_to(array, shape)[which, buckets] for array in (edges[..., :-1], widths)
            )
            drawn[batch] = low + width * self.rng.random(count)
        return drawn

    def uniforms(self, count: int) -> np.ndarray:
        """One from each of `count` equal strata. Every draw is exact, and their sum is steadier."""
        return (self.rng.permutation(count) + self.rng.random(count)) / count

    def _few_classes(
        self, inputs: np.ndarray, labels: np.ndarray, queries: np.ndarray
    ) -> np.ndarray:
        drawn, in_order = np.empty(len(queries), np.int64), cache(lambda: np.sort(labels))
        for context, columns, batch in self._calls(inputs, len(queries)):
            present, codes = np.unique(labels[context], return_inverse=True)
            if len(present) == 1 or not columns.any():
                positions = self.uniforms(len(drawn[batch])) * len(labels)
                drawn[batch] = in_order()[positions.astype(int)]
                continue
            distinct, which = _distinct(queries[batch][:, columns])
            probabilities = self.classify(inputs[context][:, columns], codes, distinct)
            drawn[batch] = present[self._pick(self._tempered(probabilities), which)]
        return drawn

    def _calls(
        self, inputs: np.ndarray, queries: int
    ) -> Iterator[tuple[np.ndarray, np.ndarray, slice]]:
        """For each call: a fresh context, the columns that vary in it, and a batch of queries."""
        size = int(np.clip(QUERY_CELLS // max(1, inputs.shape[1]), *QUERY_ROWS))
        for start in range(0, queries, size):
            context = self.rng.choice(
                len(inputs), min(len(inputs), self.context_rows), replace=False
            )
            yield context, np.ptp(inputs[context], axis=0) > 0, slice(start, start + size)

    def _tempered(self, masses: np.ndarray, widths: np.ndarray | float = 1.0) -> np.ndarray:
        """The masses after raising the density to the power 1 / temperature."""
        if not np.isfinite(masses.sum() + np.sum(widths)):
            raise FloatingPointError("the predictor returned a distribution that is not finite")
        if self.temperature == 1:
            return masses
        with np.errstate(divide="ignore"):
            log_density = np.log(masses.astype(float) / widths)
        return softmax(log_density / self.temperature + np.log(widths), axis=-1)

    def _pick(self, masses: np.ndarray, which: np.ndarray) -> np.ndarray:
        """For each of `which`, a position drawn from that row of `masses`."""
        below = masses.cumsum(axis=1)[which]
        return (below[:, :-1] <= self.uniforms(len(which))[:, None] * below[:, -1:]).sum(axis=1)


def _distinct(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `np.unique(axis=0)`, which is several times slower than sorting each row's bytes."""
    as_bytes = np.ascontiguousarray(rows).view(f"V{rows[0].nbytes}")[:, 0]
    _, first, which = np.unique(as_bytes, return_index=True, return_inverse=True)
    return rows[first], which
