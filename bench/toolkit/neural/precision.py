"""Where half precision is quicker than single."""

from functools import cache

import torch


def computes_in_bfloat16(device: str) -> bool:
    """Whether the hardware has bfloat16 arithmetic. Elsewhere torch emulates it, slowly."""
    if torch.device(device).type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


@cache
def product_type(device: torch.device) -> torch.dtype:
    """For matrix products that can bear an error of a few parts in a thousand."""
    return torch.bfloat16 if computes_in_bfloat16(str(device)) else torch.float32
