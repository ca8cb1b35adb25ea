"""The denoiser of the latents."""

import torch
from torch import Tensor

from bench.toolkit.neural.diffusion import (
    LOG_SIGMA,
    Denoiser,
    preconditioning,
)
from bench.toolkit.neural.encoders import Blocks
from bench.toolkit.neural.layers import TimeMlp
from bench.toolkit.neural.tokens import FeatureVectors

LATENT_SCALE = 0.5
LEAST_DEVIATION = 0.01


class LatentDenoiser(Denoiser):
    """A token lies near its level's point, or near a line if it is a number's. A plain network is
    slow to learn such thin shapes, and draws levels at the wrong rates until it has. This one
    corrects the ideal denoiser of each token's Gaussian mixture, and so learns only dependence."""

    log_shares: Tensor
    within: Tensor
    """Each entry's deviation about its component. Tokens come on the principal axes of that."""
    overall: Tensor

    def __init__(self, network: TimeMlp, columns: list[int], is_focused: bool) -> None:
        super().__init__(network, LATENT_SCALE, None if is_focused else LOG_SIGMA)
        size = network.inward.in_features
        token_width = size // len(columns)
        self.components = Blocks(columns)
        self.means = FeatureVectors(columns, token_width, 0.0).requires_grad_(False)
        self.register_buffer("log_shares", torch.zeros(sum(columns)))
        for name in ("within", "overall"):
            self.register_buffer(name, torch.full((size,), LATENT_SCALE))

    def fit_mixtures(self, tokens: Tensor, components: Tensor) -> Tensor:
        """`components` numbers each cell's. Returns the axes on which it then expects tokens."""
        owners, places = self.components.owner, components + self.components.offsets
        counts = torch.bincount(places.flatten(), minlength=len(owners)).clamp(min=1)
        # On the CPU, since a GPU would add in no fixed order.
        sums = torch.zeros(self.means.vectors.shape).index_add_(
            0, places.flatten().cpu(), tokens.flatten(0, 1).cpu()
        )
        means = sums.to(tokens.device) / counts[:, None]
        rest = (tokens - means[places]).transpose(0, 1)
        variances, axes = torch.linalg.eigh((rest.mT @ rest).double() / len(tokens))
        axes = axes.float()
        self.means.vectors.copy_((means[:, None] @ axes[owners])[:, 0])
        self.log_shares.copy_(counts.log())
        self.within.copy_(variances.flatten().clamp(min=LEAST_DEVIATION**2).sqrt())
        self.overall.copy_(rotated(tokens, axes).square().mean(0).sqrt().maximum(self.within))
        return axes

    def deviations(self) -> Tensor:
        return self.overall

    def forward(self, noisy: Tensor, sigma: Tensor, *condition: Tensor) -> Tensor:
        spread, means = sigma[:, None], self.means
        output = self.network(preconditioning(spread, self.scale)[2] * noisy, sigma.log() / 4)
        c_skip, c_out, c_in = preconditioning(spread, self.within)
        table = means.block_diagonal(means.vectors)
        squares = means.block_diagonal(means.vectors.square())
        precision = c_in.square()
        logits = table.read(noisy * precision + output) - squares.read(precision) / 2
        centres = table.embed(self.components.softmax(logits + self.log_shares))
        return centres.lerp(noisy, c_skip) + c_out * output


def rotated(rows: Tensor, axes: Tensor) -> Tensor:
    """Flat rows, with each token turned by its own matrix of `axes`."""
    groups = rows.reshape(len(rows), len(axes), -1).transpose(0, 1)
    return (groups @ axes).transpose(0, 1).reshape(len(rows), -1)
