"""Column encoders between complete canonical tables and tensors.

An encoded table is a pair: float32 `numbers` (rows, numerical columns) and int64 `codes`
(rows, len(sizes)). `Blocks(encoder.sizes)` lays the codes out as one-hot blocks.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from bench.schema import Schema
from bench.toolkit.marginal import Marginal
from bench.toolkit.neural.modes import Modes


class QuantileEncoder:
    """Quantile-normal numbers, and one code per categorical column."""

    def __init__(
        self, train: pd.DataFrame, schema: Schema, people: np.ndarray | None = None
    ) -> None:
        self.schema = schema
        self.sizes = [len(column.levels) for column in schema.categorical]
        self.marginals = [
            Marginal(train[column.name].to_numpy(float), people) for column in schema.numerical
        ]

    def encode(
        self, table: pd.DataFrame, rng: np.random.Generator | None = None, device: str = "cpu"
    ) -> tuple[Tensor, Tensor]:
        """With `rng`, values spread over their shares, as a model with a density needs."""
        numbers, codes = self.schema.to_arrays(table)
        for position, marginal in enumerate(self.marginals):
            numbers[:, position] = marginal.normal_scores(numbers[:, position], rng)
        return _tensors(numbers, codes, device)

    def decode(self, numbers: Tensor, codes: Tensor) -> pd.DataFrame:
        values, levels = _arrays(numbers, codes)
        for position, marginal in enumerate(self.marginals):
            values[:, position] = marginal.from_scores(values[:, position])
        return self.schema.from_arrays(values, levels)


class ModeEncoder:
    """Mode-specific normalisation (Xu et al., 2019): a number becomes a mode and a scalar in
    (-1, 1). The codes are the modes of the numerical columns, then the categorical columns."""

    def __init__(self, train: pd.DataFrame, schema: Schema, modes: int = 10) -> None:
        self.schema = schema
        self.modes = [
            Modes.of(train[column.name].to_numpy(float), modes) for column in schema.numerical
        ]
        self.sizes = [*map(len, self.modes), *(len(column.levels) for column in schema.categorical)]

    def encode(
        self, table: pd.DataFrame, rng: np.random.Generator, device: str = "cpu"
    ) -> tuple[Tensor, Tensor]:
        """Each cell's mode is drawn from its posterior."""
        numbers, codes = self.schema.to_arrays(table)
        chosen = np.empty(numbers.shape, np.int64)
        for position, modes in enumerate(self.modes):
            numbers[:, position], chosen[:, position] = modes.encode(numbers[:, position], rng)
        return _tensors(numbers, np.hstack([chosen, codes]), device)

    def decode(self, numbers: Tensor, codes: Tensor) -> pd.DataFrame:
        values, levels = _arrays(numbers, codes)
        for position, modes in enumerate(self.modes):
            values[:, position] = modes.decode(values[:, position], levels[:, position])
        return self.schema.from_arrays(values, levels[:, len(self.modes) :])


class BinEncoder:
    """Codes alone: the quantile bins of the numerical columns, then the categorical columns.
    No bin splits a tie, and a bin decodes to a draw from the column's distribution inside it."""

    def __init__(
        self, train: pd.DataFrame, schema: Schema, bins: int, people: np.ndarray | None = None
    ) -> None:
        self.schema = schema
        self._marginals = [Marginal(values, people) for values in schema.to_arrays(train)[0].T]
        self._cuts = [_bin_cuts(marginal, bins) for marginal in self._marginals]
        self.sizes = [len(cuts) + 1 for cuts in self._cuts]
        self.sizes += [len(column.levels) for column in schema.categorical]

    def encode(self, table: pd.DataFrame, device: str = "cpu") -> Tensor:
        numbers, codes = self.schema.to_arrays(table)
        bins = np.empty(numbers.shape, np.int64)
        for position, (marginal, cuts) in enumerate(zip(self._marginals, self._cuts, strict=True)):
            bins[:, position] = marginal.midpoints[cuts - 1].searchsorted(numbers[:, position])
        return torch.from_numpy(np.hstack([bins, codes])).to(device)

    def decode(self, places: Tensor, codes: Tensor) -> pd.DataFrame:
        """`places` says where in its bin each number lies, from 0 to 1."""
        values, levels = _arrays(places, codes)
        for position, (marginal, cuts) in enumerate(zip(self._marginals, self._cuts, strict=True)):
            edges = marginal.shares[[0, *cuts, -1]]
            in_bins = levels[:, position] + values[:, position]
            values[:, position] = marginal.value_at(np.interp(in_bins, range(len(edges)), edges))
        return self.schema.from_arrays(values, levels[:, len(self._marginals) :])


