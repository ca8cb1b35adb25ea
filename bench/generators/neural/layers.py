"""Layers that several generators share."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional


def mlp(
    sizes: Sequence[int], activation: type[nn.Module] = nn.SiLU, dropout: float = 0.0
) -> nn.Sequential:
    """Linear layers through `sizes`, with nothing after the last."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(sizes):
        if layers:
            layers += [activation(), nn.Dropout(dropout)] if dropout else [activation()]
        layers.append(nn.Linear(inputs, outputs))
    return nn.Sequential(*layers)


class Sinusoids(nn.Module):
    """From times (rows,) to (rows, width): sines and cosines, interleaved, of falling frequency."""

    frequencies: Tensor

    def __init__(self, width: int, highest: float = 1.0, ratio: float = 10_000.0) -> None:
        super().__init__()
        falling = ratio ** -(torch.arange(width // 2) / (width // 2))
        self.register_buffer("frequencies", highest * falling, persistent=False)

    def forward(self, times: Tensor) -> Tensor:
        angles = times[:, None] * self.frequencies
        return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)


class Attention(nn.Module):
    """Self-attention by plain products, whose gradient, unlike a fused kernel's, is repeatable."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.inward, self.outward = nn.Linear(width, 3 * width), nn.Linear(width, width)

    def forward(self, tokens: Tensor) -> Tensor:
        rows, count, width = tokens.shape
        parts = self.inward(tokens).view(rows, count, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        query, key, value = parts.unbind()
        weights = functional.softmax(query / math.sqrt(key.shape[-1]) @ key.mT, -1)
        return self.outward((weights @ value).transpose(1, 2).reshape(rows, count, width))


class Transformer(nn.Module):
    """Pre-norm blocks on (rows, tokens, width), with no position signal and no final norm."""

    def __init__(self, width: int, layers: int, heads: int, feed_forward: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), branch)
            for _ in range(layers)
            for branch in (Attention(width, heads), mlp([width, feed_forward, width], nn.ReLU))
        )

    def forward(self, tokens: Tensor) -> Tensor:
        for branch in self.branches:
            tokens = tokens + branch(tokens)
        return tokens
