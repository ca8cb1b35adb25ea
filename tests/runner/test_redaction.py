import numpy as np
import pandas as pd

from bench.runner.redaction import Redactor


def test_levels_and_rounded_numbers_are_hidden_and_the_rest_is_kept():
    table = pd.DataFrame(
        {"n": [1234.56789, -0.5, 17.0], "c": pd.Categorical(["a.b", "Ann", "x y"])}
    )
    redact = Redactor(table)
    assert redact("Ann, x y but Anna, aXb") == "<cell>, <cell> <cell> but Anna, aXb"
    assert redact("c_ANN n_17.0 An... b") == "c_<cell> n_<cell> <cell> <cell>"
    assert redact("1234.568 1.2346e+03 -0.50 17 17.") == " ".join(["<cell>"] * 5)
    assert redact("line 17, shape (18, 3), loss 0.5") == "line 17, shape (18, 3), loss 0.5"


def test_no_cell_survives_however_pandas_or_numpy_prints_it():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(5, 3)) * [1e-7, 1, 1e9], columns=["a", "b", "c"])
    for printed in (
        table.to_string(index=False),
        repr(table.to_numpy()),
        table.to_csv(index=False),
    ):
        assert not any(character.isdigit() for character in Redactor(table)(printed))
