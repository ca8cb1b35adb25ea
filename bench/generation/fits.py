"""The two fits of `generate`: a trial that is attacked, and the final one on all the rows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from bench.datasets.splits import partition, take_rows
from bench.errors import BenchError, MachineFault
from bench.evaluation.evaluation import Evaluation
from bench.evaluation.trial import audit_fit, check_final
from bench.generation.protected import PrivateFit, ProtectedFit
from bench.generation.rare_levels import pool_rare_levels
from bench.machine import cores
from bench.metrics.privacy.copying import rows_to_examine
from bench.metrics.privacy.verdict import Verdict, verdict_of
from bench.metrics.scorer import Scorer
from bench.reading.rules.rulebook import Rulebook
from bench.reading.table import Table
from bench.registry.confinement import confined
from bench.registry.contract import Context, Notes
from bench.registry.lookup import Choice
from bench.schema import Schema
from bench.storage import derive_seed

HELD_BACK_SHARE = 0.3
MAX_TRIAL_ROWS = 60_000
"""A fit on fewer rows depends more on each, so a trial on part of a long table errs safely."""
MAX_VALIDATION_ROWS = 5_000


def hold_back(table: Table, seed: int) -> dict[str, np.ndarray]:
    """The positions of the trial's train, validation and held_back rows."""
    rows = min(len(table.frame), MAX_TRIAL_ROWS)
    held_back, validation = int(HELD_BACK_SHARE * rows), min(rows // 10, MAX_VALIDATION_ROWS)
    sizes = {"train": rows - held_back - validation, "validation": validation}
    sizes |= {"held_back": held_back}
    if unused := len(table.frame) - rows:
        sizes["unused"] = unused
    parts = partition(table, sizes, np.random.default_rng(derive_seed("generate", seed)))
    parts.pop("unused", None)
    return parts


@dataclass
class Fits:
    table: Table
    constraints: Rulebook | Schema
    """The rules to keep; for a differentially private fit, the declared schema in their place."""
    takes_label: Callable[[str], bool]
    choice: Choice
    preset: str
    device: str
    seed: int
    _trial_notes: Notes = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.parts = hold_back(self.table, self.seed)

    def trial(self) -> tuple[Evaluation, Verdict]:
        """The audit of a fit that never saw the held-back people, and its verdict."""
        real = [take_rows(self.table.frame, rows) for rows in self.parts.values()]
        train, validation, held_back = (self._pooled(part, counted=real[0]) for part in real)
        rows, seed = rows_to_examine(len(train)), derive_seed("trial", self.seed)
        with self._running():
            fitted = self._fit(train, validation, notes=self._trial_notes)
            unblurred, sample = fitted.unblurred(rows, seed), fitted.sample(rows, seed)
        unseen = {"holdout": held_back, "validation": validation}
        scorer = Scorer(train, self._schema(train), **unseen, seed=seed, threads=cores())
        copies = verdict_of(dict(scorer.score(unblurred, ["copied_rows"])))
        train, validation, held_back = real
        audit = audit_fit(train, validation, held_back, sample, self._schema(train), seed, cores())
        return audit, copies if copies == "high" else audit.verdict

    def final(self, rows: int) -> tuple[pd.DataFrame, Verdict]:
        """Rows from a fit on the whole table, and what a check without unseen rows finds."""
        real, seed = self.table.frame, derive_seed("sample", self.seed)
        train = self._pooled(real, counted=real)
        validation = take_rows(train, self.parts["validation"])
        with self._running():
            fitted = self._fit(train, validation, audited=self._trial_notes)
            synthetic = fitted.sample(rows, seed)
            # So that the verdict does not depend on how few rows were asked for.
            needed = rows_to_examine(len(real))
            examined = synthetic if rows >= needed else fitted.sample(needed, seed)
        return synthetic, check_final(real, examined, seed, cores())

    def _schema(self, train: pd.DataFrame) -> Schema:
        return Schema.of(train, self.table.target, self.table.date_units)

    def _pooled(self, rows: pd.DataFrame, counted: pd.DataFrame) -> pd.DataFrame:
        if isinstance(self.constraints, Schema):
            return rows
        rng = np.random.default_rng(derive_seed("pool", self.seed))
        return pool_rare_levels(rows, counted, self.takes_label, rng)

    def _fit(
        self, train: pd.DataFrame, validation: pd.DataFrame, **notes: Any
    ) -> ProtectedFit | PrivateFit:
        schema, seed = self._schema(train), derive_seed("fit", self.seed)
        context = Context(schema, validation, seed, self.device, **notes)
        generator = self.choice.build(self.preset)
        if isinstance(self.constraints, Schema):
            return PrivateFit(generator, train, replace(context, schema=self.constraints))
        return ProtectedFit(generator, train, context, self.constraints)

    @contextmanager
    def _running(self) -> Iterator[None]:
        try:
            with confined():
                yield
        except MachineFault:
            raise
        except Exception as error:
            cause = error if isinstance(error, BenchError) else f"{type(error).__name__}: {error}"
            label = self.choice.label
            raise BenchError(f"{label} failed: {cause}. Try another generator.") from error
