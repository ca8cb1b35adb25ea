import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.generators import embedded

pytest.importorskip("tabpfn")

import torch

from bench.toolkit.incontext.tabpfn_network import load_own_copy
from bench.toolkit.incontext.tabpfn_tiles import TiledBlocks


@pytest.fixture(scope="module")
def blocks():
    return load_own_copy(embedded.model_path("classifier"), "classifier")[0].blocks[:2]


@given(context=st.integers(1, 70), queries=st.integers(1, 40), columns=st.integers(1, 4))
def test_any_shape_gives_the_librarys_tokens(blocks, context, queries, columns):
    theirs = tokens = 3 * torch.randn(
        1, context + queries, columns, 64, generator=torch.Generator().manual_seed(context)
    )
    with torch.no_grad():
        for block in blocks:
            theirs = block(theirs.clone(), context, None)[0]
    for is_half, tolerance in ((False, 2e-5), (True, 0.02)):
        tiled = TiledBlocks(blocks, is_half)
        for target_only in (False, True):
            ours = tiled.answer(tokens[0, context:], tiled.keep(tokens[0, :context], target_only))
            wanted = theirs[0, context:, -1:] if target_only else theirs[0, context:]
            assert ours.shape == wanted.shape
            assert (ours - wanted).square().mean().sqrt() < tolerance


@pytest.mark.parametrize("is_half", [False, True])
def test_a_value_that_is_not_finite_spoils_its_own_row_alone(blocks, is_half):
    tokens, tiled = torch.randn(15, 2, 64), TiledBlocks(blocks, is_half)
    tokens[12, 0, 5] = np.nan
    answers = tiled.answer(tokens[10:], tiled.keep(tokens[:10]))
    assert answers.isnan().flatten(1).all(1).tolist() == [False, False, True, False, False]
