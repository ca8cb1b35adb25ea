"""What the scoring worker does for a tuner: judge a fit's tables on one fold's validation rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

import pandas as pd

from bench.errors import BenchError
from bench.metrics.comparison import Comparison
from bench.metrics.contract import Metric, Score
from bench.metrics.privacy.verdict import AUDIT
from bench.runner import work
from bench.runner.race import MAX_FOLDS
from bench.runner.tasks import SplitRef
from bench.runner.trials import Drawn
from bench.runner.worker import Link
from bench.runner.workspace import load_split
from bench.storage import private_cache, require_room

LEAST_DEPENDENCE = 0.05
"""The least that independent columns are taken to lose. Few rows measure that loss badly."""
NOISE_OF_ONE_ROW = 0.7
"""Over the root of the validation rows, the usual noise of `net_utility` on one fold."""
KEPT_CELLS = 2_000_000
"""The scorer stays warm for as many folds as have this many training cells in all."""


@dataclass(frozen=True)
class Judged:
    objective: str
    value: float
    noise_guess: float | None
    scores: dict[str, Score] = field(default_factory=dict)
    """Of the first table. On a split's own fold, they include the audit."""


def lean_to_training(comparison: Comparison) -> float:
    """2 * `dcr_share` - 1, were there as many unseen rows as training rows. `dcr_share` thins
    the training rows to the few validation rows, and so sees about half of a small leak."""
    from bench.metrics.spaces import Gower, exceeds, from_synthetic, probes

    sides, space = (comparison.train, comparison.unseen), Gower(comparison.real)
    to_seen, to_unseen = (from_synthetic(comparison, rows, space).first for rows in sides)
    share = probes(comparison.synthetic, comparison.real).mean
    wins = share(exceeds(to_unseen, to_seen)), share(exceeds(to_seen, to_unseen))
    seen, unseen = (won / len(rows) for won, rows in zip(wins, sides, strict=True))
    return sum(wins) * (seen - unseen) / (seen + unseen) if any(wins) else 0.0


LEAN = Metric("lean_to_training", lean_to_training, "How far rows favour training rows.", "lower")


class _Fold:
    """Scores against one fold's validation rows."""

    def __init__(self, ref: SplitRef, threads: int, is_isolated: bool) -> None:
        self._ref, self.split = ref, load_split(ref)
        self._scorer = work.new_scorer(ref, "fast", threads, True, is_isolated)
        self._independent: float | None = None

    def scores(
        self, table: pd.DataFrame, names: Sequence[str | Metric], is_first: bool
    ) -> dict[str, Score]:
        scores = dict(self._scorer.score(table, names, refuse_replays=is_first))
        if any(score.status == "failed" for score in scores.values()):
            require_room(private_cache())
        return scores

    def net_utility(self, scores: dict[str, Score]) -> float:
        """Unlike the metric, it has a value where few rows show no dependence or test no leak."""
        if self._independent is None:
            shuffled = work.reference_table("independent", self.split, self._ref)
            self._independent = _value(
                "global_utility", self.scores(shuffled, ["global_utility"], False)
            )
        dependence = max(1 - self._independent, LEAST_DEPENDENCE)
        leak = 0.0 if scores["leak"].status == "undefined" else _value("leak", scores)
        return (
            1
            - (1 - _value("global_utility", scores)) / dependence
            - max(leak, _value(LEAN.name, scores))
        )


_folds: dict[SplitRef, _Fold] = {}


def forget_folds() -> None:
    _folds.clear()


def _fold_of(ref: SplitRef, threads: int, is_isolated: bool) -> _Fold:
    if ref not in _folds:
        cells = sum(fold.split.train.size for fold in _folds.values())
        while _folds and (len(_folds) >= MAX_FOLDS or cells > KEPT_CELLS):
            cells -= _folds.pop(next(iter(_folds))).split.train.size
        _folds[ref] = _Fold(ref, threads, is_isolated)
    return _folds[ref]


def _value(name: str, scores: dict[str, Score]) -> float:
    if (value := scores[name].value) is None:
        raise BenchError(f"{name} has no finite value")
    return value


def judge(link: Link, drawn: Drawn, ref: SplitRef, objective: str, threads: int) -> Judged:
    """On training and validation rows alone, in the worker that runs no generator."""
    fold = _fold_of(ref, threads, link.is_isolated)
    link.ask("phase", "score")
    used = "loss" if drawn.loss is not None else objective.replace("auto", "global_utility")
    needs: dict[str, list[str | Metric]] = {
        "loss": [],
        "net_utility": ["global_utility", "leak", LEAN],
    }
    names = needs.get(used, [used])
    audit = [] if ref.fold else [*AUDIT, "leak", "dcr_share"]
    first, *others = drawn.tables
    scored = [fold.scores(first, [*names, *(name for name in audit if name not in names)], True)]
    scored += [fold.scores(table, names, False) for table in others]
    if used == "net_utility":
        guess = NOISE_OF_ONE_ROW / math.sqrt(len(fold.split.validation))
        return Judged(used, fmean(map(fold.net_utility, scored)), guess, scored[0])
    value = fmean(_value(used, own) for own in scored) if drawn.loss is None else drawn.loss
    if not math.isfinite(value):
        raise BenchError(f"{used} has no finite value")
    return Judged(used, float(value), None, scored[0])
