"""TabPFN 2.5's tokens for rows without gaps. The library's steps wait on a GPU at every call."""

from typing import Any

import torch
from tabpfn.architectures.tabpfn_v2_5 import NAN_INDICATOR
from torch import Tensor
from torch.nn import functional

LARGEST_SCORE = 100


class Tokeniser:
    """Scales rows as one context's are. Tokens are (rows, columns, width), with a column for each
    group of features and the target's last. Unlike the library, it keeps a constant feature."""

    def __init__(self, model: Any, inputs: Tensor, labels: Tensor) -> None:
        self._model, self._inputs, self._labels = model, inputs, labels
        self._mean, spread = inputs.mean(0), inputs.std(0)
        self._spread = torch.where(spread > 0, spread, 1) + torch.finfo(inputs.dtype).eps
        features, self._group = inputs.shape[1], model.features_per_group
        self._padding = -features % self._group
        self.columns = (features + self._padding) // self._group + 1
        # A last group that is not full is scaled up to the others' variance.
        self._gains = inputs.new_ones(features)
        if self._padding:
            self._gains[self._padding - self._group :] *= (1 - self._padding / self._group) ** -0.5
        blank = torch.zeros(1, 1, self.columns - 1, model.emsize)
        self._places = model._add_column_embeddings(blank)[0].to(inputs.device)
        fill = labels.mean().ceil() if model.task_type == "multiclass" else labels.mean()
        self._hidden = model.target_embedder(
            functional.pad(fill[None], (0, 1), value=NAN_INDICATOR)
        )

    def context(self) -> Tensor:
        """With the thinking rows."""
        targets = self._model.target_embedder(functional.pad(self._labels[:, None], (0, 1)))
        return self._model.add_thinking_rows(self._tokens(self._inputs, targets)[None], 0)[0][0]

    def queries(self, rows: Tensor) -> Tensor:
        return self._tokens(rows, self._hidden.expand(len(rows), -1))

    def _tokens(self, rows: Tensor, targets: Tensor) -> Tensor:
        scores = ((rows - self._mean) / self._spread).clip(-LARGEST_SCORE, LARGEST_SCORE)
        groups = functional.pad(scores * self._gains, (0, self._padding))
        unflagged = functional.pad(groups.unflatten(1, (-1, self._group)), (0, self._group))
        features = self._model.feature_group_embedder(unflagged) + self._places
        return torch.cat([features, targets[:, None]], 1)
