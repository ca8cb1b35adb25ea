"""From a table to the latents that TabFORGE learns from, for fitting and for pretraining alike."""

import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import torch
from safetensors.torch import load_file
from torch import Tensor

from bench.generators.tabforge.embeddings import FrozenEncoder, leave_one_fold_out
from bench.generators.tabforge.latents import ComponentSpace, WholeSpace
from bench.generators.tabforge.tables import Layout
from bench.schema import Schema
from bench.storage import derive_seed, digest
from bench.toolkit.incontext import Role
from bench.toolkit.neural.encoders import QuantileEncoder
from bench.toolkit.neural.training import seeded
from bench.toolkit.neural.weights import save_tensors

LEVEL_COORDINATES = 3
"""The most of a token's components that say which level its cell has."""


@dataclass(frozen=True)
class Prepared:
    quantiles: QuantileEncoder
    layout: Layout
    space: WholeSpace
    train: list[Tensor]
    """Latents, numbers and codes."""
    validation: list[Tensor]
    reused_seconds: float
    """What the embeddings once took, if they came from the cache."""


@dataclass(frozen=True)
class Embedder:
    open_encoder: Callable[[Role], FrozenEncoder]
    folds: int
    context_rows: int
    components: int
    shows_label: bool
    device: str

    def prepare(
        self,
        train: pd.DataFrame,
        validation: pd.DataFrame,
        schema: Schema,
        seed: int,
        cache: Path | None = None,
        quantiles: QuantileEncoder | None = None,
    ) -> Prepared:
        """Give `quantiles` if `train` is only a sample of the training rows."""
        quantiles = quantiles or QuantileEncoder(train, schema)
        layout, known = Layout.of(schema), len(train)
        table = pd.concat([train, validation], ignore_index=True)
        numbers, codes = quantiles.encode(table, device=self.device)
        cells, encoder = layout.cells(numbers, codes), self.open_encoder(layout.role)

        def embed() -> Tensor:
            features, labels = layout.task(cells)
            with seeded(derive_seed(seed, "folds"), self.device):
                found = leave_one_fold_out(
                    encoder, features, labels[:known], self.folds, self.context_rows
                )
            return found[:, : cells.shape[1]].contiguous()

        if cache is None:
            embeddings, reused = embed(), 0.0
        else:
            settings = (encoder.identity, self.folds, self.context_rows, seed, self.device)
            key = digest(
                settings,
                hashlib.sha256(cells.numpy(force=True).tobytes()).hexdigest(),
                cells.shape,
                known,
                layout.role,
                layout.has_target,
            )
            embeddings, reused = _cached(cache / f"embeddings-{key}.safetensors", embed)
            embeddings = embeddings.to(self.device)
        if self.shows_label and layout.has_target:
            embeddings[:, -1] += _label_vectors(cells[:, -1], layout, embeddings[:known, -1])
        if self.components:
            points = layout.points(cells[:known], min(self.components, LEVEL_COORDINATES))
            space: WholeSpace = ComponentSpace(embeddings[:known], points, self.components)
        else:
            space = WholeSpace(embeddings[:known])
        data = (space.encode(embeddings), numbers, codes)
        train_part, validation_part = [x[:known] for x in data], [x[known:] for x in data]
        return Prepared(quantiles, layout, space, train_part, validation_part, reused)


def _cached(path: Path, compute: Callable[[], Tensor]) -> tuple[Tensor, float]:
    """The embeddings, and the seconds saved by reading them from `path`."""
    if path.exists():
        stored = load_file(path)
        return stored["embeddings"].clone(), float(stored["seconds"])
    began = time.monotonic()
    embeddings = compute().cpu()
    seconds = torch.tensor(time.monotonic() - began)
    save_tensors({"embeddings": embeddings, "seconds": seconds}, path)
    return embeddings, 0.0


def _label_vectors(labels: Tensor, layout: Layout, tokens: Tensor) -> Tensor:
    """A random vector for each class, or one scaled by the value, that varies as `tokens` do."""
    is_class = layout.role == "classifier"
    shape = (int(labels.max()) + 1 if is_class else 1, tokens.shape[1])
    table = torch.randn(shape, generator=torch.Generator().manual_seed(0)).to(tokens)
    vectors = table[labels.long()] if is_class else labels[:, None] * table
    return vectors * (tokens.var(0).sum() / vectors[: len(tokens)].var(0).sum()).sqrt()
