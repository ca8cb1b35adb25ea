"""`generate` with a declared schema, and when it may speak of differential privacy."""

import json
import logging

import numpy as np
import pandas as pd
import pytest

import bench

COLUMNS = [
    {"name": "age", "kind": "numerical", "low": 0, "high": 70, "decimals": 0},
    {"name": "ward", "kind": "categorical", "levels": ["east", "west", "north"]},
    {"name": "dose", "kind": "numerical", "low": 0, "high": 9, "decimals": 1, "has_missing": True},
    {"name": "seen", "kind": "date", "low": "2020-01-01", "high": "2021-12-31", "unit": "D"},
]


class Uniform(bench.Generator):
    """It looks at no row, so it is private at any epsilon."""

    takes_missing = True

    @classmethod
    def privacy_budget(cls, options):
        return 0.5, 0.0

    def fit(self, train, context):
        self.schema = context.schema

    def sample(self, rows, seed):
        rng = np.random.default_rng(seed)
        return pd.DataFrame(
            {
                column.name: rng.choice(column.levels, rows)
                if column.is_categorical
                else rng.uniform(column.low, column.high, rows)
                for column in self.schema
            }
        )


def patients(seed, rows=200):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "email": [f"p{seed}.{at}@example.org" for at in range(rows)],
            "age": rng.integers(20, 90, rows),
            "ward": [*rng.choice(["east", "west"], rows - 1), "secret"],
            "dose": np.where(rng.random(rows) < 0.1, np.nan, rng.uniform(2, 4, rows).round(3)),
            "seen": pd.Timestamp("2020-06-01") + pd.to_timedelta(rng.integers(0, 99, rows), "D"),
        }
    )


@pytest.fixture
def schema(tmp_path):
    path = tmp_path / "schema.json"
    path.write_text(json.dumps({"columns": COLUMNS}))
    return path


def test_only_the_private_generator_carries_anything_of_the_rows_to_the_file(
    schema, tmp_path, caplog
):
    caplog.set_level(logging.INFO, "bench")
    other = patients(1, 180).assign(age=lambda table: table.age // 2, ward="EAST")
    other.iloc[:, ::-1].to_csv(tmp_path / "other.csv", sep=";", decimal=",", index=False)
    for name, data in {"a.csv": patients(0), "b.csv": tmp_path / "other.csv"}.items():
        result = bench.generate(data, Uniform, schema=schema, rows=300, out=tmp_path / name)
    assert (tmp_path / "a.csv").read_bytes() == (tmp_path / "b.csv").read_bytes()
    assert result.attrs["epsilon"] == 0.5
    assert "differentially private for each row, with epsilon 0.5" in caplog.text
    assert list(result) == ["age", "ward", "dose", "seen"]
    assert set(result.ward) == {"east", "west", "north"}
    assert result.seen.min() < pd.Timestamp("2020-02-01")


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"schema": None}, "--schema"), ({"rows": None}, "--rows"), ({"group": "owner"}, "several")],
)
def test_there_is_no_claim_where_the_rows_shaped_more(schema, change, cause, caplog):
    caplog.set_level(logging.INFO, "bench")
    data = patients(0).assign(owner=np.arange(200) // 2 if "group" in change else 1)
    result = bench.generate(data, Uniform, **{"schema": schema, "rows": 50, **change})
    assert result.attrs["epsilon"] is None
    assert "no privacy guarantee" in caplog.text and cause in caplog.text
    assert "differentially" not in caplog.text


def test_any_generator_keeps_within_the_schema_and_is_not_called_private(schema, caplog):
    caplog.set_level(logging.INFO, "bench")
    result = bench.generate(patients(0), "copula", schema=schema, rows=500)
    assert result.age.max() == 70 and set(result.ward) == {"east", "west"}
    assert result.dose.equals(result.dose.round(1)) and result.dose.hasnans
    assert "1 of 200 rows have a level or a gap" in caplog.text
    assert "bounds: age." in caplog.text and "not in the output: email." in caplog.text
    assert "epsilon" not in result.attrs and "differentially" not in caplog.text


def test_an_exported_schema_is_read_and_said_to_come_from_the_rows(tmp_path, caplog):
    caplog.set_level(logging.INFO, "bench")
    patients(0).to_csv(data := tmp_path / "patients.csv", index=False)
    (place,) = bench.export(datasets=data, repeats=1, out=tmp_path / "exported")
    result = bench.generate(data, Uniform, schema=place / "schema.json", rows=20)
    assert list(result) == list(pd.read_csv(place / "train.csv"))
    assert "`export` reads it off them" in caplog.text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"high": -1}, "'age': it needs a low and a high"),
        ({"low": None}, "'age': it needs a low and a high"),
        ({"kind": "number"}, "columns.0.kind"),
        ({"hihg": 3}, "columns.0.hihg"),
        ({"name": "ward"}, "declared twice"),
        ({"name": "height"}, "lacks the columns height"),
        ({"kind": "categorical", "levels": [1, 2]}, "200 of 200 rows"),
        ({"kind": "date"}, "needs a unit"),
    ],
)
def test_a_wrong_schema_is_refused_with_its_cause(schema, change, message):
    schema.write_text(json.dumps({"columns": [COLUMNS[0] | change, *COLUMNS[1:]]}))
    with pytest.raises(bench.BenchError, match=message):
        bench.generate(patients(0), Uniform, schema=schema)


def test_rules_are_refused_beside_a_guarantee(schema, tmp_path):
    with pytest.raises(bench.BenchError, match="void the privacy guarantee"):
        bench.generate(patients(0), Uniform, schema=schema, rules=tmp_path / "rules.toml")
