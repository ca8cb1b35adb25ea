import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.errors import BenchError, Unavailable
from bench.generators.great import Great
from bench.generators.great.clauses import NumberSpelling, Symbols, clauses_for
from bench.registry.check import check
from bench.registry.lookup import choose
from bench.schema import Column
from tests.tables import dependent_table, fitted_on

pytest.importorskip("transformers")

import torch

from bench.generators.great.grammar import END, Grammar
from tests.generators.text_models import causal_model


@pytest.fixture(scope="module")
def llm(tmp_path_factory):
    return causal_model(tmp_path_factory.mktemp("llm"))


def uncased_bytes(text):
    return tuple(text.lower().encode())


def every_word(spelling, start=()):
    allowed = spelling.allowed(start)
    return [word for token in allowed for word in every_word(spelling, (*start, token))] or [start]


def number_spelling(values):
    values = np.array(values, float)
    return NumberSpelling(Column.of(pd.Series(values)), values, Symbols(uncased_bytes))


@pytest.mark.parametrize(("low", "high"), [(0, 1), (7, 112), (-23, 8), (-140, -95), (-1, 0)])
@pytest.mark.parametrize("unit", [1, 100])
def test_the_words_allowed_are_exactly_the_numbers_within_bounds(low, high, unit):
    values = np.arange(low, high + 1) / unit
    spelling = number_spelling(values)
    words = every_word(spelling)
    assert sorted(map(spelling.read, words)) == values.tolist()
    assert set(words) == set(map(spelling.spell, values))


@pytest.mark.parametrize("scale", [1e-300, 1e-9, 1, 1e9, 1e300])
def test_numbers_of_any_size_keep_three_digits_in_a_short_word(scale):
    values = scale * np.random.default_rng(0).normal(size=50)
    spelling = number_spelling(values)
    read = [spelling.read(spelling.spell(value)) for value in values]
    np.testing.assert_allclose(read, values, atol=0.01 * scale)
    assert spelling.longest <= 18


@pytest.mark.parametrize(
    "levels", [("red", "redder", "it is blue"), ("a", "a, b", "A", "", ",", "x" * 99, "x" * 98)]
)
def test_each_level_has_one_word_whatever_it_holds(levels):
    columns = [Column(name, "categorical", levels) for name in ("a is b, c", "A is B, C")]
    first, second = clauses_for(columns, np.zeros((1, 2)), uncased_bytes)
    assert sorted(map(first.spelling.read, every_word(first.spelling))) == [*range(len(levels))]
    assert first.opening != second.opening


@given(low=st.integers(-130, 130), span=st.integers(1, 150), unit=st.sampled_from([1, 10]))
def test_the_automaton_accepts_exactly_the_numbers_within_bounds(low, span, unit):
    values = np.arange(low, low + span + 1) / unit
    clauses = clauses_for([Column.of(pd.Series(values, name="x"))], values[:, None], uncased_bytes)
    grammar = Grammar(clauses, values[:1, None])
    states, phrases = grammar.starts, torch.zeros(1, 0, dtype=torch.long)
    while (states != END).any():
        rows, tokens = grammar.allowed(states).nonzero().T
        states = grammar.after(states[rows], tokens)
        phrases = torch.column_stack([phrases[rows], tokens])
    read = [grammar.read(phrase, [0] * len(phrase))[0] for phrase in phrases.tolist()]
    assert sorted(read) == values.tolist()


@pytest.mark.parametrize("length", [12, 40])
def test_a_row_is_written_as_whole_clauses_in_any_order(length):
    columns = [Column("a", "categorical", ("x", "long")), Column("b", "categorical", ("y", "z"))]
    cells = np.array([[1.0, 0.0]])
    grammar = Grammar(clauses_for(columns, cells, uncased_bytes), cells)
    torch.manual_seed(0)
    tokens, states, clauses = grammar.shuffled_text(
        torch.tensor(grammar.cells).repeat(20, 1), length
    )
    written = zip(grammar.vocabulary[tokens], states != END, strict=True)
    texts = {bytes(text[is_kept].tolist()).decode() for text, is_kept in written}
    first, second = " a is long,", " b is y,"
    assert texts == ({first, second} if length == 12 else {first + second, second + first})
    assert clauses == (20 if length == 12 else 40)


def test_cached_decoding_and_merged_adapters_give_the_trained_models_outputs(llm):
    from bench.generators.great.attention import reserved_cache
    from bench.generators.great.model import LowRank

    generator = Great().configure(llm=llm, steps=1, half_precision=False)
    model = fitted_on(generator, dependent_table(20)).generator._model
    adapter, tokens = LowRank(model._body.h[0].mlp.c_fc, 2), torch.arange(12).view(2, 6)
    with torch.no_grad():
        adapter.up.normal_()
        whole = model._body(model._grammar.vocabulary[tokens], use_cache=False).last_hidden_state
        cache = reserved_cache(model._body, 6)
        adapter.merge()
        parts = [model._read(part, cache) for part in tokens.split([3, 1, 2], 1)]
    torch.testing.assert_close(torch.cat(parts, 1), whole, atol=1e-4, rtol=0)


@pytest.mark.parametrize("shape", [(20, 100), (40_000, 3)])
def test_quick_declines_a_large_table_before_it_looks_for_the_model(shape):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=shape)).add_prefix("x")
    with pytest.raises(Unavailable, match="raise the option max_tokens"):
        fitted_on(Great().configure("quick", llm="/nowhere"), table)


def test_it_keeps_the_contract(llm, device):
    choice = choose("great").with_options({"llm": llm})
    assert choice.prepare("quick") is None
    assert {
        outcome.case: outcome.problem for outcome in check(choice, device) if outcome.problem
    } == {}


def test_fine_tuning_learns_a_dependence(llm):
    group = dependent_table(200)["group"]
    table = pd.DataFrame({"group": group, "x": 3.0 * group.cat.codes})
    options = {"llm": llm, "steps": 250, "learning_rate": 0.02, "half_precision": False}
    sample = fitted_on(Great().configure(**options), table).sample(200, 0)
    assert (sample["x"] == 3 * sample["group"].cat.codes).mean() > 0.9


@pytest.mark.parametrize("columns", [30, 150], ids=["within the window", "beyond it"])
def test_an_untrained_model_still_fills_wide_rows_within_bounds(llm, columns):
    cells = np.random.default_rng(0).normal(size=(40, columns)).round(2)
    table = pd.DataFrame(cells).add_prefix("x")
    sample = fitted_on(Great().configure(llm=llm, steps=1, batch_size=1), table).sample(9, 0)
    assert ((sample >= table.min()) & (sample <= table.max())).all().all()


def test_a_wrong_folder_is_named(tmp_path):
    assert str(tmp_path / "none") in Great.unavailable({"llm": str(tmp_path / "none")})
    (tmp_path / "config.json").write_text("{}")
    with pytest.raises(BenchError, match="holds no model"):
        fitted_on(Great().configure(llm=str(tmp_path)), dependent_table(8))


@pytest.mark.slow
def test_distilgpt2_returns_every_row():
    choice = choose("great")
    assert choice.prepare("quick") is None
    assert fitted_on(choice.build("quick"), dependent_table(40)).sample(9, 0).count().min() == 9
