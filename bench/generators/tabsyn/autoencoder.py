"""The VAE that gives each column a token of latents."""

import math

import torch
from torch import Tensor, nn

from bench.toolkit.neural.encoders import Blocks
from bench.toolkit.neural.narrow import NarrowTransformer
from bench.toolkit.neural.table_diffusion import column_mean
from bench.toolkit.neural.tokens import Detokeniser, Tokeniser

INITIAL_LOG_VARIANCE = -4.0


def kl_divergence(mean: Tensor, log_variance: Tensor) -> Tensor:
    """From N(0, 1), for each latent dimension."""
    return (mean.square() + log_variance.exp() - 1 - log_variance) / 2


class Beta:
    """The weight of the KL term, lowered whenever the reconstruction stops improving."""

    def __init__(self, high: float, low: float, decay: float) -> None:
        self.value, self._low, self._decay, self._best = high, min(low, high), decay, math.inf

    def observe(self, reconstruction: float) -> float:
        if reconstruction >= self._best:
            self.value = max(self._low, self.value * self._decay)
        self._best = min(self._best, reconstruction)
        return reconstruction


class Autoencoder(nn.Module):
    def __init__(
        self,
        numerical: int,
        sizes: list[int],
        width: int,
        layers: int,
        heads: int,
        factor: int,
        span: int,
    ) -> None:
        super().__init__()
        self.columns = columns = [1] * numerical + sizes
        self.numerical, self.levels, self.shape = numerical, Blocks(sizes), (len(columns), width)
        self.tokeniser, self.heads = Tokeniser(columns, width), Detokeniser(columns, width)
        self.mean, self.log_variance, self.decoder = (
            NarrowTransformer(len(columns), width, layers, heads, factor, span) for _ in range(3)
        )
        self.floats_per_row = max(self.mean.floats_per_row, sum(columns))
        self._start_near_identity()

    @torch.no_grad()
    def _start_near_identity(self) -> None:
        """Heads that invert the tokeniser save most of the steps that a random start needs."""
        self.tokeniser.bias.zero_()
        self.heads.vectors.copy_(self.tokeniser.vectors)
        self.heads.vectors[: self.numerical] /= self.shape[1]

    def tokens(self, numbers: Tensor, codes: Tensor) -> Tensor:
        return self.tokeniser(torch.cat([numbers, self.levels.one_hot(codes)], 1))

    def encode(self, numbers: Tensor, codes: Tensor) -> Tensor:
        return self.mean(self.tokens(numbers, codes))

    def decode(self, latents: Tensor) -> tuple[Tensor, Tensor]:
        """Numbers and logits."""
        numbers, logits = self.heads(self.decoder(latents)).tensor_split([self.numerical], 1)
        return numbers, logits

    def loss(self, numbers: Tensor, codes: Tensor, beta: float = 0.0) -> Tensor:
        tokens = self.tokens(numbers, codes)
        mean = self.mean(tokens)
        log_variance = self.log_variance(tokens) - tokens + INITIAL_LOG_VARIANCE
        found, logits = self.decode(mean + (log_variance / 2).exp() * torch.randn_like(mean))
        return (
            column_mean((found - numbers).square())
            + column_mean(self.levels.cross_entropy(logits, codes))
            + beta * kl_divergence(mean, log_variance).mean()
        )
