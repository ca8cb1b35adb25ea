"""Does TabFORGE gain from its trained encoder? Generators compared in pairs.

    python benchmarks/tabforge_encoder.py --out pairs.csv [--datasets core] [--repeats 3]
        [--pair A B ...]

Both of a pair get the same splits and seeds, and each fit's scores are the mean of three samples.
Wins and the gap's standard error are over tables, each averaged over its repeats. Run the command
again to resume it. The controls have no pretrained backbone, so their rival has none either.
"""

import argparse
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from bench.datasets.sources import resolve_datasets
from bench.datasets.splits import Split, split_table
from bench.metrics.scorer import Scorer
from bench.registry.contract import Context
from bench.registry.fitting import fit
from bench.registry.lookup import choose

TRAINED = "tabforge-mini[pretrained=false]"
PAIRS = [
    (TRAINED, "tabforge-mini[pretrained=false,encoder=scrambled]"),
    (TRAINED, "tabforge-mini[pretrained=false,components=1]"),
    ("tabforge-mini", TRAINED),
    ("tabforge-mini", "tabsyn"),
    (TRAINED, "tabforge-mini[pretrained=false,decoder_input=clean]"),
    (TRAINED, "tabforge-mini[pretrained=false,decoder_input=noised]"),
    (TRAINED, "tabforge-mini[pretrained=false,start=train]"),
]
METRICS, SAMPLES = ["global_utility", "net_utility", "dcr_share"], 3
KEY = ["generator", "dataset", "repeat"]


def measure(generator: str, split: Split, scorer: Scorer, seed: int) -> dict[str, float]:
    built, began = choose(generator).build("standard"), time.process_time()
    fitted = fit(built, split.train, Context(split.schema, split.watched, seed=seed))
    seconds = time.process_time() - began
    samples = (fitted.sample(len(split.train), SAMPLES * seed + at) for at in range(SAMPLES))
    scores = [{name: score.value for name, score in scorer.score(x, METRICS)} for x in samples]
    return {**pd.DataFrame(scores, dtype=float).mean(), "fit_cpu_seconds": seconds}


def splits(datasets: str, repeats: int) -> Iterator[tuple[str, int, Split]]:
    tables = {source.name: source.load() for source in resolve_datasets(datasets.split(","))}
    for repeat in range(repeats):
        for name, table in tables.items():
            yield name, repeat, split_table(table, "tabforge", 0, repeat)


def collect(generators: Sequence[str], datasets: str, repeats: int, out: Path) -> pd.DataFrame:
    stored = pd.read_csv(out).to_dict("records") if out.exists() else []
    rows, wanted = {tuple(row[name] for name in KEY): row for row in stored}, []
    for name, repeat, split in splits(datasets, repeats):
        scorer = Scorer(split.train, split.schema, test=split.test, holdout=split.holdout)
        for generator in generators:
            if (key := (generator, name, repeat)) not in rows:
                scores = measure(generator, split, scorer, repeat)
                rows[key] = dict(zip(KEY, key, strict=True)) | scores
                pd.DataFrame(rows.values()).to_csv(out, index=False)
            wanted.append(rows[key])
    return pd.DataFrame(wanted)


def report(scores: pd.DataFrame, pairs: Sequence[Sequence[str]]) -> None:
    by_table = scores.drop(columns="repeat").groupby(KEY[:2]).mean()
    print(by_table.groupby("generator").mean().round(3).to_string())
    for first, second in pairs:
        print(f"\n{first} less {second}")
        for metric in METRICS[:2]:
            gaps = (by_table.loc[first, metric] - by_table.loc[second, metric]).dropna()
            wins = f"higher on {(gaps > 0).sum()} of {len(gaps)} tables"
            print(f"  {metric}: {gaps.mean():+.4f} ± {gaps.sem():.4f}, {wins}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--datasets", default="core")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--pair", nargs=2, action="append")
    given = parser.parse_args()
    pairs = given.pair or PAIRS
    generators = list(dict.fromkeys(name for pair in pairs for name in pair))
    report(collect(generators, given.datasets, given.repeats, given.out), pairs)
