"""XGBoost, called directly."""

from typing import Any

import numpy as np
import xgboost


class Boosted:
    """A model of numbers or, given `classes`, of class positions from 0. It uses one thread, so
    that its result is the same on any machine load; callers run several side by side."""

    def __init__(
        self,
        features: np.ndarray,
        labels: np.ndarray,
        classes: int | None,
        **settings: Any,
    ) -> None:
        if classes is None:
            objective = {"objective": "reg:squarederror", "base_score": float(labels.mean())}
        elif classes == 2:
            objective = {"objective": "binary:logistic", "base_score": float(labels.mean())}
        else:
            objective = {"objective": "multi:softprob", "num_class": classes}
        self._classes, self.rounds = classes, 0
        self._rows = xgboost.DMatrix(features, labels, nthread=1)
        self._booster = xgboost.Booster(
            {"nthread": 1, "verbosity": 0, **objective, **settings}, [self._rows]
        )

    def grow(self, rounds: int) -> "Boosted":
        for _ in range(rounds):
            self._booster.update(self._rows, self.rounds)
            self.rounds += 1
        return self

    def grow_until_stalled(
        self, features: np.ndarray, labels: np.ndarray, rounds: int, patience: int
    ) -> "Boosted":
        """Keep the rounds up to the lowest loss on these rows."""
        watched = xgboost.DMatrix(features, labels, nthread=1)
        best, lowest = 1, np.inf
        while self.rounds < min(rounds, best + patience):
            report = self.grow(1)._booster.eval(watched)
            if (loss := float(report.rpartition(":")[2])) < lowest:
                best, lowest = self.rounds, loss
        self.rounds = best
        return self

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Numbers, or one probability for each class."""
        predicted = self._booster.inplace_predict(
            features, iteration_range=(0, self.rounds)
        ).astype(float)
        return np.column_stack([1 - predicted, predicted]) if self._classes == 2 else predicted
