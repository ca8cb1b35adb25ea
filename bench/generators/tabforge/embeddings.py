"""Per-feature embeddings of a table's rows from a frozen TabPFN, taken leave-one-fold-out."""

import hashlib
import math
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path

import torch
from tabpfn.architectures.tabpfn_v2_5 import TabPFNV2p5
from torch import Tensor, nn
from torch.nn import functional

from bench.errors import BenchError
from bench.toolkit.incontext import Role
from bench.toolkit.incontext.checkpoints import refusing_bad
from bench.toolkit.incontext.tabpfn_network import load_own_copy
from bench.toolkit.incontext.tabpfn_tiles import TiledBlocks, rows_in_cache
from bench.toolkit.incontext.tabpfn_tokens import Tokeniser
from bench.toolkit.neural.precision import computes_in_bfloat16

# Bounds one forward pass's queries, and so its memory, whatever the table's size.
QUERY_CELLS = 2**15


class FrozenEncoder:
    """The tokeniser and the first `layers` layers of a TabPFN 2, 2.5 or 2.6 file."""

    def __init__(self, path: Path, role: Role, layers: int, device: str) -> None:
        self.model = load_own_copy(path, role)[0].to(device).requires_grad_(False)
        with refusing_bad(path):
            blocks = self.model.blocks
        if layers > len(blocks):
            raise BenchError(
                f"Option encoder_layers must be at most {len(blocks)} for {path.name}."
            )
        self.model.blocks = blocks[:layers]
        self.width: int = self.model.embedding_dim
        with path.open("rb") as file:
            self.identity = f"{hashlib.file_digest(file, 'sha256').hexdigest()}:{layers}"
        self._ungroup()

    def _ungroup(self) -> None:
        """TabPFN packs several features into a token. Give each its own, as the only member of its
        group: the other slots are zero, and the value is scaled as the library would scale it."""
        group, self.model.features_per_group = self.model.features_per_group, 1

        def alone(_: nn.Module, inputs: tuple[Tensor]) -> Tensor:
            value, flag = inputs[0].split(1, -1)
            parts = (math.sqrt(group) * value, flag)
            return torch.cat([functional.pad(part, (0, group - 1)) for part in parts], -1)

        self.model.feature_group_embedder.register_forward_pre_hook(alone)

    def scramble(self) -> None:
        """Shuffle the entries of each weight, which keeps its scale and undoes its training."""
        self.identity += ":scrambled"
        generator = torch.Generator().manual_seed(0)
        for weight in self.model.state_dict().values():
            order = torch.randperm(weight.numel(), generator=generator)
            weight.copy_(weight.flatten()[order].view_as(weight))

    def read(self, context: Tensor, labels: Tensor) -> Callable[[Tensor], Tensor]:
        """From rows to their tokens, (rows, features + 1, width), given this context. The last
        token is the target's, whose label is hidden."""
        is_narrow = isinstance(self.model, TabPFNV2p5) and TiledBlocks.suit(self.model.blocks)
        if not (context.is_cpu and is_narrow):
            return partial(self.tokens, context, labels)
        tokeniser, tiled = Tokeniser(self.model, context, labels), self._tiled
        kept, size = tiled.keep(tokeniser.context(), False), rows_in_cache(tokeniser.columns)
        return lambda rows: torch.cat(
            [tiled.answer(tokeniser.queries(part), kept) for part in rows.split(size)]
        )

    @cached_property
    def _tiled(self) -> TiledBlocks:
        return TiledBlocks(self.model.blocks, computes_in_bfloat16("cpu"))

    def tokens(self, context: Tensor, labels: Tensor, queries: Tensor) -> Tensor:
        """By the library's forward pass, which serves every version and device."""
        rows = torch.cat([context, queries])
        # The library drops a column that is constant here, which would shift the others' tokens.
        is_constant = (rows == rows[0]).all(0)
        rows = torch.cat([rows, rows[:1] + is_constant])
        found: list[Tensor] = []
        last = self.model.blocks[-1]
        with last.register_forward_hook(lambda _, __, out: found.append(out[0])), torch.no_grad():
            self.model(rows[:, None], labels)
        return found[0][0, -len(queries) - 1 : -1]


def leave_one_fold_out(
    encoder: FrozenEncoder,
    features: Tensor,
    labels: Tensor,
    folds: int,
    context_rows: int,
) -> Tensor:
    """Embed each row of `features` against training rows outside its own fold.

    The first `len(labels)` rows are the training rows, and any others are never context. A context
    has at most `context_rows` rows, so the time grows in proportion to the table.
    """
    count, columns = features.shape
    known, folds = len(labels), min(folds, len(labels))
    # Folds are dealt after a shuffle, since a file may be sorted by its target.
    order = torch.cat([torch.randperm(known), torch.arange(known, count)]).to(features.device)
    fold = torch.arange(count, device=features.device) % folds
    embeddings = features.new_empty(count, columns + 1, encoder.width)
    for held in range(folds):
        context = order[:known][fold[:known] != held][:context_rows]
        embed = encoder.read(features[context], labels[context])
        for queries in order[fold == held].split(max(len(context), QUERY_CELLS // columns)):
            embeddings[queries] = embed(features[queries])
    return embeddings
