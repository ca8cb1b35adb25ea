"""Attention that suits decoding many short texts together."""

from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface, DynamicCache, DynamicLayer
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

SINGLE = "tabgen_bench_single"


def _in_single_precision(
    module: Any, query: Tensor, key: Tensor, value: Tensor, *rest: Any, **named: Any
) -> tuple[Tensor, None]:
    parts = query.float(), key.float(), value.float()
    return sdpa_attention_forward(module, *parts, *rest, **named)[0].to(query.dtype), None


AttentionInterface.register(SINGLE, _in_single_precision)
AttentionMaskInterface.register(SINGLE, sdpa_mask)


def attend_in_single_precision(model: Any) -> None:
    """A CPU's fused attention takes three times as long in bfloat16."""
    if model.config._attn_implementation == "sdpa":
        model.set_attn_implementation(SINGLE)


def reserved_cache(model: Any, length: int) -> DynamicCache:
    """A key-value cache with room for `length` tokens."""
    cache = DynamicCache(config=model.config)
    dtype = torch.float32 if model.config._attn_implementation == SINGLE else model.dtype
    cache.layers = [
        _Reserved(length, dtype) if type(layer) is DynamicLayer else layer for layer in cache.layers
    ]
    return cache


class _Reserved(DynamicLayer):
    """A layer's keys and values, written in place. The library's copies them all at each token."""

    def __init__(self, length: int, dtype: torch.dtype) -> None:
        super().__init__()
        self._length, self._dtype = length, dtype

    def update(
        self, key_states: Tensor, value_states: Tensor, *args: Any, **kwargs: Any
    ) -> tuple[Tensor, Tensor]:
        start = self.get_seq_length()
        end = start + key_states.shape[2]
        if not self.is_initialized:
            self.is_initialized, self.device = True, key_states.device
            self._keys, self._values = (
                part.new_empty(*part.shape[:2], self._length, part.shape[3], dtype=self._dtype)
                for part in (key_states, value_states)
            )
        self._keys[:, :, start:end], self._values[:, :, start:end] = key_states, value_states
        self.keys, self.values = self._keys[:, :, :end], self._values[:, :, :end]
        return self.keys, self.values
