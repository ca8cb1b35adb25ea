"""Algorithms 2 and 3 of the paper: fit to one table, and generate without the encoder."""

import math
from dataclasses import replace
from functools import cache, partial

import pandas as pd
import torch
from torch import Tensor, nn

from bench.errors import BenchError, Unavailable
from bench.generators.embedded.muon import Muon, MuonUpdate, matrices_of
from bench.generators.tabforge.backbone import Backbone, Sizes, read_backbone
from bench.generators.tabforge.embeddings import FrozenEncoder
from bench.generators.tabforge.model import TableModel
from bench.generators.tabforge.preparation import Embedder, Prepared
from bench.generators.tabforge.sampling import solve_multistep
from bench.generators.tabforge.settings import Settings
from bench.registry.contract import Context
from bench.storage import derive_seed
from bench.toolkit.incontext import ROLES, Role
from bench.toolkit.neural.diffusion import SIGMA_MIN, noise_levels, sample_in_batches, solve
from bench.toolkit.neural.encoders import QuantileEncoder
from bench.toolkit.neural.training import (
    Loss,
    Plan,
    evaluate,
    mean_loss,
    rows_at_once,
    seeded,
    train,
)

BATCH_CELLS, BATCH_ROWS = 1024, (16, 256)
VALIDATION_BATCHES, LOSS_ROWS = 6, 512
FEWEST_ROWS = 150
"""A smaller table gets the steps of this one."""
TRAINING_ROW_NOISE = 0.1
"""The authors' σ_init, in standard deviations of an embedding."""


def embedder_for(settings: Settings, device: str, components: int) -> Embedder:
    paths = [path for files in settings.encoder_files(settings.chosen()) for path in files.paths()]

    @cache
    def open_encoder(role: Role) -> FrozenEncoder:
        encoder = FrozenEncoder(paths[ROLES.index(role)], role, settings.encoder_layers, device)
        if components > encoder.width:
            raise BenchError(f"Option components must be at most {encoder.width}, a token's width.")
        if settings.encoder == "scrambled":
            encoder.scramble()
        return encoder

    shows_label = settings.label == "shown"
    return Embedder(
        open_encoder, settings.folds, settings.context_rows, components, shows_label, device
    )


def sizes_for(settings: Settings, stored: Sizes | None = None) -> Sizes:
    """Those of the `stored` backbone, or else the generator's own, with the options applied."""
    if stored and settings.components not in (None, stored.components):
        raise BenchError(
            f"The backbone was pretrained with components={stored.components}. "
            "Leave that option out, or add pretrained=false."
        )
    chosen = {"components": settings.components, "decoder_layers": settings.decoder_layers}
    sizes = stored or Sizes(**settings.sizes)
    return replace(sizes, **{name: value for name, value in chosen.items() if value is not None})


