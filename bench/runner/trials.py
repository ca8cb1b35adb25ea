"""What a generator's worker does for a tuner: fit one set of options on one fold."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from bench.errors import BenchError
from bench.results.store.records import Options
from bench.runner import work
from bench.runner.tasks import Model, SplitRef
from bench.runner.worker import Link, Pruned

MAX_DRAWS, DRAWN_ROWS = 4, 2400
"""A fit is judged on up to this many tables, within this many rows in all."""


class Progress(NamedTuple):
    fraction: float
    loss: float | None
    seconds: float


@dataclass(frozen=True)
class Attempt:
    """One set of options on one fold."""

    model: Model
    options: Options
    split: SplitRef
    objective: str
    """`loss`, a metric, or `auto` for the loss if there is one and else `global_utility`."""
    time_limit: float
    path: Path | None
    """Where to store the table, as a generate task would."""
    spare_seconds: float | None
    """Under a time budget, the seconds after which no further table is drawn."""
    draws: int


@dataclass
class Drawn:
    tables: list[pd.DataFrame]
    done: work.Done
    loss: float | None
    extra_seconds: float = 0.0
    extra_cpu_seconds: float = 0.0
    """Spent after the first table, on what a generate task would not do."""


def draw_tables(link: Link, attempt: Attempt) -> Drawn:
    """The first table is the very one that a generate task with these options would make."""
    model, ref, wants_loss = attempt.model, attempt.split, attempt.objective in ("auto", "loss")
    told, began = set(), time.monotonic()

    def report(fraction: float, loss: float | None = None) -> None:
        loss = float(loss) if wants_loss and loss is not None else None
        if (news := (f"{float(fraction):.2f}", loss is None)) not in told:
            told.add(news)
            if link.ask("progress", Progress(float(fraction), loss, time.monotonic() - began)):
                raise Pruned

    made = work.make_table(link, model, attempt.options, ref, attempt.time_limit, report=report)
    done = work.stored(made, ref, attempt.path) if attempt.path else made.done
    start, cpu_start = time.monotonic(), time.process_time()
    drawn = Drawn([made.table], done, made.fitted.validation_loss() if wants_loss else None)
    if drawn.loss is None and attempt.objective == "loss":
        raise BenchError("it has no validation loss")
    if drawn.loss is None:
        fitting, sampling = done.costs["fit_seconds"], done.costs["sample_seconds"]
        spare = attempt.time_limit / 2 - fitting - sampling
        if attempt.spare_seconds is not None:
            spare = min(spare, attempt.spare_seconds - (start - began), fitting / 2)
        for draw in range(1, min(attempt.draws, DRAWN_ROWS // len(made.table))):
            if draw * sampling < spare:
                drawn.tables.append(work.sampled(made.fitted, model, ref, f"sample {draw}")[0])
    drawn.extra_seconds = time.monotonic() - start
    drawn.extra_cpu_seconds = time.process_time() - cpu_start
    return drawn
