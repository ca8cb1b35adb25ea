"""What a worker does: generate a table, or score one."""

import json
import sys
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache, lru_cache
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cloudpickle
import pandas as pd
from threadpoolctl import ThreadpoolController

from bench.datasets.splits import Split
from bench.evaluation.digits import with_training_digits
from bench.generators.independent import Independent
from bench.metrics.contract import Metric
from bench.registry.check import warm_up
from bench.registry.contract import Context
from bench.registry.fitting import Fitted, fit
from bench.registry.origins import Importable
from bench.results.store.profile import profile_synthetic
from bench.results.store.records import Notes, Options, Profile, RealProfile, StoredScore
from bench.runner.exchange import contents_of
from bench.runner.memory import release_freed
from bench.runner.own_metrics import guarded
from bench.runner.tasks import Model, SplitRef
from bench.runner.worker import CodeChanged, Link
from bench.runner.workspace import load_split
from bench.storage import file_digest, machine_faults, private_cache, replacing

if TYPE_CHECKING:
    from bench.metrics.scorer import Scorer

FIT_SHARE = 0.8
"""The share of a time limit after which fitting should stop, so that sampling can finish."""
_LIBRARIES = {
    **{name: name for name in ("numpy", "pandas", "scipy", "numba", "torch", "zuko")},
    **{name: name for name in ("xgboost", "nrgboost", "tabpfn")},
    "sklearn": "scikit-learn",
    "autogluon": "autogluon.tabular",
    "bench": "tabgen-bench",
}
_warm: set[str] = set()


@dataclass
class Done:
    """What a finished task adds to its record."""

    versions: dict[str, str]
    costs: dict[str, float] = field(default_factory=dict)
    notes: Notes = field(default_factory=dict)
    usage: dict[str, float] = field(default_factory=dict)
    profile: Profile | None = None
    table_digest: str = ""


@dataclass(frozen=True)
class Made:
    fitted: Fitted
    table: pd.DataFrame
    done: Done


def generate(
    link: Link, model: Model, tuned: Options, ref: SplitRef, seconds: float, path: Path
) -> Done:
    done = stored(make_table(link, model, tuned, ref, seconds), ref, path)
    # An idle worker that holds little is not ended to make room.
    release_freed()
    return done


def make_table(
    link: Link, model: Model, tuned: Options, ref: SplitRef, seconds: float, **more: Any
) -> Made:
    fitted, context, fit_seconds, fit_cpu_seconds = _fit_model(
        link, model, tuned, ref, seconds, **more
    )
    link.ask("phase", "sample")
    cpu_start = time.process_time()
    table, sample_seconds = sampled(fitted, model, ref, "sample")
    usage = {"sample_cpu_seconds": time.process_time() - cpu_start}
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        # A task on a GPU has a new worker, so the peak is its own.
        usage["peak_gpu_mb"] = torch.cuda.max_memory_reserved() / 2**20
    if model.returned and contents_of(Path(model.choice.implied["place"])) != model.returned:
        raise CodeChanged("file")
    reused = context.notes.get("reused_seconds", 0.0)
    usage["fit_cpu_seconds"] = fit_cpu_seconds + reused
    costs = {"fit_seconds": fit_seconds + reused, "sample_seconds": sample_seconds}
    notes = json.loads(json.dumps(context.notes, default=str))
    return Made(fitted, table, Done(_versions(), costs, notes, usage))


def sampled(
    fitted: Fitted, model: Model, ref: SplitRef, purpose: str
) -> tuple[pd.DataFrame, float]:
    """A table of the run's size, and the seconds that the generator took."""
    split, start = load_split(ref), time.perf_counter()
    rows = max(1, round(model.choice.row_factor * len(split.train)))
    table = fitted.sample(rows, ref.seed_for(purpose))
    seconds = time.perf_counter() - start
    if model.runs_plugin:
        table = with_training_digits(table, split.train, split.schema)
    return table, seconds


def stored(made: Made, ref: SplitRef, path: Path) -> Done:
    content = load_split(ref).schema.with_integers(made.table).to_parquet(index=False)
    return replace(made.done, versions=_versions(), table_digest=write_table(content, path))


def write_table(content: bytes, path: Path) -> str:
    """Returns the file's digest."""
    with machine_faults(path), replacing(path) as scratch:
        # It may hold copied rows.
        scratch.touch(mode=0o600)
        scratch.write_bytes(content)
        return file_digest(scratch)


