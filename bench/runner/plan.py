"""From a study to pipelines of tasks, and to the manifest that says what each one is for."""

import platform
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from bench.datasets.identity import content_id, dataset_id
from bench.datasets.protocols import protocol_named
from bench.datasets.sources import Source, resolve_datasets
from bench.errors import BenchError, unknown_name
from bench.machine import choose_device, describe_hardware
from bench.metrics.contract import Metric
from bench.metrics.panels import panel_unavailable
from bench.metrics.privacy.verdict import AUDIT
from bench.metrics.registry import all_metrics, resolve_metrics
from bench.reading.table import Table
from bench.registry.fingerprint import require_own_neighbours
from bench.registry.imports import content_digest
from bench.registry.lookup import Choice, catalog_card, choose, resolve_generators, under_names
from bench.registry.origins import Importable, contained
from bench.results.store.folder import RunFolder
from bench.results.store.records import (
    COSTS,
    REFERENCES,
    DatasetEntry,
    Experiment,
    GeneratorEntry,
    Limits,
    Machine,
    Manifest,
    MetricEntry,
    RunSettings,
)
from bench.runner.comparing import open_runs, stored_repeats
from bench.runner.exchange import with_returned_files
from bench.runner.own_metrics import identified, is_own
from bench.runner.study import REPEATS, Study
from bench.runner.tasks import TUNER_VERSION, Model, Pipeline, SplitRef, Step, Tuning
from bench.storage import digest


@dataclass(frozen=True)
class Entrant:
    """A row of the leaderboard: a reference, a generator, or one that cannot run here."""

    label: str
    entry: GeneratorEntry
    model: Model | None = None


