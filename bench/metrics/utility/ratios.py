"""Utility: a panel trained on synthetic rows, relative to the same panel trained on real ones."""

from contextlib import suppress
from pkgutil import resolve_name
from typing import Any

import numpy as np
from filelock import FileLock

from bench.metrics.comparison import Comparison, RealTables
from bench.metrics.contract import Score, Undefined
from bench.metrics.panels import PANELS, panel_members
from bench.metrics.registry import resolve_metrics
from bench.metrics.rows import Rows, shared
from bench.metrics.utility.targets import Lesson, Target, targets_of
from bench.storage import digest, read_json, write_json

FLOOR = 0.01
"""A smaller RMSE (in standard deviations) or balanced accuracy counts as this much."""
MAX_RATIO = 2.0
CONSTANT = "constant"
MAX_ROWS, MAX_CELLS, MIN_ROWS = 10_000, 400_000, 1_000

Marks = dict[str, dict[str, float]]
"""By target name and then by member: an RMSE or a balanced accuracy."""


def local_utility(comparison: Comparison) -> Score:
    targets = [it for it in _testable(comparison.real, comparison.target) if it.kind != "gap"]
    if not targets:
        raise Undefined("the target is constant in the real rows, or unknown in the test rows")
    real, synthetic = _marks(comparison, targets)
    name = targets[0].name
    detail = {
        "measure": "rmse / sd" if targets[0].is_number else "balanced accuracy",
        "real": real[name],
        "synthetic": synthetic[name],
    }
    return Score(_ratio(targets[0], real, synthetic), detail=_method(comparison, real) | detail)


def global_utility(comparison: Comparison) -> Score:
    names = comparison.real.layout.names
    by_column = {name: _testable(comparison.real, column) for column, name in enumerate(names)}
    if not (targets := [target for column in by_column.values() for target in column]):
        raise Undefined("every column is constant in the real rows, or unknown in the test rows")
    real, synthetic = _marks(comparison, targets)
    columns = {
        name: float(np.mean([_ratio(target, real, synthetic) for target in column]))
        for name, column in by_column.items()
        if column
    }
    detail = {"columns": columns, "left_out": [name for name in names if name not in columns]}
    return Score(float(np.mean(list(columns.values()))), detail=_method(comparison, real) | detail)


def _ratio(target: Target, real: Marks, synthetic: Marks) -> float:
    """The members that could learn from the real rows judge. One that the synthetic rows cannot
    teach, as when their column is constant, scores what a constant prediction does."""
    if not (marks := synthetic[target.name]):
        return 0.0
    members = [member for member in real[target.name] if member != CONSTANT] or [CONSTANT]
    ours = max(float(np.mean([real[target.name][member] for member in members])), FLOOR)
    theirs = max(float(np.mean([marks.get(member, marks[CONSTANT]) for member in members])), FLOOR)
    return min(ours / theirs if target.is_number else theirs / ours, MAX_RATIO)


def _method(comparison: Comparison, baseline: Marks) -> dict[str, Any]:
    real, limit = comparison.real, _row_limit(comparison.real)
    took_part = {member for marks in baseline.values() for member in marks}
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
    lessons = (Lesson(target, train, test) for target in targets_of(real, column))
    return [lesson.target for lesson in lessons if len(lesson.truth) and len(lesson.labels)]


def _marks(comparison: Comparison, targets: list[Target]) -> tuple[Marks, Marks]:
    real, synthetic = comparison.real, comparison.synthetic
    baseline = _baseline(real, tuple(targets))
    if np.array_equal(synthetic.cells, real.train.cells, equal_nan=True):
        return baseline, baseline
    return baseline, _judged(synthetic, real, targets)


@shared
def _baseline(real: RealTables, targets: tuple[Target, ...]) -> Marks:
    """The real-trained marks. Of several processes one computes them, and the others wait."""
    if real.cache is None:
        return _judged(real.train, real, list(targets))
    identity = digest(
        [metric.key(real.panel) for metric in resolve_metrics(["local_utility", "global_utility"])],
        [real.train.digest, real.require_test().digest, real.seed, _row_limit(real)],
        [target.name for target in targets],
    )
    real.cache.mkdir(parents=True, exist_ok=True)
    path = real.cache / f"baseline-{identity}.json"
    with FileLock(path.with_suffix(".lock")):
        with suppress(FileNotFoundError, ValueError):
            return read_json(path)
        marks = _judged(real.train, real, list(targets))
        write_json(path, marks)
    return marks


@shared
def _known_marks(rows: Rows) -> Marks:
    return {}


def _judged(rows: Rows, real: RealTables, targets: list[Target]) -> Marks:
    """Train the panel on `rows`. A column without a single number leaves no marks."""
    known, train, test = _known_marks(rows), _sample(rows, real), _sample(real.require_test(), real)
    lessons = [Lesson(target, train, test) for target in targets if target.name not in known]
    taught = [lesson for lesson in lessons if len(lesson.labels) and lesson.needs_model]
    marks = resolve_name(PANELS[real.panel])(real, train, test, taught) if taught else []
    by_lesson = dict(zip(taught, marks, strict=True))
    for lesson in lessons:
        constant = {CONSTANT: lesson.constant_score()} if len(lesson.labels) else {}
        known[lesson.target.name] = by_lesson.get(lesson, {}) | constant
    return {target.name: known[target.name] for target in targets}
