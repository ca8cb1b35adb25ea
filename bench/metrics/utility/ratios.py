"""Utility: a panel trained on synthetic rows, relative to the same panel trained on real ones."""

from contextlib import suppress
from pkgutil import resolve_name
from statistics import fmean

import numpy as np
from filelock import FileLock

from bench.metrics.comparison import Comparison, RealTables
from bench.metrics.contract import Detail, Score, Undefined
from bench.metrics.panels import PANELS, panel_members
from bench.metrics.registry import resolve_metrics
from bench.metrics.rows import Rows, shared
from bench.metrics.utility.targets import Problem, Target, targets_of
from bench.storage import digest, read_json, write_json

FLOOR = 0.01
"""A smaller RMSE (in standard deviations) or balanced accuracy counts as this much."""
MAX_RATIO = 2.0
CONSTANT = "constant"
MAX_ROWS, MAX_CELLS, MIN_ROWS = 10_000, 400_000, 1_000

PanelScores = dict[str, dict[str, float]]
"""By target name and then by member: an RMSE or a balanced accuracy."""


def local_utility(comparison: Comparison) -> Score:
    testable = _testable(comparison.real, comparison.target)
    targets = [target for target in testable if target.kind != "gap"]
    if not targets:
        raise Undefined("the target is constant in the real rows, or unknown in the test rows")
    real, synthetic = _both_scores(comparison, targets)
    name = targets[0].name
    detail = {
        "measure": "rmse / sd" if targets[0].is_number else "balanced accuracy",
        "real": real[name],
        "synthetic": synthetic[name],
    }
    return Score(_ratio(targets[0], real, synthetic), detail=_method(comparison, real) | detail)


@shared
def global_utility(comparison: Comparison) -> Score:
    names, position = comparison.real.schema.names, comparison.real.layout.names.index
    by_column = {name: _testable(comparison.real, position(name)) for name in names}
    if not (targets := [target for column in by_column.values() for target in column]):
        raise Undefined("every column is constant in the real rows, or unknown in the test rows")
    real, synthetic = _both_scores(comparison, targets)
    columns = {
        name: float(np.mean([_ratio(target, real, synthetic) for target in column]))
        for name, column in by_column.items()
        if column
    }
    detail = {"columns": columns, "left_out": [name for name in names if name not in columns]}
    return Score(fmean(columns.values()), detail=_method(comparison, real) | detail)


def _ratio(target: Target, real: PanelScores, synthetic: PanelScores) -> float:
    """The members that could learn from the real rows count. One that cannot learn from synthetic
    rows, as when their column is constant, scores what a constant prediction does."""
    if not synthetic[target.name]:
        return 0.0
    members = [member for member in real[target.name] if member != CONSTANT] or [CONSTANT]

    def mean(scores: dict[str, float]) -> float:
        return max(float(np.mean([scores.get(name, scores[CONSTANT]) for name in members])), FLOOR)

    ours, theirs = mean(real[target.name]), mean(synthetic[target.name])
    return min(ours / theirs if target.is_number else theirs / ours, MAX_RATIO)


def _method(comparison: Comparison, baseline: PanelScores) -> Detail:
    real, limit = comparison.real, _row_limit(comparison.real)
    took_part = {member for scores in baseline.values() for member in scores}
    tables = {"train": real.train, "synthetic": comparison.synthetic, "test": comparison.test}
    return {
        "panel": real.panel,
        "members": [member for member in panel_members(real.panel) if member in took_part],
        "sampled_rows": {name: limit for name, rows in tables.items() if len(rows) > limit},
        "seed": real.seed,
    }


def _row_limit(real: RealTables) -> int:
    if real.panel != "fast":
        return 2**62
    return int(np.clip(MAX_CELLS // len(real.layout.columns), MIN_ROWS, MAX_ROWS))


@shared
def _sample(rows: Rows, real: RealTables) -> np.ndarray:
    return rows.sample(_row_limit(real), real.seed)


@shared
def _testable(real: RealTables, column: int) -> list[Target]:
    train, test = _sample(real.train, real), _sample(real.require_test(), real)
    problems = (Problem(target, train, test) for target in targets_of(real, column))
    return [problem.target for problem in problems if len(problem.truth) and len(problem.labels)]


def _both_scores(comparison: Comparison, targets: list[Target]) -> tuple[PanelScores, PanelScores]:
    real, synthetic = comparison.real, comparison.synthetic
    baseline = _baseline(real, tuple(targets))
    if np.array_equal(synthetic.cells, real.train.cells, equal_nan=True):
        return baseline, baseline
    return baseline, _panel_scores(synthetic, real, targets)


@shared
def _baseline(real: RealTables, targets: tuple[Target, ...]) -> PanelScores:
    """The real-trained scores. Of several processes one computes them, and the others wait."""
    if real.cache is None:
        return _panel_scores(real.train, real, list(targets))
    identity = digest(
        [metric.key(real.panel) for metric in resolve_metrics(["local_utility", "global_utility"])],
        [real.train.digest, real.require_test().digest, real.seed, _row_limit(real)],
        [target.name for target in targets],
    )
    real.cache.mkdir(parents=True, exist_ok=True)
    path = real.cache / f"baseline-{identity}.json"
    with FileLock(path.with_suffix(".lock")):
        with suppress(OSError, ValueError):
            stored = read_json(path)
            if isinstance(stored, dict) and set(stored) == {target.name for target in targets}:
                return stored
        scores = _panel_scores(real.train, real, list(targets))
        write_json(path, scores)
    return scores


def _panel_scores(rows: Rows, real: RealTables, targets: list[Target]) -> PanelScores:
    """Train the panel on `rows`. A column without a single number gets no scores."""
    train, test = _sample(rows, real), _sample(real.require_test(), real)
    known: PanelScores = rows.memo.setdefault(_panel_scores, {})
    problems = [Problem(target, train, test) for target in targets if target.name not in known]
    learnable = [problem for problem in problems if len(problem.labels) and problem.needs_model]
    scores = resolve_name(PANELS[real.panel])(real, train, test, learnable) if learnable else []
    by_problem = dict(zip(learnable, scores, strict=True))
    for problem in problems:
        constant = {CONSTANT: problem.constant_score()} if len(problem.labels) else {}
        known[problem.target.name] = by_problem.get(problem, {}) | constant
    return {target.name: known[target.name] for target in targets}
