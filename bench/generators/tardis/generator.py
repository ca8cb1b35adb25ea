"""TARDIS's options, and its three stages in order."""

import math
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from bench.errors import BenchError, Unavailable
from bench.generators.tardis.distillation import MAX_CLASSES, Teacher, can_distil
from bench.generators.tardis.estimates import estimating
from bench.generators.tardis.guidance import Guide, Steering
from bench.generators.tardis.judging import Judge
from bench.generators.tardis.real import RealRows
from bench.generators.tardis.schedules import GUIDANCE_SCHEDULES, KL_SCHEDULES
from bench.generators.tardis.selectors import SELECTORS, Pool
from bench.generators.tardis.spaces import DataSpace, Space, learn_space
from bench.registry.card import Card
from bench.registry.contract import Context, Generator
from bench.registry.fitting import fit
from bench.registry.lookup import ROW_FACTOR, Choice, choose
from bench.registry.options import Option, Range
from bench.storage import derive_seed
from bench.toolkit.neural.base import Rows
from bench.toolkit.neural.encoders import QuantileEncoder
from bench.toolkit.neural.table_diffusion import TableDiffusion
from bench.toolkit.neural.training import Plan

LEAST_OVERSAMPLING = 2
"""Candidates for each row kept. The paper keeps at most 25 of 50."""
PAPER_EPOCHS, PAPER_BATCH, VAE_BATCH = 100, 1024, 256


def _searched(default: str, about: str, choices: tuple[str, ...]) -> Option:
    return Option(default, about, choices=choices, search=choices)


def _gridded(default: str, about: str, choices: tuple[str, ...]) -> Option:
    """The tuner leaves it to the inner grid, which tries every value on one pool."""
    return Option(default, about, paper="grid", choices=(*choices, "grid"), search=("grid",))


def _backbone_spec(options: Mapping[str, Any]) -> str:
    return f"{options['backbone']}[{options['backbone_options'].replace(';', ',')}]"


def _backbone(options: Mapping[str, Any]) -> Choice:
    choice = choose(_backbone_spec(options))
    if ROW_FACTOR.name in choice.options:
        raise BenchError("Set row_factor on tardis itself, and oversampling for its pool.")
    return choice


