"""What the five generators that draw from an in-context predictor have in common."""

from typing import ClassVar

import numpy as np
import pandas as pd

from bench.registry.contract import Context
from bench.registry.options import Option
from bench.toolkit.hub import Pretrained
from bench.toolkit.incontext.columns import Levels, Numbers, associations
from bench.toolkit.incontext.loop import Classify, Drawer, Regress

ROWS_PER_ORDER = 32
"""A further column order costs as much as its context, so a small sample has fewer."""


def temperature_option(*search: float) -> Option:
    help = "Below 1 narrows every predicted distribution."
    return Option(1.0, help, low=0.01, search=search or None)


def permutations_option(*search: int) -> Option:
    help = "Random column orders; the rows are dealt among them."
    return Option(2, help, quick=1, paper=3, low=1, search=search or None)


class Autoregressive(Pretrained):
    """An adapter writes `load`. Nothing is trained, and so there is no validation loss."""

    version = 2

    check_options: ClassVar = {"context_size": 32}

    n_permutations = permutations_option()
    temperature = temperature_option()
    context_size = Option(
        1024,
        "The most real rows that one prediction sees; each call samples its own.",
        quick=256,
        paper=8192,
        low=2,
    )
    max_inputs = Option(
        16,
        "The most earlier columns that a column depends on; those most associated with it.",
        quick=8,
        paper=100,
        low=1,
    )

    def load(self, context: Context) -> tuple[Classify, Regress | None]:
        """The predictors. Without a regressor, numbers are classified into quantile bins."""
        raise NotImplementedError

    def fit(self, train: pd.DataFrame, context: Context) -> None:
        self._schema = context.schema
        self._columns = [
            Levels(column, train[name])
            if column.is_categorical
            else Numbers(train[name], context.people)
            for name, column in zip(context.schema.names, context.schema, strict=True)
        ]
        self._inputs = np.stack([column.inputs for column in self._columns], 1).astype(np.float32)
        self._predictors = self.load(context)

    def sample(self, rows: int, seed: int) -> pd.DataFrame:
        rng = np.random.default_rng(seed)
        drawer = Drawer(*self._predictors, self.context_size, self.temperature, rng)
        cells = np.empty((rows, len(self._columns)))
        orders = int(np.clip(rows // ROWS_PER_ORDER, 1, self.n_permutations))
        for part in np.array_split(rng.permutation(rows), orders):
            cells[part] = self._draw_in_one_order(len(part), drawer)
        is_code = np.array([column.is_categorical for column in self._schema])
        return self._schema.from_arrays(cells[:, ~is_code], cells[:, is_code].astype(np.int64))

    def _draw_in_one_order(self, rows: int, drawer: Drawer) -> np.ndarray:
        cells = np.empty((rows, len(self._columns)))
        queries = np.empty(cells.shape, np.float32)
        order = drawer.rng.permutation(len(self._columns)).tolist()
        for place, position in enumerate(order):
            given, column = order[:place], self._columns[position]
            if len(given) > self.max_inputs:
                others = [self._columns[other].coarse for other in given]
                weakest_first = associations(column.coarse, others).argsort()
                given = [given[earlier] for earlier in weakest_first[-self.max_inputs :]]
            cells[:, position] = column.draw(drawer, self._inputs[:, given], queries[:, given])
            queries[:, position] = column.as_inputs(cells[:, position])
        return cells
