"""TVAE: a variational autoencoder on mode-normalised columns (Xu et al., 2019, section 4.5)."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from bench.registry.contract import Context
from bench.registry.options import Option, Range
from bench.toolkit.neural.base import (
    ACTIVATIONS,
    EpochTrained,
    Network,
    activation_option,
    decay_option,
    epochs_option,
    gap_penalised_loss,
    gap_penalty_option,
    modes_option,
)
from bench.toolkit.neural.encoders import Blocks, ModeEncoder
from bench.toolkit.neural.layers import mlp
from bench.toolkit.neural.modes import SPREADS
from bench.toolkit.neural.training import Plan, Update, evaluate, mean_loss, train
from bench.toolkit.neural.variational import draw_latent

MIN_SPREAD = 0.01


class Autoencoder(Network):
    is_spike: Tensor

    def __init__(
        self,
        encoder: nn.Module,
        decoder: nn.Module,
        latent: int,
        columns: ModeEncoder,
        temperature: float = 1.0,
    ) -> None:
        super().__init__()
        self.encoder, self.decoder, self.latent = encoder, decoder, latent
        self.temperature = temperature
        self.blocks = Blocks(columns.sizes)
        self.log_spread = nn.Parameter(torch.full((len(columns.modes),), math.log(0.15)))
        self.floats_per_row = max(self.blocks.width, 512)
        is_spike = [spread == 0 for modes in columns.modes for spread in modes.spreads]
        self.register_buffer("is_spike", torch.tensor(is_spike, dtype=torch.bool), persistent=False)

    def decode(self, latent: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The means and spreads of the scalars, and the logits of the blocks."""
        means, logits = self.decoder(latent).split([len(self.log_spread), self.blocks.width], 1)
        return means.tanh(), self.log_spread.exp().clamp(MIN_SPREAD, 1), logits

    def loss(self, scalars: Tensor, codes: Tensor, weight: float = 1.0) -> Tensor:
        """The negative evidence lower bound, with its reconstruction term times `weight`."""
        features = torch.cat([SPREADS * scalars, self.blocks.one_hot(codes)], 1)
        latent, divergence = draw_latent(self.encoder(features))
        means, spreads, logits = self.decode(latent)
        gaussian = ((scalars - means) / spreads).square() / 2 + spreads.log()
        # A spike's mode says all there is to say, so its scalar has no likelihood.
        modes = (codes + self.blocks.offsets)[:, : scalars.shape[1]]
        gaussian = (gaussian + math.log(2 * math.pi) / 2).masked_fill(self.is_spike[modes], 0)
        reconstruction = gaussian.sum(1) + self.blocks.cross_entropy(logits, codes).sum(1)
        return (weight * reconstruction + divergence).mean()

    def draw(self, rows: int) -> Sequence[Tensor]:
        latent = torch.randn(rows, self.latent, device=self.log_spread.device)
        means, spreads, logits = self.decode(latent)
        noise = self.temperature * spreads * torch.randn_like(means)
        return means + noise, self.blocks.draw(logits / self.temperature)


class Tvae(EpochTrained):
    version = 2

    encoder_layers = Option(
        2,
        "Hidden layers of the encoder.",
        low=1,
        search=Range(1, 3, cost=0.3),
        paper_search=Range(1, 5),
    )
    encoder_width = Option(128, "Units in each.", low=1, paper_search=Range(50, 500))
    encoder_activation = activation_option("relu", "The encoder's nonlinearity.")
    latent = Option(
        16,
        "Latent dimensions.",
        paper=128,
        low=1,
        search=Range(4, 64, log=True, cost=0),
        paper_search=Range(8, 500, log=True),
    )
    decoder_layers = Option(
        2,
        "Hidden layers of the decoder.",
        low=1,
        search=Range(1, 3, cost=0.3),
        paper_search=Range(1, 5),
    )
    decoder_width = Option(
        128, "Units in each.", low=1, search=Range(64, 256, log=True), paper_search=Range(50, 500)
    )
    decoder_activation = activation_option("elu", "The decoder's nonlinearity.", paper="relu")
    modes = modes_option()
    reconstruction_weight = Option(
        3.0,
        "Weight of the reconstruction against the prior.",
        paper=2.0,
        low=0,
        search=Range(1, 6, log=True),
        paper_search=None,
    )
    caution = gap_penalty_option(2.0)
    epochs = epochs_option(paper=300, search=Range(100, 1000))
    batch_size = Option(128, "Rows in a step.", paper=500, low=1)
    learning_rate = Option(
        3e-3,
        "Adam's rate.",
        paper=1e-3,
        low=0,
        search=Range(1e-3, 1e-2, log=True),
        paper_search=Range(1e-4, 5e-3, log=True),
    )
    weight_decay = decay_option(1e-5)
    temperature = Option(
        1.0,
        "Factor on the decoder's noise, in numbers and in levels.",
        low=0.01,
        search=Range(0.5, 1),
        paper_search=None,
    )
    tuner_starts = (
        {"modes": 1, "caution": 0, "temperature": 0.6, "reconstruction_weight": 1.5},
        {"temperature": 0.5},
        {"modes": 1, "caution": 0, "temperature": 0.6, "step_factor": 2},
        {"caution": 0, "temperature": 0.5, "latent": 8},
    )
    check_options: ClassVar[dict[str, Any]] = {"epochs": 20}

    def learn(self, table: pd.DataFrame, context: Context) -> float:
        rng = np.random.default_rng(context.seed)
        self.encoder = columns = ModeEncoder(table, context.schema, self.modes)
        width = len(columns.modes) + sum(columns.sizes)
        encoder = mlp(
            [width, *[self.encoder_width] * self.encoder_layers, 2 * self.latent],
            ACTIVATIONS[self.encoder_activation],
        )
        decoder = mlp(
            [self.latent, *[self.decoder_width] * self.decoder_layers, width],
            ACTIVATIONS[self.decoder_activation],
        )
        network = Autoencoder(encoder, decoder, self.latent, columns, self.temperature)
        self.model = network.to(context.device)
        loss = partial(network.loss, weight=self.reconstruction_weight)
        update = Update(
            network.parameters(),
            loss,
            self.learning_rate,
            self.weight_decay,
            floats_per_row=network.floats_per_row,
        )
        data = columns.encode(table, rng, context.device)
        unseen = columns.encode(context.validation, rng, context.device)
        steps = self.count_steps(len(table), at_300_rows=800, most=6000)
        plan = Plan(steps, self.batch_size, final_rate=self.falling_to(0.05))
        validate = gap_penalised_loss(loss, data, unseen, self.caution)
        train(network, [update], data, validate, plan, context)
        return evaluate(network, mean_loss(network.loss, unseen, at_least=512), context)
