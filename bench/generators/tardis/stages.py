"""TARDIS's three stages on a fitted backbone. Whatever two recipes share is made once."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from bench.generators.tardis.distillation import Teacher, temperature_for
from bench.generators.tardis.estimates import estimating
from bench.generators.tardis.guidance import Guide, Steering
from bench.generators.tardis.real import RealRows
from bench.generators.tardis.search import Recipe
from bench.generators.tardis.selectors import SELECTORS, Pool
from bench.generators.tardis.spaces import DataSpace, Space, learn_space
from bench.registry.contract import Context
from bench.registry.fitting import Fitted
from bench.storage import derive_seed
from bench.toolkit.neural.base import Rows
from bench.toolkit.neural.encoders import QuantileEncoder
from bench.toolkit.neural.table_diffusion import TableDiffusion
from bench.toolkit.neural.training import Plan

LEAST_OVERSAMPLING = 2
"""Candidates for each row kept. The paper keeps at most 25 of 50."""
PAPER_EPOCHS, PAPER_BATCH, VAE_BATCH = 100, 1024, 256
KEPT_POOLS = 5
"""As many as a search tries, of which it comes back to one."""


class Stages:
    def __init__(
        self, options: Any, backbone: Fitted, train: pd.DataFrame, context: Context
    ) -> None:
        """`options` is the configured `Tardis`."""
        self._options, self._backbone = options, backbone
        self._train, self._context = train, context
        self.seconds: dict[str, float] = {}
        generator = backbone.generator
        takes_hook = isinstance(generator, TableDiffusion) and generator.takes_hook
        self.can_guide = takes_hook and bool(context.schema.numerical)
        self.real = cache(self._real)
        self._pooled = lru_cache(KEPT_POOLS)(self._pool)
        self._selected = lru_cache(1)(self._selection)

    @cached_property
    def encoder(self) -> QuantileEncoder:
        return QuantileEncoder(self._train, self._context.schema)

    @cached_property
    def _teacher(self) -> Teacher:
        return Teacher(self._train, self._context.schema, self._context.seed)

    def guides(self, recipe: Recipe) -> bool:
        return self.can_guide and recipe.guidance != "none"

    def pool_rows(self, recipe: Recipe, rows: int) -> int:
        if recipe.selector == "none":
            return rows
        oversampled = round(self._options.oversampling * min(rows, len(self._train)))
        return max(oversampled, LEAST_OVERSAMPLING * rows)

    def table(self, recipe: Recipe, rows: int, seed: int) -> pd.DataFrame:
        table = self._selected(replace(recipe, distilled=False), rows, seed)
        if not recipe.distilled:
            return table.copy()
        with self.timed("distillation"):
            rng = np.random.default_rng(derive_seed(seed, "labels"))
            temperature = self._options.temperature or temperature_for(rows)
            return self._teacher.relabelled(table, temperature, rng)

    def forget_pools(self) -> None:
        self._pooled.cache_clear()
        self._selected.cache_clear()

    def _selection(self, recipe: Recipe, rows: int, seed: int) -> pd.DataFrame:
        if recipe.selector == "none":
            return self._candidates(recipe, rows, seed)
        size = self.pool_rows(recipe, rows)
        table, pool = self._pooled(replace(recipe, selector=""), size, seed)
        with self.timed("selection"):
            kept = np.random.default_rng(seed).permutation(SELECTORS[recipe.selector](pool, rows))
        return table.iloc[kept].reset_index(drop=True)

    def _pool(self, recipe: Recipe, size: int, seed: int) -> tuple[pd.DataFrame, Pool]:
        # Some backbones return their rows class by class.
        order = np.random.default_rng(derive_seed(seed, "pool")).permutation(size)
        table = self._candidates(recipe, size, seed).iloc[order]
        real = self.real(recipe.guidance == "vae")
        with self.timed("selection"):
            return table, Pool(self.encoder.encode(table), real, self._options.clustered_rows)

    def _candidates(self, recipe: Recipe, rows: int, seed: int) -> pd.DataFrame:
        backbone, options = self._backbone.generator, self._options
        if not self.guides(recipe):
            with self.timed("generation"):
                return self._backbone.sample(rows, seed)
        assert isinstance(backbone, TableDiffusion)
        steering = Steering(
            options.schedule,
            options.gamma_min,
            recipe.gamma_max,
            options.interval,
            options.references == "class",
            options.chunk_ratio,
            options.reference_rows,
        )
        real, own_seed = self.real(recipe.guidance == "vae"), derive_seed(seed, "guidance")
        with self.timed("generation"), estimating(backbone.model, own_seed) as estimate:
            drawn = backbone.draw(rows, seed, Guide(steering, real, estimate, own_seed))
            return self._context.schema.conform(backbone.encoder.decode(*drawn), rows)

    def _real(self, is_latent: bool) -> RealRows:
        context = self._context
        with self.timed("representation"):
            rows = self.encoder.encode(self._train)
            sizes = (part.shape[1] for part in rows)
            space = self._latent_space(rows) if is_latent else DataSpace(*sizes)
            return RealRows(rows, context.schema, space, context.seed, context.threads)

    def _latent_space(self, rows: Rows) -> Space:
        options = self._options
        steps, batch = options.vae_steps, VAE_BATCH
        if steps is None:
            steps, batch = PAPER_EPOCHS * math.ceil(len(self._train) / PAPER_BATCH), PAPER_BATCH
        plan = Plan(steps, batch, checks=1, keep_best=False, name="space")
        context = replace(self._context, device="cpu", report=lambda fraction, loss: None)
        shape = (self.encoder.sizes, options.latent, options.kl_schedule, options.beta)
        return learn_space(rows, *shape, plan, context)

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[stage] = self.seconds.get(stage, 0.0) + time.perf_counter() - start
