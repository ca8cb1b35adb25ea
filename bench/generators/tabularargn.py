"""TabularARGN: an any-order autoregressive network on discretised columns (Tiwald et al., 2025)."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, ClassVar

import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.errors import Unavailable
from bench.registry.contract import Context
from bench.registry.options import Option
from bench.toolkit.neural.base import (
    EpochTrained,
    Network,
    epochs_option,
    gap_penalised_loss,
    gap_penalty_option,
)
from bench.toolkit.neural.encoders import BinEncoder, gumbel_like
from bench.toolkit.neural.training import Plan, Update, evaluate, mean_loss, train

SIZES = {"S": (2, 0.15), "M": (3, 0.25), "L": (4, 0.33)}
"""The factor and the exponent of an embedding's width."""
MAX_BINS = 100
MAX_WEIGHTS = 200_000_000
"""Every column's network reads every column, so the weights grow with the columns squared."""
QUICK_WEIGHTS = 15_000_000
WEIGHT_DECAY = 0.01


def embedding_width(levels: int, size: str) -> int:
    factor, exponent = SIZES[size]
    return min(levels, max(10, factor * math.ceil(levels**exponent)))


def hidden_widths(levels: int, inputs: int, size: str) -> tuple[int, ...]:
    last = (4 if size == "S" else 16) * max(1, round(math.log(levels)))
    return (16 * max(1, round(math.log(inputs))), last) if size == "L" else (last,)


class Heads(nn.Module):
    """The separate networks of the columns with the same hidden widths, stacked to run as one."""

    columns: Tensor
    marginals: Tensor

    def __init__(self, counts: dict[int, Tensor], widths: Sequence[int], dropout: float) -> None:
        """`counts` holds each column's level counts; `widths` begins with the input's."""
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.register_buffer("columns", torch.tensor(list(counts)), persistent=False)
        # The marginal frequencies are the starting point, and the padding never comes up.
        marginals = [(count + 0.1).log() for count in counts.values()]
        padded = nn.utils.rnn.pad_sequence(marginals, batch_first=True, padding_value=-1e9)
        self.register_buffer("marginals", padded[..., None], persistent=False)
        shapes = list(pairwise([*widths, padded.shape[1]]))
        self.weights = nn.ParameterList(
            torch.randn(len(counts), outputs, inputs) / math.sqrt(3 * inputs)
            for inputs, outputs in shapes
        )
        self.biases = nn.ParameterList(
            torch.zeros(len(counts), outputs, 1) for _, outputs in shapes
        )
        nn.init.zeros_(self.weights[-1])

    def forward(self, embedded: Tensor, visible: Tensor, heads: slice = slice(None)) -> Tensor:
        """Logits (heads, levels, rows), from embeddings (inputs, rows) of which each head sees
        those that `visible` (heads, inputs) marks. Masking weights is cheaper than masking rows."""
        layers = [
            (weight[heads], bias[heads])
            for weight, bias in zip(self.weights, self.biases, strict=True)
        ]
        weight, bias = layers[0]
        masked = (weight * visible[:, None]).flatten(0, 1)
        hidden = (masked @ embedded).unflatten(0, weight.shape[:2]) + bias
        for weight, bias in layers[1:]:
            hidden = bias.baddbmm(weight, self.dropout(hidden.relu()))
        return hidden + self.marginals[heads]


