import numpy as np
import pytest
import torch
from sklearn.neighbors import KNeighborsRegressor

from bench.generators.embedded.prior import Prior, standardised


@pytest.mark.parametrize("columns", [1, 7, 48])
def test_tasks_are_finite_with_whole_codes_and_up_to_ten_classes(columns):
    torch.manual_seed(columns)
    tasks = Prior(150, 64, "cpu").draw(columns)
    assert tasks.features.shape == (150, 64, columns)
    assert tasks.features.isfinite().all()
    assert tasks.values.isfinite().all()
    assert set(tasks.classes.unique().tolist()) == set(range(10))
    codes = tasks.features[tasks.is_categorical.expand_as(tasks.features)]
    assert set(codes.unique().tolist()) <= set(range(12))
    assert 0.15 < tasks.is_categorical.float().mean() < 0.6


def test_targets_range_from_noisy_to_well_determined():
    torch.manual_seed(0)
    tasks = Prior(40, 400, "cpu").draw(3)
    explained = [
        KNeighborsRegressor().fit(x[:300], y[:300]).score(x[300:], y[300:])
        for x, y in zip(standardised(tasks.features).numpy(), tasks.values.numpy(), strict=True)
    ]
    low, high = np.quantile(explained, [0.1, 0.9])
    assert low < 0.3
    assert high > 0.8
