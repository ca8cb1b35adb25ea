"""The parts that are made anew for each table, around the backbone's two transformers."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from bench.generators.tabforge.backbone import Backbone
from bench.generators.tabforge.latents import CELL_SCALE, by_token
from bench.toolkit.neural.diffusion import preconditioning
from bench.toolkit.neural.encoders import Blocks
from bench.toolkit.neural.layers import Sinusoids

# A table's own weights start from nothing, so these factors let them outpace the backbone's.
IDENTITY_GAIN, PROJECTION_GAIN, HEAD_GAIN = 8.0, 2.0, 2.0
ROW_DIRECTIONS = 96
"""How many of a row's principal components every token reads and writes."""


class WholeTokens(nn.Module):
    """The paper's network F: the transformer reads a token plus the time and its identity."""

    scale, log_sigma, sigma_range = 1.0, (0.0, 1.0), (0.002, 80.0)
    identity: Tensor

    def __init__(self, backbone: Backbone, latents: Tensor) -> None:
        super().__init__()
        tokens, width = latents.shape[1], backbone.sizes.width
        self.transformer = backbone.denoiser
        self.time: nn.Module = Sinusoids(width)
        self.register_buffer("identity", torch.randn(tokens, width))
        self.identity_shift = nn.Parameter(torch.zeros(tokens, width))

    def forward(self, noisy: Tensor, time: Tensor) -> Tensor:
        identity = self.identity + IDENTITY_GAIN * self.identity_shift
        return self.transformer(identity + self.time(time)[:, None] + noisy)

    def noise(self, rows: int, sigma: float) -> Tensor:
        """Where sampling starts."""
        return sigma * torch.randn(rows, *self.identity.shape, device=self.identity.device)


class Components(WholeTokens):
    """F for tokens cut to a few components. It starts from the exact denoiser of a Gaussian with
    the latents' covariance, and the transformer corrects that. Linear dependence then needs no
    training, which leaves a short fit for the rest. Besides its own coordinates, each token reads
    and writes the row's leading components through linear maps, which are quicker to learn than
    attention to the right columns."""

    scale, log_sigma, sigma_range = 0.5, (-0.75, 1.0), (0.03, 3.0)
    variances: Tensor
    directions: Tensor

    def __init__(self, backbone: Backbone, latents: Tensor) -> None:
        super().__init__(backbone, latents)
        (tokens, components), width = latents.shape[1:], backbone.sizes.width
        self.inward, self.outward = backbone.projections.inward, backbone.projections.outward
        self.time = backbone.projections.time
        self.inward_shift = nn.Parameter(torch.zeros(tokens, 3 * components, width))
        self.outward_shift = nn.Parameter(torch.zeros(tokens, width, components))
        flat = latents.flatten(1).cpu().double()
        # With more coordinates than rows this leaves out the directions of no variance.
        _, singular, directions = torch.linalg.svd(flat, full_matrices=False)
        self.register_buffer("variances", (singular.square() / len(flat)).float())
        self.register_buffer("directions", directions.T.float().contiguous())
        leading = min(len(singular), ROW_DIRECTIONS)
        self.from_row = nn.Parameter(torch.randn(leading, tokens * width) * 0.7 / leading**0.5)
        self.to_row = nn.Parameter(torch.zeros(tokens * width, leading))

    def forward(self, noisy: Tensor, time: Tensor) -> Tensor:
        sigma = (4 * time[:, None]).exp()
        c_skip, c_out, c_in = preconditioning(sigma, self.scale)
        x, total = noisy.flatten(1) / c_in, self.variances + sigma.square()
        rotated, signal = x @ self.directions, self.variances / total
        mean = rotated * signal @ self.directions.T
        whitened = x / sigma + rotated * (total.rsqrt() - 1 / sigma) @ self.directions.T
        gaussian, whitened = ((mean - c_skip * x) / c_out).view_as(noisy), whitened.view_as(noisy)
        inward = self.inward.weight.T + PROJECTION_GAIN * self.inward_shift
        own = by_token(torch.cat([noisy, gaussian, whitened], -1), inward)
        # A direction that the noise drowns is neither read nor written.
        leading = len(self.from_row)
        gate = signal[:, :leading].sqrt()
        row = ((rotated * total.rsqrt())[:, :leading] * gate) @ self.from_row
        tokens = super().forward(row.view(own.shape) + own, time)
        written = (tokens.flatten(1) @ self.to_row) * (gate / noisy.shape[1] ** 0.5)
        row = (written @ self.directions[:, :leading].T).view_as(noisy)
        return gaussian + row + by_token(tokens, self.outward.weight.T + self.outward_shift)

    def noise(self, rows: int, sigma: float) -> Tensor:
        """With the latents' covariance added, which spares the steps that would only restore it."""
        device = self.variances.device
        rotated = torch.randn(rows, len(self.variances), device=device) * self.variances.sqrt()
        flat = rotated @ self.directions.T
        return (flat + sigma * torch.randn_like(flat)).view(rows, len(self.identity), -1)


class Detokeniser(nn.Module):
    """A dot product for each numerical column and a linear layer for each categorical one, each
    on the column's own token. `positions` are the tokens of the numbers, then of the codes."""

    numerical: Tensor
    categorical: Tensor

    def __init__(self, width: int, positions: Sequence[int], sizes: Sequence[int]) -> None:
        super().__init__()
        self.blocks, numbers = Blocks(sizes), len(positions) - len(sizes)
        self.register_buffer("numerical", torch.tensor(positions[:numbers], dtype=torch.long))
        self.register_buffer("categorical", torch.tensor(positions[numbers:], dtype=torch.long))
        self.vectors = nn.Parameter(torch.zeros(numbers, width))
        self.weights = nn.Parameter(torch.zeros(width, self.blocks.width))
        self.biases = nn.Parameter(torch.zeros(self.blocks.width))

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """The numbers, and the logits of all levels in the layout of `blocks`."""
        numbers = (tokens.index_select(1, self.numerical) * self.vectors).sum(-1)
        own = tokens.index_select(1, self.categorical).unbind(1)
        layers = self.weights.split(self.blocks.sizes, 1) if own else ()
        logits = [token @ layer for token, layer in zip(own, layers, strict=True)]
        return numbers, HEAD_GAIN * (torch.cat([numbers[:, :0], *logits], 1) + self.biases)


class ComponentDecoder(nn.Module):
    """The decoder for tokens cut to a few components. A number starts from its token's read-out,
    which the transformer and the detokeniser correct."""

    mean: Tensor
    spread: Tensor

    def __init__(self, backbone: Backbone, detokeniser: Detokeniser, numbers: Tensor) -> None:
        super().__init__()
        tokens = len(detokeniser.numerical) + len(detokeniser.categorical)
        self.transformer, self.detokeniser = backbone.decoder, detokeniser
        self.inward = backbone.decoder_projection
        self.inward_shift = nn.Parameter(torch.zeros(tokens, *self.inward.weight.T.shape))
        self.identity = nn.Parameter(torch.randn(tokens, backbone.sizes.width) / 8)
        self.register_buffer("mean", numbers.mean(0))
        self.register_buffer("spread", (numbers - self.mean).square().mean(0).sqrt() / CELL_SCALE)

    def forward(self, latents: Tensor) -> tuple[Tensor, Tensor]:
        tokens = by_token(latents, self.inward.weight.T + self.inward_shift) + self.identity
        corrections, logits = self.detokeniser(self.transformer(4 * tokens.contiguous()))
        read = latents[..., 0].index_select(1, self.detokeniser.numerical)
        return self.mean + self.spread * read + corrections / 10, 2 * logits
