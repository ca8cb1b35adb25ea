import pytest
import torch
from torch.nn import functional

from bench.generators.tabforge.latents import ComponentSpace, WholeSpace
from bench.generators.tabforge.tables import Layout


def embeddings_of_rank(rank, seed):
    torch.manual_seed(seed)
    factors = torch.randn(300, 5, rank)
    return torch.einsum("ntr,trw->ntw", factors, torch.randn(5, rank, 32)) + 3, factors[..., :1]


def test_whole_tokens_are_z_scored_by_token_and_dimension():
    embeddings, _ = embeddings_of_rank(6, 0)
    space = WholeSpace(embeddings)
    latents = space.encode(embeddings)
    assert latents.mean(0).abs().max() < 1e-4
    assert (latents.std(0, correction=0) - 1).abs().max() < 1e-4
    torch.testing.assert_close(space(latents), embeddings)


@pytest.mark.parametrize("rank", [1, 2, 4])
def test_enough_components_lose_nothing_and_the_first_follows_the_cell(rank):
    embeddings, cells = embeddings_of_rank(rank, rank)
    latents = ComponentSpace(embeddings, functional.pad(cells, (0, 2)), 4).encode(embeddings)
    ours, whole = (x.transpose(0, 1).double() for x in (latents, embeddings - embeddings.mean(0)))
    torch.testing.assert_close(ours @ ours.pinverse(1e-4) @ whole, whole, atol=1e-2, rtol=0)
    assert torch.cosine_similarity(latents[..., :1], cells - cells.mean(0), 0).min() > 0.999


@pytest.mark.parametrize("levels", [2, 3, 4])
def test_a_few_levels_lie_equally_far_apart_whatever_their_tokens(levels):
    torch.manual_seed(0)
    codes = torch.arange(120) % levels
    points = Layout([0], [levels], False, "regressor").points(codes[:, None].float(), 3)
    embeddings = torch.randn(levels, 1, 32)[codes]
    distances = torch.pdist(ComponentSpace(embeddings, points, 4).encode(embeddings)[:levels, 0])
    assert distances.min() > 1
    assert distances.max() / distances.min() < 1.01


def test_tokens_that_never_vary_give_zero_latents():
    embeddings = torch.ones(10, 2, 8)
    assert not ComponentSpace(embeddings, torch.randn(10, 2, 1), 4).encode(embeddings).any()
