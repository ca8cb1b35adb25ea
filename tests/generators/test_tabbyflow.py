import pytest
import torch

from bench.generators.tabbyflow import Model
from bench.generators.tabdiff.network import Network


@pytest.fixture
def untrained():
    """With no output from the network, each column's own Bayes rule is left."""
    torch.manual_seed(0)
    codes = torch.multinomial(torch.tensor([0.7, 0.2, 0.1]), 8000, replacement=True)[:, None]
    data, network = (torch.randn(8000, 1), codes), Network(1, [3], 8, 1, 1, 1).requires_grad_(False)
    network.heads.vectors.zero_()
    return Model(data, [3], network, True, 25), data


def test_the_flow_carries_noise_to_each_columns_own_distribution(untrained):
    numbers, codes = untrained[0].draw(6000)
    assert numbers.std() == pytest.approx(1, abs=0.03)
    assert (codes[:, 0].bincount() / 6000).tolist() == pytest.approx([0.7, 0.2, 0.1], abs=0.02)


def test_the_numbers_loss_is_the_posterior_variance_over_twice_the_scheduled_one(untrained):
    model, data = untrained
    time = torch.linspace(0, 1, 2001)
    noise = (1 - 0.99 * time).square()
    expected = (noise / (noise + time**2) / (2 * (1 - 0.99 * time**2))).mean()
    assert model.cell_losses(*data)[0].mean() == pytest.approx(expected.item(), rel=0.06)


def test_annealing_leaves_the_levels_loss_alone(untrained):
    model, data = untrained
    model.anneal(1.0)
    entropy = model.cell_losses(*data)[1].mean().item()
    assert 2 * model.loss(*data) == pytest.approx(entropy, rel=0.05)
