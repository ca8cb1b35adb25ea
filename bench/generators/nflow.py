"""NFlow: a neural spline flow (Durkan et al., 2019) on the normal scores of the columns."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional
from zuko import transforms
from zuko.flows import GeneralCouplingTransform, MaskedAutoregressiveTransform
from zuko.lazy import LazyComposedTransform, LazyTransform, UnconditionalTransform

from bench.registry.contract import Context
from bench.registry.options import Option, Range
from bench.toolkit.neural.base import (
    EpochTrained,
    Network,
    epochs_option,
    gap_penalised_loss,
    gap_penalty_option,
)
from bench.toolkit.neural.scores import ScoreEncoder, draw_scores
from bench.toolkit.neural.training import Plan, Update, evaluate, mean_loss, train

TAIL_BOUND = 3.0
LOG_STEEPEST = math.log(1000)
"""Bounds a spline's slopes, and the ratio of two bins' sizes."""
LINEAR_MAPS = ("lu", "permutation", "svd")
TRANSFORMS = ("rq-autoregressive", "rq-coupling", "affine-autoregressive", "affine-coupling")


class Flow(Network):
    """Stages that carry normal scores to N(0, I)."""

    def __init__(self, stages: Sequence[LazyTransform], columns: int, floats_per_row: int) -> None:
        super().__init__()
        self.stages = LazyComposedTransform(*stages)
        self.columns, self.floats_per_row = columns, floats_per_row

    def log_density(self, scores: Tensor) -> Tensor:
        noise, log_jacobian = self.stages().call_and_ladj(scores)
        return log_jacobian - (noise.square() + math.log(2 * math.pi)).sum(1) / 2

    def loss(self, middles: Tensor, shares: Tensor) -> Tensor:
        return -self.log_density(draw_scores(middles, shares)).mean()

    def draw(self, rows: int) -> Sequence[Tensor]:
        noise = torch.randn(rows, self.columns, device=next(self.parameters()).device)
        return [self.stages().inv(noise)]


class LuMap(transforms.LULinearTransform):
    """zuko's multiplies L by U at every call, and copies both for every row that it inverts."""

    def _call(self, x: Tensor) -> Tensor:
        return x @ self.U.T @ self.L.T

    def _inverse(self, y: Tensor) -> Tensor:
        halfway = torch.linalg.solve_triangular(self.L, y.T, upper=False)
        return torch.linalg.solve_triangular(self.U, halfway, upper=True).T


class Spline(transforms.MonotonicRQSTransform):
    """zuko's, with the knots on the first axis. Along a last axis so short, torch's kernels take
    three times as long."""

    def __init__(self, widths: Tensor, heights: Tensor, slopes: Tensor) -> None:
        torch.distributions.Transform.__init__(self)
        # With a single column, one spline serves all rows.
        widths, heights, slopes = (
            part.view(-1, *part.shape[-2:]).movedim(-1, 0) for part in (widths, heights, slopes)
        )
        shares = _within(torch.stack([widths, heights]), LOG_STEEPEST / 2).softmax(1)
        edges = functional.pad(shares, (0, 0, 0, 0, 1, 0)).cumsum(1)
        self.horizontal, self.vertical = (edges * (2 * TAIL_BOUND) - TAIL_BOUND).unbind()
        self._log_slopes = functional.pad(slopes, (0, 0, 0, 0, 1, 1)).contiguous()

    @staticmethod
    def searchsorted(seq: Tensor, value: Tensor) -> Any:
        return (seq < value).sum(0)

    def bin(self, k: Tensor) -> tuple[Tensor, ...]:
        first = k.clamp(0, len(self.horizontal) - 2)
        ends = torch.stack([first, first + 1])
        (x0, x1), (y0, y1), log_slopes = (
            knots.expand(-1, *k.shape).gather(0, ends)
            for knots in (self.horizontal, self.vertical, self._log_slopes)
        )
        d0, d1 = _within(log_slopes, LOG_STEEPEST).exp()
        return first == k, x0, x1, y0, y1, d0, d1, (y1 - y0) / (x1 - x0)


def _within(values: Tensor, bound: float) -> Tensor:
    return values / (1 + values.abs() / bound)


