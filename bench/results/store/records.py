"""What a run folder holds. Changing a stored name here changes the folder's format."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from bench.errors import DamagedFile
from bench.storage import read_sealed, write_sealed

FORMAT_VERSION = 1
REFERENCES = ("real-train", "real-holdout", "independent")
FAILURES = ("failed", "timeout", "memory", "invalid")
COSTS = ("fit_seconds", "sample_seconds", "peak_memory_mb")
UNKNOWN_HARDWARE = "hardware not recorded"
SCORE_COLUMNS = ["dataset", "generator", "repeat", "metric", "value", "status", "reason"]

Status = Literal["ok", "failed", "timeout", "memory", "invalid", "unavailable", "undefined"]
Options = dict[str, bool | int | float | str | None]
Notes = dict[str, Any]
"""JSON of a generator's or a metric's own choosing."""


class Stored(BaseModel):
    model_config = ConfigDict(
        validate_by_name=True, serialize_by_alias=True, ser_json_inf_nan="constants"
    )

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(read_sealed(path))
        except ValidationError as error:
            fault = error.errors(include_input=False)[0]
            field = ".".join(map(str, fault["loc"])) or "its content"
            raise DamagedFile(f"{path} is damaged ({field}: {fault['msg']}).") from None
        except ValueError as error:
            raise DamagedFile(f"{path} is damaged ({error}).") from None

    def write(self, path: Path) -> None:
        write_sealed(path, self.model_dump_json())


class Budget(Stored):
    """How long a tuner may search: a time, or a number of trials."""

    seconds: float | None = None
    trials: int | None = None

    def __bool__(self) -> bool:
        return bool(self.seconds or self.trials)


class Limits(Stored):
    seconds: float
    memory: int | None = None
    """Bytes on top of what the idle worker holds; None for most of the machine's."""


class Request(Stored, extra="allow"):
    """What a task was given. Each kind of task adds its options, seeds or budget."""

    dataset: str
    generator: str
    repeat: int
    dataset_id: str
    protocol: str
    seed: int
    limits: Limits


class StoredScore(Stored):
    value: float | None = None
    status: Status = "ok"
    reason: str = ""
    detail: Notes = Field(default_factory=dict)


class Profile(Stored):
    """A table's aggregates, counted in the bins of the real table's profile."""

    shares: list[list[float]]
    """For each column: its bins, or its levels and then all others pooled; last the gaps."""
    associations: list[float]
    """For each pair of columns, row by row above the diagonal: Spearman's correlation for two
    numerical columns, else Cramér's V."""


class Histogram(Stored):
    name: str
    edges: list[float]
    step: float


class Levels(Stored):
    name: str
    levels: list[str]


class RealProfile(Profile):
    columns: list[Histogram | Levels]
    total_columns: int


class TaskRecord(Stored):
    """One finished task, whatever its outcome."""

    id: str
    status: Status
    reason: str = ""
    phase: str = ""
    """The last phase entered: load, tune, fit, sample or score."""
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    request: Request
    versions: dict[str, str] = Field(default_factory=dict)
    imported: dict[str, str] = Field(default_factory=dict)
    """A digest of each file of the user's own that a plugin imported, by its path from the folder
    of the plugin's file."""
    log: str = ""


class Record(TaskRecord):
    kind: Literal["generate", "score"]
    notes: Notes = Field(default_factory=dict)
    usage: dict[str, float] = Field(default_factory=dict)
    """Of a generate task: the CPU seconds of its fit and its sample, and its peak GPU memory."""
    scores: dict[str, StoredScore] = Field(default_factory=dict)
    """By metric key. A generate task holds the costs."""
    profile: Profile | None = None
    """In the first repeat's score task."""
    table_digest: str = ""
    """Of the file that a generate task wrote."""
    trial: int | None = None
    """The tuner's trial whose fit this is. Its time is then part of the search's."""


class Trial(Stored):
    number: int
    options: Options
    state: Status | Literal["pruned"] = "ok"
    reason: str = ""
    objective: str = ""
    value: float | None = None
    """Lower is better. It is the estimate from `values`, allowing for how hard each fold is."""
    values: list[float] = Field(default_factory=list)
    """By fold. The first is the run's own split."""
    noise_guess: float | None = None
    """The usual standard deviation of one of `values`, where the objective has a known one."""
    losses: dict[int, float] = Field(default_factory=dict)
    """By checkpoint, what the fit reported on its way."""
    dcr_share: float | None = None
    leak: float | None = None
    verdict: Literal["low", "moderate", "high", "unknown"] | None = None
    """Of the audit, against the validation rows."""
    memorises: bool = False
    stopped_at_deadline: bool = False
    cut_by_limits: bool = False
    seconds: float = 0.0
    fold_seconds: float = 0.0
    """What its last fold took, or would have taken."""


