"""A split's training and validation rows, dealt anew so that a tuner can judge on all of them."""

import numpy as np
import pandas as pd

from bench.datasets.splits import Split, partition, take_rows
from bench.reading.table import Table
from bench.schema import Schema, people_of


def fold_of(split: Split, fold: int, seed: int) -> Split:
    """Fold 0 would be `split` itself. In the next ones, each part of its training rows in turn
    changes places with its validation rows; then all the rows are shuffled, for another round.
    Every fold so has as many training rows as the split, on which the best settings depend."""
    schema, train, validation = split.schema, split.train, split.validation
    frame = pd.concat([train, validation])
    frame = frame.astype(dict.fromkeys(train.select_dtypes("category"), "category"))
    people = people_of(train)
    units = len(train) if people is None else len(np.unique(people))
    parts = max(1, min(round(len(train) / len(validation)), units))
    turn, position = divmod(fold, parts + 1)
    # In the first round the split's own validation rows have had their turn.
    rows = np.arange(len(frame) if turn else len(train))
    pieces = np.array_split(rows, parts + bool(turn))
    sizes = {str(number): len(piece) for number, piece in enumerate(pieces)}
    table = Table(name="", frame=frame.iloc[rows], target=schema.target)
    dealt = partition(table, sizes, np.random.default_rng([seed, turn]))
    held = dealt[str(position - (not turn))]
    kept = take_rows(frame, np.setdiff1d(np.arange(len(frame)), held))
    own = Schema.of(kept, schema.target, schema.date_units)
    return Split(kept, take_rows(frame, held), kept.iloc[:0], None, own)
