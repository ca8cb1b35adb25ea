import numpy as np
import pandas as pd
import pytest

from bench.datasets.splits import split_table
from bench.reading.table import Table
from bench.runner.folds import fold_of
from bench.schema import people_of, with_people
from tests.tables import dependent_table


def split_of(protocol, people=None):
    frame = dependent_table(400).assign(row=np.arange(400.0))
    frame["rare"] = pd.Categorical((np.arange(400) // 4).astype(str))
    return split_table(Table("toy", with_people(frame, people), "label"), protocol, 0, 0)


@pytest.mark.parametrize("protocol, count", [("tabforge", 4), ("tardis", 19)])
def test_each_round_of_folds_holds_out_every_given_row_once(protocol, count):
    split = split_of(protocol)
    given = pd.concat([split.train, split.validation]).astype({"rare": str}).set_index("row")
    folds = [split, *(fold_of(split, fold, 7) for fold in range(1, 2 * count))]
    for one_round in (folds[:count], folds[count:]):
        held = np.concatenate([fold.validation["row"] for fold in one_round])
        assert sorted(held) == sorted(given.index)
    for fold in folds[1:]:
        assert len(fold.train) == len(split.train) and fold.test.empty and fold.holdout is None
        assert sorted([*fold.train["row"], *fold.validation["row"]]) == sorted(given.index)
        assert list(fold.train["rare"]) == list(given.loc[fold.train["row"], "rare"])
        assert set(fold.schema["rare"].levels) == set(fold.train["rare"])


def test_a_persons_rows_stay_together():
    split = split_of("tabforge", np.arange(400) // 5)
    for fold in (fold_of(split, number, 7) for number in range(1, 8)):
        assert len(fold.validation) > 20
        assert not set(people_of(fold.train)) & set(people_of(fold.validation))
