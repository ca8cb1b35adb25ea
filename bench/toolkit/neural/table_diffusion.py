"""What the diffusion generators add to the base: their encoding, sizes, plan and guidance."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from bench.errors import BenchError
from bench.registry.contract import Context
from bench.registry.options import Option, Range
from bench.toolkit.neural.base import Network, NetworkGenerator, Rows, step_factor_option
from bench.toolkit.neural.diffusion import Hook, unguided
from bench.toolkit.neural.discrepancy import ROWS, Discrepancy
from bench.toolkit.neural.encoders import Blocks, QuantileEncoder
from bench.toolkit.neural.layers import TimeMlp
from bench.toolkit.neural.training import (
    Loss,
    Plan,
    Update,
    mean_loss,
    rows_at_once,
    seeded,
    train,
)
from bench.toolkit.neural.weights import train_or_load

SMALL_TABLE = 300
"""The training rows for which `TableDiffusion.base_steps` is stated."""
LARGE_TABLE = 5000
"""From this many training rows, networks and batches are larger."""
VALIDATION_DRAWS = 1024
PATIENCE = 5


def steps_option(paper: int | None = None, quick: int = 120, search: Range | None = None) -> Option:
    about = "Training steps, at most; by default sized from the table."
    return Option(None, about, kind=int, quick=quick, paper=paper, low=1, paper_search=search)


def width_option(paper: int) -> Option:
    about = "Width of the denoising MLP; by default sized from the table."
    return Option(None, about, kind=int, quick=128, paper=paper, low=1)


def depth_option(paper: int) -> Option:
    about = "Hidden layers of the denoising MLP; by default sized from the table."
    return Option(None, about, kind=int, quick=2, paper=paper, low=1)


def batch_option(paper: int, search: Sequence[int] | None = None) -> Option:
    about = "Rows in a training step; by default sized from the table."
    return Option(None, about, kind=int, quick=256, paper=paper, low=1, search=search)


def rate_option(standard: float, paper: float, search: Range | None = None) -> Option:
    return Option(standard, "Peak learning rate.", paper=paper, low=0, search=search)


def strides_option(quick: int) -> Option:
    about = "Steps in sampling, of one evaluation each."
    return Option(25, about, quick=quick, paper=100, low=2)


def focus_option() -> Option:
    about = "Train mostly at the noise levels that shape a sample, not at the reference's."
    return Option(True, about, paper=False)


def span_option() -> Option:
    about = "The most columns that attend to each other; 0 for all."
    return Option(32, about, quick=16, paper=0, low=0)


def ema_option(paper: float, search: Range | None = None) -> Option:
    about = "Decay of the moving average of the weights; 0 for none."
    return Option(0.99, about, paper=paper, low=0, high=1, search=search)


def column_mean(losses: Tensor) -> Tensor:
    """The mean of (rows, columns) losses, which is 0 where the table has no such column."""
    return losses.sum() / max(1, losses.numel())


def level_shares(blocks: Blocks, codes: Tensor) -> Tensor:
    """Each level's frequency in its column, in one-hot layout."""
    counts = torch.bincount((codes + blocks.offsets).flatten(), minlength=blocks.width)
    return counts.clamp(min=1) / len(codes)


class TableModel(Network):
    """One method's mathematics, on quantile-normal numbers and level codes."""

    def loss(self, numbers: Tensor, codes: Tensor) -> Tensor:
        raise NotImplementedError

    def validation_loss(self, numbers: Tensor, codes: Tensor) -> Tensor:
        """Override it where an option, or training itself, changes what `loss` measures."""
        return self.loss(numbers, codes)

    def anneal(self, progress: float) -> None:
        """Called before each training step with the share of the steps done."""

    def draw(self, rows: int, hook: Hook = unguided) -> Rows:
        raise NotImplementedError


