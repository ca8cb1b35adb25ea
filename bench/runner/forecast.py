"""What `--dry-run` says: the tasks, what is unavailable, and a bound on the time."""

from dataclasses import dataclass

from bench.datasets.sources import CatalogSource
from bench.errors import Unavailable
from bench.runner.local import default_jobs
from bench.runner.plan import Planner
from bench.runner.progress import spell_duration
from bench.runner.study import Study
from bench.runner.tasks import FOLDS_A_TRIAL


@dataclass(frozen=True)
class Forecast:
    shape: str
    tasks: dict[str, int]
    """The number of tune, generate and score tasks."""
    done: int
    unavailable: dict[str, str]
    to_download: list[str]
    max_seconds: float
    """If every tuner and fit ran to its limit, one after another. Scoring comes on top."""
    workers: int

    def __str__(self) -> str:
        kinds = ", ".join(f"{count} {kind}" for kind, count in self.tasks.items() if count)
        bound = spell_duration(self.max_seconds / self.workers)
        lines = [
            self.shape,
            f"{sum(self.tasks.values())} tasks ({kinds}), {self.done} already done",
            f"At most {bound} of tuning and fitting on {self.workers} workers, if every task ran "
            "to its limit; scoring comes on top",
        ]
        if self.to_download:
            lines.append(f"To download: {', '.join(self.to_download)}")
        lines += [f"Unavailable: {name}: {fix}" for name, fix in self.unavailable.items()]
        return "\n".join(lines)


def tuning_seconds(study: Study, splits: int) -> float:
    """The longest that one tuner can take, beside one fit a split."""
    fits = (study.tune.trials or 0) * (1 if study.preset == "paper" else 1 + FOLDS_A_TRIAL)
    return study.tune.seconds or fits * study.time_limit * splits


def forecast(planner: Planner) -> Forecast:
    fixes = {entrant.label: entrant.entry.unavailable for entrant in planner.entrants}
    unavailable = {label: fix for label, fix in fixes.items() if fix}
    study = planner.study
    entrants = [entrant for entrant in planner.entrants if entrant.label not in unavailable]
    if planner.panel_fix:
        unavailable[f"the {study.panel} panel"] = planner.panel_fix
    done = _tasks_done(planner, unavailable)
    tables = sum(source.name not in unavailable for source in planner.sources)
    splits, tuners = tables * planner.repeats, sum(entrant.entry.tuned for entrant in entrants)
    shared = planner.repeats if study.tune_mode == "paper" else 1
    tasks = {
        "tune": tuners * splits // shared,
        "generate": sum(bool(entrant.model) for entrant in entrants) * splits,
        "score": len(entrants) * splits,
    }
    is_slurm = study.executor == "slurm"
    jobs = study.jobs or default_jobs(study.threads, planner.uses_gpu)
    workers = study.array_width if is_slurm else jobs
    return Forecast(
        f"{tables} datasets x {len(entrants)} generators (references included) x "
        f"{planner.repeats} repeats, into {planner.folder.path}",
        tasks,
        done,
        unavailable,
        [source.name for source in planner.sources if not source.is_at_hand],
        tasks["tune"] * tuning_seconds(study, shared) + tasks["generate"] * study.time_limit,
        max(1, min(workers, tasks["generate"] // shared)),
    )


def _tasks_done(planner: Planner, unavailable: dict[str, str]) -> int:
    """Nothing is downloaded. Users' own files are read in any case, to find their faults now."""
    done, manifest, folder = 0, planner.manifest(), planner.folder
    for source in planner.sources:
        if not source.is_at_hand or (isinstance(source, CatalogSource) and not planner.has_records):
            continue
        try:
            pipelines = planner.add_table(planner.load(source), folder.path, manifest)
        except Unavailable as error:
            unavailable[source.name] = str(error)
            continue
        for pipeline in pipelines:
            done += len(pipeline.task_ids) - len(
                pipeline.tasks_left(folder, planner.study.retry_failed)
            )
    return done
