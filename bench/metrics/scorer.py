"""Score any number of synthetic tables against one split."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from traceback import extract_tb

import pandas as pd
from threadpoolctl import ThreadpoolController

from bench.errors import BenchError, InvalidOutput
from bench.metrics.comparison import Comparison, RealTables
from bench.metrics.contract import Metric, Score, Undefined
from bench.metrics.panels import panel_unavailable
from bench.metrics.privacy.replay import replayed_unseen_rows
from bench.metrics.registry import resolve_metrics
from bench.metrics.rows import Layout, Rows
from bench.schema import Schema


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class Scorer:
    """Keep one for each split: what depends on real rows alone is computed once.

    All tables are canonical. `cache` is a folder in which processes share the real-trained
    baselines. No value depends on `threads`, on the other metrics, or on earlier calls.
    """

    def __init__(
        self,
        train: pd.DataFrame,
        schema: Schema,
        *,
        test: pd.DataFrame | None = None,
        holdout: pd.DataFrame | None = None,
        validation: pd.DataFrame | None = None,
        seed: int = 0,
        panel: str = "fast",
        threads: int = 1,
        cache: Path | None = None,
    ) -> None:
        if fix := panel_unavailable(panel):
            raise BenchError(f"The {panel} utility panel is unavailable: {fix}.")
        layout = Layout(schema, train, validation, test, holdout)
        validation, test, holdout = (
            None if table is None or not len(table) else Rows(table, layout)
            for table in (validation, test, holdout)
        )
        rows, seed = Rows(train, layout), seed % 2**63
        self.real = RealTables(schema, rows, validation, test, holdout, seed, panel, threads, cache)

    def score(
        self,
        synthetic: pd.DataFrame,
        names: Sequence[str | Metric],
        *,
        is_holdout: bool = False,
        refuse_replays: bool = False,
    ) -> Iterator[tuple[str, Score]]:
        """Yield a score for every name, as each is ready. `is_holdout` says that the table
        scored is the holdout itself, so that the test rows stand in as unseen rows.
        `refuse_replays` raises `InvalidOutput` for a table that replays test or holdout rows."""
        comparison = self.comparison(synthetic, is_holdout)
        if refuse_replays and (how := replayed_unseen_rows(comparison)):
            raise InvalidOutput(f"it replays real rows that it is scored on: {how}")
        return measure_all(comparison, names)

    def comparison(self, synthetic: pd.DataFrame, is_holdout: bool = False) -> Comparison:
        return Comparison(self.real, Rows(synthetic, self.real.layout), is_holdout)


def measure_all(
    comparison: Comparison, names: Sequence[str | Metric]
) -> Iterator[tuple[str, Score]]:
    for metric in resolve_metrics(names) if names else ():
        yield metric.name, measure(metric, comparison)


def measure(metric: Metric, comparison: Comparison) -> Score:
    """Whatever goes wrong becomes this metric's status, and leaves the others alone."""
    try:
        if metric.compute is None:
            raise Undefined("a cost is measured only by `bench run`")
        if not len(comparison.train) or not len(comparison.synthetic):
            empty = "synthetic" if len(comparison.train) else "real"
            raise Undefined(f"the {empty} table has no rows")
        compute = metric.compute
        function = resolve_name(compute) if isinstance(compute, str) else compute
        # A matrix product's last digits can depend on how many threads shared it.
        with _blas().limit(limits=1):
            return _checked(function(comparison))
    except Undefined as error:
        return Score(None, "undefined", str(error))
    except Exception as error:
        # The place, not the message: a library's message may quote a cell.
        frame = extract_tb(error.__traceback__)[-1]
        place = f"{Path(frame.filename).name}, line {frame.lineno}"
        return Score(None, "failed", f"{type(error).__name__} in {frame.name} ({place})")


def _checked(result: float | Score | None) -> Score:
    score = result if isinstance(result, Score) else Score(result)
    json.dumps(score.detail)
    if score.status != "ok":
        return replace(score, value=None)
    if score.value is None or not math.isfinite(score.value):
        raise Undefined("the result is not a finite number")
    return replace(score, value=float(score.value))
