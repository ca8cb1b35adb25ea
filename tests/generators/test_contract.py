import numpy as np
import pandas as pd
import pytest

from bench import Generator, Range
from bench.generators.independent import Independent
from bench.registry.check import check
from bench.registry.lookup import catalog, choose
from bench.schema import with_people
from tests.tables import dependence, dependent_table, fitted_on

BUILT_IN = [name for name, entry in catalog().items() if entry.class_path]


def usable(name):
    choice = choose(name)
    if fix := choice.unavailable("quick"):
        pytest.skip(fix)
    return choice


def problems(choice, device="cpu"):
    return {outcome.case: outcome.problem for outcome in check(choice, device) if outcome.problem}


@pytest.mark.parametrize(
    "name", [name for name in BUILT_IN if catalog()[name].family != "foundation"]
)
def test_a_built_in_generator_keeps_the_contract(name, device):
    """Those on downloaded weights are checked in their own tests, on tiny checkpoints."""
    assert problems(usable(name), device) == {}


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_default_and_searched_value_is_a_valid_one(name):
    choice = choose(name)
    if fix := choice.missing_extra():
        pytest.skip(fix)
    assert choice.is_tunable == bool(choice.search_space())
    for option in choice.load().options().values():
        for own in (option.space("standard"), option.space("paper")):
            ends = map(option.kind, (own.low, own.high)) if isinstance(own, Range) else own
            for value in (*option.defaults.values(), *ends):
                assert option.check(value) == value
    assert all(choice.starts("standard")) and not choice.starts("paper")


@pytest.mark.parametrize("name", ["tabddpm", "nflow", "tabularargn", "tabpfn-ar-mini"])
def test_a_number_that_one_person_repeats_is_not_given_back(name):
    table, choice = dependent_table(400), usable(name)
    table = table.assign(x=np.where(table.index < 70, 0.123456, table["x"].add(1e-6)))
    table = with_people(table, np.maximum(table.index - 69, 0))
    generator = choice.with_options(choice.load().check_options).build("quick")
    assert (fitted_on(generator, table).sample(300, 0)["x"] == 0.123456).mean() < 0.02


class Resample(Generator):
    def fit(self, train, context):
        self.train = train

    def sample(self, rows, seed):
        return self.train.sample(rows, replace=True, random_state=seed)


class Unseeded(Resample):
    def sample(self, rows, seed):
        return super().sample(rows, np.random.default_rng())


class OneSeed(Resample):
    def sample(self, rows, seed):
        return super().sample(rows, 42)


class NeedsNumbers(Resample):
    def fit(self, train, context):
        super().fit(train, context)
        self.first = context.schema.numerical[0]


class Surplus(Resample):
    def sample(self, rows, seed):
        return super().sample(max(rows, 50), seed)


@pytest.mark.parametrize(
    ("generator", "cases"),
    [
        (Resample, set()),
        (Unseeded, {"seeds"}),
        (OneSeed, {"seeds"}),
        (NeedsNumbers, {"only categories", "one categorical column"}),
        (Surplus, {"columns, types, levels and row counts"}),
    ],
)
def test_the_suite_finds_each_breach_and_no_other(generator, cases):
    assert set(problems(choose(generator))) == cases


def test_gaps_and_constant_columns_are_hidden_from_a_generator_and_then_restored():
    table = dependent_table(80).assign(one=2.5, empty=np.nan, flag=pd.Categorical(["on"] * 80))
    table.loc[table["label"] == "yes", ["y", "group", "flag"]] = np.nan

    class Echo(Resample):
        def sample(self, rows, seed):
            return self.train

    fitted = fitted_on(Echo(), table, "label")
    seen = fitted.generator.train
    assert not seen.isna().any().any()
    assert seen.nunique().min() > 1
    pd.testing.assert_frame_equal(fitted.sample(60, 0), table[:60])


def test_independent_keeps_every_marginal_and_no_dependence():
    table = dependent_table(2000)
    sample = fitted_on(Independent(), table).sample(1500, 0)
    for name in table:
        assert sorted(sample[name]) == sorted(table[name][:1500])
    assert max(map(abs, dependence(sample).values())) < 0.1
