"""TabCascade (Mueller et al., 2026): a coarse, all-categorical row first, and then its numbers."""

import math
from typing import Any, ClassVar

import torch
from torch import Tensor

from bench.generators import cdtd
from bench.generators.tabcascade.flow import Flow
from bench.generators.tabcascade.groups import Groups
from bench.registry.options import Option, Range
from bench.toolkit.neural import table_diffusion as shared
from bench.toolkit.neural.base import Rows
from bench.toolkit.neural.diffusion import Hook, unguided

FLOW_WIDTH_SHARE = 0.6


class Model(shared.TableModel):
    """The two parts share no weight, and both learn from the real groups. A table without
    numbers has no flow."""

    def __init__(self, groups: Groups, coarse: cdtd.Model, flow: Flow | None, steps: int) -> None:
        super().__init__()
        self.groups, self.coarse, self.flow, self.flow_steps = groups, coarse, flow, steps
        self.floats_per_row = coarse.floats_per_row

    def loss(self, numbers: Tensor, codes: Tensor) -> Tensor:
        rows = coarse_rows(self.groups, numbers, codes)
        return self.coarse.loss(numbers[:, :0], rows) + self._flow_loss(numbers, rows)

    def validation_loss(self, numbers: Tensor, codes: Tensor) -> Tensor:
        rows = coarse_rows(self.groups, numbers, codes)
        return self.coarse.validation_loss(numbers[:, :0], rows) + self._flow_loss(numbers, rows)

    def _flow_loss(self, numbers: Tensor, rows: Tensor) -> Tensor | float:
        return self.flow.loss(numbers, rows) if self.flow else 0.0

    def draw(self, rows: int, hook: Hook = unguided) -> Rows:
        numbers, coarse = self.coarse.draw(rows)
        if self.flow:
            numbers = self.flow.refine(coarse, self.flow_steps)
        return numbers, coarse[:, len(self.groups.sizes) :]


def coarse_rows(groups: Groups, numbers: Tensor, codes: Tensor) -> Tensor:
    return torch.cat([groups.of(numbers), codes], 1)


class TabCascade(cdtd.Cdtd):
    version = 2

    steps = shared.steps_option(paper=30_000, quick=150, search=Range(500, 8000, log=True))
    width = shared.width_option(paper=664)
    timewarp = Option(
        "single", "One noise schedule, or one for each column.", choices=("single", "all")
    )
    low_noise_weight = Option(
        3.0, "Odds of low noise at the start of training.", low=0.01, search=(1.0, 2.0, 3.0, 4.0)
    )
    tree_depth = Option(
        None,
        "Depth of the tree that groups a number; by default sized from the table.",
        kind=int,
        paper=8,
        low=1,
        high=12,
        search=Range(2, 8),
    )
    sampling_steps = Option(40, "Steps for the coarse row.", quick=20, paper=200, low=1)
    flow_steps = Option(25, "Euler steps for the numbers.", quick=8, paper=200, low=1)

    base_steps = 230
    check_options: ClassVar[dict[str, Any]] = {**cdtd.Cdtd.check_options, "flow_steps": 4}

    def build(self, data: Rows, width: int, depth: int) -> Model:
        # Groups have no order, so a small table cannot show how many of them relate.
        sized = min(max(round(math.log2(self._rows / shared.SMALL_TABLE)), 2), 6)
        groups = Groups(self.encoder.marginals, self.tree_depth or sized)
        sizes = [*groups.sizes, *self.encoder.sizes]
        coarse = self.diffusion((data[0][:, :0], coarse_rows(groups, *data)), sizes, width, depth)
        flow_width = max(1, round(FLOW_WIDTH_SHARE * width))
        flow = Flow(groups, sizes, flow_width, depth) if groups.sizes else None
        return Model(groups, coarse, flow, self.flow_steps)
