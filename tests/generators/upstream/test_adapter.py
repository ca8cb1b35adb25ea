import pandas as pd
import pytest

from bench.generators.upstream.adapter import Adapter
from bench.generators.upstream.synthyverse import safe_batch
from bench.registry.lookup import upstream
from tests.tables import dependent_table, fitted_on


class Echo(Adapter):
    module = "json"

    def lacking(self, schema):
        return ["numerical", "categorical"]

    def learn(self, table, levelled, context):
        self.table, self.levelled = table, levelled

    def draw(self, rows, seed):
        return self.table.astype(dict.fromkeys(self.levelled, "string")).iloc[:, ::-1]


def test_a_package_sees_plain_names_and_codes_and_the_table_comes_back_as_it_was():
    table = dependent_table(80).rename(columns={"x": "a name, with <signs>", "y": "c0"})
    fitted = fitted_on(Echo(), table, "label")
    seen = fitted.generator.table
    assert list(seen) == [f"c{at}" for at in range(7)]
    assert fitted.generator.levelled == ["c2", "c4", "c6"]
    assert [dtype.kind for dtype in seen.dtypes] == list("ffiiifi")
    pd.testing.assert_frame_equal(fitted.sample(60, 0), table[:60])


def test_every_listed_plugin_is_one_that_its_adapter_takes():
    for name, choice in upstream().items():
        assert choice.resolved("quick")["plugin"] == name.partition("/")[2]


def test_tabcascades_port_gets_a_batch_that_its_times_fit():
    torch = pytest.importorskip("torch")
    sizes = [safe_batch(rows) for rows in range(1, 4097)]
    assert all(len(torch.arange(0.0, 1.0, 1.0 / size)) == size for size in sizes)
    assert [sizes[rows - 1] for rows in (103, 256, 4096)] == [102, 256, 4096]
