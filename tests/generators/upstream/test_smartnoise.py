import json

import numpy as np
import pandas as pd
import pytest

import bench
from bench.generators.upstream.smartnoise import Domain
from bench.schema import Column


def test_a_number_comes_back_as_the_middle_of_its_declared_bin():
    domain = Domain(Column("x", "numerical", low=0, high=100, has_missing=True), bins=4)
    codes = domain.encode(pd.Series([0, 24.9, 25, 100, np.nan]))
    assert domain.size == 5
    np.testing.assert_equal(domain.decode(pd.Series(codes)), [12.5, 12.5, 37.5, 87.5, np.nan])


def test_levels_keep_their_codes_and_a_gap_comes_last():
    domain = Domain(Column("x", "categorical", ("a", "b", "c"), has_missing=True), bins=2)
    assert domain.encode(pd.Series([2, -1, 0, 1])).tolist() == [2, 3, 0, 1]


@pytest.mark.slow
@pytest.mark.parametrize("method", ["mst", "aim"])
def test_the_domain_is_the_declared_one(method, tmp_path):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.uniform(41, 49, 400), "y": rng.choice(["a", "b"], 400)})
    columns = [
        {"name": "x", "kind": "numerical", "low": 0, "high": 100},
        {"name": "y", "kind": "categorical", "levels": ["a", "b", *map(str, range(30))]},
    ]
    (tmp_path / "schema.json").write_text(json.dumps({"columns": columns}))
    result = bench.generate(
        data, f"smartnoise/{method}", schema=tmp_path / "schema.json", rows=2000, preset="quick"
    )
    assert result.attrs["epsilon"] == 1.0
    assert set(result.x) <= set(range(5, 100, 10)) and result.x.mode()[0] == 45
    assert set(result.y) > {"a", "b"}
