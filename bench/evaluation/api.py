"""Score one synthetic table against real rows, whoever made it."""

from pathlib import Path

import pandas as pd

from bench.errors import BenchError
from bench.evaluation.digits import with_training_digits
from bench.evaluation.evaluation import Evaluation
from bench.evaluation.settings import EvaluateSettings
from bench.machine import cores
from bench.metrics.overlap import set_aside_overlaps, without_seen_people
from bench.metrics.privacy.identifiers import leaked_identifiers
from bench.metrics.privacy.verdict import Finding
from bench.metrics.registry import resolve_metrics
from bench.metrics.scorer import Scorer
from bench.reading.inputs import Aligned, read_aligned
from bench.schema import Schema
from bench.scratch import remove_abandoned
from bench.settings import takes

MAX_THREADS = 8


@takes(EvaluateSettings)
def evaluate(settings: EvaluateSettings) -> Evaluation:
    """Score a synthetic table against the real rows that its generator was trained on.

    Each table is a DataFrame or a path. A metric that lacks a table or the target is None, with
    the reason in the result's `reasons`. The result's `verdict` is that of the privacy audit.
    """
    remove_abandoned()
    # Only a run measures the costs, so they appear here only when asked for by name.
    metrics = [
        metric
        for metric in resolve_metrics(settings.metrics)
        if not metric.is_cost or metric.name in (settings.metrics or ())
    ]
    roles = ("real", "synthetic", "holdout", "test", "validation")
    given = {role: table for role in roles if (table := getattr(settings, role)) is not None}
    report = None if settings.report is None else require_report_path(settings.report)
    tables = read_aligned(given, **settings.hints)
    unseen, set_aside = without_seen_people(tables)
    schema = Schema.of(tables["real"], settings.target, tables.real.date_units)
    scorer = Scorer(
        tables["real"],
        schema,
        holdout=unseen.get("holdout"),
        test=unseen.get("test"),
        validation=tables.get("validation"),
        seed=settings.seed,
        panel=settings.panel,
        threads=settings.threads or min(cores(), MAX_THREADS),
    )
    scorer.real.set_aside |= set_aside
    # Of every role, or the repair itself would favour the rows that the generator saw.
    numbers = [column.name for column in schema.numerical]
    known = pd.concat([table[numbers] for role, table in tables.items() if role != "synthetic"])
    comparison = scorer.comparison(with_training_digits(tables["synthetic"], known, schema))
    set_aside_overlaps(scorer.real, comparison.synthetic)
    result = Evaluation(comparison, metrics, _identifiers(tables))
    if report:
        from bench.evaluation.page import write_report

        write_report(result, report)
    return result


def require_report_path(report: str | Path) -> Path:
    """Checked before any work. The ending keeps a slip from overwriting a table."""
    path = Path(report).expanduser()
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise BenchError(f"The report is a web page: name a file that ends in .html, not {path}.")
    if not path.parent.is_dir():
        raise BenchError(f"The folder {path.parent} does not exist. Create it, or name another.")
    return path


def _identifiers(tables: Aligned) -> dict[str, Finding]:
    def text_of(*roles: str) -> pd.DataFrame:
        found = [
            tables.left_out[role].set_axis(tables[role].index) for role in roles if role in tables
        ]
        return pd.concat(found) if found else pd.DataFrame()

    seen, unseen = text_of("real", "validation"), text_of("holdout", "test")
    return leaked_identifiers(seen, text_of("synthetic"), unseen, tables.chance)
