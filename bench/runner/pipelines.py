"""Carry out a pipeline's tasks on a worker, and write a record for each."""

import shutil
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Literal, Protocol

from bench.registry.imports import relative_to_plugin
from bench.results.store.folder import RunFolder
from bench.results.store.records import Record, Request, StoredScore, TaskRecord, TuneRecord
from bench.runner import work
from bench.runner.redaction import as_reason, reason_of, redacted
from bench.runner.supervisor import Caller, Outcome
from bench.runner.tasks import Model, Pipeline, SplitRef, Step, for_scoring
from bench.storage import machine_faults, private_cache, require_room

if TYPE_CHECKING:
    from bench.runner.tuner import Generated

_SYSTEM_ERRORS = ("OSError in", "PermissionError in", "FileNotFoundError in", "MachineFault in")
"""How the reason starts where a metric failed on its cache or temporary files."""
_NOT_ISOLATED = "from --debug, without isolation"


class Workers(Protocol):
    is_isolated: bool
    temporary: Path

    def scorer(self, pipeline: Pipeline) -> Caller: ...

    def generator(self, model: Model) -> Caller: ...


@dataclass(frozen=True)
class PipelineRunner:
    folder: RunFolder
    workshop: Workers
    scoring_threads: int
    retry_failed: bool

    def run(self, pipeline: Pipeline) -> list[TaskRecord]:
        """Do the tasks that are left, and return their records."""
        left = pipeline.tasks_left(self.folder, self.retry_failed)
        records: list[TaskRecord] = []
        tuning: TuneRecord | None = None
        for step in pipeline.steps:
            if pipeline.model and step.generate_id and step.generate_id in left:
                earlier = self.folder.read_record(step.generate_id)
                if earlier and pipeline.model.has_changed_since(earlier):
                    shutil.rmtree(pipeline.model.cache_for(step.split))
                # First, so that no interruption can pair old scores with a new table.
                self.folder.forget(step.score_id)
                self.folder.forget(step.generate_id)
        with ExitStack() as stack:
            fits: dict[SplitRef, Generated] = {}
            if pipeline.model and pipeline.tuning:
                if pipeline.tuning.id in left:
                    with machine_faults(self.workshop.temporary):
                        scratch = TemporaryDirectory(dir=self.workshop.temporary)
                    record, fits = self._tune(
                        pipeline, pipeline.model, Path(stack.enter_context(scratch))
                    )
                    records.append(record)
                tuning = self.folder.read_tuning(pipeline.tuning.id)
            for step in pipeline.steps:
                if pipeline.model and step.generate_id in left:
                    fit = fits.get(step.split)
                    records.append(self._generate(pipeline, pipeline.model, step, tuning, fit))
                    if records[-1].status != "ok":
                        continue
                if step.score_id in left and pipeline.metrics:
                    records.append(self._score(pipeline, step))
        return records

    def _tune(
        self, pipeline: Pipeline, model: Model, scratch: Path
    ) -> tuple[TaskRecord, dict[SplitRef, "Generated"]]:
        from bench.runner.tuner import Tuner

        scorer, worker = self.workshop.scorer(pipeline), self.workshop.generator(model)
        record, fits = Tuner(pipeline, worker, scorer, self.folder, scratch).run()
        record.imported = relative_to_plugin(worker.take_imported(), model.choice.file)
        self._write(record, has_failure=any(trial.reason for trial in record.search.trials))
        self.folder.checkpoint_path(record.id).unlink(missing_ok=True)
        return record, fits

    def _write(self, record: TaskRecord, has_failure: bool) -> None:
        if has_failure:
            # Libraries report a full disk in many ways, and some only by crashing.
            for place in (self.folder.path / "tables", private_cache(), self.workshop.temporary):
                require_room(place)
        if isinstance(record, Record) and not self.workshop.is_isolated:
            record.notes["will_retry"] = True
            for score in record.scores.values():
                score.reason = score.reason or _NOT_ISOLATED
        self.folder.write_record(record)

    def _generate(
        self,
        pipeline: Pipeline,
        model: Model,
        step: Step,
        tuning: TuneRecord | None,
        fit: "Generated | None",
    ) -> Record:
        """`fit` is the tuner's own with the chosen options, which then need no other."""
        assert step.generate_id
        tuned = tuning.search.chosen if tuning else {}
        path = self.folder.table_path(step.generate_id)
        arguments = (model, tuned, step.split, pipeline.limits.seconds, path)
        worker = self.workshop.generator(model)
        if fit and fit.outcome.status == "ok" and not fit.copy_table(path):
            fit = None
        outcome = fit.outcome if fit else worker.call(work.generate, arguments, pipeline.limits)
        request = pipeline.request(
            step.split,
            preset=model.preset,
            options={**model.options, **tuned},
            generator_version=model.version,
            fit_seed=step.split.seed_for("fit"),
            sample_seed=step.split.seed_for("sample"),
            device=model.device,
            threads=model.threads,
        )
        record = _record(step.generate_id, "generate", outcome, step.split, request)
        record.imported = relative_to_plugin(worker.take_imported(), model.choice.file)
        if fit and tuning:
            record.imported, record.trial = tuning.imported, fit.trial
        if outcome.status == "ok":
            record.notes, record.table_digest = outcome.result.notes, outcome.result.table_digest
            record.usage = outcome.result.usage
            record.scores = _costs(outcome, model, self.workshop.is_isolated)
        else:
            path.unlink(missing_ok=True)
        self._write(record, has_failure=outcome.status == "failed")
        return record

    def _score(self, pipeline: Pipeline, step: Step) -> Record:
        earlier, split = self.folder.read_record(step.score_id), step.split
        names, scores = pipeline.metrics_left(earlier, self.retry_failed), {}

        def keep(named: tuple[str, StoredScore]) -> None:
            name, score = named
            is_ours = score.reason.startswith(_SYSTEM_ERRORS) and name not in pipeline.own_metrics
            if (score.status == "failed" or name in pipeline.own_metrics) and not is_ours:
                score.reason = as_reason(score.reason, split)
            scores[pipeline.metrics[name]] = score

        source = (
            self.folder.table_path(step.generate_id) if step.generate_id else pipeline.generator
        )
        needs_profile = step.generate_id and split.repeat == 0
        profile = self.folder.read_profile(split.dataset_id) if needs_profile else None
        metrics = [pipeline.own_metrics.get(name, name) for name in names]
        arguments = (source, split, metrics, pipeline.panel, self.scoring_threads, profile)
        outcome = self.workshop.scorer(pipeline).call(
            work.score, arguments, for_scoring(pipeline.limits), {"score": keep}
        )
        request = pipeline.request(split, panel=pipeline.panel, score_seed=split.seed_for("score"))
        record = _record(step.score_id, "score", outcome, split, request)
        record.profile = outcome.result.profile if outcome.result else None
        lost = {
            pipeline.metrics[name]: StoredScore(status=record.status, reason=record.reason)
            for name in names
        }
        record.scores = {**(earlier.scores if earlier else {}), **lost, **scores}
        failed = [key for key, score in record.scores.items() if score.status == "failed"]
        is_the_machine = any(record.scores[key].reason.startswith(_SYSTEM_ERRORS) for key in failed)
        is_still_owed = earlier and earlier.notes.get("will_retry") and set(failed) - set(lost)
        if is_the_machine or is_still_owed:
            record.notes["will_retry"] = True
        self._write(record, has_failure=bool(failed))
        return record


