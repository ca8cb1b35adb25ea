"""Search a generator's options, on training and validation rows alone.

A trial's first fit is on the run's own split, with its seeds, so the winner's table is the one that
is scored. Promising trials are then fitted on further folds of the same rows.
"""

import math
import time
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from statistics import fmean

from bench.metrics.privacy.verdict import verdict_of
from bench.metrics.registry import all_metrics
from bench.results.store.folder import RunFolder
from bench.results.store.records import Checkpoint, Options, Search, Trial, TuneRecord
from bench.runner.judging import Judged, judge
from bench.runner.proposals import Proposer
from bench.runner.race import Race, best_trial
from bench.runner.redaction import reason_of
from bench.runner.supervisor import Caller, Handlers, Outcome
from bench.runner.tasks import FOLDS_A_TRIAL, Pipeline, SplitRef, for_scoring
from bench.runner.trials import MAX_DRAWS, Attempt, draw_tables
from bench.runner.watch import Watch
from bench.runner.work import write_table

TRIAL_SHARE = 1 / 3
"""The most of a time budget that one fit may take, so that a hung one cannot end the search."""
CLOSING_SHARE = 1 / 4
"""The end of a budget is kept for further folds of the trials so far."""
FITS_TO_JUDGE = 3
"""A new trial is worth starting while there is time for this many fits of it."""
IDLE_SECONDS = 20.0
"""A fit is hung once it has been idle this long, and for a trial's share of the budget."""
CANDIDATES = 20
"""How many settings are drawn in search of one that fits in the time."""
KEPT_TABLES = 16
HEARTBEAT_SECONDS = 2.0
ATTEMPTS = 3


@dataclass(frozen=True)
class Generated:
    """A trial's first fit on one split, as a generate task would have ended."""

    trial: int
    outcome: Outcome
    path: Path

    def copy_table(self, path: Path) -> bool:
        """False if the table has been lost or damaged."""
        try:
            content = self.path.read_bytes()
        except OSError:
            return False
        return write_table(content, path) == self.outcome.result.table_digest


def _mean_of(metric: str, results: list[Judged]) -> float | None:
    values = [value for result in results if (value := result.scores[metric].value) is not None]
    return fmean(values) if values else None


def _reservation(best: Trial | None) -> str:
    if best is None:
        return "no trial finished, so the defaults were used"
    if best.verdict in ("unknown", "high"):
        return f"no trial passed the privacy audit: the chosen one's verdict is {best.verdict}"
    return ""


def _as_loss(objective: str, value: float) -> float:
    direction = "lower" if objective == "loss" else all_metrics()[objective].direction
    return {"lower": value, "higher": -value, "half": abs(value - 0.5)}[direction]


