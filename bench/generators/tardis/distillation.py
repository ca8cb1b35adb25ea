"""Generative knowledge distillation: a teacher trained on real rows relabels synthetic ones."""

import numpy as np
import pandas as pd

from bench.metrics.utility.boosting import Boosted
from bench.metrics.utility.targets import MAX_CLASSES
from bench.metrics.utility.tstr import MAX_ROUNDS, MAX_TREES, PATIENCE, TREES
from bench.schema import Schema

STOPPING_SHARE = 0.2
BATCH = 65_536


def can_distil(schema: Schema) -> bool:
    target = schema.target
    return target is not None and len(schema) > 1 and len(schema[target].levels) <= MAX_CLASSES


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

    def relabelled(self, table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        target, inputs = self._target, self._inputs(table)
        labels = np.concatenate(
            [
                self._drawn(self._model.predict(inputs[start : start + BATCH]), rng)
                for start in range(0, len(inputs), BATCH)
            ]
        )
        table = table.copy()
        table[target.name] = target.from_codes(labels) if target.is_categorical else labels
        return table

    def _drawn(self, predicted: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Cells whose expectation is the prediction: a table cannot hold a soft label, nor a count
        of 0.3, and rounding to the nearest would turn every rare event into none."""
        target, uniform = self._target, rng.random(len(predicted))
        if target.is_categorical:
            return (predicted.cumsum(axis=1)[:, :-1] < uniform[:, None]).sum(axis=1)
        values = self._mean + self._deviation * predicted
        if target.decimals is not None:
            values += (uniform - 0.5) * 10.0**-target.decimals
        return target.rounded(values).clip(target.low, target.high)

    def _inputs(self, table: pd.DataFrame) -> np.ndarray:
        numbers, codes = self._features.to_arrays(table)
        return np.hstack([(numbers - self._lows) / self._spans, codes], dtype=np.float32)
