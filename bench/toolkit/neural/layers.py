"""Layers that several generators share."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.toolkit.neural.precision import product_type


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


class TimeMlp(nn.Module):
    """A residual MLP. An embedded time, and any condition, are added to the projected input.

    Times span a few units, as ln σ / 4 does. The output starts at zero.
    """

    is_rough = False
    """Whether to compute in bfloat16 where that is quicker."""

    def __init__(self, inputs: int, outputs: int, width: int, depth: int) -> None:
        super().__init__()
        self.inward = nn.Linear(inputs, width)
        self.time = nn.Sequential(Sinusoids(16, highest=16, ratio=32), nn.Linear(16, width))
        self.hidden = nn.ModuleList(nn.Linear(width, width) for _ in range(depth))
        self.outward = nn.Linear(width, outputs)
        nn.init.zeros_(self.outward.weight)
        nn.init.zeros_(self.outward.bias)

    def forward(self, inputs: Tensor, times: Tensor, condition: Tensor | None = None) -> Tensor:
        dtype = product_type(inputs.device) if self.is_rough else inputs.dtype

        def through(layer: Any, values: Tensor) -> Tensor:
            return functional.linear(values.to(dtype), layer.weight.to(dtype), layer.bias.to(dtype))

        state = through(self.inward, inputs) + through(self.time[1], self.time[0](times))
        if condition is not None:
            state = state + condition.to(dtype)
        for layer in self.hidden:
            state = state + functional.silu(through(layer, state))
        return through(self.outward, state).to(inputs.dtype)