class Search(Stored):
    """What a tuner tried, and what it chose."""

    objective: str
    chosen: Options
    used_defaults: bool
    gain: float | None = None
    """Of the best other trial over the defaults, where both have the best verdict."""
    gain_by_chance: float | None = None
    """What `gain` had to exceed."""
    cut_by_limits: bool = False
    trials: list[Trial]


class TuneRecord(TaskRecord):
    kind: Literal["tune"] = "tune"
    search: Search = Field(validation_alias="notes", serialization_alias="notes")


class Checkpoint(Stored):
    """A tuner that is still searching."""

    seconds: float
    trials: list[Trial]


class Experiment(Stored):
    """One generator on one split, and the ids of its tasks."""

    dataset: str
    generator: str
    repeat: int
    metrics: list[str]
    generate: str | None = None
    score: str | None = None
    tune: str | None = None
    unavailable: str = ""
    """Why it cannot run here; it then has no tasks."""
    older_keys: dict[str, list[str]] = Field(default_factory=dict)
    """By name, the keys that a metric has had before, newest first. Until the table is scored
    again, the newest score under those stands in."""

    @property
    def place(self) -> tuple[str, str, int]:
        return self.dataset, self.generator, self.repeat


class Machine(Stored):
    description: str = UNKNOWN_HARDWARE
    id: str = ""
    """A digest of its name and description. Empty where its costs compare with no other run's."""


def is_one_machine(first: list[Machine], second: list[Machine]) -> bool:
    return first == second and len(first) == 1 and bool(first[0].id)


class RunSettings(Stored):
    preset: str = ""
    protocol: str
    seed: int = 0
    panel: str = ""
    repeats: int = 1
    time_limit: float | None = None
    memory_limit: int | None = None
    device: str = "cpu"
    tune: Budget | None = None
    objective: str | None = None
    tune_mode: str | None = None
    published: bool = Field(default=False, exclude=True)
    """Whether the scores are a paper's, and not measured."""
    hardware: list[Machine] = Field(default_factory=list)
    """Every machine that has fitted a generator for the folder."""

    @property
    def machines(self) -> str:
        described = dict.fromkeys(machine.description for machine in self.hardware)
        return " and ".join(described) or UNKNOWN_HARDWARE


class DatasetEntry(Stored):
    """A table that cannot be had has only `unavailable`."""

    id: str = ""
    content: str = ""
    """Like `id`, but the same for every copy of a catalog table, whatever names it uses. Empty
    where the splits rest on the file's order."""
    source: str = ""
    """A digest of where it came from, which tells an edited table from another of that name."""
    rows: int | None = None
    columns: int | None = None
    target: str | None = None
    task: Literal["classification", "regression"] | None = None
    left_out: dict[str, str] = Field(default_factory=dict)
    published_name: str | None = None
    """None unless the TabFORGE paper's values compare."""
    unavailable: str = ""

    @property
    def splits(self) -> str:
        """Equal for two runs only if each repeat has the same rows in the same parts."""
        return self.content or self.id


class StoredFrom(Stored):
    """The other run that measured a generator's scores."""

    run: str
    preset: str
    hardware: str
    libraries: dict[str, list[str]]


class LeftOut(Stored):
    """Scores that a comparison with stored runs does not rank."""

    what: str
    names: list[str]
    why: str


class GeneratorEntry(Stored):
    """A generator as the run used it, with what its card said then."""

    name: str
    id: str = ""
    variant: Options = Field(default_factory=dict)
    """The options in its label."""
    tuned: bool = False
    searches: bool = False
    """Whether each fit chose among settings by itself, which its time includes."""
    code: str = ""
    """A digest of its code alone, whatever the options."""
    file: str = ""
    """Where a plugin named as `file.py:Class` was."""
    file_digest: str = ""
    parts: dict[str, int | str] = Field(default_factory=dict)
    """By name, the versions of the built-in generators that it runs, such as a backbone."""
    outdated: bool = False
    """Whether its code has changed since its scores were made."""
    debug: bool = False
    """Whether it ran with --debug, without isolation."""
    unavailable: str = ""
    summary: str = ""
    family: str = ""
    provenance: str = ""
    licence: str = ""
    reads_training_rows: bool | None = None
    paper: str = ""
    checked_against: str = "not checked"
    departure: str = ""
    stored: StoredFrom | None = None


class MetricEntry(Stored):
    key: str
    direction: Literal["higher", "lower", "half"]
    ideal: float | None = None
    family: str = ""
    meaning: str = ""


class Format(Stored):
    format_version: int


class Outline(Format):
    """What tells a manifest of any format from another program's run.json."""

    generators: dict[str, Any]


class Manifest(Format):
    """What has been asked of a folder."""

    format_version: int = FORMAT_VERSION
    settings: RunSettings
    datasets: dict[str, DatasetEntry]
    generators: dict[str, GeneratorEntry]
    """By label."""
    metrics: dict[str, MetricEntry]
    experiments: list[Experiment] = Field(validation_alias="cells", serialization_alias="cells")
    left_out: list[LeftOut] = Field(default_factory=list, exclude=True)
