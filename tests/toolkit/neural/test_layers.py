import pytest
import torch
from torch import nn

from bench.toolkit.neural.layers import Attention
from bench.toolkit.neural.tokens import Detokeniser, Tokeniser


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def test_attention_matches_torchs_own():
    ours, theirs = Attention(6, 2), nn.MultiheadAttention(6, 2, batch_first=True)
    theirs.in_proj_weight, theirs.in_proj_bias = ours.inward.weight, ours.inward.bias
    theirs.out_proj = ours.outward
    tokens = torch.randn(4, 5, 6)
    torch.testing.assert_close(ours(tokens), theirs(tokens, tokens, tokens)[0])


def test_a_token_is_affine_in_a_number_and_a_look_up_for_a_level():
    tokeniser = Tokeniser([1, 3, 2], 4)
    vectors = tokeniser.vectors
    expected = torch.stack([2.5 * vectors[0], vectors[3], vectors[4]]) + tokeniser.bias
    torch.testing.assert_close(tokeniser(torch.tensor([[2.5, 0, 0, 1, 1, 0]]))[0], expected)


@pytest.mark.parametrize("sizes", [[1, 3, 2], [1, 3, 2] * 25])
def test_each_feature_meets_only_its_own_token(sizes):
    owners = torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes))
    heads, tokens = Detokeniser(sizes, 4), torch.randn(5, len(sizes), 4)
    expected = (tokens[:, owners] * heads.vectors).sum(2) + heads.bias
    torch.testing.assert_close(heads(tokens), expected)
    tokeniser, features = Tokeniser(sizes, 4), torch.randn(5, sum(sizes))
    sums = torch.zeros_like(tokens).index_add(1, owners, features[:, :, None] * tokeniser.vectors)
    torch.testing.assert_close(tokeniser(features), sums + tokeniser.bias)
