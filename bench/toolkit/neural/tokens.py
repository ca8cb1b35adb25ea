"""Between encoded rows and one token per column.

A row's features are its numbers, then its one-hot blocks (or logits, or probabilities). Both maps
are products with a block-diagonal matrix: soft inputs work, and gradients repeat on CUDA.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

COLUMNS_AT_ONCE = 32


class BlockDiagonal:
    """A matrix (features, columns·width), held as the dense parts of a few columns each, so that
    its cost is linear in the columns."""

    def __init__(self, parts: Sequence[Tensor]) -> None:
        self._parts = parts

    def embed(self, features: Tensor) -> Tensor:
        return _products(features, self._parts)

    def read(self, flat_tokens: Tensor) -> Tensor:
        """The inner product of each feature's vector with its own column's token."""
        return _products(flat_tokens, [part.T for part in self._parts])


def _products(inputs: Tensor, parts: Sequence[Tensor]) -> Tensor:
    if len(parts) == 1:
        return inputs @ parts[0]
    pieces = inputs.split([len(part) for part in parts], 1)
    return torch.cat([piece @ part for piece, part in zip(pieces, parts, strict=True)], 1)


class FeatureVectors(nn.Module):
    """One learnt vector for each feature. `sizes` counts a column's features: 1 for a number."""

    _membership: Tensor

    def __init__(self, sizes: Sequence[int], width: int, std: float) -> None:
        super().__init__()
        starts = range(0, max(len(sizes), 1), COLUMNS_AT_ONCE)
        self._sizes = [sizes[start : start + COLUMNS_AT_ONCE] for start in starts]
        owners = torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes, dtype=torch.long))
        membership = owners[:, None] % COLUMNS_AT_ONCE == torch.arange(len(self._sizes[0]))
        self.register_buffer("_membership", membership.float(), persistent=False)
        self.vectors = nn.Parameter(std * torch.randn(sum(sizes), width))

    def block_diagonal(self, vectors: Tensor) -> BlockDiagonal:
        """With each feature's vector under its own column."""
        whole = (self._membership[:, :, None] * vectors[:, None]).flatten(1)
        if len(self._sizes) == 1:
            return BlockDiagonal([whole])
        *parts, last = whole.split([sum(sizes) for sizes in self._sizes])
        return BlockDiagonal([*parts, last[:, : len(self._sizes[-1]) * vectors.shape[1]]])


class Tokeniser(FeatureVectors):
    """Affine in a number and a look-up for a level: (rows, features) to (rows, columns, width)."""

    def __init__(self, sizes: Sequence[int], width: int) -> None:
        super().__init__(sizes, width, 1.0)
        self.bias = nn.Parameter(torch.randn(len(sizes), width) / 2)
        with torch.no_grad():
            self.vectors.copy_(functional.normalize(self.vectors) * width**0.5)

    def forward(self, features: Tensor) -> Tensor:
        tokens = self.block_diagonal(self.vectors).embed(features)
        return tokens.view(len(features), *self.bias.shape) + self.bias


class Detokeniser(FeatureVectors):
    """A linear head for each column: (rows, columns, width) to (rows, features)."""

    def __init__(self, sizes: Sequence[int], width: int) -> None:
        super().__init__(sizes, width, width**-0.5)
        self.bias = nn.Parameter(torch.zeros(sum(sizes)))

    def forward(self, tokens: Tensor) -> Tensor:
        return self.block_diagonal(self.vectors).read(tokens.flatten(1)) + self.bias
