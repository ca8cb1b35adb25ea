"""A table as the encoder reads it and as the decoder must give it back."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from bench.schema import Schema
from bench.toolkit.incontext import MAX_CLASSES, Role


@dataclass(frozen=True)
class Layout:
    """Which column each token stands for: the numerical ones, the categorical ones, the target.

    Columns are counted as in `torch.cat([numbers, codes], 1)`.
    """

    columns: list[int]
    sizes: list[int]
    has_target: bool
    role: Role

    @classmethod
    def of(cls, schema: Schema) -> "Layout":
        names = [column.name for column in (*schema.numerical, *schema.categorical)]
        has_target = schema.target is not None and len(names) > 1
        columns = sorted(range(len(names)), key=lambda at: names[at] == schema.target)
        classifies = has_target and schema.task == "classification"
        sizes = [len(column.levels) for column in schema.categorical]
        return cls(columns, sizes, has_target, "classifier" if classifies else "regressor")

    @property
    def positions(self) -> list[int]:
        """Each column's token."""
        return sorted(range(len(self.columns)), key=self.columns.__getitem__)

    def cells(self, numbers: Tensor, codes: Tensor) -> Tensor:
        """(rows, tokens)"""
        return torch.cat([numbers, codes.float()], 1)[:, self.columns]

    def points(self, cells: Tensor, dimensions: int) -> Tensor:
        """(rows, tokens, dimensions): a number on the first axis, and a level at its polynomial
        contrasts. Up to `dimensions` + 1 levels are then equally far apart."""
        points = functional.pad(cells[..., None], (0, dimensions - 1))
        tokens = self.positions[len(self.columns) - len(self.sizes) :]
        for token, levels in zip(tokens, self.sizes, strict=True):
            powers = torch.linspace(-1, 1, levels)[:, None] ** torch.arange(dimensions + 1)
            contrasts = torch.linalg.qr(powers)[0][:, 1:].to(cells)
            contrasts = functional.pad(contrasts, (0, dimensions - contrasts.shape[1]))
            points[:, token] = contrasts[cells[:, token].long()]
        return points

    def task(self, cells: Tensor) -> tuple[Tensor, Tensor]:
        """The encoder's features and labels. Without a target, every label is the same."""
        if not self.has_target:
            return cells, cells.new_zeros(len(cells))
        labels = cells[:, -1]
        return cells[:, :-1], labels % MAX_CLASSES if self.role == "classifier" else labels
