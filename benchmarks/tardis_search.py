"""TARDIS against its backbone: at equal rows, and at the paper's larger row counts.

    python benchmarks/tardis_search.py runs/tardis [--more 'tardis[distillation=off]'] [--enlarged]

It takes those of the `tardis` suite's tables that are on the machine, and resumes. With its stages
off, `tardis` gives the backbone's own rows, so the backbone is trained once for all the variants.
"""

import argparse
from pathlib import Path

import pandas as pd

import bench
from bench.datasets.sources import resolve_datasets
from bench.datasets.splits import split_table
from bench.metrics.privacy.verdict import AUDIT
from bench.metrics.utility.tstr import MAX_ROWS
from bench.registry.lookup import choose
from bench.results.ranking.summary import Summary
from bench.results.ranking.verdicts import RunVerdicts
from bench.results.store.folder import RunFolder

STAGES_OFF = "guidance=none,selector=none"
BACKBONE, REAL = f"tardis[{STAGES_OFF}]", "real-train"
SIGNS = {"tstr_auroc": 1, "tstr_rmse": -1}
PAPER_FACTOR = 25


def fits(folder):
    for experiment in folder.read_manifest().experiments:
        if (record := folder.read_record(experiment.generate)) and record.status == "ok":
            notes = record.notes
            yield {
                "dataset": experiment.dataset,
                "generator": experiment.generator,
                "fit": record.usage["fit_cpu_seconds"],
                "reused": notes.get("reused_seconds", 0),
                "sample": record.usage["sample_cpu_seconds"],
                **{name: notes[name] for name in ("guidance", "selector", "distilled")},
            }


def utilities(result):
    scores = result.scores[result.scores["metric"].isin(SIGNS)]
    return scores.pivot_table("value", ["dataset", "metric"], "generator").dropna(how="all")


def enlarged_utilities(source, out, settings):
    """At the paper's 25 times the training rows, or as many times as the score reads."""
    rows = len(split_table(source.load(), "tardis", 0, 0).train)
    factor = min(PAPER_FACTOR, MAX_ROWS // rows)
    labels = {
        "backbone, enlarged": f"tardis[{STAGES_OFF},row_factor={factor}]",
        "tardis, enlarged": f"tardis[row_factor={factor}]",
    }
    folder = out.with_name(f"{out.name}-enlarged") / source.name
    result = bench.run([*labels.values()], source.name, metrics=[*SIGNS], out=folder, **settings)
    means = utilities(result)
    columns = {name: means[choose(spec).label] for name, spec in labels.items()}
    return pd.DataFrame({"factor": factor, **columns})


def print_wins(means, pairs):
    print(means.round(4).to_string(), end="\n\n")
    signs = means.index.get_level_values("metric").map(SIGNS).to_numpy()
    for label, other in pairs:
        gains = (100 * signs * (means[label] / means[other] - 1)).dropna()
        wins = f"{(gains > 0).sum()} of {len(gains)}"
        print(f"{label} over {other}: {wins}, median gain {gains.median():.2f}%")


def print_costs(result, folder):
    found = pd.DataFrame(fits(folder))
    seconds = found.groupby(["generator", "dataset"])[["fit", "reused", "sample"]].mean()
    plain, own = seconds.loc[BACKBONE], seconds.loc["tardis"]
    # The time of a reused fit is wall time, so the backbone's own figure takes its place.
    added = own["fit"] - own["reused"] + own["sample"]
    costs = pd.DataFrame(
        {"backbone": plain["fit"] + plain["sample"], "tardis": plain["fit"] + added}
    )
    costs["ratio"] = costs["tardis"] / costs["backbone"]
    verdicts = RunVerdicts(Summary(result.scores, result.manifest))
    for name, label in {"backbone's risk": BACKBONE, "tardis's risk": "tardis"}.items():
        costs[name] = [verdicts.on(dataset, label).level for dataset in costs.index]
    print(costs.round(1).to_string())
    print(found.query("generator == 'tardis'").value_counts(["guidance", "selector", "distilled"]))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("--datasets", default="tardis")
    parser.add_argument("--more", action="append", default=[], help="a further variant")
    parser.add_argument("--enlarged", action="store_true", help="add the larger row counts")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    sources = [each for each in resolve_datasets(args.datasets.split(",")) if each.is_at_hand]
    names, metrics = [each.name for each in sources], [*SIGNS, *AUDIT, "shape", "trend"]
    settings = {"protocol": "tardis", "repeats": args.repeats, "jobs": args.jobs}
    # The backbone goes first and alone, or two workers would each train it.
    bench.run([BACKBONE], names, metrics=metrics, out=args.out, **settings)
    result = bench.run(["tardis", *args.more], names, metrics=metrics, out=args.out, **settings)
    print(result)
    print_costs(result, RunFolder(args.out))
    means = utilities(result).drop(columns="independent")
    refined = means.columns.drop([BACKBONE, REAL])
    pairs = [(label, other) for label in refined for other in (BACKBONE, REAL)]
    if args.enlarged:
        means = means.join(pd.concat(enlarged_utilities(x, args.out, settings) for x in sources))
        pairs += [("tardis, enlarged", other) for other in (BACKBONE, "backbone, enlarged", REAL)]
        pairs += [("backbone, enlarged", other) for other in (BACKBONE, REAL)]
    print_wins(means, pairs)


if __name__ == "__main__":
    main()