class Tuner:
    """Trials run on supervised workers, so a hung or crashing one is simply ended."""

    def __init__(
        self, pipeline: Pipeline, worker: Caller, scorer: Caller, folder: RunFolder, scratch: Path
    ) -> None:
        assert pipeline.model and pipeline.tuning
        self._pipeline, self._model, self._tuning = pipeline, pipeline.model, pipeline.tuning
        self._worker, self._scorer, self._scratch = worker, scorer, scratch
        self._checkpoint = folder.checkpoint_path(pipeline.tuning.id)
        self._budget = pipeline.tuning.budget.seconds or math.inf
        self._is_papers = pipeline.model.preset == "paper"
        self._proposer = Proposer(pipeline.model, pipeline.steps[0].split.seed_for("tune"))
        saved = folder.read_checkpoint(pipeline.tuning.id) or Checkpoint(seconds=0, trials=[])
        self._trials, self._saved = saved.trials, time.monotonic()
        self._start = self._saved - saved.seconds
        self._generated: dict[int, dict[SplitRef, Generated]] = {}
        self._drew_nothing_after = 0
        self._rank()

    def run(self) -> tuple[TuneRecord, dict[SplitRef, Generated]]:
        """The record, and the chosen trial's fits, unless an interruption has lost them."""
        while trial := self._next():
            self._fit_next_fold(trial)
            self._rank()
            self._drop_tables()
            self._save()
        return self._record(), self._generated.get(self._winner.number if self._winner else 0, {})

    def _rank(self) -> None:
        self._winner, self._race = best_trial(self._trials), None
        if self._winner and not self._is_papers:
            self._race = race = Race(self._trials, self._model.starts)
            for trial in self._trials:
                trial.value = race.estimate(trial) if trial.state == "ok" else None
            self._winner = race.winner()

    @property
    def _end(self) -> float:
        """A winner whose table is lost must be fitted again, within the budget."""
        winner = self._winner
        owed = winner.fold_seconds if winner and winner.number not in self._generated else 0.0
        return self._start + self._budget - owed

    @property
    def _fold_limit(self) -> float:
        """The seconds that any fold but the defaults' first may take."""
        usual = self._trials[0].fold_seconds if self._trials[0].state == "ok" else 0.0
        return min(max(TRIAL_SHARE * self._budget, 2 * usual), self._end - time.monotonic())

    def _next(self) -> Trial | None:
        """A new trial, or an earlier one that is worth another fold."""
        trials, most = self._trials, self._tuning.budget.trials or math.inf
        if not trials:
            return Trial(number=0, options={})
        left, limit = self._end - time.monotonic(), self._fold_limit
        if left <= 0 or trials[0].state == "unavailable":
            return None
        further = sum(max(0, len(trial.values) - 1) for trial in trials)
        worthy = self._race.worth_a_fold() if self._race and further < FOLDS_A_TRIAL * most else []
        again = next((trial for trial in worthy if trial.fold_seconds < limit), None)
        if len(trials) >= most:
            return again
        seconds = self._proposer.cost_model(trials)
        limit = min(limit, left / FITS_TO_JUDGE) if again else limit
        starts = self._proposer.starts_left(trials)
        options = next((start for start in starts if seconds(start) < limit), None)
        is_due = further >= (1 - CLOSING_SHARE) * FOLDS_A_TRIAL * len(trials)
        is_due &= left >= CLOSING_SHARE * self._budget
        if options is None and (is_due or not again) and self._drew_nothing_after < len(trials):
            drawn = islice(self._proposer.drawn(trials, self._centre()), CANDIDATES)
            options = next((own for own in drawn if seconds(own) < limit), None)
            self._drew_nothing_after = len(trials) * (options is None)
        return again if options is None else Trial(number=len(trials), options=options)

    def _centre(self) -> Options | None:
        """The settings around which new ones are drawn; None for the whole space."""
        return self._race.ranked()[0].options if self._race else None

    def _fit_next_fold(self, trial: Trial) -> None:
        fold, steps, results = len(trial.values), self._pipeline.steps, []
        is_baseline = not self._trials
        end = math.inf if is_baseline else time.monotonic() + self._fold_limit
        before, trial.fold_seconds = trial.seconds, 0.0
        for position, step in enumerate(steps):
            share = (end - time.monotonic()) / (len(steps) - position)
            outcome = self._on_split(trial, position, replace(step.split, fold=fold), share)
            if outcome.status != "ok":
                self._fail(trial, outcome, step.split)
                break
            results.append(outcome.result)
        else:
            self._add_fold(trial, results)
        trial.fold_seconds = round(max(trial.fold_seconds, trial.seconds - before), 3)
        trial.seconds = round(trial.seconds, 3)
        if not fold:
            self._trials.append(trial)

    def _fail(self, trial: Trial, outcome: Outcome, ref: SplitRef) -> None:
        """A later fold's failure leaves the trial's own table sound, unless it shows a cheat."""
        reason = reason_of(outcome, ref)
        trial.reason = f"on fold {len(trial.values) + 1}, {reason}" if trial.values else reason
        if not trial.values or outcome.status == "invalid":
            trial.state = outcome.status

    def _add_fold(self, trial: Trial, results: list[Judged]) -> None:
        objective = results[0].objective
        trial.values.append(fmean(_as_loss(objective, result.value) for result in results))
        if len(trial.values) > 1:
            return
        trial.objective, trial.value = objective, trial.values[0]
        trial.dcr_share, trial.leak = _mean_of("dcr_share", results), _mean_of("leak", results)
        verdict = verdict_of(*(result.scores for result in results))
        trial.verdict, trial.memorises = verdict.level, verdict.memorises == "yes"
        if guess := results[0].noise_guess:
            trial.noise_guess = guess / math.sqrt(len(results))

    def _on_split(self, trial: Trial, position: int, ref: SplitRef, allowed: float) -> Outcome:
        """Fit within `allowed` seconds, and judge. The defaults' first fit is the one that the run
        would make untuned, so only the time limit cuts it."""
        end, is_baseline = time.monotonic() + allowed, not self._trials
        outcome = self._fit(trial, position, ref, end)
        if outcome.status != "ok":
            return outcome
        end = self._end if is_baseline else end
        too_late = Outcome("timeout", "its fit left no time to judge it")
        if time.monotonic() >= end:
            return too_late
        arguments = (outcome.result, ref, self._tuning.objective, self._model.threads)
        limits, handlers = for_scoring(self._pipeline.limits), {"tick": self._heartbeat}
        for _ in range(ATTEMPTS):
            judged = self._scorer.call(judge, arguments, limits, handlers, end)
            trial.seconds += judged.seconds
            if not judged.will_retry:
                break
        trial.cut_by_limits |= judged.status == "memory"
        return too_late if judged.status == "timeout" else judged

    def _fit(self, trial: Trial, position: int, ref: SplitRef, end: float) -> Outcome:
        limits, start, is_baseline = self._pipeline.limits, time.monotonic(), not self._trials
        path = None if ref.fold else self._scratch / f"{trial.number}-{position}.parquet"
        spare = min(end, self._end) - start if math.isfinite(self._budget) else None
        draws = 1 if self._is_papers else MAX_DRAWS
        objective = self._tuning.objective
        attempt = Attempt(
            self._model, trial.options, ref, objective, limits.seconds, path, spare, draws
        )
        patience = max(TRIAL_SHARE * self._budget, IDLE_SECONDS)
        # A kill from outside says nothing about these options, and must not sway the search.
        for _ in range(ATTEMPTS):
            watch = Watch(trial, position, end, None if ref.fold else self._proposer, self._trials)
            handlers: Handlers = {"progress": watch.should_stop, "tick": self._heartbeat}
            outcome = self._worker.call(draw_tables, (attempt,), limits, handlers, end, patience)
            trial.seconds += outcome.seconds
            if not outcome.will_retry:
                break
        if is_baseline:
            # As in any task, the clock starts after loading.
            self._start += max(0.0, time.monotonic() - start - outcome.seconds)
            if outcome.status == "timeout":
                # A hang takes no more of the budget than any other trial's.
                self._budget += max(0.0, outcome.seconds - TRIAL_SHARE * self._budget)
        if watch.projected_seconds:
            trial.fold_seconds = watch.projected_seconds
            return Outcome("timeout", f"it would have taken {watch.projected_seconds:.0f} s")
        was_cut = outcome.result and "stopped_at_deadline" in outcome.result.done.notes
        trial.stopped_at_deadline |= bool(was_cut)
        trial.cut_by_limits |= bool(was_cut) or outcome.status == "memory"
        trial.cut_by_limits |= outcome.status == "timeout" and outcome.seconds >= limits.seconds
        if path:
            self._keep(trial, ref, outcome, path)
        return outcome

    def _keep(self, trial: Trial, ref: SplitRef, outcome: Outcome, path: Path) -> None:
        """Of the failures only a limit's is kept, since to repeat that fit would be long."""
        if drawn := outcome.result:
            outcome = replace(
                outcome,
                result=drawn.done,
                seconds=outcome.seconds - drawn.extra_seconds,
                cpu_seconds=max(0.0, outcome.cpu_seconds - drawn.extra_cpu_seconds),
            )
        if drawn or (trial.cut_by_limits and not trial.number):
            self._generated.setdefault(trial.number, {})[ref] = Generated(
                trial.number, outcome, path
            )

    def _drop_tables(self) -> None:
        best = self._race.ranked()[:KEPT_TABLES] if self._race else []
        kept = {0, *(trial.number for trial in (*best, self._winner) if trial)}
        for number in self._generated.keys() - kept:
            for generated in self._generated.pop(number).values():
                generated.path.unlink(missing_ok=True)

    def _heartbeat(self, _: None) -> None:
        """Time spent in a trial counts even if the run is killed before the trial ends."""
        if time.monotonic() - self._saved > HEARTBEAT_SECONDS:
            self._save()

    def _save(self) -> None:
        self._saved = time.monotonic()
        Checkpoint(seconds=self._saved - self._start, trials=self._trials).write(self._checkpoint)

    def _record(self) -> TuneRecord:
        best, tuning = self._winner, self._tuning
        lead = self._race and self._race.lead()
        return TuneRecord(
            id=tuning.id,
            status="ok",
            reason=_reservation(best),
            phase="tune",
            seconds=round(time.monotonic() - self._start, 2),
            request=self._pipeline.request(
                self._pipeline.steps[0].split, budget=vars(tuning.budget)
            ),
            search=Search(
                objective=best.objective if best else tuning.objective,
                chosen=best.options if best else {},
                used_defaults=best is None,
                gain=lead.gain if lead else None,
                gain_by_chance=lead.by_chance if lead and math.isfinite(lead.by_chance) else None,
                cut_by_limits=any(trial.cut_by_limits for trial in self._trials),
                trials=self._trials,
            ),
        )
