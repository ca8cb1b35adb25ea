"""What the embedded encoder's tokens hold, layer by layer, trained and with shuffled weights.

    python benchmarks/tabforge_probes.py [--datasets core]

Each figure is the R² on test rows of a ridge regression fitted on training rows, as a mean over
tables. No generator is fitted.
"""

import argparse
from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import RidgeCV

from bench.datasets.sources import resolve_datasets
from bench.datasets.splits import Split, split_table
from bench.generators.embedded import model_path
from bench.generators.embedded.network import LAYERS
from bench.generators.tabforge.embeddings import FrozenEncoder, leave_one_fold_out
from bench.generators.tabforge.latents import ComponentSpace
from bench.generators.tabforge.tables import Layout
from bench.registry.completion import Completion
from bench.toolkit.neural.encoders import QuantileEncoder

ROWS, FOLDS, COLUMNS = 400, 4, 4


def explained(inputs: torch.Tensor, outputs: torch.Tensor, known: int) -> float:
    x, y = (part.reshape(len(part), -1).double().numpy() for part in (inputs, outputs))
    model = RidgeCV(np.logspace(-3, 3, 7)).fit(x[:known], y[:known])
    errors = model.predict(x[known:]).reshape(y[known:].shape) - y[known:]
    return 1 - np.square(errors).sum() / np.square(y[known:] - y[:known].mean(0)).sum()


def probes(split: Split) -> Iterator[dict[str, object]]:
    completion = Completion(split.train, split.schema, 0)
    train, test = (completion.complete(rows).iloc[:ROWS] for rows in (split.train, split.test))
    layout, known = Layout.of(completion.schema), len(train)
    cells = layout.cells(
        *QuantileEncoder(train, completion.schema).encode(pd.concat([train, test]))
    )
    features, labels = layout.task(cells)
    is_class = layout.role == "classifier"
    target = torch.nn.functional.one_hot(labels.long()) if is_class else labels
    powers = features[..., None] ** torch.arange(1, 5)
    columns = [at for at in range(features.shape[1]) if features[known:, at].std() > 0][:COLUMNS]
    for kind in ("trained", "shuffled"):
        for layer in range(1, LAYERS + 1):
            encoder = FrozenEncoder(model_path(layout.role), layout.role, layer, "cpu")
            if kind == "shuffled":
                encoder.scramble()
            torch.manual_seed(0)
            tokens = leave_one_fold_out(encoder, features, labels[:known], FOLDS, ROWS)
            space = ComponentSpace(tokens[:known], cells[:known, :, None], 4)
            rest = space.encode(tokens)[..., 1:]
            yield {
                "encoder": kind,
                "layer": layer,
                "cell from its token": np.mean(
                    [explained(tokens[:, at], features[:, at], known) for at in columns]
                ),
                "rest of a token from its cell": np.mean(
                    [explained(powers[:, at], rest[:, at], known) for at in columns]
                ),
                "target from its token": explained(tokens[:, -1], target, known),
                "target from the cells": explained(features, target, known),
            }


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--datasets", default="core")
    sources = resolve_datasets(parser.parse_args().datasets.split(","))
    splits = (split_table(source.load(), "tabforge", 0, 0) for source in sources)
    found = pd.DataFrame([row for split in splits for row in probes(split)])
    print(found.groupby(["encoder", "layer"]).mean().round(3).to_string())
