"""Which rows each model may see, and how much evidence the rows amount to."""

from dataclasses import dataclass, replace

import numpy as np

from bench.toolkit.curves import Owners


class Folds(Owners):
    """Each of the first `count` folds has a model, which is fitted without that fold. Arrays over
    folds have the shape (count, rows, ...). `people` numbers each row's person."""

    def __init__(self, of_row: np.ndarray, count: int, people: np.ndarray) -> None:
        super().__init__(people)
        self.of_row, self.count = of_row, count
        self.held = [np.flatnonzero(of_row == fold) for fold in range(count)]
        self.seen = [np.flatnonzero(of_row != fold) for fold in range(count)]
        self.scored = np.flatnonzero(of_row < count)
        """The rows that some model has not seen."""
        self.model_of_row = np.where(of_row < count, of_row, 0)

    @classmethod
    def dealt(cls, people: np.ndarray, folds: int, count: int, rng: np.random.Generator) -> "Folds":
        """Folds that keep each person's rows together."""
        distinct, person = np.unique(people, return_inverse=True)
        return cls(rng.permutation(len(distinct))[person] % folds, count, person)

    def take(self, rows: np.ndarray) -> "Folds":
        return Folds(self.of_row[rows], self.count, self.people[rows])

    @property
    def can_validate(self) -> bool:
        return len(self.scored) >= 4 and min(map(len, self.seen)) >= 8

    def held_out(self, by_fold: np.ndarray) -> np.ndarray:
        """Each row's entry from the model that lacks it, or else from the first."""
        return by_fold[self.model_of_row, np.arange(len(self.of_row))]

    def means(self, by_fold: np.ndarray) -> tuple[float, float]:
        """The mean of (count, rows) over the rows that each model lacks, and over those it saw."""
        held = sum(float(own[rows].sum()) for own, rows in zip(by_fold, self.held, strict=True))
        seen = float(by_fold.sum()) - held
        return held / len(self.scored), seen / (by_fold.size - len(self.scored))


@dataclass(frozen=True)
class Effort:
    """What every column's fit shares: the folds, the sizes of the models and the random state."""

    folds: Folds
    rounds: int
    landmarks: int
    trees: int
    gap_penalty: float
    rng: np.random.Generator

    def on(self, rows: np.ndarray) -> "Effort":
        return replace(self, folds=self.folds.take(rows))

    def cost(self, losses: np.ndarray) -> float:
        """What every choice minimises: the held-out loss, plus a penalty on its gap to the loss on
        seen rows. That gap is how much a row's presence helps the model to predict the row."""
        held, seen = self.folds.means(losses)
        return held + self.gap_penalty * (held - seen)
