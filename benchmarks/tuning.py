"""What tuning does to test scores, and whether each search keeps to its budget.

python benchmarks/tuning.py [--out DIR] [--generators a,b] [--datasets core] [--budgets 10s,3m]

It takes about two hours as it stands, and resumes. Budgets are wall time: use a quiet machine.
"""

import argparse
from pathlib import Path

import pandas as pd

import bench
from bench.results.store.folder import RunFolder

METRICS = ["net_utility", "shape", "trend"]
"""The first is what the tuner aims at. The others show what that costs."""
OVERRUN = 1.1
PLACE = ["generator", "dataset", "repeat"]


def measure(arguments: argparse.Namespace, budget: str) -> pd.DataFrame:
    """For each experiment, its scores and its seconds of searching, fitting and sampling."""
    out = arguments.out / budget
    settings = {"repeats": arguments.repeats, "jobs": arguments.jobs, "metrics": METRICS}
    result = bench.run(arguments.generators, arguments.datasets, tune=budget, out=out, **settings)
    values = result.scores.set_index([*PLACE, "metric"])["value"]
    folder, rows = RunFolder(out), []
    for experiment in result.manifest.experiments:
        if not (fit := experiment.generate and folder.read_record(experiment.generate)):
            continue
        dataset, label, repeat = experiment.place
        row = dict(zip(PLACE, (label.removesuffix("+tuned"), dataset, repeat), strict=True))
        row |= {metric: values[label, dataset, repeat, metric] for metric in METRICS}
        row["seconds"] = fit.seconds if fit.trial is None else 0.0
        if record := experiment.tune and folder.read_tuning(experiment.tune):
            search = record.search
            row["seconds"] += record.seconds
            row["budget"] = result.manifest.settings.tune.seconds
            row["trials"], row["left_defaults"] = len(search.trials), bool(search.chosen)
            # The search's own default fit met the same load on the machine.
            is_all = len(search.trials) == 1 and not search.trials[0].values
            row["is_one_fit"] = is_all and fit.trial == 0
        rows.append(row)
    return pd.DataFrame(rows).set_index(PLACE).sort_index()


def compare(untuned: pd.DataFrame, tuned: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """By experiment, and by generator. A standard error is that of the mean over tables."""
    table = (tuned[METRICS] - untuned[METRICS]).add_suffix(" gain")
    table.insert(0, "untuned", untuned[METRICS[0]])
    table = table.join(tuned[["trials", "left_defaults", "seconds"]])
    table["allowed"] = (OVERRUN * tuned["budget"]).clip(lower=untuned["seconds"])
    table["over"] = (table["seconds"] > table["allowed"]) & ~tuned["is_one_fit"]
    by_table = table.groupby(PLACE[:2]).mean().groupby("generator")
    by_experiment, gain = table.groupby("generator"), f"{METRICS[0]} gain"
    summary = by_table.mean().drop(columns=["seconds", "allowed", "over"])
    summary.insert(2, "standard error", by_table[gain].sem())
    summary["tables"] = by_table[gain].count()
    summary["worse"] = by_table[gain].agg(lambda gains: (gains < 0).sum())
    summary["longest"], summary["over"] = (
        by_experiment["seconds"].max(),
        by_experiment["over"].sum(),
    )
    return table, summary


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/tuning"))
    parser.add_argument("--generators", default="tvae,arf,tabddpm")
    parser.add_argument("--datasets", default="core")
    parser.add_argument("--budgets", default="10s,3m")
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--jobs", type=int, help="searches at once (one a core)")
    arguments = parser.parse_args()
    untuned = measure(arguments, "off")
    for budget in arguments.budgets.split(","):
        print(f"\nTuned for {budget}")
        for part in compare(untuned, measure(arguments, budget)):
            print(part.round(3).to_string(), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
