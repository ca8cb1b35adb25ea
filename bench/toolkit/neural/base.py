"""What the generators that train a network and draw rows from it have in common."""

import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import pandas as pd
import torch
from torch import Tensor, nn

from bench.errors import Unavailable
from bench.registry.contract import Context, Generator
from bench.registry.options import Option, Range
from bench.storage import derive_seed
from bench.toolkit.neural.diffusion import sample_in_batches
from bench.toolkit.neural.discrepancy import ROWS, Discrepancy
from bench.toolkit.neural.training import Loss, mean_loss, seeded

ACTIVATIONS: dict[str, type[nn.Module]] = {
    "relu": nn.ReLU,
    "leaky_relu": nn.LeakyReLU,
    "tanh": nn.Tanh,
    "elu": nn.ELU,
}
QUICK_STEPS = 300
DECAYS = Range(1e-4, 1e-3, log=True)
SHORT_FIT_DECAYS = Range(1e-3, 1, log=True)
"""A smaller decay does nothing in a few thousand steps."""

Rows = Sequence[Tensor]
"""Encoded rows: the arguments of an encoder's `decode`, such as (numbers, codes)."""


def activation_option(default: str, help: str, paper: str | None = None) -> Option:
    names = tuple(ACTIVATIONS)
    return Option(default, help, paper=paper or default, choices=names, search=names)


def modes_option() -> Option:
    return Option(
        10,
        "The most modes in a numerical column.",
        low=1,
        high=100,
        search=(1, 3, 10),
        paper_search=None,
    )


def decay_option(default: float = 0.0, paper: float = 0.0, search: Range | None = DECAYS) -> Option:
    help, ours = "AdamW's weight decay.", search and SHORT_FIT_DECAYS
    return Option(default, help, paper=paper or default, low=0, search=ours, paper_search=search)


def epochs_option(paper: int, search: Range | Sequence[int]) -> Option:
    help = "Passes over the training rows; by default, a number of steps sized to the table."
    return Option(None, help, kind=int, paper=paper, low=1, paper_search=search)


def step_factor_option() -> Option:
    """Outside `paper` the tuner searches this, since no number of steps suits every table."""
    help, factors = "Factor on the steps that are sized to the table.", Range(0.5, 4, True, cost=1)
    return Option(1.0, help, low=0.01, high=100, search=factors, paper_search=None)


def gap_penalty_option(default: float) -> Option:
    help = "Weight of the generalisation gap (validation less training loss) in early stopping."
    return Option(default, help, paper=0.0, low=0, search=Range(0, 4), paper_search=None)


def gap_penalised_loss(
    loss: Loss, data: Sequence[Tensor], unseen: Sequence[Tensor], penalty: float
) -> Callable[[], Tensor]:
    """A `validate` for `train`: the validation loss, plus `penalty` times its gap to the
    training loss. On a small table the validation loss is still falling, slowly, when the network
    has begun to memorise."""
    on_unseen = mean_loss(loss, unseen, at_least=256, at_most=1024)
    on_training = mean_loss(loss, data, at_least=256, at_most=1024)
    return lambda: (1 + penalty) * on_unseen() - penalty * on_training()


class Network(nn.Module):
    floats_per_row: int
    """The size of the widest activation, which bounds the batches in sampling."""

    def draw(self, rows: int) -> Rows:
        raise NotImplementedError

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device


class NetworkGenerator(Generator):
    """A subclass has the option `batch_size`, and writes `learn`."""

    batch_size: Any
    encoder: Any
    model: Network

    def learn(self, table: pd.DataFrame, context: Context) -> float:
        """Set `encoder` and `model`, train the model, and return its validation loss."""
        raise NotImplementedError

    def fit(self, train: pd.DataFrame, context: Context) -> None:
        with seeded(derive_seed(context.seed, "weights"), context.device):
            self._loss = self.learn(train, context)

    def sample(self, rows: int, seed: int) -> pd.DataFrame:
        return self.encoder.decode(*self.in_batches(self.model.draw, rows, seed))

    def in_batches(self, draw: Callable[[int], Rows], rows: int, seed: int) -> Rows:
        return sample_in_batches(draw, rows, seed, self.model.device, self.model.floats_per_row)

    def validation_loss(self) -> float:
        return self._loss


class EpochTrained(NetworkGenerator):
    """For the methods whose references count training in epochs."""

    epochs: Any
    step_factor = step_factor_option()
    quick_columns: ClassVar[float] = math.inf
    """The widest table that the steps of `quick` finish within five CPU-minutes."""

    def fit(self, train: pd.DataFrame, context: Context) -> None:
        if self.preset == "quick" and self.epochs is None and train.shape[1] > self.quick_columns:
            raise Unavailable(
                f"this table has {train.shape[1]:,} columns, and the quick preset takes "
                f"{self.quick_columns:,}; use --preset standard, or fewer columns"
            )
        super().fit(train, context)

    def count_steps(self, rows: int, at_300_rows: int, most: int) -> int:
        """The steps of `epochs`; without it, a number that grows with the root of the rows."""
        if self.epochs is not None:
            return self.epochs * math.ceil(rows / self.batch_size)
        sized = min(most, max(QUICK_STEPS, round(at_300_rows * math.sqrt(rows / 300))))
        return math.ceil(self.step_factor * (QUICK_STEPS if self.preset == "quick" else sized))

    def falling_to(self, share: float) -> float:
        """A `Plan.final_rate`. At `paper` the rate is constant, as in the references: their epochs
        are few updates on a small table, and a falling rate leaves the network undertrained."""
        return 1.0 if self.preset == "paper" else share

    def discrepancy(self, table: pd.DataFrame, context: Context) -> Callable[[], float]:
        """A `validate` for `train` that judges the network by what it draws."""
        measure = Discrepancy(table, context.validation, context.schema)
        return lambda: measure(self.encoder.decode(*self.model.draw(ROWS)))