def _bin_cuts(marginal: Marginal, bins: int) -> np.ndarray:
    """Like `Marginal.cuts`, but even in rows, and a value that fills a bin has one of its own."""
    if len(marginal.values) <= bins:
        return marginal.cuts(bins)
    is_large = marginal.counts * bins >= marginal.counts.sum()
    changes = np.diff(np.floor(marginal.quantile_of(marginal.values) * bins)) > 0
    return np.flatnonzero(changes | is_large[1:] | is_large[:-1]) + 1


def _tensors(numbers: np.ndarray, codes: np.ndarray, device: str) -> tuple[Tensor, Tensor]:
    scores = np.ascontiguousarray(numbers, np.float32)
    return torch.from_numpy(scores).to(device), torch.from_numpy(codes).to(device)


def _arrays(numbers: Tensor, codes: Tensor) -> tuple[np.ndarray, np.ndarray]:
    return numbers.numpy(force=True).astype(float), codes.numpy(force=True)


class Blocks(nn.Module):
    """The one-hot layout of several coded columns: (rows, `width`), block after block.

    Keep it as a submodule, so that it follows the network to its device. Blocks of like size are
    padded and handled together, so a call costs a few operations on at most twice `width` floats,
    however many columns there are and however uneven. Nothing is summed by scattering, which CUDA
    does in no fixed order. With no column, every result is empty.
    """

    offsets: Tensor
    """Where each block starts."""
    owner: Tensor
    """The block of each position: `per_column[:, owner]` spreads values over their blocks."""
    _padded: Tensor
    _unpadded: Tensor
    _ungrouped: Tensor

    def __init__(self, sizes: Sequence[int]) -> None:
        super().__init__()
        self.sizes, self.width = list(sizes), sum(sizes)
        counts = np.array(sizes, np.int64)
        offsets, classes = counts.cumsum() - counts, np.ceil(np.log2(counts))
        self._shapes: list[tuple[int, int]] = []
        padded = [np.empty(0, np.int64)]
        for size_class in np.unique(classes):
            members = classes == size_class
            level = np.arange(counts[members].max())[:, None]
            padded.append(np.where(level < counts[members], offsets[members] + level, self.width))
            self._shapes.append((len(level), int(members.sum())))
        positions = np.concatenate(padded, axis=None)
        buffers = {
            "offsets": offsets,
            "owner": np.arange(len(counts)).repeat(counts),
            "_padded": positions,
            "_unpadded": positions.argsort()[: self.width],
            "_ungrouped": classes.argsort(kind="stable").argsort(),
        }
        for name, values in buffers.items():
            self.register_buffer(name, torch.from_numpy(values), persistent=False)

    def one_hot(self, codes: Tensor) -> Tensor:
        zeros = torch.zeros(len(codes), self.width, device=codes.device)
        return zeros.scatter_(1, codes + self.offsets, 1.0)

    def log_softmax(self, logits: Tensor) -> Tensor:
        return self._within_blocks(logits, lambda group: group.log_softmax(0))

    def softmax(self, logits: Tensor) -> Tensor:
        return self._within_blocks(logits, lambda group: group.softmax(0))

    def cross_entropy(self, logits: Tensor, codes: Tensor) -> Tensor:
        """In nats, (rows, columns)."""
        return -self.log_softmax(logits).gather(1, codes + self.offsets)

    def total(self, values: Tensor) -> Tensor:
        """The sum of each block, (rows, columns)."""
        return self._per_block(values, 0.0, lambda group: group.sum(0))

    def argmax(self, logits: Tensor) -> Tensor:
        return self._per_block(logits, -torch.inf, lambda group: group.max(0).indices).long()

    def draw(self, logits: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """Codes drawn from each block's softmax. `generator` is on the device of `logits`."""
        return self.argmax(logits + gumbel_like(logits, generator))

    def _groups(self, values: Tensor, padding: float) -> list[Tensor]:
        """(levels, blocks, rows) for each size class. Rows come last to vectorise tiny blocks."""
        rows = len(values)
        padded = torch.cat([values.T, values.new_full((1, rows), padding)])
        parts = padded.index_select(0, self._padded).split([k * n for k, n in self._shapes])
        return [part.view(*shape, rows) for part, shape in zip(parts, self._shapes, strict=True)]

    def _within_blocks(self, logits: Tensor, function: Callable[[Tensor], Tensor]) -> Tensor:
        if not self.sizes:
            return logits
        groups = [function(group).flatten(0, 1) for group in self._groups(logits, -torch.inf)]
        return torch.cat(groups).index_select(0, self._unpadded).T

    def _per_block(
        self, values: Tensor, padding: float, reduce: Callable[[Tensor], Tensor]
    ) -> Tensor:
        if not self.sizes:
            return values
        groups = [reduce(group) for group in self._groups(values, padding)]
        return torch.cat(groups).index_select(0, self._ungrouped).T


def gumbel_like(logits: Tensor, generator: torch.Generator | None = None) -> Tensor:
    uniform = torch.rand(logits.shape, generator=generator, device=logits.device)
    return uniform.clamp_(min=1e-20).log_().neg_().log_().neg_()
