"""A TabPFN network, called directly: its estimators would rebuild it at every fit."""

from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tabpfn.architectures.tabpfn_v2_5 import TabPFNV2p5
from tabpfn.model_loading import _get_built_model_cache_size, load_model
from torch import Tensor

from bench.toolkit.incontext import Role
from bench.toolkit.incontext.checkpoints import refusing_bad
from bench.toolkit.incontext.tabpfn_blocks import Blocks
from bench.toolkit.incontext.tabpfn_tiles import TiledBlocks, rows_in_cache
from bench.toolkit.incontext.tabpfn_tokens import Tokeniser
from bench.toolkit.neural.precision import computes_in_bfloat16
from bench.toolkit.neural.training import flushed_denormals

CHAIN_CELLS = 2**12
"""Bounds the points that are differentiated together on a CPU, and so the memory."""


def load_own_copy(path: Path, role: Role) -> tuple[Any, Any]:
    """A network and its criterion, free to be altered: the library may share the ones it loads."""
    with refusing_bad(path):
        model, criterion, *_ = load_model(path=path, estimator_type=role)
    return deepcopy((model, criterion)) if _get_built_model_cache_size() else (model, criterion)


class Network:
    """No input may be missing, or constant among a context's rows."""

    def __init__(self, path: Path, role: Role, device: str) -> None:
        model, self._criterion = load_own_copy(path, role)
        with refusing_bad(path):
            assert isinstance(model, TabPFNV2p5)
        self._model, self._device = model.to(device).requires_grad_(False), device
        # Columns' vectors are drawn on the CPU, so that they are the same on every device.
        model.feature_positional_embedding_embeddings.cpu()
        is_half = computes_in_bfloat16(device)
        is_tiled = device == "cpu" and TiledBlocks.suit(model.blocks)
        self._tiled = TiledBlocks(model.blocks, is_half) if is_tiled else None
        self._blocks = Blocks(model.blocks, torch.bfloat16 if is_half else torch.float32)

    def classify(self, inputs: np.ndarray, labels: np.ndarray, queries: np.ndarray) -> np.ndarray:
        logits = self.logits(inputs, labels, queries)
        return logits[:, : labels.max() + 1].softmax(-1).numpy(force=True)

    def regress(
        self, inputs: np.ndarray, values: np.ndarray, queries: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        mean, spread = values.mean(), values.std() + 1e-12
        masses = self.logits(inputs, (values - mean) / spread, queries).softmax(-1)
        borders = self._criterion.borders.numpy(force=True)
        return mean + spread * borders, masses.numpy(force=True)

    def logits(self, inputs: np.ndarray, labels: np.ndarray, queries: np.ndarray) -> Tensor:
        blocks: Any = self._tiled or self._blocks
        with torch.no_grad(), flushed_denormals():
            tokeniser = Tokeniser(self._model, self._tensor(inputs), self._tensor(labels))
            kept = blocks.keep(tokeniser.context())
            size = rows_in_cache(tokeniser.columns) if self._tiled else len(queries)
            parts = map(tokeniser.queries, self._tensor(queries).split(size))
            targets = torch.cat([blocks.answer(part, kept)[:, -1] for part in parts])
            return self._model.output_projection(targets)

    def energy_gradient(
        self, members: np.ndarray, negatives: np.ndarray
    ) -> Callable[[Tensor], Tensor]:
        """Of -logsumexp over the two classes' logits. The context is computed once, here."""
        rows = self._tensor(np.concatenate([members, negatives]))
        labels = self._tensor(np.arange(len(rows)) >= len(members))
        with torch.no_grad(), flushed_denormals():
            tokeniser = Tokeniser(self._model, rows, labels)
            kept = self._blocks.keep(tokeniser.context())
        cells = CHAIN_CELLS if self._device == "cpu" else 16 * CHAIN_CELLS

        def of_batch(points: Tensor) -> Tensor:
            x = points.detach().requires_grad_()
            with torch.enable_grad(), flushed_denormals():
                targets = self._blocks.answer(tokeniser.queries(x), kept)[:, -1]
                # The sum, as a mean would shrink each row's drift with the number of rows.
                energy = -self._model.output_projection(targets)[:, :2].logsumexp(-1).sum()
                return torch.autograd.grad(energy, x)[0]

        size = max(1, cells // rows.shape[1])
        return lambda points: torch.cat([of_batch(batch) for batch in points.split(size)])

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self._device)
