"""A run's settings, for its flags, a study file and `bench.run`."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, ValidationInfo
from pydantic.dataclasses import dataclass

from bench.datasets.settings import SplitSettings
from bench.errors import BenchError
from bench.results.store.records import Budget
from bench.settings import (
    CONFIG,
    DEVICE,
    METRICS,
    PRESET,
    SEED,
    Bytes,
    Device,
    Names,
    Panel,
    Parsed,
    Preset,
    Seconds,
    Switch,
    Text,
    Whole,
    Word,
    one_of,
    seconds,
    setting,
)

if TYPE_CHECKING:
    from bench.metrics.registry import Metrics


class Sweep(BaseModel, extra="forbid"):
    generator: Text
    option: Text
    values: list[Any] = Field(min_length=1)


def _budget(value: Any) -> Budget:
    if str(value).lower() in ("off", "false", "0"):
        return Budget()
    if str(value).isdecimal():
        return Budget(trials=int(value))
    if not str(value)[-1:].isalpha():
        raise ValueError("takes a duration such as 10m, a number of trials, or off")
    return Budget(seconds=seconds(value))


def _by_preset(**defaults: Any) -> BeforeValidator:
    def fill(value: Any, known: ValidationInfo) -> Any:
        return defaults[known.data.get("preset", "standard")] if value is None else value

    return BeforeValidator(fill)


_TuneMode = Literal["repeat", "paper"]
_Executor = Literal["local", "slurm"]
Repeats = Annotated[Whole, Field(ge=1, le=1000)] | None
REPEATS = {"quick": 1, "standard": 3, "paper": 10}
PresetPanel = Annotated[Panel, _by_preset(quick="fast", standard="fast", paper="autogluon")]
Tune = Annotated[Budget, BeforeValidator(_budget), _by_preset(quick=0, standard=0, paper="2h")]


@dataclass(frozen=True, config=CONFIG)
class Study(SplitSettings):
    generators: Names | None = setting(
        None,
        "NAMES",
        "names, groups (all, paper, fast), file.py:Class, name[option=value], files:DIR; in "
        "Python also classes, instances and functions, or a dict of them by name",
    )
    datasets: Names | None = setting(
        None,
        "NAMES",
        "suites, names, openml:ID or paths; in Python also DataFrames, or a dict of them by name",
    )
    _: KW_ONLY
    config: Parsed[str | Path | None, Text | None] = setting(
        None, "FILE", "a TOML study file, which the other settings override"
    )
    preset: Preset = PRESET
    compare: Parsed[str | Path | Sequence[str | Path] | None, Names | None] = setting(
        None, "reference|DIR", "rank among stored scores: the shipped ones, or any run's; or none"
    )
    repeats: Parsed[int | None, Repeats] = setting(
        None, "N", "splits a table (by preset: 1, 3, 10; no more than --compare has)"
    )
    metrics: Parsed["Metrics", Names | None] = METRICS
    panel: Parsed[Panel | None, PresetPanel] = setting(
        None, "NAME", "the utility predictors: fast or autogluon (by preset)"
    )
    seed: Whole = SEED
    tune: Parsed[str | int | None, Tune] = setting(
        None, "BUDGET", "a duration such as 10m, a number of trials, or off (by preset)"
    )
    objective: Word = setting(
        "auto", "NAME", "what to tune on: auto (net_utility; at paper, the loss), loss, or a metric"
    )
    tune_mode: Annotated[_TuneMode, one_of(_TuneMode, "tune_mode")] = setting(
        "repeat", "NAME", "repeat: within each; paper: once for all, which lets test rows leak in"
    )
    time_limit: Parsed[str | float, Seconds] = setting("2h", "TIME", "for one fit and its sample")
    memory_limit: Parsed[str | None, Bytes | None] = setting(
        None, "SIZE", "for one task, such as 8G (80% of the machine)"
    )
    jobs: Whole | None = setting(None, "N", "tasks at once (one a core)", ge=1, le=1024)
    threads: Whole | None = setting(None, "N", "threads a task (a fit: 1)", ge=1, le=1024)
    device: Device = DEVICE
    executor: Annotated[_Executor, one_of(_Executor, "executor")] = setting(
        "local", "NAME", "local or slurm"
    )
    partition: Word | None = setting(None, "NAME", "Slurm: the partition")
    cpu_partition: Word | None = setting(None, "NAME", "Slurm: another for jobs without a GPU")
    gpus: Whole = setting(0, "N", "Slurm: GPUs for a job that uses any", ge=0, le=64)
    job_memory: Parsed[str | None, Bytes | None] = setting(None, "SIZE", "Slurm: memory a job")
    job_time: Parsed[str | float | None, Seconds | None] = setting(
        None, "TIME", "Slurm: time a job"
    )
    array_width: Whole = setting(100, "N", "Slurm: jobs at once in an array", ge=1, le=100_000)
    bundle: Whole | None = setting(None, "N", "Slurm: fits a job (by table size)", ge=1, le=10_000)
    detach: Switch = setting(False, "", "Slurm: submit and exit; run again to re-attach")
    retry_failed: Switch = setting(False, "", "run failed tasks again")
    dry_run: Switch = setting(False, "", "say what would be done, and do nothing")
    debug: Switch = setting(False, "", "run tasks in this process: tracebacks, print, breakpoint()")
    out: Parsed[str | Path | None, Text | None] = setting(
        None, "DIR", "the run folder (runs/DATASETS-PRESET)"
    )
    sweep: Parsed[Sequence[Mapping[str, Any]], list[Sweep]] = setting(
        (), None, "variants to add, each a mapping with the keys generator, option and values"
    )

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        stated = {name: value for name, value in given.items() if value is not None}
        study = super().of(read_config(stated["config"]) | stated if "config" in stated else given)
        if not (study.generators or study.sweep):
            raise BenchError("Name the generators, as in --generators fast.")
        if not study.datasets:
            raise BenchError("Name the datasets, as in --datasets demo.")
        if study.debug and study.executor == "slurm":
            raise BenchError("--debug runs tasks in this process. Leave out --executor slurm.")
        return study


def read_config(path: str | Path) -> dict[str, object]:
    try:
        content = tomllib.loads(Path(path).read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise BenchError(f"Cannot read the study file {path}: {error}") from None
    return {name.replace("-", "_"): value for name, value in content.items()}
