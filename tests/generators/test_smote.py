import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import NearestNeighbors

from bench.generators.smote import Smote
from tests.tables import dependence, dependent_table, fitted_on


def test_learns_dependence():
    sample = fitted_on(Smote(), dependent_table(), "label").sample(600, 0)
    assert min(dependence(sample).values()) > 0.9


@pytest.mark.parametrize("target", ["label", "z", None])
def test_rows_lie_between_neighbours_in_one_hot_space(target):
    table = dependent_table(120)
    table[["x", "y", "z"]] += np.random.default_rng(0).random((120, 3)) / 1e3
    sample = fitted_on(Smote().configure(neighbours=3), table, target).sample(100, 1)
    train = table.iloc[:90]
    numbers = train[["x", "y", "z"]].to_numpy()
    points = np.hstack([numbers / numbers.std(axis=0), pd.get_dummies(train[["group", "label"]])])
    if target == "label":
        points[:, -1] *= 1e3
    second = NearestNeighbors(n_neighbors=3).fit(points).kneighbors()[1].ravel()
    first = np.repeat(np.arange(90), 3)
    directions = numbers[second] - numbers[first]
    for row in sample.itertuples():
        offsets = np.array([row.x, row.y, row.z]) - numbers[first]
        steps = ((offsets * directions).sum(axis=1) / (directions**2).sum(axis=1)).clip(0, 1)
        misses = np.linalg.norm(offsets - steps[:, None] * directions, axis=1)
        pair = misses.argmin()
        assert misses[pair] < 1e-9
        assert row.group == train["group"][first[pair] if steps[pair] < 0.5 else second[pair]]


def test_classes_keep_their_shares_even_with_one_row():
    table = dependent_table(80)
    table["label"] = pd.Categorical(["lone"] + ["few"] * 2 + ["many"] * 77)
    sample = fitted_on(Smote(), table, "label").sample(600, 0)
    assert sample["label"].value_counts().to_dict() == {"many": 570, "few": 20, "lone": 10}
