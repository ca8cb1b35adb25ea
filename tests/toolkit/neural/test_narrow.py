import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from bench.toolkit.neural.narrow import NarrowTransformer, attend, attend_plainly


@pytest.mark.parametrize("function", [attend, attend_plainly])
@given(
    shape=st.tuples(st.integers(1, 2), st.sampled_from([3, 4, 8]), *[st.integers(1, 20)] * 2),
    scale=st.sampled_from([0.1, 1, 4]),
)
def test_attention_and_its_gradient_match_torchs_own(function, shape, scale):
    torch.manual_seed(0)
    parts = (scale * torch.randn(3, *shape)).requires_grad_()
    theirs = functional.scaled_dot_product_attention(*parts.double().transpose(2, 4), scale=1)
    results, weights = (function(parts), theirs.transpose(1, 3).float()), torch.randn(shape)
    gradients = [torch.autograd.grad(result, parts, weights)[0] for result in results]
    torch.testing.assert_close(*results, atol=1e-4 * scale, rtol=0)
    torch.testing.assert_close(*gradients, atol=1e-4 * (1 + scale) ** 2, rtol=0)


def test_it_starts_as_the_identity():
    tokens = torch.randn(3, 5, 4)
    assert NarrowTransformer(5, 4, 2, 1, 4)(tokens).equal(tokens)


@pytest.mark.parametrize(("span", "reached"), [(0, 7), (7, 7), (5, 4), (3, 3)])
def test_a_token_reaches_its_own_window_in_its_own_row(span, reached):
    torch.manual_seed(0)
    transformer, tokens = NarrowTransformer(7, 8, 2, 2, 4, span), torch.randn(2, 7, 8)
    for weight in transformer.parameters():
        torch.nn.init.normal_(weight, std=0.3)
    moved = tokens.clone()
    moved[0, 0] += 1
    changes = (transformer(moved) != transformer(tokens)).any(2)
    assert changes.tolist() == [[True] * reached + [False] * (7 - reached), [False] * 7]
