"""The autoregressive loop against tabpfn-extensions' generator, on the embedded checkpoint.

    pip install tabpfn-extensions==0.6.3
    python benchmarks/autoregressive.py [--datasets fish,fiat500] [--permutations 3,1]

Both sides have one estimator, temperature 1, every training row as context and every earlier
column as an input, and make as many rows as they were given. Times are CPU seconds on one thread.
"""

import argparse
import os
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import torch

from bench.datasets.sources import resolve_datasets
from bench.datasets.splits import Split, split_table
from bench.generators.embedded import model_path
from bench.generators.tabpfn_ar import TabPfnArMini
from bench.metrics.scorer import Scorer
from bench.registry.contract import Context
from bench.registry.fitting import fit

os.environ["TABPFN_DISABLE_TELEMETRY"] = "1"


def ours(split: Split, rows: int, permutations: int) -> pd.DataFrame:
    generator = TabPfnArMini().configure(
        n_permutations=permutations, context_size=rows, max_inputs=len(split.schema)
    )
    return fit(generator, split.train[:rows], Context(split.schema, split.validation)).sample(
        rows, 0
    )


def theirs(split: Split, rows: int, permutations: int) -> pd.DataFrame:
    from tabpfn import TabPFNClassifier, TabPFNRegressor
    from tabpfn_extensions.unsupervised import TabPFNUnsupervisedModel

    shared = {"n_estimators": 1, "device": "cpu", "ignore_pretraining_limits": True}
    model = TabPFNUnsupervisedModel(
        TabPFNClassifier(model_path=model_path("classifier"), **shared),
        TabPFNRegressor(model_path=model_path("regressor"), **shared),
    )
    schema = split.schema
    model.set_categorical_features(list(range(len(schema.numerical), len(schema))))
    model.fit(np.hstack(schema.to_arrays(split.train[:rows])))
    cells = model.generate_synthetic_data(rows, t=1.0, n_permutations=permutations).numpy()
    numbers, codes = np.hsplit(cells, [len(schema.numerical)])
    highest = [len(column.levels) - 1 for column in schema.categorical]
    return schema.conform(
        schema.from_arrays(numbers, codes.round().clip(0, highest).astype(int)), rows
    )


def measured(make: Callable[[], pd.DataFrame], scorer: Scorer) -> dict[str, float | None]:
    start = time.process_time()
    table = make()
    seconds = time.process_time() - start
    scores = dict(scorer.score(table, ["shape", "global_utility"]))
    if reasons := [score.reason for score in scores.values() if score.value is None]:
        raise SystemExit(f"The table could not be scored: {reasons[0]}")
    return {"seconds": seconds, **{name: score.value for name, score in scores.items()}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--datasets", default="fish,fiat500")
    parser.add_argument("--permutations", default="3,1")
    args = parser.parse_args()
    torch.set_num_threads(1)
    results = {}
    for source in resolve_datasets(args.datasets.split(",")):
        split = split_table(source.load(), "tabforge", 0, 0)
        scorer = Scorer(split.train, split.schema, test=split.test, validation=split.validation)
        for side in () if results else (ours, theirs):
            side(split, 50, 1)  # Imports and first calls are not timed.
        for count in map(int, args.permutations.split(",")):
            for side in (ours, theirs):
                make = partial(side, split, len(split.train), count)
                results[source.name, count, side.__name__] = measured(make, scorer)
    table = pd.DataFrame(results).T.rename_axis(["table", "permutations", None]).unstack()
    table["speed-up"] = table["seconds", "theirs"] / table["seconds", "ours"]
    print(table.round(2).to_string())


if __name__ == "__main__":
    main()