class Planner:
    """Making one checks every name in the study, and loads no table."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.protocol_name = study.protocol_for(study.datasets)
        self.sources = resolve_datasets(study.datasets or (), **study.hints)
        self.folder = RunFolder(Path(study.out or self._default_folder()).expanduser().absolute())
        self.has_records = self.folder.manifest_path.exists()
        self.protocol = protocol_named(self.protocol_name)
        self.stored = open_runs(study.compare, self.folder) if study.compare else []
        self.repeats = (study.repeats or self._default_repeats()) * (study.folds or 1)
        self.metrics = list(map(identified, resolve_metrics(study.metrics)))
        if study.metrics is None:
            self.metrics += [all_metrics()[name] for name in self.protocol.metrics]
        if study.tune and not self.protocol.has_validation:
            raise BenchError(
                f"The {self.protocol_name} protocol has no validation rows to tune on. "
                "Use --tune off."
            )
        self._check_objective()
        self.panel_fix = panel_unavailable(study.panel)
        if self.panel_fix and not study.dry_run:
            raise BenchError(
                f"The {study.panel} panel is unavailable: {self.panel_fix}, or use --panel fast."
            )
        self.entrants = list(self._references())
        for choice in resolve_generators([*self._named(), *self._swept()]):
            with contained():
                self.entrants.append(self._entrant(choice))

    def _default_folder(self) -> Path:
        datasets = self.study.datasets
        first = datasets[0] if isinstance(datasets, list) else None
        name = Path(first).stem if isinstance(first, str) else self.sources[0].name
        return Path("runs") / re.sub(r"[^\w-]+", "_", f"{name}-{self.study.preset}")

    def _default_repeats(self) -> int:
        """One pass over the folds. Repeats that the stored runs lack would not be ranked."""
        if self.study.folds:
            return 1
        study, tables = self.study, [source.name for source in self.sources]
        stored = stored_repeats(self.stored, tables, self.protocol_name, study.seed)
        return min(REPEATS[study.preset], stored or REPEATS[study.preset])

    def _check_objective(self) -> None:
        known = ["auto", "loss", *(name for name in all_metrics() if name not in COSTS)]
        if self.study.objective not in known:
            raise unknown_name("objective", self.study.objective, known)

    def _named(self) -> list[Choice]:
        if isinstance(self.study.generators, Mapping):
            return under_names(self.study.generators)
        choices = []
        for spec in self.study.generators or ():
            with contained():
                choices += resolve_generators([spec])
        return choices

    def _swept(self) -> list[Choice]:
        choices = []
        for sweep in self.study.sweep:
            with contained():
                swept = choose(sweep.generator)
                choices += [swept.with_options({sweep.option: value}) for value in sweep.values]
        return choices

    def _references(self) -> Iterator[Entrant]:
        for name in REFERENCES:
            if name != "real-holdout" or self.protocol.has_holdout:
                yield Entrant(name, GeneratorEntry(name=name, id=name, **vars(catalog_card(name))))

    def _entrant(self, choice: Choice) -> Entrant:
        study = self.study
        has_gpu = study.gpus > 0 if study.executor == "slurm" else None
        device = choose_device(study.device, has_gpu) if choice.may_use_gpu else "cpu"
        entry = GeneratorEntry(
            name=choice.name, id=choice.name, variant=dict(choice.options), **vars(choice.card)
        )
        # With no records to match, a dry run needs no ids, and so need not import the models.
        is_sketch = study.dry_run and choice.is_as_listed and not self.has_records
        if is_sketch:
            fix = choice.listed_fix(study.preset)
        elif study.dry_run:
            fix = choice.unavailable(study.preset)
        else:
            fix = choice.prepare(study.preset)
        if fix:
            if not choice.in_group:
                raise BenchError(f"{choice.label} is unavailable: {fix}")
            entry.unavailable = fix
            return Entrant(choice.label, entry)
        model = Model(choice, study.preset, device, study.threads or 1, [])
        if not is_sketch:
            model = _identified(model, entry)
            entry.searches = choice.load().searches(choice.resolved(study.preset))
        if study.tune and choice.is_tunable:
            self._check_loss(choice)
            how = (vars(study.tune), study.objective, study.tune_mode, sorted(choice.options))
            search = (TUNER_VERSION, _spaces(model), model.starts, self._judges())
            entry.tuned, entry.id = True, digest(entry.id, *how, *search)
        if study.debug:
            entry.debug, entry.id = True, digest(entry.id, "debug")
        label = f"{choice.label}+tuned" if entry.tuned else choice.label
        return Entrant(label, entry, model)

    @property
    def _objective(self) -> str:
        """`auto` is left to each generator only where the paper's objective is wanted."""
        is_ours = self.study.objective == "auto" and self.study.preset != "paper"
        return "net_utility" if is_ours else self.study.objective

    def _judges(self) -> list[str]:
        """The keys of the metrics by which a tuner chooses."""
        objective = self._objective.replace("auto", "global_utility")
        return [all_metrics()[name].key("fast") for name in (*AUDIT, objective) if name != "loss"]

    def _check_loss(self, choice: Choice) -> None:
        if self.study.objective == "loss" and not choice.load().has_validation_loss():
            raise BenchError(f"{choice.label} has no validation loss. Use --objective auto.")

    @property
    def uses_gpu(self) -> bool:
        return any(entrant.model and entrant.model.device == "cuda" for entrant in self.entrants)

    def machine(self) -> Machine:
        """Where this command fits. A cluster's nodes may differ from task to task."""
        gpu = ", with a GPU" * self.uses_gpu
        if self.study.executor == "slurm":
            return Machine(description=f"a Slurm cluster{gpu}")
        hardware = describe_hardware()
        return Machine(description=hardware + gpu, id=digest(platform.node(), hardware))

    def manifest(self) -> Manifest:
        """The manifest, still without tables and experiments."""
        study = self.study
        shown = ["preset", "seed", "panel", "time_limit", "memory_limit"]
        if any(entrant.entry.tuned for entrant in self.entrants):
            shown += ["tune", "objective", "tune_mode"]
        settings = {name: getattr(study, name) for name in shown}
        settings |= {"protocol": self.protocol_name, "repeats": self.repeats}
        return Manifest(
            settings=RunSettings(**settings, device="cuda" if self.uses_gpu else "cpu"),
            datasets={},
            generators={entrant.label: entrant.entry for entrant in self.entrants},
            metrics={metric.name: self.metric_entry(metric) for metric in self.metrics},
            experiments=[],
        )

    def metric_entry(self, metric: Metric) -> MetricEntry:
        return MetricEntry(key=metric.key(self.study.panel), **vars(metric))

    def add_unavailable(self, name: str, reason: str, manifest: Manifest) -> None:
        manifest.datasets[name] = DatasetEntry(unavailable=reason)
        for entrant in self.entrants:
            self._add_without_tasks(name, entrant, reason, manifest)

    def _add_without_tasks(
        self, dataset: str, entrant: Entrant, reason: str, manifest: Manifest
    ) -> None:
        asked = partial(Experiment, dataset=dataset, generator=entrant.label, unavailable=reason)
        for repeat in range(self.repeats):
            manifest.experiments.append(asked(repeat=repeat, metrics=list(manifest.metrics)))

    def load(self, source: Source) -> Table:
        """A folder that has split a catalog table in its file's order goes on doing so."""
        table = source.load()
        if table.split_by_content and self.folder.path.is_dir():
            in_file_order = replace(table, split_by_content=False)
            if self.folder.has_dataset(self.dataset_id(in_file_order)):
                return in_file_order
        return table

    def dataset_id(self, table: Table) -> str:
        return dataset_id(table, self.protocol_name, self.study.seed)

    def add_table(
        self, table: Table, workspace: Path, manifest: Manifest, name: str = ""
    ) -> list[Pipeline]:
        """Add a table and its experiments to `manifest`, and return their pipelines."""
        study, names = self.study, list(manifest.metrics)
        name, dataset_id = name or table.name, self.dataset_id(table)
        manifest.datasets[name] = _dataset_entry(table, dataset_id)
        manifest.datasets[name].content = content_id(table, self.protocol_name, study.seed)
        path = workspace / f"{dataset_id}.parquet"
        splits = [
            SplitRef(dataset_id, path, self.protocol_name, study.seed, repeat)
            for repeat in range(self.repeats)
        ]
        keys = {metric: manifest.metrics[metric].key for metric in names if metric not in COSTS}
        limits = Limits(seconds=study.time_limit, memory=study.memory_limit)
        blank = Pipeline(name, "", None, None, (), keys, study.panel, limits, table.frame.size)
        blank = replace(blank, own_metrics={own.name: own for own in filter(is_own, self.metrics)})
        pipelines = []
        for entrant in self.entrants:
            if fix := entrant.entry.unavailable:
                self._add_without_tasks(name, entrant, fix, manifest)
                continue
            is_shared = entrant.entry.tuned and study.tune_mode == "paper"
            for group in [splits] if is_shared else [[split] for split in splits]:
                pipelines.append(self._pipeline(blank, entrant, table, group))
                manifest.experiments += _experiments(pipelines[-1], names)
        return pipelines

    def _pipeline(
        self, blank: Pipeline, entrant: Entrant, table: Table, splits: list[SplitRef]
    ) -> Pipeline:
        source, tuning = entrant.entry.id, None
        model = entrant.model and with_returned_files(entrant.model, table, splits[0])
        if model and model.returned:
            source = digest(source, model.returned)
        if entrant.entry.tuned:
            source = digest("tune", source, [split.id for split in splits])
            tuning = Tuning(source, self.study.tune, self._objective)
        steps = []
        for split in splits:
            table_id = digest("generate", source, split.id)
            generate_id = table_id if entrant.model else None
            steps.append(Step(split, generate_id, digest("score", table_id)))
        return replace(
            blank, generator=entrant.label, model=model, tuning=tuning, steps=tuple(steps)
        )


