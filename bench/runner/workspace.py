"""Real rows on their way to the workers: in the owner-only cache, never in the run folder."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import pandas as pd

from bench.datasets.splits import Split, split_table
from bench.errors import MachineFault
from bench.reading.table import Table
from bench.runner.folds import fold_of
from bench.runner.tasks import SplitRef
from bench.scratch import Scratch
from bench.storage import digest, file_digest, private_cache, read_json, replacing, write_json


def workspace_of(run_folder: Path) -> Scratch:
    """Named after the folder, since a later command joins the Slurm jobs of an earlier one."""
    return Scratch(digest(str(run_folder.resolve())))


def job_logs_of(run_folder: Path) -> Path:
    """submitit's pickles and logs, which outlive the workspace so that a crash can be read."""
    return private_cache("slurm", digest(str(run_folder.resolve())))


def stash(table: Table, path: Path) -> None:
    """Always written anew, since a copy that is already there may be damaged."""
    names = ("name", "target", "fill_gaps", "split_by_content", "part_sizes")
    described = {name: getattr(table, name) for name in (*names, "is_public", "date_units")}
    with replacing(path) as scratch:
        table.frame.to_parquet(scratch)
    write_json(path.with_suffix(".json"), {"table": described, "digest": file_digest(path)})


@lru_cache(maxsize=1)
def load_table(path: Path) -> Table:
    try:
        stashed = read_json(path.with_suffix(".json"))
        if file_digest(path) != stashed["digest"]:
            raise ValueError
        frame = pd.read_parquet(path)
    except (OSError, ValueError, KeyError):
        raise MachineFault(
            f"The working copy of a table, {path}, is missing or damaged. "
            "Give the command again; finished work is kept."
        ) from None
    # A category without any level does not come back as one.
    frame = frame.astype(
        {name: "category" for name, kind in frame.dtypes.items() if kind != "float64"}
    )
    return Table(frame=frame, **stashed["table"])


def load_split(ref: SplitRef) -> Split:
    return _load_fold(ref) if ref.fold else _load_whole(ref)


@lru_cache(maxsize=1)
def _load_whole(ref: SplitRef) -> Split:
    return split_table(load_table(ref.table_path), ref.protocol, ref.seed, ref.repeat)


@lru_cache(maxsize=1)
def _load_fold(ref: SplitRef) -> Split:
    whole = replace(ref, fold=0)
    return fold_of(_load_whole(whole), ref.fold, whole.seed_for("folds"))


def forget_tables() -> None:
    for cached in (_load_fold, _load_whole, load_table):
        cached.cache_clear()
