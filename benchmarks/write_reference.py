"""Write the scores that `--compare reference` ranks against, from one or more finished runs.

    python benchmarks/write_reference.py runs/core runs/paper

Only built-in generators on catalog tables go in, and no error message. Times are CPU seconds.
"""

import argparse
import re
from dataclasses import replace
from pathlib import Path

import pandas as pd

from bench.errors import BenchError
from bench.machine import describe_hardware
from bench.results.ranking.summary import REPLAYS
from bench.results.store.folder import OLDER_METRIC, RunFolder
from bench.results.store.records import FAILURES, UNKNOWN_HARDWARE, Machine
from bench.results.store.score_table import experiment_states
from bench.results.store.stored_runs import REFERENCE, StoredRun, write_stored
from bench.runner import comparing
from bench.runner.outdated import built_in_version

MAX_BYTES = 2_000_000
_PATH = re.compile(r"""(?:^|["'\s=])(?:/|~/|\.\./)[\w.-]""")


def for_shipping(folder: RunFolder, is_this_machine: bool = False) -> StoredRun:
    run, asked = comparing.own_run(folder, comparing.REFERENCE), folder.read_manifest()
    manifest, scores = run.manifest, run.scores
    states = experiment_states(folder.scores(asked), asked)
    hardware = describe_hardware() if is_this_machine else manifest.settings.machines
    reasons = scores["reason"].mask(scores["status"].isin(FAILURES), "see the reference run")
    reasons = reasons.mask(scores["reason"].str.startswith(REPLAYS), REPLAYS)
    entries = manifest.generators.items()
    faults = {
        "is unfinished": any(state == "pending" for state, _ in states),
        "has scores of an older metric": scores["reason"].str.startswith(OLDER_METRIC).any(),
        "does not say its hardware; add --this-machine": UNKNOWN_HARDWARE in hardware,
        "has tables that are not the catalog's, split by content": [
            name for name, entry in manifest.datasets.items() if not entry.content
        ],
        "has generators that are not built in, or ran with --debug": [
            label
            for label, entry in entries
            if entry.family == "plugin" or entry.debug or built_in_version(entry.name) is None
            if label not in ("real-train", "real-holdout", "independent")
        ],
        "holds a path": any(map(_PATH.search, [manifest.model_dump_json(), *reasons.unique()])),
    }
    for fault, found in faults.items():
        if found:
            names = f": {', '.join(found)}" if isinstance(found, list) else ""
            raise BenchError(f"{folder.path} {fault}{names}.")
    # Without an id, it is another machine to every user.
    manifest.settings.hardware = [Machine(description=hardware)]
    for _, entry in entries:
        entry.stored.hardware = hardware
    return replace(run, scores=in_cpu_seconds(scores, folder).assign(reason=reasons))


def in_cpu_seconds(scores: pd.DataFrame, folder: RunFolder) -> pd.DataFrame:
    """These equal the wall times of one thread on a quiet machine, and ignore other work."""
    seconds = {
        (*experiment.place, f"{phase}_seconds"): record.usage[f"{phase}_cpu_seconds"]
        for experiment in folder.read_manifest().experiments
        if (record := folder.read_record(experiment.generate))
        for phase in ("fit", "sample")
        if f"{phase}_cpu_seconds" in record.usage
    }
    places = scores[["dataset", "generator", "repeat", "metric"]].itertuples(index=False, name=None)
    return scores.assign(value=list(map(seconds.get, places, scores["value"])))


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="+", type=RunFolder, metavar="DIR")
    parser.add_argument("--out", type=Path, default=REFERENCE)
    parser.add_argument(
        "--this-machine", action="store_true", help="the runs were made here, but do not say so"
    )
    args = parser.parse_args(arguments)
    try:
        runs = [for_shipping(folder, args.this_machine) for folder in args.folders]
    except BenchError as error:
        raise SystemExit(str(error)) from None
    for run in runs:
        if old := [label for label, entry in run.manifest.generators.items() if entry.outdated]:
            print(f"Marked as from older code: {', '.join(old)}")
    write_stored(runs, args.out)
    size = args.out.stat().st_size
    print(f"{args.out}: {sum(len(run.scores) for run in runs):,} scores in {size:,} bytes")
    if size >= MAX_BYTES:
        raise SystemExit("That is too large to ship.")


if __name__ == "__main__":
    main()
