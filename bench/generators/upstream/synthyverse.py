"""synthyverse's ports of five diffusion and flow methods."""

import math
import os
from inspect import signature
from typing import Any, ClassVar, Self

import pandas as pd

from bench.generators.upstream.adapter import Adapter, seconds_left
from bench.registry.contract import Context
from bench.registry.options import Option
from bench.schema import Kind, Schema

_NEEDS: dict[str, list[Kind]] = {
    "tabdiff": ["categorical"],
    "tabsyn": ["numerical", "categorical"],
    "cdtd": ["numerical", "categorical"],
    "tabcascade": ["numerical"],
    "tabbyflow": ["numerical", "categorical"],
}
_KEYWORDS = {
    "steps": ("training_steps", "vae_training_steps"),
    "batch_size": ("batch_size",),
    "width": (
        "embedding_dim",
        "mlp_dim",
        "mlp_n_units",
        "lowres_mlp_n_units",
        "highres_mlp_n_units",
    ),
    "sampling_steps": ("num_timesteps",),
}
"""What the ports call each option."""
_BATCH_SIZE = 4096


def safe_batch(rows: int) -> int:
    """The port of tabcascade spreads a batch's times by `arange(0, 1, 1 / rows)`, which rounding
    makes one too long for some sizes, such as 103. This is the nearest size below that works."""
    return next(size for size in range(rows, 0, -1) if math.ceil(1 / (1 / size)) == size)


class Synthyverse(Adapter):
    requirements = ("python>=3.12", "synthyverse==0.2.8")
    module = "synthyverse.generators"
    has_time_limit = True

    plugin = Option("tabdiff", "The method.", choices=tuple(_NEEDS))
    steps = Option(None, "Training steps; by default the port's.", kind=int, quick=300, low=1)
    batch_size = Option(None, "Rows in a step; by default 4,096.", kind=int, quick=256, low=2)
    width = Option(None, "Width of the MLPs; by default the port's.", kind=int, quick=128, low=4)
    sampling_steps = Option(None, "Solver steps; by default the port's.", kind=int, low=2)

    check_options: ClassVar[dict[str, Any]] = {"steps": 4, "width": 16, "sampling_steps": 4}

    def configure(self, preset: str = "standard", /, **chosen: Any) -> Self:
        super().configure(preset, **chosen)
        # Each port is imported only when it is asked for.
        self._port = self.package.get_generator(self.plugin)
        return self

    def lacking(self, schema: Schema) -> list[Kind]:
        present = {column.kind for column in schema}
        return [kind for kind in _NEEDS[self.plugin] if kind not in present]

    def arguments(self) -> dict[str, Any]:
        """The options that are set, under the port's names."""
        return {
            keyword: getattr(self, option)
            for option, keywords in _KEYWORDS.items()
            for keyword in keywords
            if getattr(self, option) and keyword in signature(self._port).parameters
        }

    def learn(self, table: pd.DataFrame, levelled: list[str], context: Context) -> None:
        if context.device == "cpu":
            # The ports take any GPU that they see.
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        limit, chosen = seconds_left(context), self.arguments()
        if self.plugin == "tabcascade":
            chosen["batch_size"] = safe_batch(min(self.batch_size or _BATCH_SIZE, len(table)))
        self.model = self._port(random_state=context.seed, cap_train_time=limit, **chosen)
        self.model.fit(table, levelled)

    def draw(self, rows: int, seed: int) -> pd.DataFrame:
        return self.model.generate(rows, random_state=seed)