def _identified(model: Model, entry: GeneratorEntry) -> Model:
    """`model` with all that its class says. `entry` gets its id, and what tells a later change."""
    choice, preset = model.choice, model.preset
    options, code = {**choice.resolved(preset), **choice.options}, choice.code_version(preset)
    parts = choice.parts(preset)
    entry.id = digest(choice.name, code, options, preset, model.device, model.threads)
    entry.code = digest(choice.own_version())
    entry.parts = {part.name: part.load().version for part in parts if part.is_built_in}
    if isinstance(choice.origin, Importable) and choice.origin.source is not None:
        require_own_neighbours(Path(choice.file), choice.origin.source)
        entry.file, entry.file_digest = choice.file, content_digest(choice.origin.source)
    return replace(
        model,
        code_version=code,
        version=choice.load().version,
        options=options,
        search_space=choice.search_space(preset),
        starts=choice.starts(preset),
        runs_plugin=not all(each.is_built_in for each in (choice, *parts)),
    )


def _spaces(model: Model) -> dict[str, str]:
    return {name: repr(option.space(model.preset)) for name, option in model.search_space.items()}


def _dataset_entry(table: Table, dataset_id: str) -> DatasetEntry:
    rows, columns = table.frame.shape
    entry = DatasetEntry(id=dataset_id, rows=rows, columns=columns, **vars(table))
    if table.target is not None:
        is_class = table.frame[table.target].dtype == "category"
        entry.task = "classification" if is_class else "regression"
    return entry


def _experiments(pipeline: Pipeline, metrics: list[str]) -> Iterator[Experiment]:
    for step in pipeline.steps:
        yield Experiment(
            dataset=pipeline.dataset,
            generator=pipeline.generator,
            repeat=step.split.repeat,
            metrics=metrics,
            generate=step.generate_id,
            score=step.score_id,
            tune=pipeline.tuning.id if pipeline.tuning else None,
        )


def in_running_order(pipelines: list[Pipeline]) -> list[Pipeline]:
    """Repeat by repeat and small tables first, with all generators on a table together, so that
    a partial run already ranks every generator on the same tables."""
    return sorted(pipelines, key=lambda work: (work.steps[0].split.repeat, work.size, work.dataset))
