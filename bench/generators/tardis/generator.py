"""TARDIS's options, its backbone's fit and its search."""

import time
from collections.abc import Mapping
from dataclasses import asdict, fields, replace
from functools import cache, partial
from typing import Any, ClassVar

import pandas as pd

from bench.errors import BenchError, Unavailable
from bench.generators.tardis.distillation import MAX_CLASSES, can_distil
from bench.generators.tardis.judging import Judge, Judgement
from bench.generators.tardis.schedules import GUIDANCE_SCHEDULES, KL_SCHEDULES
from bench.generators.tardis.search import Grid, Recipe, Search
from bench.generators.tardis.selectors import SELECTORS
from bench.generators.tardis.stages import Stages
from bench.metrics.utility.tstr import MAX_ROWS
from bench.registry.card import Card
from bench.registry.contract import Context, Generator
from bench.registry.fitting import Fitted, fit
from bench.registry.lookup import ROW_FACTOR, Choice, choose
from bench.registry.options import Option, Range
from bench.storage import derive_seed
from bench.toolkit.neural.table_diffusion import TableDiffusion

SPACES = ("none", "data", "vae")
STRENGTHS = (("data", 0.3), ("data", 1.0), ("data", 3.0), ("vae", 1.0))
"""What guidance=grid tries besides none, as multiples of `gamma_max`."""


def _searched(default: str, about: str, choices: tuple[str, ...]) -> Option:
    return Option(default, about, choices=choices, search=choices)


def _backbone_spec(options: Mapping[str, Any]) -> str:
    return f"{options['backbone']}[{options['backbone_options'].replace(';', ',')}]"


def _backbone(options: Mapping[str, Any]) -> Choice:
    choice = choose(_backbone_spec(options))
    if ROW_FACTOR.name in choice.options:
        raise BenchError("Set row_factor on tardis itself, and oversampling for its pool.")
    return choice


def _distillation(options: Mapping[str, Any]) -> str:
    if options["distillation"] != "auto":
        return options["distillation"]
    return "off" if options["selector"] == "none" else "grid"


