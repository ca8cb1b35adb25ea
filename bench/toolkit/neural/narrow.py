"""A transformer for tokens that are only a few numbers wide, as a table's columns are.

Inside, tensors are (width, tokens, rows). With the width last, torch could vectorise nothing.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.toolkit.neural import attention_kernels as kernels


def attend_plainly(parts: Tensor) -> Tensor:
    """From queries, keys and values, (3, heads, width, tokens, rows), to the last four axes.
    A fused GPU kernel's gradient would not be repeatable."""
    query, key, value = parts.permute(0, 4, 1, 3, 2).unbind()
    return ((query @ key.mT).softmax(-1) @ value).permute(1, 3, 2, 0)


class _AttendOnCpu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, parts: Tensor) -> Tensor:
        ctx.save_for_backward(parts)
        mixed = torch.zeros_like(parts[0])
        for head in zip(*parts.detach().numpy(), mixed.numpy(), strict=True):
            kernels.forward(*head)
        return mixed

    @staticmethod
    def backward(ctx: Any, of_mixed: Tensor) -> Tensor:
        parts = ctx.saved_tensors[0].detach()
        of_parts = torch.zeros_like(parts)
        arrays = *parts.numpy(), of_mixed.contiguous().numpy(), *of_parts.numpy()
        for head in zip(*arrays, strict=True):
            kernels.backward(*head)
        return of_parts


def attend(parts: Tensor) -> Tensor:
    if parts.device.type == "cpu" and parts.shape[2] % kernels.UNROLLED == 0:
        return _AttendOnCpu.apply(parts.contiguous())
    return attend_plainly(parts)


def _linear(layer: nn.Linear, state: Tensor) -> Tensor:
    return torch.addmm(layer.bias[:, None], layer.weight, state)


def _normalised(state: Tensor) -> Tensor:
    """Layer norm, without the gain and the shift that the next linear layer makes redundant. With
    the usual tiny ε, a number's token would jump where the number changes sign."""
    centred = state - state.mean(0)
    return centred * ((centred * centred).mean(0) + 1).rsqrt()


class _Block(nn.Module):
    def __init__(self, width: int, heads: int, hidden: int, span: int, is_first: bool) -> None:
        super().__init__()
        self.heads, self.span, self.is_first = heads, span, is_first
        self.inward, self.outward = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, hidden), nn.Linear(hidden, width)
        with torch.no_grad():
            # In place of a factor on every score.
            self.inward.weight[:width] /= math.sqrt(width // heads)
            for parameter in (*self.outward.parameters(), *self.down.parameters()):
                parameter.zero_()

    def forward(self, state: Tensor, tokens: int) -> Tensor:
        parts = _linear(self.inward, state if self.is_first else _normalised(state))
        parts = parts.view(3, self.heads, len(state) // self.heads, tokens, -1)
        if tokens <= self.span:
            mixed = attend(parts)
        else:
            mixed = torch.cat([attend(window) for window in parts.split(self.span, 3)], 2)
        state = state + _linear(self.outward, mixed.reshape(state.shape))
        return state + _linear(self.down, functional.relu_(_linear(self.up, _normalised(state))))


class NarrowTransformer(nn.Module):
    """Pre-norm blocks on (rows, tokens, width), which start as the identity. As in the
    FT-Transformer, the first attention has no norm, which would hide the size of a number.

    With a `span`, tokens attend within windows of at most that many, so the cost is linear.
    """

    def __init__(
        self, tokens: int, width: int, layers: int, heads: int, factor: int, span: int = 0
    ) -> None:
        super().__init__()
        span = math.ceil(tokens / math.ceil(tokens / span)) if span else tokens
        self.blocks = nn.ModuleList(
            _Block(width, heads, factor * width, span, not layer) for layer in range(layers)
        )
        self.floats_per_row = tokens * max(heads * span, max(factor, 3) * width)

    def forward(self, tokens: Tensor) -> Tensor:
        rows, count, width = tokens.shape
        state = tokens.permute(2, 1, 0).reshape(width, -1)
        for block in self.blocks:
            state = block(state, count)
        return state.view(width, count, rows).permute(2, 1, 0)
