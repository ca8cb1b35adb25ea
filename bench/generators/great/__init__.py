"""GReaT (Borisov et al., 2022): a language model fine-tuned on rows written as shuffled clauses."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from bench.errors import Unavailable
from bench.generators.great.clauses import estimated_tokens
from bench.registry.card import Card
from bench.registry.contract import Context, Generator
from bench.registry.options import Option, Range
from bench.toolkit.hub import Release

DISTILGPT2 = Release(
    "distilbert/distilgpt2",
    ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"),
    revision="2290a62682d06624634c1f46a6ad5be0f47f38aa",
)
_ANY_MODEL = ("*.json", "*.model", "merges.txt", "model*.safetensors")


def _source(llm: str) -> tuple[Release, str | None]:
    """The release that the option names, and the user's folder if it names one."""
    if Path(llm).expanduser().is_dir() or not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", llm):
        return Release(llm, ("config.json",)), llm
    if llm in (DISTILGPT2.repository, "distilgpt2"):
        return DISTILGPT2, None
    return Release(llm, ("config.json",), patterns=_ANY_MODEL), None


class Great(Generator):
    """Low-rank adapters are trained, and decoding is confined to what the schema allows."""

    version = 2

    check_options: ClassVar = {"steps": 1, "batch_size": 2}

    llm = Option(DISTILGPT2.repository, "A causal language model: its hub name, or a folder.")
    layers = Option(
        None, "Use only the model's first layers; by default all.", kind=int, quick=2, low=1
    )
    n_iter = Option(
        None,
        "Passes over the training rows, in place of steps.",
        kind=int,
        paper=100,
        low=1,
        search=(100, 300, 500, 1000),
    )
    steps = Option(200, "Training steps, where n_iter is not set.", quick=50, low=1)
    batch_size = Option(8, "Rows a step.", paper=64, low=1)
    learning_rate = Option(2e-3, "Of AdamW.", paper=1e-3, low=0, search=Range(1e-4, 1e-2, log=True))
    weight_decay = Option(1e-4, "Of AdamW.", low=0, search=Range(1e-5, 1e-2, log=True))
    rank = Option(16, "Of the low-rank adapters.", low=1)
    temperature = Option(0.7, "Below 1 favours the likelier tokens.", low=0.01)
    max_tokens = Option(
        None,
        "Decline a table if training, whose tokens count twice, and writing as many rows as it has "
        "would take more.",
        kind=int,
        quick=350_000,
        low=1,
    )
    half_precision = Option(True, "Use bfloat16 where the device computes in it.")

    @classmethod
    def unavailable(cls, options: Mapping[str, Any]) -> str | None:
        release, folder = _source(options["llm"])
        return release.missing(folder)

    @classmethod
    def prepare(cls, options: Mapping[str, Any]) -> None:
        release, folder = _source(options["llm"])
        release.fetch(folder)

    @classmethod
    def describe(cls, card: Card, options: Mapping[str, Any]) -> Card:
        if _source(options["llm"])[0] is DISTILGPT2:
            return card
        return replace(card, licence="Apache-2.0 code; the chosen model has its own terms")

    def fit(self, train: pd.DataFrame, context: Context) -> None:
        steps = self.n_iter * math.ceil(len(train) / self.batch_size) if self.n_iter else self.steps
        tokens = (2 * steps * self.batch_size + len(train)) * estimated_tokens(context.schema)
        if self.max_tokens and tokens > self.max_tokens:
            raise Unavailable(
                f"this table takes a language model more than {self.max_tokens:,} tokens; "
                "raise the option max_tokens, or use --preset standard, best on a GPU"
            )

        from bench.generators.great.model import RowModel
        from bench.toolkit.neural.training import Plan

        release, folder = _source(self.llm)
        self._model = RowModel(
            release.folder(folder), train, context, self.rank, self.layers, self.half_precision
        )
        plan = Plan(steps, self.batch_size, math.ceil(steps**0.5 / 4), warmup=0.05, final_rate=0.05)
        self._loss = self._model.fine_tune(plan, self.learning_rate, self.weight_decay)

    def sample(self, rows: int, seed: int) -> pd.DataFrame:
        return self._model.sample(rows, seed, self.temperature)

    def validation_loss(self) -> float:
        return self._loss
