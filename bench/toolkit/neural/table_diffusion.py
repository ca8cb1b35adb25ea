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
from bench.toolkit.neural.base import Network, NetworkGenerator, Rows
from bench.toolkit.neural.diffusion import Hook, unguided
from bench.toolkit.neural.discrepancy import ROWS, Discrepancy
from bench.toolkit.neural.encoders import Blocks, QuantileEncoder
from bench.toolkit.neural.training import Loss, Plan, Update, mean_loss, seeded, train
from bench.toolkit.neural.weights import train_or_load

SMALL_TABLE = 300
"""The training rows for which `TableDiffusion.base_steps` is stated."""
VALIDATION_DRAWS = 1024
PATIENCE = 5


def steps_option(paper: int | None = None, quick: int = 300, search: Range | None = None) -> Option:
    about = "Training steps, at most; by default sized from the table."
    return Option(None, about, kind=int, quick=quick, paper=paper, low=1, search=search)


def width_option(paper: int) -> Option:
    about = "Width of the denoising MLP; by default sized from the table."
    return Option(None, about, kind=int, quick=128, paper=paper, low=1)


def depth_option(paper: int) -> Option:
    return Option(3, "Hidden layers of the denoising MLP.", quick=2, paper=paper, low=1)


def batch_option(paper: int, search: Sequence[int] | None = None) -> Option:
    return Option(256, "Rows in a training step.", quick=128, paper=paper, low=1, search=search)


def rate_option(standard: float, paper: float, search: Range | None = None) -> Option:
    return Option(standard, "Peak learning rate.", paper=paper, low=0, search=search)


def heun_option(quick: int) -> Option:
    return Option(25, "Heun steps in sampling.", quick=quick, paper=50, low=2)


def ema_option(paper: float, search: Range | None = None) -> Option:
    about = "Decay of the moving average of the weights; 0 for none."
    return Option(0.99, about, paper=paper, low=0, high=1, search=search)


def stratified_uniform(like: Tensor) -> Tensor:
    """One U(0, 1) draw a row, evenly spaced over the batch, and never quite 0 or 1."""
    rows, device = len(like), like.device
    spaced = (torch.rand(1, device=device) + torch.arange(rows, device=device) / rows) % 1
    return spaced.clamp(1e-5, 1 - 1e-5)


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

    steps: Option
    learning_rate: Option
    weight_decay: Option
    ema: Option
    width: Option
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

    def build(self, data: Rows, width: int) -> TableModel:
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
            self.model = self.build(data, self.width or self._sized_width(data))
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
        update = self.update(model, model.loss)
        validate = self.validator(model.validation_loss, held_out)
        return train(model, [update], data, validate, self.plan(), context, model.anneal)

    def update(self, module: nn.Module, loss: Loss) -> Update:
        rate, decay = self.learning_rate, self.weight_decay
        return Update(module.parameters(), loss, rate, decay, (0.9, 0.99), self.max_norm)

    def validator(self, loss: Loss, held_out: Rows) -> Callable[[], Tensor]:
        """The draws depend on no option, so that trials are scored on the same noise."""
        draws = VALIDATION_DRAWS // 4 if self.preset == "quick" else VALIDATION_DRAWS
        draws = max(draws, min(len(held_out[0]), 4 * draws))
        return mean_loss(loss, held_out, at_least=draws, at_most=draws, batch=512)

    def plan(self) -> Plan:
        batch_size = min(self.batch_size, max(self._rows, 256))
        if self.steps:
            steps = self.steps
        elif self.preset == "paper" and self.paper_epochs:
            steps = self.paper_epochs * math.ceil(self._rows / batch_size)
        else:
            growth = min(max(self._rows / SMALL_TABLE, 0.1), 50) ** 0.6
            steps = round(self.base_steps * growth)
        return Plan(
            steps,
            batch_size,
            checks=min(20, math.ceil(steps / 60)),
            patience=None if self.preset == "paper" else PATIENCE,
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
        return 128 if self._rows < 5000 and columns <= 48 else 256
