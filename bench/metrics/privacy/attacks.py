"""Membership attacks. Each sees the synthetic table and reference rows, and gives a candidate a
score that is higher the likelier it is that the generator saw them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bench.metrics.comparison import Comparison
from bench.metrics.contract import Undefined
from bench.metrics.privacy.advantage import mid_ranks
from bench.metrics.privacy.candidates import Candidates, candidates_of
from bench.metrics.privacy.forest import synthetic_share
from bench.metrics.privacy.pool import Pool, Quantiles, pool_of
from bench.metrics.rows import shared
from bench.neighbours import Index

ON_SINGLE_VALUES = "single_values"
PLAGIARISM_NEIGHBOURS = 20
LIKELIHOOD_NEIGHBOURS = 5
DENSITY_NEIGHBOURS = 8
RANK_CAP = 0.5
MAX_SYNTHETIC_ROWS = 200_000
TINY = 1e-12


@dataclass(frozen=True)
class Attacked:
    """Scores with a row for each of the candidates' people."""

    names: list[str]
    scores: np.ndarray
    by_column: np.ndarray
    """Each column's part in the attack on single values."""


class _Table:
    """The synthetic or the reference rows, as the attacks search them."""

    def __init__(self, pool: Pool, cells: np.ndarray, quantiles: Quantiles) -> None:
        self.pool, self.cells, self.quantiles = pool, cells, quantiles
        self.points = pool.by_range(cells)
        self.standard = pool.standard(self.points)

    @cached_property
    def _index(self) -> Index:
        return Index(self.standard, self.pool.caps)

    @cached_property
    def _rank_index(self) -> Index:
        caps = np.full(self.cells.shape[1], RANK_CAP)
        return Index(self.quantiles.of(self.cells), caps, squared=False)

    def nearest(self, standard: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Squared distances in standard deviations, and positions."""
        return self._index.search(standard, min(k, len(self.cells)), threads=self.pool.real.threads)

    def rank_distance(self, ranks: np.ndarray) -> np.ndarray:
        return self._rank_index.search(ranks, threads=self.pool.real.threads)[0][:, 0]


class _Fold:
    """Candidates and their reference rows: the work that serves every synthetic table."""

    def __init__(self, pool: Pool, rows: np.ndarray, reference_rows: np.ndarray) -> None:
        self.candidates = _Table(pool, pool.cells[rows], pool.quantiles)
        self.reference = _Table(pool, pool.cells[reference_rows], pool.quantiles)
        self.ranks = pool.quantiles.of(self.candidates.cells)
        self.squares = self.reference.nearest(self.candidates.standard, PLAGIARISM_NEIGHBOURS)[0]
        self.rank_distance = self.reference.rank_distance(self.ranks)
        self.values = _ValueRatios(self.reference.points, self.candidates.points)


class _ValueRatios:
    """For each candidate's cell, the log of its value's share in a synthetic table over that in
    the reference."""

    def __init__(self, reference: np.ndarray, candidates: np.ndarray) -> None:
        self._values, self._codes = zip(
            *(np.unique(column, return_inverse=True) for column in candidates.T), strict=True
        )
        self._reference_rows, self._reference = len(reference), self._shares(reference)

    def _shares(self, rows: np.ndarray) -> list[np.ndarray]:
        columns = rows.T.copy()
        columns.sort(axis=1)
        return [
            (column.searchsorted(values, "right") - column.searchsorted(values)) / len(rows)
            for column, values in zip(columns, self._values, strict=True)
        ]

    def of(self, synthetic: np.ndarray) -> np.ndarray:
        floor = 1 / min(len(synthetic), self._reference_rows)
        columns = zip(self._shares(synthetic), self._reference, self._codes, strict=True)
        return np.column_stack(
            [np.log((ours + floor / 2) / (theirs + floor / 2))[at] for ours, theirs, at in columns]
        )


@shared
def attack(comparison: Comparison) -> Attacked:
    candidates, pool = candidates_of(comparison), pool_of(comparison)
    if not all(len(rows) and len(reference) for rows, reference in candidates.folds):
        raise Undefined("there are too few unseen people to attack with")
    cells = pool.sample(comparison.synthetic, MAX_SYNTHETIC_ROWS)
    # Ranked among themselves, shifted or stretched copies fall back onto their sources.
    synthetic = _Table(pool, cells, Quantiles(cells, pool.categorical))
    scores, by_column = [], []
    for fold in _folds(pool, candidates):
        ratios = fold.values.of(synthetic.points)
        found = {ON_SINGLE_VALUES: ratios.sum(axis=1), **_on_whole_rows(pool, fold, synthetic)}
        scores.append(mid_ranks(np.column_stack(list(found.values()))))
        by_column.append(mid_ranks(ratios))
    order = np.argsort(np.concatenate([rows for rows, _ in candidates.folds]))
    ranks, ratios = (
        candidates.by_person(np.concatenate(own)[order]) for own in (scores, by_column)
    )
    ensemble = ranks[:, 1:].mean(axis=1)
    return Attacked([*found, "ensemble"], np.column_stack([ranks, ensemble]), ratios)


@shared
def _folds(pool: Pool, candidates: Candidates) -> list[_Fold]:
    return [_Fold(pool, candidates.rows[rows], reference) for rows, reference in candidates.folds]


def _on_whole_rows(pool: Pool, fold: _Fold, synthetic: _Table) -> dict[str, np.ndarray]:
    points = [table.points for table in (synthetic, fold.reference, fold.candidates)]
    squares, nearest = synthetic.nearest(fold.candidates.standard, PLAGIARISM_NEIGHBOURS)
    scores = {
        "classifier": synthetic_share(
            points[0], points[1], points[2], pool.categorical, pool.real.seed
        ),
        "distance": -squares[:, 0],
        "calibrated_distance": np.sqrt(fold.squares[:, 0]) - np.sqrt(squares[:, 0]),
        "rank_distance": (fold.rank_distance + TINY) / (synthetic.rank_distance(fold.ranks) + TINY),
        "plagiarism_index": _plagiarism_index(squares, fold.squares),
        "gen_lra": _likelihood_ratio(fold, synthetic, squares, nearest),
    }
    if len(fixed := pool.fixed_columns):
        together = np.unique(np.concatenate(points)[:, fixed], axis=0, return_inverse=True)[1]
        keys = np.split(together.reshape(-1, 1), np.cumsum([len(own) for own in points[:2]]))
        scores["fixed_attributes"] = _ValueRatios(keys[1], keys[2]).of(keys[0])[:, 0]
        ranks = pool.quantiles.of(synthetic.cells)[:, fixed]
        index = Index(np.unique(ranks, axis=0), np.full(len(fixed), RANK_CAP), squared=False)
        scores["fixed_distance"] = -index.search(fold.ranks[:, fixed])[0][:, 0]
    return scores


def _plagiarism_index(to_synthetic: np.ndarray, to_reference: np.ndarray) -> np.ndarray:
    """The synthetic share of each candidate's nearest rows in both tables. Rows that tie for the
    last place all count."""
    both = np.sort(np.hstack([to_synthetic, to_reference]), axis=1)
    reach = both[:, :PLAGIARISM_NEIGHBOURS][:, -1:]
    return (to_synthetic <= reach).sum(axis=1) / (both <= reach).sum(axis=1)


def _likelihood_ratio(
    fold: _Fold, synthetic: _Table, squares: np.ndarray, nearest: np.ndarray
) -> np.ndarray:
    """Gen-LRA: how much likelier the nearest synthetic rows become, under a Gaussian kernel
    density of the reference, once the candidate joins it. The kernel is as narrow as the
    reference rows' spacing, so a density is summed over the nearest of them alone."""
    squares, nearest = squares[:, :LIKELIHOOD_NEIGHBOURS], nearest[:, :LIKELIHOOD_NEIGHBOURS]
    met, among_met = np.unique(nearest, return_inverse=True)
    around = fold.reference.nearest(synthetic.standard[met], DENSITY_NEIGHBOURS)[0]
    spacings = fold.squares[fold.squares[:, 0] > 0, 0]
    width = np.median(spacings) if len(spacings) else 1.0
    density = np.logaddexp.reduce(-around / width, axis=1)[among_met.reshape(nearest.shape)]
    return np.logaddexp(0, -squares / width - density).sum(axis=1)
