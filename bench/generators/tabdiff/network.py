"""TabDiff's network, which TabbyFlow shares."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.generators.tabdiff.schedules import power_mean
from bench.toolkit.neural.diffusion import (
    RHO,
)
from bench.toolkit.neural.layers import TimeMlp
from bench.toolkit.neural.narrow import NarrowTransformer
from bench.toolkit.neural.tokens import Detokeniser, Tokeniser

TOKEN_WIDTH = 4


class Network(nn.Module):
    """Tokens pass through a transformer, an MLP over the whole row, and a second transformer."""

    def __init__(
        self,
        numerical: int,
        sizes: list[int],
        width: int,
        depth: int,
        layers: int,
        factor: int,
        span: int = 0,
    ) -> None:
        super().__init__()
        columns = [1] * numerical + sizes
        self.numerical, flat = numerical, len(columns) * TOKEN_WIDTH
        self.tokeniser = Tokeniser(columns, TOKEN_WIDTH)
        nn.init.zeros_(self.tokeniser.bias)
        self.mask_tokens = nn.Parameter(torch.zeros(len(columns), TOKEN_WIDTH))
        self.encoder, self.decoder = (
            NarrowTransformer(len(columns), TOKEN_WIDTH, layers, 1, factor, span) for _ in range(2)
        )
        self.mlp = TimeMlp(flat, flat, width, depth)
        self.heads = Detokeniser(columns, TOKEN_WIDTH)
        self.floats_per_row = max(width, self.encoder.floats_per_row, sum(columns))

    def forward(self, features: Tensor, masked: Tensor, time: Tensor) -> Tensor:
        masked = functional.pad(masked, (self.numerical, 0))[:, :, None]
        tokens = self.encoder(self.tokeniser(features).lerp(self.mask_tokens, masked))
        mixed = self.mlp(tokens.flatten(1), power_mean(time[:, 0], RHO).log() / 4)
        return self.heads(self.decoder(mixed.view_as(tokens)))
