"""The audit of a generator by whoever fits it, on canonical tables."""

import pandas as pd

from bench.evaluation.evaluation import Evaluation
from bench.metrics.privacy.copying import copied_rows
from bench.metrics.privacy.pool import pool_of
from bench.metrics.privacy.rare import most_first, recurrences
from bench.metrics.privacy.verdict import AUDIT, Verdict, verdict_of
from bench.metrics.scorer import Scorer
from bench.schema import MIN_PEOPLE, Schema


def audit_fit(
    train: pd.DataFrame,
    validation: pd.DataFrame | None,
    held_back: pd.DataFrame,
    synthetic: pd.DataFrame,
    schema: Schema,
    seed: int = 0,
    threads: int = 1,
) -> Evaluation:
    """Attack a fit that never saw the `held_back` people."""
    unseen = {"test": held_back, "holdout": held_back, "validation": validation}
    scorer = Scorer(train, schema, **unseen, seed=seed, threads=threads)
    return Evaluation(scorer.comparison(synthetic), AUDIT)


def check_final(
    real: pd.DataFrame, synthetic: pd.DataFrame, seed: int = 0, threads: int = 1
) -> Verdict:
    """For a fit on all the rows: `high` for copies, `moderate` for rare values, else `unknown`."""
    comparison = Scorer(real, Schema.of(real), seed=seed, threads=threads).comparison(synthetic)
    if (verdict := verdict_of({"copied_rows": copied_rows(comparison)})).level == "high":
        return verdict
    recurring = recurrences(comparison.synthetic, pool_of(comparison))
    counts = {name: int((own > 0).sum()) for name, own in recurring.items()}
    if columns := most_first(counts):
        sentence = (
            f"Levels or extreme values that fewer than {MIN_PEOPLE} people hold recur in the "
            f"table: {sum(counts.values())}, most of all in {columns[0]!r}."
        )
        return Verdict("moderate", sentence, ("rare_values",))
    return Verdict("unknown", "The table holds no copies beyond chance, and no rare value.")
