import pytest
import torch

from bench.generators.embedded.muon import Muon, descend, orthogonalised


@pytest.mark.parametrize("shape", [(3, 8, 20), (2, 20, 8)])
def test_orthogonalising_nears_the_polar_factor(shape):
    torch.manual_seed(0)
    matrices = 1e-3 * torch.randn(shape)
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    assert torch.linalg.matrix_norm(orthogonalised(matrices) - left @ right, 2).max() < 0.35


def test_two_optimisers_share_a_step_and_solve_least_squares():
    torch.manual_seed(0)
    x, truth, layer = torch.randn(50, 4), torch.nn.Linear(4, 3), torch.nn.Linear(4, 3)
    optimisers = [Muon([layer.bias]), Muon([layer.weight], [layer.weight])]
    for step in range(200):
        loss = (layer(x) - truth(x)).square().mean()
        descend(loss, optimisers, 0.1 * (1 - step / 200))
    torch.testing.assert_close(layer.state_dict(), truth.state_dict(), atol=5e-3, rtol=0)
