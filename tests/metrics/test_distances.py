"""Every distance metric against its definition, written out on full matrices."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from bench.metrics import spaces
from tests.metrics.helpers import (
    euclidean,
    gower,
    mixed_table,
    one_hot,
    scores,
    table,
    value,
    values,
)

LEVELS = np.linspace(0, 1, 30)


@pytest.fixture(
    params=[{}, {"gaps": 0.1}, {"coarse": True}, {"coarse": True, "gaps": 0.05}],
    ids=["smooth", "gaps", "duplicates", "duplicates and gaps"],
)
def tables(request):
    sizes = {0: 200, 1: 170, 2: 200}
    train, synthetic, holdout = (mixed_table(n, seed, **request.param) for seed, n in sizes.items())
    synthetic["flag"] = synthetic["flag"].cat.add_categories(["foreign"])
    synthetic.loc[:4, "flag"], synthetic.loc[5:7, "size"] = "foreign", np.nan
    return train, synthetic, holdout


def calibration(curve):
    return 1 - np.abs(np.array(curve) - LEVELS).sum() / LEVELS.sum()


def to_others(points):
    distances = euclidean(points, points)
    np.fill_diagonal(distances, np.inf)
    return distances


def test_alpha_precision(tables):
    real, fake = one_hot(*tables[:2])
    centre = real.mean(axis=0, keepdims=True)
    radii, reach = np.quantile(euclidean(real, centre), LEVELS), euclidean(fake, centre)
    expected = calibration([np.mean(reach <= radius) for radius in radii])
    assert value("alpha_precision", *tables[:2]) == pytest.approx(expected)


def test_manifold_precision_and_recall(tables):
    real, fake = one_hot(*tables[:2])
    expected = {
        name: (euclidean(rows, manifold) <= np.sort(to_others(manifold))[:, 2]).any(axis=1).mean()
        for name, rows, manifold in [("precision", fake, real), ("recall", real, fake)]
    }
    assert values(*tables[:2], list(expected)) == pytest.approx(expected)


@pytest.mark.parametrize("gaps", [0, 0.1])
def test_beta_recall_and_both_authenticities(gaps):
    """Rows repeat, but no two distinct rows tie, so each row's neighbour is unambiguous."""
    train, synthetic = mixed_table(180, 0, gaps), mixed_table(150, 1, gaps)
    train, synthetic = pd.concat([train, train[:30]]), pd.concat([synthetic, train[20:40]])
    real, fake = one_hot(train, synthetic)
    among, across = to_others(real), euclidean(real, fake)
    own, nearest = among.min(axis=1), across.min(axis=1)
    reach = euclidean(fake[across.argmin(axis=1)], fake.mean(axis=0, keepdims=True))[:, 0]
    distinct = np.where(among > 0, among, np.inf).min(axis=1)
    expected = {
        "beta_recall": calibration(
            [np.mean((nearest <= own) & (reach <= radius)) for radius in np.quantile(reach, LEVELS)]
        ),
        "authenticity": np.mean(across.min(axis=0) > distinct[across.argmin(axis=0)]),
        "authenticity_paper": np.mean(nearest > own[among.argmin(axis=1)]),
    }
    assert values(train, synthetic, list(expected)) == pytest.approx(expected)


def test_gower_metrics_and_exact_match(tables):
    train, synthetic, holdout = tables
    to_train, to_holdout = gower(synthetic, train, train), gower(synthetic, holdout, train)
    first, second = np.sort(gower(synthetic, train.drop_duplicates(), train))[:, :2].T
    membership = -np.concatenate([to_train.min(axis=0), to_holdout.min(axis=0)])
    joined = synthetic.astype(object).merge(train.drop_duplicates().astype(object))
    expected = {
        "nndr": np.mean(first / second),
        "dcr_share": np.mean(0.5 + np.sign(to_holdout.min(axis=1) - first) / 2),
        "membership_auc": roc_auc_score(np.arange(400) < 200, membership),
        "exact_match": len(joined) / len(synthetic),
    }
    assert values(train, synthetic, list(expected), holdout=holdout) == pytest.approx(expected)


def test_alpha_precision_names_its_variant_and_keeps_a_pinned_value():
    # Real radii about the mean 2 are 0, 1, 1, 2, 2, so every synthetic row is inside from the
    # level 8/29 on: the gaps sum to (28 + 231) / 29, of a possible 15.
    score = scores(table(x=[0, 1, 2, 3, 4]), table(x=[1, 3]), ["alpha_precision"])[
        "alpha_precision"
    ]
    assert score.value == pytest.approx(1 - 259 / 29 / 15)
    assert "raw space" in score.detail["variant"]


def test_distances_use_the_training_range():
    score = scores(table(x=[0, 10, 3, 4, 1]), table(x=[5]), ["dcr"])["dcr"]
    assert score.detail["median"] == pytest.approx(0.1)


@pytest.mark.parametrize(("cell", "distance"), [(1, 0), (1.001, 0.5), (None, 0.5)])
def test_a_constant_column_is_equal_or_not(cell, distance):
    score = scores(table(x=[1, 1, 1], y=[0.5, 2, 9]), table(x=[cell], y=[2]), ["dcr"])["dcr"]
    assert score.detail["median"] == distance


def test_dcr_is_undefined_where_random_rows_are_training_rows():
    score = scores(table(x=["a", "b"]), table(x=["a"]), ["dcr"])["dcr"]
    assert (score.value, score.status) == (None, "undefined")


def test_a_very_large_table_is_sampled_on_record_and_a_copy_still_finds_its_source(monkeypatch):
    names = ["beta_recall", "precision", "recall", "authenticity", "authenticity_paper", "dcr"]
    names += ["nndr", "dcr_share", "membership_auc"]
    train, fresh, holdout = (mixed_table(2000, seed) for seed in range(3))
    exact = values(train, fresh, names, holdout=holdout)
    monkeypatch.setattr(spaces, "MAX_WORK", 0)
    monkeypatch.setattr(spaces, "MIN_PROBES", 700)

    sampled = scores(train, fresh, names, holdout=holdout)
    copied = values(train, pd.concat([train, train[:50]]), names, holdout=holdout[:500])

    assert {name: it.value for name, it in sampled.items()} == pytest.approx(exact, abs=0.05)
    assert all(set(it.detail["sampled_rows"].values()) == {700} for it in sampled.values())
    assert [copied[name] for name in names[3:]] == [0, 0, 0, 0, 1, 1]
