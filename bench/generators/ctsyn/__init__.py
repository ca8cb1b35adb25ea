"""An approximation of CTSyn (Lin et al., 2025), whose code and weights are not public.

Cells are embedded through the text of their names and levels, so that one autoencoder and one
latent diffusion model fit every table. No pretrained ones ship: `bench pretrain ctsyn` makes them.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from bench.errors import Unavailable
from bench.registry.card import Card
from bench.registry.contract import Context
from bench.registry.options import Option
from bench.schema import Schema, with_people
from bench.storage import derive_seed
from bench.toolkit.hub import Pretrained, Release

if TYPE_CHECKING:
    from bench.generators.ctsyn.networks import Model
    from bench.generators.ctsyn.tables import Rows

QUICK_COLUMNS = 500


class CtSyn(Pretrained):
    version = 3

    release = Release(
        "sentence-transformers/all-MiniLM-L6-v2",
        ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"),
        revision="1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    )
    check_options: ClassVar = {
        "autoencoder_steps": 2,
        "diffusion_steps": 2,
        "batch_size": 16,
        "sampling_steps": 3,
        "width": 16,
    }

    pretrained = Option(None, "A file from `bench pretrain ctsyn`; it sets the sizes.", kind=str)
    description = Option("", "What the table is about; it joins the diffusion's condition.")
    num_latent = Option(8, "Latent vectors a row.", paper=16, low=1)
    aggregated_dim = Option(6, "The width of each.", paper=64, low=1)
    width = Option(
        48, "Of the autoencoder's tokens; the denoiser has 5 times it.", paper=256, low=4
    )
    autoencoder_steps = Option(
        None,
        "Its training steps; by default sized to the table.",
        kind=int,
        quick=200,
        paper=20_000,
        low=1,
    )
    diffusion_steps = Option(
        None,
        "The denoiser's training steps; by default sized to the table.",
        kind=int,
        quick=300,
        paper=100_000,
        low=1,
        search=(100_000, 200_000, 300_000),
    )
    batch_size = Option(128, "Rows a step.", paper=512, low=1)
    autoencoder_learning_rate = Option(6e-3, "Of AdamW.", paper=5e-4, low=0)
    diffusion_learning_rate = Option(3e-3, "Of AdamW.", paper=1e-4, low=0)
    beta = Option(1e-3, "The weight of the KL term.", low=0)
    conditioning_dropout = Option(0.1, "How often training hides the schema.", low=0, high=1)
    guidance = Option(1.0, "Classifier-free guidance; 1 is the conditional model itself.", low=0)
    sampling_steps = Option(
        32, "Heun steps.", quick=16, paper=200, low=2, search=(100, 200, 300, 400)
    )

    @classmethod
    def unavailable(cls, options: Mapping[str, Any]) -> str | None:
        file = options["pretrained"]
        if file and not Path(file).expanduser().is_file():
            return f"there is no file {file}; make one with `bench pretrain ctsyn`"
        return super().unavailable(options)

    @classmethod
    def describe(cls, card: Card, options: Mapping[str, Any]) -> Card:
        summary = "An approximation of CTSyn, pretrained on the user's own choice of tables."
        return replace(card, summary=summary) if options["pretrained"] else card

    def fit(self, train: pd.DataFrame, context: Context) -> None:
        if self.preset == "quick" and train.shape[1] > QUICK_COLUMNS:
            raise Unavailable(
                f"the quick preset takes at most {QUICK_COLUMNS} columns, as each adds to every "
                "step; use --preset standard, best on a GPU"
            )
        self._device = context.device
        train = with_people(train, context.people)
        self._rows = self.embed(train, context.validation, context.schema, context.device)
        self._model = self.learn([self._rows], context)

    def embed(
        self, train: pd.DataFrame, validation: pd.DataFrame, schema: Schema, device: str
    ) -> "Rows":
        from bench.generators.ctsyn.tables import Rows

        folder = self.weight_files()[0].parent
        return Rows(train, validation, schema, self.description, folder).to(device)

    def learn(self, tables: list["Rows"], context: Context) -> "Model":
        """Train on one table to fit it, or on many to pretrain."""
        from bench.generators.ctsyn.networks import Model, Sizes
        from bench.generators.ctsyn.training import train_autoencoder, train_denoiser
        from bench.toolkit.neural.training import Plan, seeded

        text_width = tables[0].names.shape[1]
        with seeded(derive_seed(context.seed, "weights"), "cpu"):
            if self.pretrained:
                model = Model.read(Path(self.pretrained).expanduser(), text_width)
            else:
                model = Model(Sizes(text_width, self.width, self.num_latent, self.aggregated_dim))
        model.to(context.device)
        scale = sum(math.sqrt(min(max(len(table.numbers), 100), 10_000) / 1000) for table in tables)

        def plan(steps: int, **settings: Any) -> Plan:
            return Plan(steps, self.batch_size, checks=10, warmup=0.03, final_rate=0.05, **settings)

        first = plan(self.autoencoder_steps or 600 * len(tables), name="autoencoder", span=(0, 0.5))
        second = plan(
            self.diffusion_steps or round(2000 * scale), name="denoiser", span=(0.5, 1), ema=0.99
        )
        # Both losses depend on the latent space, so the tuner must not compare trials by them.
        unscored = replace(context, report=lambda fraction, loss: context.report(fraction, None))
        train_autoencoder(model, tables, first, self.autoencoder_learning_rate, self.beta, unscored)
        train_denoiser(
            model, tables, second, self.diffusion_learning_rate, self.conditioning_dropout, unscored
        )
        return model

    def sample(self, rows: int, seed: int) -> pd.DataFrame:
        from bench.toolkit.neural.diffusion import sample_in_batches

        def draw(count: int) -> Any:
            return self._model.draw(self._rows, count, self.sampling_steps, self.guidance)

        width = self._model.floats_per_row(self._rows)
        return self._rows.encoder.decode(*sample_in_batches(draw, rows, seed, self._device, width))
