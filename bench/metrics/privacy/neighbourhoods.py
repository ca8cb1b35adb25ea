"""The empty space around each real row, and the synthetic rows that fall into it.

A synthetic row *replays* a real row if it lies within a fraction of that row's Gower distance to
the nearest different real row, whether the generator saw either or not.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bench.metrics.comparison import Comparison
from bench.metrics.privacy.pool import Pool, pool_of
from bench.metrics.rows import shared
from bench.neighbours import Index

RARE_LEVEL = 4
MAX_REAL_ROWS = 200_000
MAX_PROBES, MIN_PROBES, MAX_WORK = 10_000, 2_000, 5 * 10**9
"""The synthetic rows that are examined. A table that takes more to search gets fewer."""
TIE = 1e-6


@dataclass(frozen=True)
class Landings:
    """For each of some rows: the nearest distinct real row, and the distance to it as a fraction
    of that row's spacing."""

    nearest: np.ndarray
    fractions: np.ndarray

    def __len__(self) -> int:
        return len(self.nearest)

    def replayed(self, fraction: float) -> np.ndarray:
        """The real row of each replay. Strictly inside: on a grid of levels, every row is as far
        as the nearest neighbour."""
        return self.nearest[self.fractions <= fraction * (1 - TIE)]


class Neighbourhoods:
    """The distinct real rows, of all people or of a sample of very many."""

    def __init__(self, pool: Pool, rare_level: int) -> None:
        self.pool = pool
        chance = MAX_REAL_ROWS / len(pool.cells)
        kept = (pool.rng(6).random(len(pool.role_of_person)) < chance)[pool.people]
        self.share_kept, self.rows = float(kept.mean()), int(kept.sum())
        # No generator can produce a level that only unseen rows have, so rare levels would count
        # against an honest one.
        self._rare = {}
        for column in np.flatnonzero(pool.categorical):
            counts = np.bincount(pool.cells[:, column].astype(int))
            if len(rare := np.flatnonzero(counts < rare_level)):
                self._rare[column] = rare
        points, people = self._pooled(pool.points[kept]), pool.people[kept]
        as_bytes = points.view(f"V{8 * points.shape[1]}").ravel()
        _, first, kinds = np.unique(as_bytes, return_index=True, return_inverse=True)
        self.points, self.owners = points[first], people[first]
        self.roles = pool.role_of_person[self.owners]
        """The first role that holds each row: a given one, if any does."""
        self.is_unique = np.bincount(kinds, people != self.owners[kinds]) == 0
        """Whether one person alone holds the row."""
        self.share_unique = float(self.is_unique[kinds].mean())
        self._index = gower_index(self.points)
        self._spacings = np.full(len(first), np.nan)

    def _pooled(self, points: np.ndarray) -> np.ndarray:
        for column, levels in self._rare.items():
            points[np.isin(points[:, column], levels), column] = -2.0
        return points

    def place(self, cells: np.ndarray) -> np.ndarray:
        return self._pooled(self.pool.by_range(cells))

    def nearest(self, points: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        return self._index.search(points, min(k, len(self.points)), threads=self.pool.real.threads)

    def spacings(self, rows: np.ndarray) -> np.ndarray:
        lacking = np.flatnonzero(np.bincount(rows[np.isnan(self._spacings[rows])]))
        self._spacings[lacking] = self.nearest(self.points[lacking], 2)[0][:, -1]
        return self._spacings[rows]

    @cached_property
    def median_spacing(self) -> float:
        rows = self.pool.rng(11).permutation(np.flatnonzero(self.is_unique))[:MIN_PROBES]
        return float(np.median(self.spacings(rows))) if len(rows) else 0.0

    def land(self, cells: np.ndarray) -> Landings:
        distances, nearest = (found[:, 0] for found in self.nearest(self.place(cells), 1))
        return Landings(nearest, distances / self.spacings(nearest).clip(1e-100))

    @property
    def probe_limit(self) -> int:
        return int(np.clip(MAX_WORK // self.points.size, MIN_PROBES, MAX_PROBES))


def gower_index(points: np.ndarray) -> Index:
    return Index(points, np.ones(points.shape[1]), squared=False)


@shared
def neighbourhoods(pool: Pool, rare_level: int = RARE_LEVEL) -> Neighbourhoods:
    return Neighbourhoods(pool, rare_level)


@shared
def landings(comparison: Comparison) -> Landings:
    """Of the synthetic rows, or of a sample of them."""
    real = neighbourhoods(pool_of(comparison))
    return real.land(real.pool.sample(comparison.synthetic, real.probe_limit))
