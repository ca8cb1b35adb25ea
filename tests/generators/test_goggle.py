import pytest
import torch
from torch import nn

from bench.errors import Unavailable
from bench.generators.goggle import LAYERS, Convolution, Goggle, Graph, GraphAutoencoder, Sage
from tests.tables import dependence, dependent_table, fitted_on

ADJACENCY = torch.tensor([[1.0, 0.5, 0.0], [0.2, 1.0, 0.8], [0.0, 0.0, 1.0]])
FEATURES = torch.randn(3, 5, 4, generator=torch.Generator().manual_seed(0))


def test_learns_what_shuffled_columns_lose_and_trains_its_graph():
    generator = Goggle().configure()
    sample = fitted_on(generator, dependent_table()).sample(1000, 0)
    found = dependence(sample)
    assert found["number-number"] > 0.85
    # Squared error on a level's score blurs the levels: a Gaussian copula gets 0.44 on the label.
    assert min(found.values()) > 0.25
    assert generator.model.graph.logits.abs().max() > 0.1


def test_weak_edges_are_cut_after_the_dense_phase_and_when_sampling():
    graph = Graph(2, threshold=0.1)
    graph.logits.data = torch.tensor([[0.01, 0.05], [0.7, 0.3]]).logit()
    dense, cut = torch.tensor([[[1, 0.05], [0.7, 1]], [[1, 0], [0.7, 1]]])
    torch.testing.assert_close(graph(), dense)
    torch.testing.assert_close(graph.eval()(), cut)
    graph.is_dense = False
    torch.testing.assert_close(graph.train()(), cut)


def test_convolution_is_the_normalised_adjacency_times_the_messages():
    layer = Convolution(3, 4, 2)
    heard, told = (ADJACENCY.sum(axis).rsqrt().diag() for axis in (1, 0))
    expected = heard @ ADJACENCY @ told @ FEATURES[:, 0] @ layer.message.weight.T
    torch.testing.assert_close(layer(FEATURES, ADJACENCY)[:, 0], expected)


def test_sage_adds_the_weighted_mean_of_the_neighbours():
    layer = Sage(3, 4, 2)
    expected = layer.own(FEATURES[0]) + layer.message((FEATURES[0] + 0.5 * FEATURES[1]) / 1.5)
    torch.testing.assert_close(layer(FEATURES, ADJACENCY)[0], expected)


def test_the_heterogeneous_layer_weighs_each_pair_on_its_own():
    layer = LAYERS["het"](3, 4, 2)
    messages = [
        ADJACENCY[1, j] * layer.gains[:, 1, j] * layer.message(FEATURES[j]) for j in range(3)
    ]
    torch.testing.assert_close(layer(FEATURES, ADJACENCY)[1], sum(messages))


@pytest.mark.parametrize("layer", LAYERS)
def test_a_column_depends_only_on_the_latents_that_reach_it(layer):
    torch.manual_seed(0)
    network = GraphAutoencoder(nn.Identity(), Graph(3, 0.1), layer, 32)
    jacobian = torch.autograd.functional.jacobian(
        lambda latent: network.decode(latent[None], ADJACENCY)[0], torch.randn(3)
    )
    assert torch.equal(jacobian != 0, ADJACENCY @ ADJACENCY > 0)


def test_the_loss_weighs_error_divergence_and_edges():
    encoder = nn.Linear(2, 4)
    network = GraphAutoencoder(encoder, Graph(2, 0.1), "gcn", 4)
    for parameter in network.parameters():
        nn.init.zeros_(parameter)
    encoder.bias.data[0] = 2.0
    loss = network.loss(torch.tensor([[3.0, 4.0], [0.0, 1.0]]), alpha=0.3, beta=0.8)
    assert loss.item() == pytest.approx((25 + 1 + 0.3 * 2 * 2 + 0.8 * 0.75) / 2)


def test_quick_declines_a_wide_table_before_it_trains(monkeypatch):
    monkeypatch.setattr(Goggle, "quick_columns", 4)
    with pytest.raises(Unavailable, match="5 columns, and the quick preset takes 4"):
        fitted_on(Goggle().configure("quick"), dependent_table(40))
    for generator in (Goggle().configure("quick", epochs=1), Goggle().configure(epochs=1)):
        assert len(fitted_on(generator, dependent_table(40)).sample(3, 0)) == 3