class Fit:
    """A fitted TabFORGE. It keeps no embedding of a training row, but under `start=train`."""

    def __init__(self, settings: Settings, table: pd.DataFrame, context: Context) -> None:
        if table.shape[1] > settings.max_columns:
            raise Unavailable(
                f"It takes at most {settings.max_columns:,} columns, and this table has "
                f"{table.shape[1]:,}: its time grows with their square. Leave some out, or raise "
                "the option max_columns."
            )
        self._settings, self._device = settings, context.device
        files, plans = settings.backbone_files(settings.chosen()), _plans(settings, *table.shape)
        with seeded(derive_seed(context.seed, "weights"), context.device):
            stored = read_backbone(files[0].paths()[0]) if files else None
            sizes = sizes_for(settings, stored.sizes if stored else None)
            found = self._prepare(table, sizes.components, plans[0], context)
            backbone = _starting_point(stored, sizes, found.space.mean.shape[-1])
            self._model = model = TableModel(backbone, found)
        if found.reused_seconds:
            context.notes["reused_seconds"] = found.reused_seconds
        self._quantiles, self._unit = found.quantiles, found.space.unit
        self._bank = found.train[0] if settings.start == "train" else None
        self._train(backbone, found, plans, context)
        batch = min(128, rows_at_once(model.floats_per_row))
        validate = mean_loss(model.reconstruction_loss, found.validation, 1, LOSS_ROWS, batch)
        self.loss = evaluate(model, validate, context)

    def _prepare(
        self, table: pd.DataFrame, components: int, plan: Plan, context: Context
    ) -> Prepared:
        """Only as many rows are embedded as the fit will read."""

        def at_most(rows: pd.DataFrame, count: int) -> pd.DataFrame:
            seed = derive_seed(context.seed, "rows") % 2**32
            return rows.sample(count, random_state=seed) if count < len(rows) else rows

        quantiles = QuantileEncoder(table, context.schema, context.people)
        if self._settings.start == "noise":
            table = at_most(table, max(plan.steps * plan.batch_size, self._settings.context_rows))
        watched = at_most(context.validation, max(LOSS_ROWS, VALIDATION_BATCHES * plan.batch_size))
        return embedder_for(self._settings, context.device, components).prepare(
            table, watched, context.schema, context.seed, context.cache, quantiles
        )

    def _train(
        self, backbone: Backbone, found: Prepared, plans: tuple[Plan, Plan], context: Context
    ) -> None:
        settings, model = self._settings, self._model

        def run(part: nn.Module, stack: nn.Module, loss: Loss, tensors: int, plan: Plan) -> None:
            matrices = matrices_of(stack) if settings.optimiser == "muon" else []
            optimiser = Muon(part.parameters(), matrices)
            update = MuonUpdate(optimiser, loss, settings.learning_rate, model.floats_per_row)
            rows = plan.batch_size * min(VALIDATION_BATCHES, math.ceil(plan.steps / 50))
            batch = min(plan.batch_size, rows_at_once(model.floats_per_row))
            validate = mean_loss(loss, found.validation[:tensors], rows, rows, batch)
            train(part, [update], found.train[:tensors], validate, plan, context)

        run(model.denoiser, backbone.denoiser, model.denoiser.loss, 1, plans[0])
        reconstruction = partial(model.reconstruction_loss, source=settings.decoder_input)
        run(model.decoder, backbone.decoder, reconstruction, 3, plans[1])

    def sample(self, rows: int, seed: int) -> pd.DataFrame:
        floats = self._model.floats_per_row
        return self._quantiles.decode(
            *sample_in_batches(self._draw, rows, seed, self._device, floats)
        )

    def _draw(self, rows: int) -> tuple[Tensor, Tensor]:
        settings, model = self._settings, self._model
        if self._bank is None:
            low, high = model.network.sigma_range
            noisy = model.network.noise(rows, high)
        else:
            low, high = (self._unit * sigma for sigma in (SIGMA_MIN, TRAINING_ROW_NOISE))
            start = self._bank[torch.randint(len(self._bank), (rows,), device=self._device)]
            noisy = start + high * torch.randn_like(start)
        levels = noise_levels(settings.sampling_steps, high, low)
        if settings.solver == "multistep":
            latents = solve_multistep(model.denoiser, noisy, levels)
        else:
            latents = solve(model.denoiser, noisy, levels, heun=settings.solver == "heun")
        numbers, logits = model.decoder(latents)
        return numbers, model.blocks.draw(logits)


def _plans(settings: Settings, rows: int, columns: int) -> tuple[Plan, Plan]:
    """The denoiser's and the decoder's."""
    batch = settings.batch_size or min(max(BATCH_CELLS // columns, BATCH_ROWS[0]), BATCH_ROWS[1])
    usual = settings.usual_steps[0] * min((rows / 1000) ** 0.25, 2)
    most = settings.steps_a_row * max(rows, FEWEST_ROWS)
    denoiser = settings.denoiser_steps or math.ceil(min(usual, most))
    decoder = settings.decoder_steps or settings.usual_steps[1]

    def plan(steps: int, name: str, span: tuple[float, float]) -> Plan:
        checks = min(12, math.ceil(steps / 50))
        schedule = Plan(steps, batch, checks, patience=4, ema=0.99, warmup=0.03, final_rate=0.05)
        return replace(schedule, name=name, span=span)

    return plan(denoiser, "denoiser", (0, 0.75)), plan(decoder, "decoder", (0.75, 1))


def _starting_point(stored: Backbone | None, sizes: Sizes, width: int) -> Backbone:
    if stored and sizes.embedding_dimension != width:
        raise BenchError(
            f"The backbone reads tokens of width {sizes.embedding_dimension}, and the encoder "
            f"writes {width}. Choose the encoder that it was pretrained on."
        )
    backbone = Backbone(replace(sizes, embedding_dimension=width))
    if stored:
        backbone.inherit(stored.state_dict())
    return backbone