class Tardis(Generator):
    version = 4
    covered_versions: ClassVar[dict[str, int | str]] = {"tabdiff": 3, "tabsyn": 3}

    backbone = Option("tabdiff", "The generator to refine; only tabdiff and tabsyn are guided.")
    backbone_options = Option("", "Its options, as in steps=2000;width=256.")
    brief = Option(False, "Fit the backbone as briefly as `bench check` does.")
    oversampling = Option(2.0, "Pool rows for each training row.", paper=50.0, low=2)
    guidance = Option(
        "grid",
        "The space of the Chamfer distance; grid tries each, at several strengths.",
        quick="data",
        paper="data",
        choices=(*SPACES, "grid"),
        search=SPACES,
    )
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
    vae_steps = Option(150, "Its training steps; unset, 100 epochs.", quick=100, paper=None, low=1)
    selector = Option(
        "grid",
        "What picks rows from the pool; grid tries each.",
        quick="chamfer",
        choices=("none", *SELECTORS, "grid"),
        search=("grid",),
    )
    distillation = Option(
        "auto",
        "Let a teacher relabel the target. grid tries both, and so does auto beside a selector.",
        quick="off",
        paper="grid",
        choices=("off", "on", "grid", "auto"),
        search=("grid",),
    )
    temperature = Option(
        None,
        "Below 1, sharpens the teacher's classes; by default more for fewer rows.",
        kind=float,
        low=0.05,
        high=1,
    )
    clustered_rows = Option(1000, "Rows that HDBSCAN clusters.", quick=500, paper=20_000, low=2)
    trial_factor = Option(
        1.0, "The row_factor at which a setting is judged.", low=0.01, high=ROW_FACTOR.high
    )
    trial_rows = Option(4096, "The most rows on which all are judged.", paper=None, low=1)
    margin = Option(2.0, "Standard errors by which a setting must win.", paper=0.0, low=0)
    max_lean = Option(
        0.02, "How much more a setting may lean towards training rows.", paper=1.0, low=0, high=1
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

    @classmethod
    def searches(cls, options: Mapping[str, Any]) -> bool:
        stages = options["guidance"], options["selector"], _distillation(options)
        return "grid" in stages

    def fit(self, train: pd.DataFrame, context: Context) -> None:
        schema = context.schema
        if self.distillation == "on" and not can_distil(schema):
            raise BenchError(
                f"Distillation needs a varying target of at most {MAX_CLASSES} classes, and "
                "another column. Name one with --target, or set distillation=off."
            )
        self._options = {name: getattr(self, name) for name in self.options()}
        self._context, self._rows = context, len(train)
        backbone, seconds = self._fitted_backbone(train)
        stages = self._stages = Stages(self, backbone, train, context)
        stages.seconds["backbone"] = seconds
        self._judge = cache(lambda: Judge(train, stages.encoder, context))
        self._judgement: Judgement | None = None
        self._recipe = self._chosen(self._grid())
        context.notes.update(asdict(self._recipe), stage_seconds=stages.seconds)
        context.notes["guided"] = stages.guides(self._recipe)

    def _fitted_backbone(self, train: pd.DataFrame) -> tuple[Fitted, float]:
        context, start, choice = self._context, time.perf_counter(), _backbone(self._options)
        if self.brief:
            choice = choice.with_options({**choice.load().check_options, **choice.options})
        generator, notes = choice.build(self.preset), context.notes
        if isinstance(generator, TableDiffusion):
            generator.reuses_weights = True

        def report(fraction: float, loss: float | None = None) -> None:
            # Notes made in training are stored with the weights, and come back with them.
            notes["backbone_seconds"] = time.perf_counter() - start
            context.report(fraction, None)

        fitted = fit(generator, train, replace(context, report=report))
        if notes.get("reused_weights"):
            notes["reused_seconds"] = notes.get("backbone_seconds", 0.0)
        notes.pop("backbone_seconds", None)
        return fitted, time.perf_counter() - start + notes.get("reused_seconds", 0.0)

    def _grid(self) -> Grid:
        guidances = [(self.guidance, self.gamma_max)]
        if self.guidance == "grid":
            guidances = [("none", 0.0)]
            if self._stages.can_guide and self.gamma_max:
                guidances += [(space, factor * self.gamma_max) for space, factor in STRENGTHS]
        distillation = _distillation(self._options) if can_distil(self._context.schema) else "off"
        return Grid(
            guidances,
            list(SELECTORS) if self.selector == "grid" else [self.selector],
            {"off": [False], "on": [True], "grid": [True, False]}[distillation],
        )

    def _chosen(self, grid: Grid) -> Recipe:
        context = self._context
        if context.audited and "selector" in context.audited:
            return Recipe(*(context.audited[field.name] for field in fields(Recipe)))
        if len(grid) == 1:
            return grid.first
        rows = self._judged_rows(self.trial_rows)
        search = self._search(rows)
        recipe, self._judgement = search.best(grid)
        # Distillation helps few rows more than many, so it is judged again at full size.
        all_rows = self._judged_rows(MAX_ROWS)
        if len(grid.distillations) > 1 and all_rows > rows and not context.out_of_time():
            recipe, self._judgement = self._search(all_rows).best(Grid.relabelling(recipe))
        self._stages.forget_pools()
        context.notes["settings_tried"] = search.tried
        return recipe

    def _judged_rows(self, limit: int | None) -> int:
        rows = max(1, round(self.trial_factor * self._rows))
        return min(rows, limit or rows)

    def _search(self, rows: int) -> Search:
        judge = partial(self._judged, rows=rows)
        return Search(judge, self.margin, self.max_lean, self._context.out_of_time)

    def _judged(self, recipe: Recipe, rows: int) -> Judgement:
        """Every recipe gets the same noise, so that they differ by little else."""
        table = self._stages.table(recipe, rows, derive_seed(self._context.seed, "trial"))
        with self._stages.timed("grid"):
            return self._judge()(table)

    def sample(self, rows: int, seed: int) -> pd.DataFrame:
        self._context.notes["pool_rows"] = self._stages.pool_rows(self._recipe, rows)
        table = self._stages.table(self._recipe, rows, seed)
        self._stages.forget_pools()
        return table

    def validation_loss(self) -> float:
        rows = self._judged_rows(self.trial_rows)
        return (self._judgement or self._judged(self._recipe, rows)).loss
