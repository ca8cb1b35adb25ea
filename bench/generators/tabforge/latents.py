"""The space in which diffusion runs: z-scored embeddings, or a few coordinates of each."""

import torch
from torch import Tensor, nn

EPSILON, RIDGE = 1e-6, 1e-4
# The cell's coordinates stay above the noise for longer than those of its context.
CELL_SCALE, CONTEXT_SCALE = 0.8, 0.5


class WholeSpace(nn.Module):
    """Embeddings (rows, tokens, width), z-scored by token and dimension over the training rows."""

    mean: Tensor
    spread: Tensor
    unit = 1.0
    """The length here of one standard deviation of a z-scored dimension."""

    def __init__(self, embeddings: Tensor) -> None:
        super().__init__()
        self.register_buffer("mean", embeddings.mean(0))
        self.register_buffer("spread", (embeddings.var(0, correction=0) + EPSILON).sqrt())

    def encode(self, embeddings: Tensor) -> Tensor:
        return (embeddings - self.mean) / self.spread

    def forward(self, latents: Tensor) -> Tensor:
        """Back on the embeddings' scale."""
        return torch.addcmul(self.mean, latents, self.spread)


class ComponentSpace(WholeSpace):
    """A token is a wide vector that varies in few directions, and noise in all the others hides
    them from a small network. So each is projected to `components` coordinates: the linear
    read-outs that best predict its own cell, then the principal components of the rest.

    `cells` are (rows, tokens, coordinates), as `Layout.points` gives them.
    """

    axes: Tensor

    def __init__(self, embeddings: Tensor, cells: Tensor, components: int) -> None:
        super().__init__(embeddings)
        self.unit = embeddings.shape[-1] ** -0.5
        axes = _axes(super().encode(embeddings).mul_(self.unit), cells, components)
        self.register_buffer("axes", (axes * self.unit).to(embeddings))

    def encode(self, embeddings: Tensor) -> Tensor:
        return by_token(super().encode(embeddings), self.axes).contiguous()


def _axes(scores: Tensor, cells: Tensor, components: int) -> Tensor:
    """For each token, the matrix that leads to its coordinates."""
    tokens, cells = scores.transpose(0, 1), (cells - cells.mean(0)).transpose(0, 1)
    covariance, cross = (
        (tokens.mT @ other / len(scores)).cpu().double() for other in (tokens, cells)
    )
    variances = cells.square().mean(1).cpu().double()
    own = (variances > EPSILON**2).sum(-1)[:, None, None]
    cross = cross * (own.sqrt() / (variances.sum(-1)[:, None, None] + EPSILON**2)).sqrt()
    eye = torch.eye(tokens.shape[-1], dtype=torch.float64)
    read_outs = torch.linalg.solve(covariance + RIDGE * eye, cross)
    among = torch.linalg.pinv(read_outs.mT @ covariance @ read_outs, atol=EPSILON, hermitian=True)
    rest = eye - read_outs @ among @ read_outs.mT @ covariance
    leading = torch.linalg.eigh(rest.mT @ covariance @ rest)[1].flip(-1)[..., :components]
    both = torch.cat([CELL_SCALE * read_outs, CONTEXT_SCALE * rest @ leading], -1)
    place = torch.arange(components)
    return both.take_along_dim(torch.where(place < own, place, place - own + cells.shape[-1]), -1)


def by_token(tokens: Tensor, matrices: Tensor) -> Tensor:
    """(rows, tokens, a) times each token's own matrix (tokens, a, b)."""
    return torch.bmm(tokens.transpose(0, 1), matrices).transpose(0, 1)