class Autoregression(Network):
    offsets: Tensor
    used: Tensor
    owner: Tensor

    def __init__(
        self, codes: Tensor, sizes: Sequence[int], numerical: int, size: str, dropout: float
    ) -> None:
        super().__init__()
        self.numerical, self.dropout = numerical, nn.Dropout(dropout)
        widths = torch.tensor([embedding_width(levels, size) for levels in sizes])
        widest, inputs = int(widths.max()), int(widths.sum())
        starts = [
            _waves(levels, widest) if column < numerical else torch.randn(levels, widest)
            for column, levels in enumerate(sizes)
        ]
        self.embeddings = nn.Parameter(torch.cat(starts))
        buffers = {
            "offsets": torch.tensor([0, *sizes[:-1]]).cumsum(0),
            "used": (torch.arange(widest) < widths[:, None]).flatten().nonzero()[:, 0],
            "owner": torch.arange(len(sizes)).repeat_interleave(widths),
        }
        for name, values in buffers.items():
            self.register_buffer(name, values, persistent=False)
        groups: dict[tuple[int, ...], dict[int, Tensor]] = {}
        for column, levels in enumerate(sizes):
            counts = codes[:, column].cpu().bincount(minlength=levels)
            groups.setdefault(hidden_widths(levels, inputs, size), {})[column] = counts
        self.groups: Any = nn.ModuleList(
            Heads(counts, [inputs, *hidden], dropout) for hidden, counts in groups.items()
        )
        self.floats_per_row = inputs + max(sizes)

    def cross_entropy(self, codes: Tensor, places: Tensor) -> Tensor:
        """Each row's negative log-likelihood, when column j comes at place `places[j]`."""
        embedded = functional.embedding(codes + self.offsets, self.embeddings)
        embedded = self.dropout(embedded.flatten(1).index_select(1, self.used)).T
        total = embedded.new_zeros(len(codes))
        for heads in self.groups:
            logits = heads(embedded, places[self.owner] < places[heads.columns, None])
            observed = codes.T[heads.columns, None]
            total = total - logits.log_softmax(1).gather(1, observed).sum((0, 1))
        return total

    def loss(self, codes: Tensor) -> Tensor:
        """Training redraws the order for each batch. Validation uses the order of `draw`."""
        order = torch.randperm if self.training else torch.arange
        return self.cross_entropy(codes, order(codes.shape[1], device=codes.device)).mean()

    def draw(self, rows: int) -> Sequence[Tensor]:
        embedded = self.embeddings.new_zeros(len(self.owner), rows)
        codes = self.offsets.new_zeros(rows, len(self.offsets))
        found = {
            column: (heads, head)
            for heads in self.groups
            for head, column in enumerate(heads.columns.tolist())
        }
        start = 0
        for column, width in enumerate(self.owner.bincount().tolist()):
            heads, head = found[column]
            logits = heads(embedded, (self.owner < column)[None], slice(head, head + 1))[0]
            codes[:, column] = drawn = (logits + gumbel_like(logits)).max(0).indices
            vectors = self.embeddings[drawn + self.offsets[column], :width]
            embedded[start : start + width] = vectors.T
            start += width
        return torch.rand(rows, self.numerical, device=codes.device), codes


def _waves(bins: int, width: int) -> Tensor:
    """Embeddings that start out alike for neighbouring bins."""
    frequencies = torch.arange(1, width + 1)
    middles = (torch.arange(bins)[:, None] + 0.5) / bins
    return 2 * (math.pi * middles * frequencies).cos() / frequencies**2


class TabularArgn(EpochTrained):
    version = 3

    size = Option(
        "M",
        "The widths of embeddings and networks.",
        quick="S",
        choices=tuple(SIZES),
        search=tuple(SIZES),
    )
    bins = Option(
        None,
        "Quantile bins of a numerical column; by default sized to the table.",
        kind=int,
        paper=MAX_BINS,
        low=2,
        high=1000,
    )
    dropout = Option(0.4, "Dropout on embeddings and hidden units.", paper=0.25, low=0, high=0.9)
    caution = gap_penalty_option(3.0)
    epochs = epochs_option(paper=100, search=(100, 300, 500))
    batch_size = Option(128, "Rows in a step.", low=1)
    learning_rate = Option(5e-3, "Adam's rate.", paper=2e-3, low=0)
    check_options: ClassVar[dict[str, Any]] = {"epochs": 20}

    def learn(self, table: pd.DataFrame, context: Context) -> float:
        # More bins than the rows can fill leave too few in each to learn what it depends on.
        bins = self.bins or min(MAX_BINS, math.ceil(0.85 * len(table) ** 0.4))
        self.encoder = columns = BinEncoder(table, context.schema, bins, context.people)
        self._require_room(columns.sizes)
        codes = columns.encode(table, context.device)
        self.model = network = Autoregression(
            codes, columns.sizes, len(context.schema.numerical), self.size, self.dropout
        ).to(context.device)
        update = Update(network.parameters(), network.loss, self.learning_rate, WEIGHT_DECAY)
        unseen = [columns.encode(context.validation, context.device)]
        validate = gap_penalised_loss(network.loss, [codes], unseen, self.caution)
        steps = self.count_steps(len(table), at_300_rows=600, most=5000)
        plan = Plan(steps, self.batch_size, checks=30, patience=5, ema=0.95, final_rate=0.1)
        train(network, [update], [codes], validate, plan, context)
        return evaluate(network, mean_loss(network.loss, unseen), context)

    def _require_room(self, sizes: Sequence[int]) -> None:
        inputs = sum(embedding_width(levels, self.size) for levels in sizes)
        weights = inputs * sum(hidden_widths(levels, inputs, self.size)[0] for levels in sizes)
        most, fix = MAX_WEIGHTS, "fewer columns" if self.size == "S" else "tabularargn[size=S]"
        if self.preset == "quick" and self.epochs is None and weights <= MAX_WEIGHTS:
            most, fix = QUICK_WEIGHTS, "--preset standard, or fewer columns"
        if weights > most:
            raise Unavailable(
                f"with {len(sizes):,} columns, size {self.size} would have {weights:,} weights, "
                f"and the limit is {most:,}; use {fix}"
            )
