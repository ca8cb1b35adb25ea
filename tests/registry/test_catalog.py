import re
from pathlib import Path

import pytest
from pydantic import TypeAdapter, ValidationError

from bench import Card
from bench.registry.catalog import Entry, catalog
from bench.registry.lookup import upstream


def test_a_misspelt_key_is_refused():
    with pytest.raises(ValidationError, match="tuneable"):
        TypeAdapter(Entry).validate_python({"class": "mine:Mine", "tuneable": False})


def test_another_packages_generator_gets_its_own_card_and_no_option_in_its_label():
    choice = upstream()["synthcity/ctgan"]
    summary = "The ctgan plugin of synthcity 0.2.12, at its defaults."
    assert choice.card == Card(
        summary, "upstream", "upstream", "Apache-2.0", None, "Qian et al., 2023"
    )
    assert (choice.label, choice.extra) == ("synthcity/ctgan", "upstream")
    assert choice.implied == {"plugin": "ctgan"}


def test_a_card_names_an_upstream_check_exactly_where_the_parity_table_has_a_row():
    page = (Path(__file__).parents[2] / "docs" / "generators.md").read_text("utf-8")
    table = page.partition("## Parity with upstream code")[2].split("\n\n")[2]
    rows = dict(re.findall(r"^\| `(\S+)` \| ([^|]+) \|", table, re.MULTILINE))
    cards = {name: entry.checked_against for name, entry in catalog().items()}
    assert len(rows) >= 8
    assert cards == dict.fromkeys(cards, "not checked") | rows
