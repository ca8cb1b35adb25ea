"""Generators on the `tabsyn` protocol, beside the best published scores and a bootstrap.

    python benchmarks/standard_protocol.py canopy,tabdiff runs/tabsyn [--repeats 3]

It takes those of the suite's tables that are on the machine, and resumes. The bootstrap resamples
the training rows, so its scores are about what a perfect generator would get from sampling alone.
"""

import argparse

import pandas as pd

import bench
from bench.datasets.sources import resolve_datasets
from bench.datasets.splits import split_table
from bench.metrics.scorer import Scorer
from bench.results.report.standard_protocol import standard_values
from bench.results.store.folder import RunFolder

FIDELITY, EFFICIENCY = ["shape", "trend", "trend_tabsyn"], ["mle_auroc", "mle_rmse"]
RESAMPLES = 10
KEYS = ["dataset", "generator", "metric", "value"]


def bootstrap_scores(source):
    split = split_table(source.load(), "tabsyn", 0, 0)
    scorer = Scorer(split.train, split.schema)
    for seed in range(RESAMPLES):
        rows = split.train.sample(frac=1, replace=True, random_state=seed, ignore_index=True)
        for metric, score in scorer.score(rows, FIDELITY):
            yield source.name, "bootstrap", metric, score.value


def best_published(datasets):
    values = standard_values().melt(KEYS[:3]).dropna()
    values = values[values["dataset"].isin(datasets) & (values["generator"] != "real-train")]
    for (dataset, metric), scores in values.groupby(["dataset", "metric"])["value"]:
        yield dataset, "best published", metric, scores.min() if "rmse" in metric else scores.max()


def cpu_seconds(folder):
    for experiment in folder.read_manifest().experiments:
        if (record := folder.read_record(experiment.generate)) and record.status == "ok":
            spent = record.usage["fit_cpu_seconds"] + record.usage["sample_cpu_seconds"]
            yield experiment.dataset, experiment.generator, "cpu_seconds", spent


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("generators")
    parser.add_argument("out")
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--jobs", type=int)
    args = parser.parse_args()
    sources = [source for source in resolve_datasets(["tabsyn"]) if source.is_at_hand]
    names = [source.name for source in sources]
    result = bench.run(
        datasets=names, protocol="tabsyn", metrics=FIDELITY + EFFICIENCY, **vars(args)
    )
    more = [*best_published(names), *cpu_seconds(RunFolder(args.out))]
    more += [row for source in sources for row in bootstrap_scores(source)]
    scores = pd.concat([result.scores[KEYS], pd.DataFrame(more, columns=KEYS)])
    print(scores.pivot_table("value", KEYS[:2], "metric").round(4).to_string(na_rep=""))


if __name__ == "__main__":
    main()