def _costs(outcome: Outcome, model: Model, is_isolated: bool) -> dict[str, StoredScore]:
    costs, unknown = {**outcome.result.costs, "peak_memory_mb": outcome.peak_bytes / 2**20}, {}
    if model.choice.is_function:
        costs["fit_seconds"] += costs["sample_seconds"]
        unknown["sample_seconds"] = "a function fits and samples in one call"
    if not is_isolated:
        unknown["peak_memory_mb"] = _NOT_ISOLATED
    if model.returned:
        unknown = dict.fromkeys(costs, "it was made elsewhere")
    return {
        name: StoredScore(status="undefined", reason=unknown[name])
        if name in unknown
        else StoredScore(value=value)
        for name, value in costs.items()
    }


def _record(
    task_id: str,
    kind: Literal["generate", "score"],
    outcome: Outcome,
    split: SplitRef,
    request: Request,
) -> Record:
    assert outcome.status != "pruned"
    return Record(
        id=task_id,
        kind=kind,
        status=outcome.status,
        reason=reason_of(outcome, split),
        phase=outcome.phase,
        seconds=round(outcome.seconds, 4),
        cpu_seconds=round(outcome.cpu_seconds, 2),
        request=request,
        versions=outcome.result.versions if outcome.result else {},
        notes={"will_retry": True} if outcome.will_retry else {},
        log=redacted(outcome.log, split),
    )
