"""The units of work, and what identifies each."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bench.metrics.contract import Metric
from bench.registry.imports import current_digests
from bench.registry.lookup import Choice
from bench.registry.options import Option, OptionValues
from bench.results.store.folder import RunFolder
from bench.results.store.records import (
    FAILURES,
    Budget,
    Limits,
    Record,
    Request,
    TaskRecord,
    TuneRecord,
)
from bench.storage import derive_seed, digest, private_cache

TUNER_VERSION = 2
FOLDS_A_TRIAL = 2
"""The further fits that a search may make for each trial, on average."""
SCORING_SECONDS = 12 * 3600.0
SCORING_BYTES = 2 * 2**30


def for_scoring(limits: Limits) -> Limits:
    """Limits that are tight for a generator must not cost a finished table its scores."""
    memory = limits.memory and max(limits.memory, SCORING_BYTES)
    return Limits(seconds=max(limits.seconds, SCORING_SECONDS), memory=memory)


@dataclass(frozen=True)
class SplitRef:
    """One split of a table that waits in the run's private workspace."""

    dataset_id: str
    """Covers the table's content and target, the protocol and the seed."""
    table_path: Path
    protocol: str
    seed: int
    repeat: int
    fold: int = 0
    """From 1, the training and validation rows dealt anew for a tuner, and no other rows."""

    @property
    def id(self) -> str:
        return digest(self.dataset_id, self.repeat)

    @property
    def fold_folder(self) -> str:
        """Where this fold's files go within a cache of its split."""
        return f"folds/{self.fold}" if self.fold else ""

    def seed_for(self, purpose: str) -> int:
        # Not from the table's content, through which test rows would sway a fit.
        own = f"{purpose} on fold {self.fold}" if self.fold else purpose
        return derive_seed(self.seed, self.repeat, own)


@dataclass(frozen=True)
class Model:
    """A generator, as this run uses it."""

    choice: Choice
    preset: str
    device: str
    threads: int
    code_version: list[Any]
    version: int | str = ""
    options: OptionValues = field(default_factory=dict)
    """Every option's value. Like the next, it spares the supervisor from importing a plugin."""
    search_space: dict[str, Option] = field(default_factory=dict)
    starts: list[OptionValues] = field(default_factory=list)
    runs_plugin: bool = False
    """Whether it, or a part of it such as a backbone, is code from outside this package."""
    returned: list[str | None] = field(default_factory=list)
    """For `files:DIR`, the digests of one split's files when the run was planned."""

    def cache_for(self, split: SplitRef) -> Path:
        """Built-in generators share one, so that a refinement finds its backbone's weights."""
        own = digest(self.choice.name, self.code_version) if self.runs_plugin else "built-in"
        return private_cache("splits", split.id, "generators", own, split.fold_folder)

    def has_changed_since(self, record: TaskRecord) -> bool:
        return current_digests(record.imported, self.choice.file) != record.imported


@dataclass(frozen=True)
class Tuning:
    id: str
    budget: Budget
    objective: str


@dataclass(frozen=True)
class Step:
    """The tasks of one experiment. A reference has no generate task."""

    split: SplitRef
    generate_id: str | None
    score_id: str


@dataclass(frozen=True)
class Pipeline:
    """Tasks that run in order on one worker: tuning, then generating and scoring each split."""

    dataset: str
    generator: str
    model: Model | None
    """None for a reference, and where only the stored table of an earlier command is scored."""
    tuning: Tuning | None
    steps: tuple[Step, ...]
    metrics: dict[str, str]
    """The key of each metric to be scored, by name."""
    panel: str
    limits: Limits
    size: int
    """Cells in the table, as a guide to the time needed."""
    own_metrics: dict[str, Metric] = field(default_factory=dict)
    """Those that were given as objects, which a worker cannot look up by name."""

    @property
    def id(self) -> str:
        return digest([step.score_id for step in self.steps])

    @property
    def task_ids(self) -> list[str]:
        ids = [self.tuning.id] if self.tuning else []
        ids += [task for step in self.steps for task in (step.generate_id, step.score_id) if task]
        return ids

    def request(self, split: SplitRef, **more: Any) -> Request:
        return Request(
            dataset=self.dataset,
            generator=self.generator,
            repeat=split.repeat,
            dataset_id=split.dataset_id,
            protocol=split.protocol,
            seed=split.seed,
            limits=self.limits,
            **more,
        )

    def tasks_left(self, folder: RunFolder, retry_failed: bool) -> list[str]:
        """The ids of the tasks that have no record that still stands."""
        if self.tuning and not self._search_stands(
            folder.read_tuning(self.tuning.id), retry_failed
        ):
            return self.task_ids
        left = []
        for step in self.steps:
            is_unscored = bool(self.metrics_left(folder.read_record(step.score_id), retry_failed))
            if step.generate_id:
                generated = folder.read_record(step.generate_id)
                if generated and self.model and not self._stands(generated, retry_failed):
                    generated = None
                if generated and generated.status != "ok":
                    continue
                if not generated or not folder.has_table(generated, will_read=is_unscored):
                    left += [step.generate_id, step.score_id] if self.model else []
                    continue
            if is_unscored:
                left.append(step.score_id)
        return left

    def metrics_left(self, scored: Record | None, retry_failed: bool) -> list[str]:
        if scored is None:
            return list(self.metrics)
        redo = FAILURES if retry_failed or not self._stands(scored, retry_failed) else ()
        scores = scored.scores
        return [
            name
            for name, key in self.metrics.items()
            if key not in scores or scores[key].status in redo
        ]

    def _stands(self, record: Record, retry_failed: bool) -> bool:
        """Limits are no part of an id, since they change only the results that they cut short."""
        if self.model and self.model.has_changed_since(record):
            return False
        if record.notes.get("will_retry") or (retry_failed and record.status != "ok"):
            return False
        was_cut = record.notes.get("stopped_at_deadline") or record.status in ("timeout", "memory")
        return not was_cut or record.request.limits == self.limits

    def _search_stands(self, record: TuneRecord | None, retry_failed: bool) -> bool:
        if record is None or (retry_failed and record.search.used_defaults):
            return False
        if self.model and self.model.has_changed_since(record):
            return False
        return not record.search.cut_by_limits or record.request.limits == self.limits
