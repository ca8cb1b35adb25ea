"""The fast panel's members against XGBoost's Python package, scikit-learn and brute force."""

import numpy as np
import pytest
import xgboost
from sklearn import linear_model
from sklearn.metrics import balanced_accuracy_score

from bench.metrics.scorer import Scorer
from bench.metrics.utility.boosting import Boosted
from bench.metrics.utility.neighbours_without import neighbours_without
from bench.metrics.utility.ridge import PENALTY, Ridge
from bench.metrics.utility.targets import Lesson, features, targets_of
from bench.schema import Schema
from tests.metrics.helpers import mixed_table, table


@pytest.mark.parametrize(
    ("classes", "objective"),
    [(None, "reg:squarederror"), (2, "binary:logistic"), (3, "multi:softprob")],
)
def test_boosting_matches_the_python_package_with_early_stopping(classes, objective):
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(400, 4))
    labels = inputs[:, 0] + rng.normal(size=400)
    labels = np.digitize(labels, [0, 1][: classes - 1]) if classes else labels
    inputs[rng.random(inputs.shape) < 0.1] = np.nan
    train, watched = (inputs[:300], labels[:300]), (inputs[300:], labels[300:])
    settings = {"num_class": 3} if classes == 3 else {"base_score": train[1].mean()}
    peer = xgboost.train(
        {"objective": objective, "max_depth": 3, "nthread": 1, **settings},
        xgboost.DMatrix(*train),
        100,
        evals=[(xgboost.DMatrix(*watched), "watched")],
        early_stopping_rounds=5,
        verbose_eval=False,
    )

    model = Boosted(*train, classes, max_depth=3).grow_until_stalled(*watched, 100, 5)

    assert model.rounds == peer.best_iteration + 1 < 50
    ours = model.predict(inputs)[:, 1] if classes == 2 else model.predict(inputs)
    np.testing.assert_allclose(ours, peer[: model.rounds].inplace_predict(inputs), atol=1e-6)


def test_an_xgboost_error_is_raised():
    with pytest.raises(RuntimeError, match="max_depth"):
        Boosted(np.eye(3), np.arange(3.0), None, max_depth=-1).grow(1)


@pytest.mark.parametrize("seed", range(8))
def test_neighbours_without_a_column_match_brute_force(seed):
    rng = np.random.default_rng(seed)
    rows, width = [3, 64, 65, 300][seed % 4], rng.integers(2, 7)
    train, test = rng.integers(-5, 5, (rows, width)), rng.integers(-5, 5, (40, width))
    caps, columns = rng.integers(1, 8, width), rng.permutation(width)
    terms = np.minimum(np.abs(test[:, None] - train[None, :]), caps) ** 2
    usable = rng.random((width, rows)) < rng.choice([0.03, 0.7, 1], (width, 1))
    found = neighbours_without(test, train, caps, columns, usable, 5)
    for column, allowed, nearest in zip(columns, usable, found, strict=True):
        sums = np.where(allowed, np.delete(terms, column, axis=2).sum(axis=2), np.inf)
        k = min(5, allowed.sum())
        np.testing.assert_array_equal(nearest[:, :k], np.argsort(sums, kind="stable")[:, :k])


def real_tables(train):
    return Scorer(train, Schema.of(train)).real


def test_ridge_matches_scikit_learn_on_the_rows_that_have_the_target():
    rows = mixed_table(200, 0)[["amount", "colour", "size"]]
    real = real_tables(rows.assign(amount=rows["amount"].mask(rows["size"] > 3)))
    cells = real.train.cells
    inputs, lesson = features(real, cells), Lesson(targets_of(real, 0)[0], cells, cells)
    design = np.column_stack([np.eye(3)[cells[:, 1].astype(int)], inputs[:, 2]])[lesson.train_rows]
    expected = linear_model.Ridge(PENALTY).fit(design, lesson.labels).predict(design)
    ours = Ridge(real, inputs, inputs).predict(lesson, np.array([1, 2]), lesson.labels)
    np.testing.assert_allclose(ours, expected, atol=1e-9)


def test_the_most_related_columns_are_found_among_noise_of_many_levels():
    rng = np.random.default_rng(0)
    noise = {f"n{it}": rng.integers(30, size=400).astype(str) for it in range(10)}
    a, b = rng.normal(size=(2, 400))
    real = real_tables(table(a=a, b=b, c=a - b + 3 * rng.normal(size=400), **noise))
    inputs = features(real, real.train.cells)
    assert Ridge(real, inputs, inputs).most_related(2, 2).tolist() == [0, 1]


def test_balanced_accuracy_matches_scikit_learn():
    truth, predicted = np.random.default_rng(0).choice(3, (2, 90), p=[0.7, 0.2, 0.1])
    target = targets_of(real_tables(table(x=["a", "b", "c"])), 0)[0]
    assert target.measure(truth, predicted) == pytest.approx(
        balanced_accuracy_score(truth, predicted)
    )