class Tardis(Generator):
    version = 3
    covered_versions: ClassVar[dict[str, int | str]] = {"tabdiff": 3, "tabsyn": 3}

    backbone = Option("tabdiff", "The generator to refine; only tabdiff and tabsyn are guided.")
    backbone_options = Option("", "Its options, as in steps=2000;width=256.")
    brief = Option(False, "Fit the backbone as briefly as `bench check` does.")
    oversampling = Option(4.0, "Pool rows for each training row.", quick=2.0, paper=50.0, low=2)
    guidance = _searched("data", "The space of the Chamfer distance.", ("none", "data", "vae"))
    schedule = _searched("cosine", "How guidance changes over the steps.", GUIDANCE_SCHEDULES)
    gamma_max = Option(1.0, "The strongest guidance.", low=0, search=Range(0.1, 5, log=True))
    gamma_min = Option(1e-3, "The weakest guidance.", low=0, search=Range(1e-8, 5, log=True))
    interval = Option(6, "Guide every this many steps.", quick=4, low=1, search=Range(3, 20))
    references = _searched("class", "Match within a class, or not.", ("class", "global"))
    chunk_ratio = Option(
        1.0,
        "Below 1, also match runs of candidates this share of the reference rows in size.",
        low=0.01,
        high=1,
        search=(1.0, 0.5, 0.25, 0.125, 0.1),
    )
    reference_rows = Option(1024, "Real rows that guide a batch.", quick=256, paper=20_000, low=1)
    latent = Option(16, "The β-VAE's latent size.", low=1, search=(4, 8, 16, 32))
    beta = Option(1.0, "Its largest KL weight.", low=0, search=Range(0.5, 10, log=True))
    kl_schedule = _searched("linear", "How the KL weight changes in training.", KL_SCHEDULES)
    vae_steps = Option(400, "Its training steps; unset, 100 epochs.", quick=100, paper=None, low=1)
    selector = _gridded("chamfer", "What picks rows from the pool.", ("none", *SELECTORS))
    distillation = _gridded("off", "Let a teacher relabel the target.", ("off", "on"))
    clustered_rows = Option(2000, "Rows that HDBSCAN clusters.", quick=500, paper=20_000, low=2)
    trial_factor = Option(
        1.0, "The row_factor at which the tuner scores a trial.", low=0.01, high=ROW_FACTOR.high
    )

    check_options: ClassVar[dict[str, Any]] = {"brief": True, "vae_steps": 4}

    @classmethod
    def inner_generators(cls, options: Mapping[str, Any]) -> list[str]:
        return [_backbone_spec(options)]

    @classmethod
    def unavailable(cls, options: Mapping[str, Any]) -> str | None:
        return _backbone(options).unavailable()

    @classmethod
    def prepare(cls, options: Mapping[str, Any]) -> None:
        if fix := _backbone(options).prepare("standard"):
            raise Unavailable(fix)

    @classmethod
    def describe(cls, card: Card, options: Mapping[str, Any]) -> Card:
        backbone = _backbone(options)
        if backbone.card.licence == card.licence:
            return card
        return replace(card, licence=f"{card.licence}; {backbone.name}: {backbone.card.licence}")

    def fit(self, train: pd.DataFrame, context: Context) -> None:
        schema = context.schema
        if self.distillation == "on" and not can_distil(schema):
            raise BenchError(
                f"Distillation needs a varying target of at most {MAX_CLASSES} classes, and "
                "another column. Name one with --target, or set distillation=off."
            )
        self._train, self._context = train, context
        self._teacher = cache(lambda: Teacher(train, schema, context.seed))
        self._judge = cache(lambda: Judge(train, self._encoder, context))
        self._seconds: dict[str, float] = {}
        self._fit_backbone()
        generator = self._fitted.generator
        can_guide = isinstance(generator, TableDiffusion) and generator.takes_hook
        self._is_guided = can_guide and self.guidance != "none" and bool(schema.numerical)
        context.notes.update(guided=self._is_guided, stage_seconds=self._seconds)
        with self._timed("representation"):
            self._encoder = QuantileEncoder(train, schema)
            rows = self._encoder.encode(train)
            self._real = RealRows(rows, schema, self._space(rows), context.seed, context.threads)

    def _fit_backbone(self) -> None:
        context, start = self._context, time.perf_counter()
        choice = _backbone({name: getattr(self, name) for name in self.options()})
        if self.brief:
            choice = choice.with_options({**choice.load().check_options, **choice.options})
        generator, notes = choice.build(self.preset), context.notes
        if isinstance(generator, TableDiffusion):
            generator.reuses_weights = True

        def report(fraction: float, loss: float | None = None) -> None:
            # Notes made in training are stored with the weights, and come back with them.
            notes["backbone_seconds"] = time.perf_counter() - start
            context.report(fraction, None)

        self._fitted = fit(generator, self._train, replace(context, report=report))
        if notes.get("reused_weights"):
            notes["reused_seconds"] = notes.get("backbone_seconds", 0.0)
        notes.pop("backbone_seconds", None)
        self._seconds["backbone"] = time.perf_counter() - start + notes.get("reused_seconds", 0.0)

    def _space(self, rows: Rows) -> Space:
        if self.guidance != "vae":
            return DataSpace(*(part.shape[1] for part in rows))
        steps, batch = self.vae_steps, VAE_BATCH
        if steps is None:
            steps, batch = PAPER_EPOCHS * math.ceil(len(self._train) / PAPER_BATCH), PAPER_BATCH
        plan = Plan(steps, batch, checks=1, keep_best=False, name="space")
        context = replace(self._context, device="cpu", report=lambda fraction, loss: None)
        sizes = self._encoder.sizes
        return learn_space(rows, sizes, self.latent, self.kl_schedule, self.beta, plan, context)

    def sample(self, rows: int, seed: int) -> pd.DataFrame:
        variants = self._variants(rows, seed)
        if "grid" in (self.selector, self.distillation):
            _, choice, table = self._best(variants)
        else:
            choice, table = next(variants)
        self._context.notes.update(choice)
        return table

    def validation_loss(self) -> float:
        rows = max(1, round(self.trial_factor * len(self._train)))
        return self._best(self._variants(rows, derive_seed(self._context.seed, "trial")))[0]

    def _best(
        self, variants: Iterator[tuple[dict[str, Any], pd.DataFrame]]
    ) -> tuple[float, dict[str, Any], pd.DataFrame]:
        def loss(table: pd.DataFrame) -> float:
            with self._timed("grid"):
                return self._judge().loss(table)

        judged = ((loss(table), choice, table) for choice, table in variants)
        return min(judged, key=lambda candidate: candidate[0])

    def _variants(self, rows: int, seed: int) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
        """A table for each selector and distillation setting in play, with the notes on it."""
        for choice, table in self._selections(rows, seed):
            if self.distillation != "on":
                yield {**choice, "distilled": False}, table
            if self.distillation != "off" and can_distil(self._context.schema):
                with self._timed("distillation"):
                    rng = np.random.default_rng(derive_seed(seed, "labels"))
                    table = self._teacher().relabelled(table, rng)
                yield {**choice, "distilled": True}, table

    def _selections(self, rows: int, seed: int) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
        if self.selector == "none":
            yield {"selector": "none", "pool_rows": rows}, self._candidates(rows, seed)
            return
        size = max(
            round(self.oversampling * min(rows, len(self._train))), LEAST_OVERSAMPLING * rows
        )
        # Some backbones return their rows class by class.
        order = np.random.default_rng(derive_seed(seed, "pool")).permutation(size)
        table = self._candidates(size, seed).iloc[order]
        with self._timed("selection"):
            pool = Pool(self._encoder.encode(table), self._real, self.clustered_rows)
        for name in SELECTORS if self.selector == "grid" else [self.selector]:
            with self._timed("selection"):
                kept = np.random.default_rng(seed).permutation(SELECTORS[name](pool, rows))
            yield {"selector": name, "pool_rows": size}, table.iloc[kept].reset_index(drop=True)

    def _candidates(self, rows: int, seed: int) -> pd.DataFrame:
        backbone = self._fitted.generator
        with self._timed("generation"):
            if not self._is_guided:
                return self._fitted.sample(rows, seed)
            assert isinstance(backbone, TableDiffusion)
            steering = Steering(
                self.schedule,
                self.gamma_min,
                self.gamma_max,
                self.interval,
                self.references == "class",
                self.chunk_ratio,
                self.reference_rows,
            )
            own_seed = derive_seed(seed, "guidance")
            with estimating(backbone.model, own_seed) as estimate:
                drawn = backbone.draw(rows, seed, Guide(steering, self._real, estimate, own_seed))
            return self._context.schema.conform(backbone.encoder.decode(*drawn), rows)

    @contextmanager
    def _timed(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self._seconds[stage] = self._seconds.get(stage, 0.0) + time.perf_counter() - start
