"""SmartNoise's MST and AIM, on a domain that comes from the schema and never from the rows."""

from importlib import import_module
from typing import Any, ClassVar
from unittest import mock

import numpy as np
import pandas as pd

from bench.generators.upstream.adapter import Adapter
from bench.registry.contract import Context
from bench.registry.options import Option, OptionValues
from bench.schema import Column

DELTA = 1e-9


class Domain:
    """A column's levels or equal bins, and then its gap, as the codes from 0 to `size` - 1."""

    def __init__(self, column: Column, bins: int) -> None:
        if column.is_categorical:
            self._values = np.arange(len(column.levels), dtype=float)
        else:
            edges = np.linspace(column.low, column.high, bins + 1)
            self._values = np.unique(edges[:-1] / 2 + edges[1:] / 2)
        self._cuts = self._values[:-1] / 2 + self._values[1:] / 2
        self._is_categorical = column.is_categorical
        if column.has_missing:
            self._values = np.append(self._values, np.nan)
        self.size = max(2, len(self._values))

    def encode(self, cells: pd.Series) -> np.ndarray:
        values = cells.to_numpy(float, na_value=np.nan)
        is_gap = values < 0 if self._is_categorical else np.isnan(values)
        return np.where(is_gap, len(self._values) - 1, np.searchsorted(self._cuts, values, "right"))

    def decode(self, codes: pd.Series) -> np.ndarray:
        return self._values.take(codes.to_numpy(np.int64), mode="clip")


class SmartNoise(Adapter):
    version = 2
    requirements = ("smartnoise-synth==1.0.8",)
    module = "snsynth"
    repeatable = False
    # The harness would fill a gap with another row's value.
    takes_missing = True

    plugin = Option("mst", "The method.", choices=("mst", "aim"))
    epsilon = Option(1.0, "Its budget for noisy marginals: less means more noise.", low=0.01)
    bins = Option(10, "Equal bins of a number, which comes back as its bin's middle.", low=2)
    rounds = Option(
        16, "Of aim: the rounds a column that the budget is planned for.", quick=2, low=1
    )

    check_options: ClassVar[dict[str, Any]] = {"rounds": 1}

    @classmethod
    def privacy_budget(cls, options: OptionValues) -> tuple[float, float]:
        return options["epsilon"], DELTA

    def learn(self, table: pd.DataFrame, levelled: list[str], context: Context) -> None:
        self.domains = {
            name: Domain(column, self.bins)
            for name, column in zip(table, context.schema, strict=True)
        }
        codes = {name: domain.encode(table[name]) for name, domain in self.domains.items()}
        sizes = [domain.size for domain in self.domains.values()]
        if len(sizes) == 1:  # Both methods need a pair.
            codes["padding"], sizes = np.zeros(len(table), int), [*sizes, 2]
        transform = import_module("snsynth.transform")
        coders = transform.TableTransformer([transform.LabelTransformer(False) for _ in sizes])
        every_code = np.arange(max(sizes))[:, None] % sizes
        coders.fit(pd.DataFrame(every_code, columns=list(codes)))
        planned = {"rounds": self.rounds * len(sizes)} if self.plugin == "aim" else {}
        self.model = self.package.Synthesizer.create(
            self.plugin, epsilon=self.epsilon, delta=DELTA, **planned
        )
        # The exponential mechanism draws from NumPy's global generator, whose seed is public.
        np.random.seed()
        # Its MST fits to the true row count. Without one, mbi estimates it from noisy marginals.
        estimation = import_module("mbi.estimation")
        descend = estimation.mirror_descent

        def without_count(*arguments: Any, known_total: float | None = None, **more: Any) -> Any:
            return descend(*arguments, **more)

        with mock.patch.object(estimation, "mirror_descent", without_count):
            self.model.fit(pd.DataFrame(codes), transformer=coders)

    def draw(self, rows: int, seed: int) -> pd.DataFrame:
        codes = self.model.sample(rows)
        return pd.DataFrame({name: own.decode(codes[name]) for name, own in self.domains.items()})
