import pytest
import torch

from bench.generators.tabforge.latents import LatentSpace


def embeddings_of_rank(rank, seed):
    torch.manual_seed(seed)
    factors = torch.randn(300, 5, rank)
    return torch.einsum("ntr,trw->ntw", factors, torch.randn(5, rank, 32)) + 3, factors[..., 0]


def test_whole_tokens_are_z_scored_by_token_and_dimension():
    embeddings, cells = embeddings_of_rank(6, 0)
    space = LatentSpace(embeddings, cells, 0)
    latents = space.encode(embeddings)
    assert latents.mean(0).abs().max() < 1e-4
    assert (latents.std(0, correction=0) - 1).abs().max() < 1e-4
    torch.testing.assert_close(space.decode(latents), embeddings)


@pytest.mark.parametrize("rank", [1, 2, 4])
def test_enough_components_lose_nothing_and_the_first_follows_the_cell(rank):
    embeddings, cells = embeddings_of_rank(rank, rank)
    space = LatentSpace(embeddings, cells, 4)
    latents = space.encode(embeddings)
    torch.testing.assert_close(space.decode(latents), embeddings, atol=1e-2, rtol=0)
    assert torch.cosine_similarity(latents[..., 0], cells - cells.mean(0), 0).min() > 0.999


def test_tokens_that_never_vary_give_finite_latents():
    embeddings = torch.ones(10, 2, 8)
    space = LatentSpace(embeddings, torch.randn(10, 2), 4)
    torch.testing.assert_close(space.decode(space.encode(embeddings)), embeddings)
