"""A generator's fit, with what `generate` puts around every one: rare levels are pooled before it,
and its numbers are trimmed and blurred after it, all within the table's rules."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import pandas as pd

from bench.generation.rare_numbers import Blurring, trimmed
from bench.reading.rules.rulebook import Rulebook
from bench.registry.contract import Context, Generator
from bench.registry.fitting import fit
from bench.schema import Schema
from bench.storage import derive_seed


class ProtectedFit:
    def __init__(
        self, generator: Generator, train: pd.DataFrame, context: Context, rules: Rulebook
    ) -> None:
        """`train` and `context.validation` have their rare levels pooled."""
        # The encoding holds computed columns, such as a total, within the range of these rows.
        self._encoding = encoding = rules.encoding(trimmed(train))
        train, validation = encoding.encode(train), encoding.encode(context.validation)
        schema = Schema.of(train, encoding.schema.target, encoding.schema.date_units)
        fitted = fit(generator, train, replace(context, schema=schema, validation=validation))
        self._blurring = Blurring(train)
        # Sampling can cost more than fitting, and the audit looks at one draw in two ways.
        self._draw: Callable[[int, int], pd.DataFrame] = lru_cache(1)(fitted.sample)

    def sample(self, rows: int, seed: int) -> pd.DataFrame:
        def blurred(rows: int, seed: int) -> pd.DataFrame:
            return self._blurring(self._draw(rows, seed), derive_seed("blur", seed))

        return self._encoding.sample(blurred, rows, seed)

    def unblurred(self, rows: int, seed: int) -> pd.DataFrame:
        """For the test for copies alone: blurring hides a copy from it, but not from a reader."""
        return self._encoding.sample(self._draw, rows, seed)


class PrivateFit:
    """A differentially private generator's fit, with nothing around it: pooling, trimming, blurring
    and mined rules all depend on the real rows."""

    def __init__(self, generator: Generator, train: pd.DataFrame, context: Context) -> None:
        self.sample = self.unblurred = lru_cache(1)(fit(generator, train, context).sample)
