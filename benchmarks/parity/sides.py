"""Run one side of a comparison on the splits, score it, and keep both."""

import os
import pickle
import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import StandardScaler

import bench
from bench.datasets.sources import resolve_datasets
from bench.datasets.splits import Split, split_table
from bench.metrics.registry import resolve_metrics
from bench.metrics.scorer import Scorer
from bench.registry.environments import environment_python
from bench.registry.lookup import choose
from bench.registry.origins import Importable
from bench.schema import Schema
from bench.storage import digest, read_json, write_json

HERE = Path(__file__).parent


class Side:
    """A generator's name, or `module:Class` in this folder, with its preset and options."""

    def __init__(
        self, name: str, preset: str = "standard", off: Sequence[str] = (), **options: Any
    ) -> None:
        """`off` names functions of `switches`."""
        self.name, self.preset, self.off, self.options = name, preset, off, options

    def __str__(self) -> str:
        return " ".join(map(str, filter(None, [self.name, self.preset, self.options, self.off])))

    def changed(self, *off: str, **options: Any) -> "Side":
        return Side(self.name, self.preset, off, **self.options | options)

    def resolved(self) -> tuple[Importable, dict[str, Any]]:
        if ":" in self.name:
            return Importable(*self.name.split(":")), self.options
        choice = choose(self.name)
        return choice.origin, {**choice.implied, **self.options}


@cache
def split_of(table: str, repeat: int) -> Split:
    (source,) = resolve_datasets([table])
    return split_table(source.load(), "tabforge", 0, repeat)


@cache
def scorer_of(table: str, repeat: int) -> Scorer:
    split = split_of(table, repeat)
    return Scorer(split.train, split.schema, test=split.test, holdout=split.holdout, seed=repeat)


def to_z_scores(table: pd.DataFrame, train: pd.DataFrame) -> pd.DataFrame:
    numbers = train.select_dtypes(float)
    scores = StandardScaler().fit(numbers).transform(table[numbers.columns]).astype(np.float32)
    return table.assign(**dict(zip(numbers, scores.astype(float).T, strict=True)))


def from_z_scores(table: pd.DataFrame, train: pd.DataFrame) -> pd.DataFrame:
    """In single precision, and then through the text of a CSV file."""
    numbers = train.select_dtypes(float)
    scores = table[numbers.columns].to_numpy(np.float32)
    values = StandardScaler().fit(numbers).inverse_transform(scores).astype(str).astype(float)
    return table.assign(**dict(zip(numbers, values.T, strict=True)))


class Laboratory:
    """Keeps each table and score in `folder`, and makes only those that it lacks."""

    def __init__(self, folder: Path, as_tabstruct: bool = False) -> None:
        """`as_tabstruct` hands the generators z-scores in single precision and does not round what
        comes back, as the TabFORGE paper's harness does."""
        self.folder, self.as_tabstruct = folder.resolve(), as_tabstruct
        (self.folder / "fits").mkdir(parents=True, exist_ok=True)

    def measure(
        self, side: Side, tables: Sequence[str], repeats: int, metrics: Sequence[str]
    ) -> pd.DataFrame:
        """By table and repeat: the scores, `seconds` and `updates`."""
        rows = {}
        for key, stem in self.fits(side, tables, repeats).items():
            record = read_json(stem.with_suffix(".json"))
            stored = {m.name: f"{m.name} {m.version}" for m in resolve_metrics(metrics)}
            if lacking := [name for name in metrics if record.get(stored[name]) is None]:
                synthetic = pd.read_parquet(stem.with_suffix(".parquet"))
                if self.as_tabstruct:
                    synthetic = from_z_scores(synthetic, split_of(*key).train)
                for name, score in scorer_of(*key).score(synthetic, lacking):
                    if score.value is None:
                        raise RuntimeError(f"{side} has no {name} on {key}: {score.reason}")
                    record[stored[name]] = score.value
                write_json(stem.with_suffix(".json"), record)
            rows[key] = {name: record[stored[name]] for name in metrics} | {
                "seconds": None if record["is_first"] else record["seconds"],
                "updates": record["updates"],
            }
        frame = pd.DataFrame.from_dict(rows, orient="index", dtype=float)
        return frame.rename_axis(["table", "repeat"])

    def fits(self, side: Side, tables: Sequence[str], repeats: int) -> dict[tuple[str, int], Path]:
        origin, options = side.resolved()
        generator = origin.load()
        identity = [side.name, side.preset, sorted(options.items()), generator.version, *side.off]
        identity += ["as TabStruct"] * self.as_tabstruct
        stems = {
            (table, repeat): self.folder / "fits" / digest(identity, table, repeat)
            for repeat in range(repeats)
            for table in tables
        }
        jobs = [
            (*self._exported(*key), key[1], stem)
            for key, stem in stems.items()
            if not stem.with_suffix(".json").exists()
        ]
        if jobs:
            print(f"Fitting {side}, {len(jobs)} times", file=sys.stderr, flush=True)
            needs = generator.requirements
            python = environment_python(needs) if needs else sys.executable
            self._work(python, (origin, side.preset, options, side.off, jobs))
        return stems

    def _exported(self, table: str, repeat: int) -> tuple[Path, Schema]:
        folder, split = self.folder / "splits" / table / str(repeat), split_of(table, repeat)
        folder.mkdir(parents=True, exist_ok=True)
        parts = {"train": split.train, "validation": split.validation}
        if self.as_tabstruct:
            parts = {name: to_z_scores(rows, split.train) for name, rows in parts.items()}
        for name, rows in parts.items():
            rows.to_parquet(folder / f"{name}.parquet")
        return folder, Schema.of(parts["train"], split.schema.target)

    def _work(self, python: Path | str, plan: object) -> None:
        path, log = self.folder / "plan.pickle", self.folder / "worker.log"
        path.write_bytes(pickle.dumps(plan))
        one_thread = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "MKL", "OPENBLAS", "NUMBA")}
        variables = os.environ | one_thread | {"PYTHONPATH": str(Path(bench.__file__).parents[1])}
        with log.open("w") as output:
            command = [python, HERE / "worker.py", path]
            if subprocess.call(
                command, cwd=self.folder, env=variables, stdout=output, stderr=output
            ):
                raise RuntimeError(f"The fit failed:\n{log.read_text()[-3000:]}")
