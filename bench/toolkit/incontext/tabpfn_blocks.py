"""TabPFN 2.5's transformer blocks, rearranged to compute only what a prediction reads.

The result is the library's. The context is run once and kept as keys and values, the last block
works on the target's column alone, and the few tokens of a row attend by plain products, which on
a CPU are quicker than the fused kernel. States are (columns, rows, width), with the target last.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.functional import scaled_dot_product_attention as fused_attention

Kept = list[tuple[Tensor, Tensor]]
"""The context's keys and values in each block."""
PLAIN_KEYS = 384
"""Beyond these, attention weights would fill the memory, and the fused kernel is used."""


def _normalised(state: Tensor) -> Tensor:
    return functional.layer_norm(state, state.shape[-1:])


def plain_attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    return (query @ key.mT * query.shape[-1] ** -0.5).softmax(-1) @ value


def between_features(block: Any, state: Tensor, target_only: bool = False) -> Tensor:
    """The first part of a block: attention within each row."""
    attention = block.per_sample_attention_between_features
    asking = state[-1:] if target_only else state
    query, key, value = (
        part.unflatten(2, (attention.num_heads, -1)).permute(1, 2, 0, 3).contiguous()
        for part in (
            attention.q_projection(asking),
            attention.k_projection(state),
            attention.v_projection(state),
        )
    )
    mixed = (plain_attention if len(state) <= PLAIN_KEYS else fused_attention)(query, key, value)
    return _normalised(asking + attention.out_projection(mixed.permute(2, 0, 1, 3).flatten(2)))


def keys_and_values(block: Any, context: Tensor) -> list[Tensor]:
    """Each is (columns, heads, rows, head width). Query rows read the first head alone."""
    attention = block.per_column_attention_between_cells
    return [
        projection(context).unflatten(2, (attention.num_heads, -1)).transpose(1, 2)
        for projection in (attention.k_projection, attention.v_projection)
    ]


def between_rows(
    block: Any,
    state: Tensor,
    key: Tensor,
    value: Tensor,
    attend: Callable[..., Tensor] = fused_attention,
) -> Tensor:
    """The rest of a block. Given one head of keys, all of the queries' heads attend to it."""
    attention = block.per_column_attention_between_cells
    shape = (len(state), -1, key.shape[1], attention.head_dim)
    query = attention.q_projection(state).view(shape).transpose(1, 2)
    mixed = attend(query, key, value)
    state = _normalised(state + attention.out_projection(mixed.transpose(1, 2).reshape_as(state)))
    return _normalised(state + block.mlp(state))


class Blocks:
    """All of a network's blocks. Tokens come and go as (rows, columns, width)."""

    def __init__(self, blocks: nn.ModuleList, dtype: torch.dtype) -> None:
        self._blocks: Any = blocks.to(dtype)
        self._dtype = dtype

    def keep(self, context: Tensor) -> Kept:
        state, kept = self._state(context), []
        for block in self._blocks:
            is_last = block is self._blocks[-1]
            state = between_features(block, state, is_last)
            key, value = keys_and_values(block, state)
            kept.append((key[:, :1].contiguous(), value[:, :1].contiguous()))
            if not is_last:
                state = between_rows(block, state, key, value)
        return kept

    def answer(self, queries: Tensor, kept: Kept) -> Tensor:
        """The last block's token of each query row's target."""
        state = self._state(queries)
        # On a CPU, the fused kernel's backward pass in bfloat16 is slower than plain products.
        is_plain = state.requires_grad and state.is_cpu and self._dtype == torch.bfloat16
        is_short = kept[0][0].shape[2] <= PLAIN_KEYS
        attend = plain_attention if is_plain and is_short else fused_attention
        for block, (key, value) in zip(self._blocks, kept, strict=True):
            state = between_features(block, state, block is self._blocks[-1])
            state = between_rows(block, state, key, value, attend)
        return state.transpose(0, 1).float()

    def _state(self, tokens: Tensor) -> Tensor:
        return tokens.transpose(0, 1).to(self._dtype).contiguous()
