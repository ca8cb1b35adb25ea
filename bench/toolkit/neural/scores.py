"""Every column as one standard normal score, for models that know only real numbers."""

import numpy as np
import pandas as pd
import torch
from scipy.sparse import csr_array
from torch import Tensor

from bench.schema import Schema
from bench.toolkit.marginal import Marginal

MARGIN = 1e-4
"""How near to 0 and 1 a probability may come."""


class ScoreEncoder:
    """A cell is encoded as the interval of probability that its value or level owns, and
    `draw_scores` picks a point inside. So the scores have a density, each column is N(0, 1), and
    a column is one number wide however many levels it has."""

    def __init__(
        self, train: pd.DataFrame, schema: Schema, people: np.ndarray | None = None
    ) -> None:
        self.schema = schema
        numbers, codes = schema.to_arrays(train)
        cells = np.hstack([numbers, codes])
        scores = np.stack([Marginal(column).normal_scores(column) for column in cells.T], axis=1)
        scores -= scores.mean(axis=0)
        self._ranks = [
            _rank_levels(cells[:, at].astype(int), len(column.levels), scores, at)
            for at, column in enumerate(schema.categorical, start=numbers.shape[1])
        ]
        self._marginals = [
            Marginal(column, people) if at < numbers.shape[1] else Marginal(column, spike_rows=1)
            for at, column in enumerate(self._ordinal(train).T)
        ]

    def encode(self, table: pd.DataFrame, device: str = "cpu") -> tuple[Tensor, Tensor]:
        """The middles and the lengths of the intervals, each (rows, columns). Only ties spread."""
        columns = zip(self._marginals, self._ordinal(table).T, strict=True)
        ends = [marginal.share_of(column, least_rows=2) for marginal, column in columns]
        low, high = torch.from_numpy(np.stack(ends, axis=2))
        return ((low + high) / 2).float().to(device), (high - low).float().to(device)

    def decode(self, scores: Tensor) -> pd.DataFrame:
        columns = zip(self._marginals, scores.numpy(force=True).astype(float).T, strict=True)
        cells = np.stack([marginal.from_scores(column) for marginal, column in columns], axis=1)
        numbers, ranked = np.hsplit(cells, [len(self.schema.numerical)])
        codes = ranked.astype(np.int64)
        for position, ranks in enumerate(self._ranks):
            codes[:, position] = ranks.argsort()[codes[:, position]]
        return self.schema.from_arrays(numbers, codes)

    def _ordinal(self, table: pd.DataFrame) -> np.ndarray:
        numbers, codes = self.schema.to_arrays(table)
        for position, ranks in enumerate(self._ranks):
            codes[:, position] = ranks[codes[:, position]]
        return np.hstack([numbers, codes])


def draw_scores(middles: Tensor, shares: Tensor) -> Tensor:
    probability = middles + shares * (torch.rand_like(shares) - 0.5)
    return torch.erfinv(2 * probability.clamp(MARGIN, 1 - MARGIN) - 1) * 2**0.5


def _rank_levels(codes: np.ndarray, levels: int, scores: np.ndarray, own: int) -> np.ndarray:
    """Each level's place along the direction in which the other columns tell the levels apart
    best. Neighbouring levels then behave alike, which the order of their names does not promise."""
    if levels <= 2 or scores.shape[1] == 1:
        return np.arange(levels)
    counts = np.bincount(codes, minlength=levels).clip(1)
    rows = np.arange(len(codes))
    members = csr_array((np.ones(len(rows)), (codes, rows)), (levels, len(rows)))
    sums = np.delete(members @ scores, own, 1)
    direction = np.linalg.svd(sums / np.sqrt(counts)[:, None], full_matrices=False).Vh[0]
    return (sums @ direction / counts).argsort(kind="stable").argsort()