def linear_map(kind: str, columns: int) -> list[LazyTransform]:
    """A random permutation, and then a learnt map that starts as the identity."""
    layers = [
        UnconditionalTransform(
            transforms.PermutationTransform, torch.randperm(columns), buffer=True
        )
    ]
    if kind == "lu":
        layers.append(UnconditionalTransform(LuMap, torch.eye(columns)))
    if kind == "svd":
        left, right = (
            UnconditionalTransform(transforms.RotationTransform, torch.zeros(columns, columns))
            for _ in range(2)
        )
        scale = UnconditionalTransform(
            transforms.MonotonicAffineTransform, torch.zeros(columns), torch.zeros(columns)
        )
        layers += [left, scale, right]
    return list(layers)


class NFlow(EpochTrained):
    version = 3

    stages = Option(
        2, "Pairs of a transform and a linear map.", paper=1, low=1, search=Range(1, 10)
    )
    width = Option(
        32, "Hidden units of each transform's network.", paper=100, low=1, search=Range(10, 100)
    )
    linear = Option(
        "lu", "The linear map.", paper="permutation", choices=LINEAR_MAPS, search=LINEAR_MAPS
    )
    transform = Option(TRANSFORMS[0], "The transform.", choices=TRANSFORMS, search=TRANSFORMS)
    bins = Option(8, "Pieces of each spline.", low=2, high=64)
    passes = Option(
        16,
        "The most passes in which an autoregressive transform draws its columns.",
        quick=4,
        paper=1000,
        low=2,
    )
    dropout = Option(0.1, "Dropout in the networks.", low=0, high=0.9, search=Range(0.0, 0.2))
    batch_norm = Option(False, "Batch normalisation in the networks.", search=(False, True))
    caution = gap_penalty_option(1.0)
    epochs = epochs_option(paper=1000, search=Range(100, 5000))
    batch_size = Option(128, "Rows in a step.", paper=200, low=2)
    learning_rate = Option(
        5e-3, "Adam's rate.", paper=1e-3, low=0, search=Range(2e-4, 1e-2, log=True)
    )
    quick_columns = 1800
    check_options: ClassVar[dict[str, Any]] = {"epochs": 10}

    def learn(self, table: pd.DataFrame, context: Context) -> float:
        self.encoder = ScoreEncoder(table, context.schema, context.people)
        data = self.encoder.encode(table, context.device)
        columns = data[0].shape[1]
        stages = []
        for _ in range(self.stages):
            stages += [self._transform(columns), *linear_map(self.linear, columns)]
        widest = columns * 3 * self.bins + self.width
        self.model = flow = Flow(stages, columns, widest).to(context.device)
        update = Update(flow.parameters(), flow.loss, self.learning_rate, max_norm=10.0)
        unseen = self.encoder.encode(context.validation, context.device)
        validate = gap_penalised_loss(flow.loss, data, unseen, self.caution)
        steps = self.count_steps(len(table), at_300_rows=300, most=3000)
        plan = Plan(steps, self.batch_size, patience=5, ema=0.98, final_rate=self.falling_to(0.1))
        train(flow, [update], data, validate, plan, context)
        return evaluate(flow, mean_loss(flow.loss, unseen, at_least=512), context)

    def _transform(self, columns: int) -> LazyTransform:
        """It starts as the identity, so the untrained flow already has the right marginals."""
        family, structure = self.transform.split("-")
        settings: dict[str, Any] = {"hidden_features": [self.width], "activation": self._activation}
        if family == "rq":
            settings["univariate"] = Spline
            settings["shapes"] = [(self.bins,), (self.bins,), (self.bins - 1,)]
        if structure == "coupling":
            transform = GeneralCouplingTransform(columns, **settings)
        else:
            transform = MaskedAutoregressiveTransform(columns, passes=self.passes, **settings)
        # With a single column, zuko holds the parameters themselves and no network.
        last = transform.hyper[-1] if columns > 1 else transform
        for parameter in last.parameters():
            nn.init.zeros_(parameter)
        return transform

    def _activation(self) -> nn.Module:
        normalisation = [nn.BatchNorm1d(self.width)] if self.batch_norm else []
        return nn.Sequential(*normalisation, nn.ReLU(), nn.Dropout(self.dropout))
