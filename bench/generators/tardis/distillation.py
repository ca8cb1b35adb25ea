"""Generative knowledge distillation: a teacher trained on real rows relabels synthetic ones."""

import numpy as np
import pandas as pd

from bench.metrics.utility.boosting import Boosted
from bench.metrics.utility.targets import MAX_CLASSES
from bench.schema import Schema

TREES = {
    "max_depth": 5,
    "eta": 0.06,
    "subsample": 0.6,
    "colsample_bynode": 0.5,
    "min_child_weight": 2,
}
MAX_ROUNDS, MAX_TREES, PATIENCE = 600, 2000, 30
STOPPING_SHARE = 0.2
RESCALINGS = 50
BATCH = 65_536
TEMPERATURES = {2000: 0.4, 16_000: 0.85}
"""By the rows to label. Sharpening removes noise, which many rows average out, and loses the
order among rows of one likely class."""


def can_distil(schema: Schema) -> bool:
    target = schema.target
    return target is not None and len(schema) > 1 and len(schema[target].levels) <= MAX_CLASSES


def temperature_for(rows: int) -> float:
    return float(np.interp(np.log(rows), np.log([*TEMPERATURES]), [*TEMPERATURES.values()]))


class Teacher:
    """XGBoost. A part of the training rows decides its rounds, so that the validation rows can
    still judge fairly between tables with and without distillation."""

    def __init__(self, train: pd.DataFrame, schema: Schema, seed: int) -> None:
        assert schema.target
        self._target = target = schema[schema.target]
        self._features = Schema(tuple(column for column in schema if column != target))
        # XGBoost computes in float32, which would merge large numbers that lie close together.
        self._lows = np.array([column.low for column in self._features.numerical])
        self._spans = np.array([column.high for column in self._features.numerical]) - self._lows
        if target.is_categorical:
            labels, classes = target.codes(train[target.name]), len(target.levels)
        else:
            values, classes = train[target.name].to_numpy(), None
            self._mean, self._deviation = values.mean(), values.std()
            labels = (values - self._mean) / self._deviation
        inputs, order = self._inputs(train), np.random.default_rng(seed).permutation(len(train))
        watched, taught = np.split(order, [max(1, round(STOPPING_SHARE * len(train)))])
        rounds = PATIENCE
        if np.ptp(labels[taught]):
            limit = min(MAX_ROUNDS, MAX_TREES // (classes or 1))
            pilot = Boosted(inputs[taught], labels[taught], classes, **TREES)
            rounds = pilot.grow_until_stalled(
                inputs[watched], labels[watched], limit, PATIENCE
            ).rounds
        self._model = Boosted(inputs, labels, classes, **TREES).grow(rounds)

    def relabelled(
        self, table: pd.DataFrame, temperature: float, rng: np.random.Generator
    ) -> pd.DataFrame:
        target, inputs = self._target, self._inputs(table)
        labels = np.concatenate(
            [
                self._drawn(inputs[start : start + BATCH], temperature, rng)
                for start in range(0, len(inputs), BATCH)
            ]
        )
        table = table.copy()
        table[target.name] = target.from_codes(labels) if target.is_categorical else labels
        return table

    def _drawn(
        self, inputs: np.ndarray, temperature: float, rng: np.random.Generator
    ) -> np.ndarray:
        """Cells that stand for the prediction: a table holds no soft label, nor a count
        of 0.3, and rounding to the nearest would turn every rare event into none."""
        target, predicted = self._target, self._model.predict(inputs)
        if target.is_categorical:
            chances = sharpened(predicted, temperature)
            return drawn_evenly(chances, _by_likeness(inputs, predicted), rng)
        values = self._mean + self._deviation * predicted
        if target.decimals is not None:
            values += (rng.random(len(values)) - 0.5) * 10.0**-target.decimals
        return target.rounded(values).clip(target.low, target.high)

    def _inputs(self, table: pd.DataFrame) -> np.ndarray:
        numbers, codes = self._features.to_arrays(table)
        return np.hstack([(numbers - self._lows) / self._spans, codes], dtype=np.float32)


def sharpened(chances: np.ndarray, temperature: float) -> np.ndarray:
    """The probabilities at a temperature, rescaled so that each class keeps its share."""
    shares, sharp = chances.mean(axis=0), np.maximum(chances, 1e-9) ** (1 / temperature)
    for _ in range(RESCALINGS):
        sharp /= sharp.sum(axis=1, keepdims=True)
        sharp *= shares / sharp.mean(axis=0)
    return sharp / sharp.sum(axis=1, keepdims=True)


def drawn_evenly(chances: np.ndarray, order: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A class for each row, by systematic sampling: any run of rows in `order` gets the class
    counts of its soft labels, to within a row or so, where independent draws would add noise."""
    labels = np.full(len(chances), chances.shape[1] - 1)
    for label in range(chances.shape[1] - 1):
        left = chances[order, label:]
        owed = (left[:, 0] / np.maximum(left.sum(axis=1), 1e-300)).cumsum() + rng.random()
        is_drawn = np.diff(np.floor(owed), prepend=0) > 0
        labels[order[is_drawn]], order = label, order[~is_drawn]
    return labels


def _by_likeness(inputs: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """The rows in the order of a deep tree's leaves, so that a run is a region of the table."""
    from sklearn.tree import DecisionTreeRegressor

    tree = DecisionTreeRegressor(min_samples_leaf=2, max_depth=24, random_state=0)
    return tree.fit(inputs, chances).apply(inputs).argsort(kind="stable")