class TableDiffusion(NetworkGenerator):
    """A subclass declares the options below and builds its `TableModel`."""

    step_factor = step_factor_option()
    steps: Option
    learning_rate: Option
    weight_decay: Option
    ema: Option
    width: Option
    depth: Option
    encoder: QuantileEncoder
    model: TableModel

    base_steps: ClassVar[int] = 400
    paper_epochs: ClassVar[int | None] = None
    """For a reference that counts its training in epochs."""
    max_norm: ClassVar[float | None] = 1.0
    scores_samples: ClassVar[bool] = False
    """Whether trials compare by a sample, because the options change what the loss measures."""
    takes_hook: ClassVar[bool] = False
    reuses_weights = False
    """Set it before `fit` to share weights through `context.cache`. The time is then no fit's."""

    def build(self, data: Rows, width: int, depth: int) -> TableModel:
        """An untrained model, on the CPU like `data`."""
        raise NotImplementedError

    def learn(self, table: pd.DataFrame, context: Context) -> float:
        self.encoder = QuantileEncoder(table, context.schema, context.people)
        self._rows, self._seed = len(table), context.seed
        if self.scores_samples:
            self._discrepancy = Discrepancy(table, context.validation, context.schema)
        rng = np.random.default_rng(context.seed)
        # Ties are spread at random. Copies keep a network from learning those draws by heart.
        copies = np.tile(np.arange(len(table)), math.ceil(16 * SMALL_TABLE / len(table)))
        data: Rows = self.encoder.encode(table.iloc[copies], rng)
        held_out: Rows = self.encoder.encode(context.validation, rng)
        with seeded(context.seed, "cpu"):
            depth = self.depth or (3 if self._rows < LARGE_TABLE else 4)
            self.model = self.build(data, self.width or self._sized_width(data), depth)
        for part in self.model.modules():
            if isinstance(part, TimeMlp):
                part.is_rough = self.preset != "paper"
        self.model.to(context.device)
        data, held_out = ([part.to(context.device) for part in rows] for rows in (data, held_out))
        fit_weights = partial(self.fit_weights, data, held_out, context)
        if self.reuses_weights:
            options = {name: getattr(self, name) for name in self.options()}
            identity = [type(self).__name__, self.version, self.preset, options]
            return train_or_load(self.model, fit_weights, identity, context)
        return fit_weights()

    def fit_weights(self, data: Rows, held_out: Rows, context: Context) -> float:
        model = self.model
        update = self.update(model, model.loss, model.floats_per_row)
        validate = self.validator(model.validation_loss, held_out, model.floats_per_row)
        return train(model, [update], data, validate, self.plan(), context, model.anneal)

    def update(self, module: nn.Module, loss: Loss, floats_per_row: int) -> Update:
        rate, decay, betas = self.learning_rate, self.weight_decay, (0.9, 0.99)
        return Update(module.parameters(), loss, rate, decay, betas, self.max_norm, floats_per_row)

    def validator(self, loss: Loss, held_out: Rows, floats_per_row: int) -> Callable[[], Tensor]:
        """The draws depend on no option, so that trials are scored on the same noise."""
        draws = VALIDATION_DRAWS // 4 if self.preset == "quick" else VALIDATION_DRAWS
        draws = max(draws, min(len(held_out[0]), 4 * draws))
        batch = min(512, rows_at_once(floats_per_row))
        return mean_loss(loss, held_out, at_least=draws, at_most=draws, batch=batch)

    def plan(self) -> Plan:
        sized = 256 if self._rows < LARGE_TABLE else 512
        batch_size = min(self.batch_size or sized, max(self._rows, 256))
        if self.steps:
            steps = self.steps
        elif self.preset == "paper" and self.paper_epochs:
            steps = self.paper_epochs * math.ceil(self._rows / batch_size)
        else:
            growth = min(max(self._rows / SMALL_TABLE, 0.1), 50) ** 0.6
            # Far from memorising, a large table repays more steps.
            growth *= min(max(self._rows / LARGE_TABLE, 1), 3) ** 0.6
            steps = max(1, round(self.step_factor * self.base_steps * growth))
        return Plan(
            steps,
            batch_size,
            checks=min(20, math.ceil(steps / 60)),
            # On a large table, a plateau only means that the learning rate has yet to fall.
            patience=None if self.preset == "paper" or self._rows >= LARGE_TABLE else PATIENCE,
            ema=self.ema,
            warmup=0.03,
            final_rate=0.0,
        )

    def draw(self, rows: int, seed: int, hook: Hook = unguided) -> Rows:
        """Encoded rows on the CPU. `hook` stands in for each evaluation of the denoiser."""
        if hook is not unguided and not self.takes_hook:
            raise BenchError(f"{type(self).__name__} cannot be guided. Use tabdiff or tabsyn.")
        return self.in_batches(lambda count: self.model.draw(count, hook), rows, seed)

    def validation_loss(self) -> float:
        if self.scores_samples:
            return self._discrepancy(self.sample(ROWS, self._seed))
        return self._loss

    def _sized_width(self, data: Rows) -> int:
        columns = sum(part.shape[1] for part in data)
        return 128 if self._rows < LARGE_TABLE and columns <= 48 else 256