def _fit_model(
    link: Link,
    model: Model,
    tuned: Options,
    ref: SplitRef,
    seconds: float,
    **more: Any,
) -> tuple[Fitted, Context, float, float]:
    """With the fit's wall seconds and its CPU seconds."""
    split, choice = load_split(ref), model.choice.with_options(tuned)
    if isinstance(choice.origin, Importable):
        if model.choice.code_version(model.preset) != model.code_version:
            raise CodeChanged("code")
        if choice.origin.source is not None:
            # joblib's processes cannot import a plugin file by its module's name.
            cloudpickle.register_pickle_by_value(sys.modules[choice.load().__module__])
    is_timed = link.is_isolated and choice.is_built_in and not model.runs_plugin
    if is_timed and choice.name not in _warm:
        warm_up(model.choice, model.device)
        _warm.add(choice.name)
    generator = choice.build(model.preset)
    _use_threads(model.threads)
    release_freed()
    link.ask("phase", "fit")
    start, cpu_start = time.monotonic(), time.process_time()
    context = Context(
        split.schema,
        split.watched,
        seed=ref.seed_for("fit"),
        device=model.device,
        deadline=start + FIT_SHARE * seconds,
        threads=model.threads,
        cache=model.cache_for(ref) if link.is_isolated else None,
        **more,
    )
    fitted = fit(generator, split.train, context)
    return fitted, context, time.monotonic() - start, time.process_time() - cpu_start


def _use_threads(threads: int) -> None:
    _thread_pools(len(sys.modules)).limit(limits=threads)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(threads)


@lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> ThreadpoolController:
    """Looking for thread pools is slow, and finds new ones only after an import."""
    return ThreadpoolController()


def score(
    link: Link,
    source: Path | str,
    ref: SplitRef,
    metrics: Sequence[str | Metric],
    panel: str,
    threads: int,
    real_profile: RealProfile | None,
) -> Done:
    """Score a stored table, or the reference that `source` names. Each score is sent when ready."""
    split = load_split(ref)
    scorer = scorer_of(ref, panel, threads, on_validation=False, is_isolated=link.is_isolated)
    link.ask("phase", "score")
    if isinstance(source, Path):
        read = pd.read_parquet(source)
        table = split.schema.conform(read, len(read))
    else:
        table = reference_table(source, split, ref)
    kind = {"is_holdout": source == "real-holdout", "refuse_replays": isinstance(source, Path)}
    messages: dict[str, str] = {}
    asked = [each if isinstance(each, str) else guarded(each, messages) for each in metrics]
    for name, result in scorer.score(table, asked, **kind):
        result.reason += f": {messages[name]}" if name in messages else ""
        link.ask("score", (name, StoredScore(**asdict(result))))
    profile = profile_synthetic(table, real_profile.columns) if real_profile else None
    return Done(_versions(), profile=profile)


def reference_table(name: str, split: Split, ref: SplitRef) -> pd.DataFrame:
    if name == "independent":
        fitted = fit(Independent(), split.train, Context(split.schema, split.watched))
        return fitted.sample(len(split.train), ref.seed_for("sample"))
    return split.train if name == "real-train" else split.holdout


def new_scorer(
    ref: SplitRef, panel: str, threads: int, on_validation: bool, is_isolated: bool
) -> "Scorer":
    from bench.metrics.scorer import Scorer

    split = load_split(ref)
    if on_validation:
        rows = {"test": split.validation, "holdout": split.validation}
    else:
        rows = {"test": split.test, "holdout": split.holdout, "validation": split.validation}
    kind = "validation" if on_validation else "test"
    return Scorer(
        split.train,
        split.schema,
        **rows,
        seed=ref.seed_for("score"),
        panel=panel,
        threads=threads,
        cache=private_cache("splits", ref.id, kind, ref.fold_folder) if is_isolated else None,
    )


scorer_of = lru_cache(maxsize=1)(new_scorer)


def _versions() -> dict[str, str]:
    loaded = {
        name: _version(module) for module, name in _LIBRARIES.items() if module in sys.modules
    }
    return {"python": sys.version.split()[0], **loaded}


@cache
def _version(module: str) -> str:
    return getattr(sys.modules[module], "__version__", None) or metadata.version(_LIBRARIES[module])
