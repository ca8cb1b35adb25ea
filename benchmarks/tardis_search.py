"""TARDIS against its backbone at equal rows: utility, privacy verdict and CPU time.

    python benchmarks/tardis_search.py runs/tardis [--more 'tardis[distillation=off]']

It takes those of the `tardis` suite's tables that are on the machine, and resumes. With its stages
off, `tardis` gives the backbone's own rows, so the backbone is trained once for all the variants.
"""

import argparse

import pandas as pd

import bench
from bench.datasets.sources import resolve_datasets
from bench.metrics.privacy.verdict import AUDIT
from bench.results.ranking.summary import Summary
from bench.results.ranking.verdicts import RunVerdicts
from bench.results.store.folder import RunFolder

BACKBONE = "tardis[guidance=none,selector=none]"
UTILITIES = ["tstr_auroc", "tstr_rmse"]


def fits(folder):
    for experiment in folder.read_manifest().experiments:
        if (record := folder.read_record(experiment.generate)) and record.status == "ok":
            notes = record.notes
            yield {
                "dataset": experiment.dataset,
                "generator": experiment.generator,
                "fit": record.usage["fit_cpu_seconds"] - notes.get("reused_seconds", 0),
                "sample": record.usage["sample_cpu_seconds"],
                **{name: notes[name] for name in ("guidance", "selector", "distilled")},
            }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out")
    parser.add_argument("--datasets", default="tardis")
    parser.add_argument("--more", action="append", default=[], help="a further variant")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    names = [each.name for each in resolve_datasets(args.datasets.split(",")) if each.is_at_hand]
    metrics = [*UTILITIES, *AUDIT, "shape", "trend"]
    settings = {"protocol": "tardis", "repeats": args.repeats, "jobs": args.jobs, "out": args.out}
    # The backbone goes first and alone, or two workers would each train it.
    bench.run([BACKBONE], names, metrics=metrics, **settings)
    result = bench.run(["tardis", *args.more], names, metrics=metrics, **settings)
    scores = result.scores[result.scores["metric"].isin(UTILITIES)]
    means = scores.pivot_table("value", ["dataset", "metric"], "generator")
    print(means.round(4).to_string(), end="\n\n")
    signs = means.index.get_level_values("metric").map({"tstr_auroc": 1, "tstr_rmse": -1})
    for label in means.columns.drop([BACKBONE, "real-train", "independent"]):
        for other in (BACKBONE, "real-train"):
            gains = 100 * signs.to_numpy() * (means[label] / means[other] - 1).dropna()
            wins = f"{(gains > 0).sum()} of {len(gains)}"
            print(f"{label} over {other}: {wins}, median gain {gains.median():.2f}%")
    found = pd.DataFrame(fits(RunFolder(args.out)))
    seconds = found.groupby(["generator", "dataset"])[["fit", "sample"]].mean()
    plain, added = seconds.loc[BACKBONE], seconds.loc["tardis"].sum(axis=1)
    costs = pd.DataFrame({"backbone": plain.sum(axis=1), "tardis": plain["fit"] + added})
    costs["ratio"] = costs["tardis"] / costs["backbone"]
    verdicts = RunVerdicts(Summary(result.scores, result.manifest))
    for name, label in {"backbone's risk": BACKBONE, "tardis's risk": "tardis"}.items():
        costs[name] = [verdicts.on(dataset, label).level for dataset in costs.index]
    print(costs.round(1).to_string())
    print(found.query("generator == 'tardis'").value_counts(["guidance", "selector", "distilled"]))
    print(result)


if __name__ == "__main__":
    main()
