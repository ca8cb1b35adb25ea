"""What the validation rows say of a table: its loss, that loss's noise, and its lean."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bench.errors import Undefined
from bench.generators.tardis.chamfer import Reference
from bench.generators.tardis.spaces import DataSpace
from bench.metrics.auroc import auroc, placements
from bench.metrics.scorer import Scorer
from bench.metrics.utility.tstr import predictions
from bench.neighbours import Index
from bench.registry.contract import Context
from bench.toolkit.neural.encoders import QuantileEncoder

LEAN_ROWS = 2048


@dataclass(frozen=True)
class Judgement:
    loss: float
    row_losses: np.ndarray
    """Their mean rises with `loss`, and their spread gives its standard error."""
    lean: float
    """The chance that a training row has a nearer synthetic row than a validation row has."""


class Judge:
    """The loss is 1 − AUROC, or the RMSE in standard deviations, of XGBoost trained on a table.
    Where the validation rows define neither, it is its Chamfer distance to them in data space."""

    def __init__(self, train: pd.DataFrame, encoder: QuantileEncoder, context: Context) -> None:
        schema, rows = context.schema, context.validation
        self._scorer = Scorer(train, schema, test=rows, validation=rows, seed=context.seed)
        self._encoder = encoder
        self._space = DataSpace(len(schema.numerical), len(schema.categorical))
        self._seen = self._points(train.sample(min(len(train), LEAN_ROWS), random_state=0))
        self._unseen = Reference(self._points(rows), self._space.caps)

    def __call__(self, table: pd.DataFrame) -> Judgement:
        points = self._points(table)
        index = Index(points, self._space.caps)
        seen, unseen = (index.search(real)[0][:, 0] for real in (self._seen, self._unseen.points))
        lean = auroc(unseen, seen)
        try:
            truth, predicted = predictions(self._scorer.comparison(table))
            if predicted.ndim == 1:
                squares = (truth - predicted) ** 2
                return Judgement(math.sqrt(squares.mean()), squares, lean)
            losses = 1 - row_areas(truth, predicted)
        except Undefined:
            distances = np.sqrt(unseen)
            losses = distances - distances.mean() + self._unseen.distance(points)
        return Judgement(float(losses.mean()), losses, lean)

    def _points(self, table: pd.DataFrame) -> np.ndarray:
        return self._space.points(self._encoder.encode(table))


def row_areas(truth: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """`tstr_auroc` plus each row's influence on it (DeLong et al., 1988)."""
    classes, areas = np.unique(truth).astype(np.intp), np.zeros(len(truth))
    if len(classes) < 2:
        raise Undefined("the validation rows hold a single class")
    for label in classes:
        is_own, scores = truth == label, chances[:, label]
        own = placements(scores[is_own], scores[~is_own])
        others = 1 - placements(scores[~is_own], scores[is_own])
        area, share = own.mean(), is_own.mean()
        areas += share * area
        areas[is_own] += own - area
        areas[~is_own] += (others - area) * share / (1 - share)
    return areas
