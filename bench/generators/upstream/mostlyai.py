"""MOSTLY AI's TabularARGN."""

from typing import Any, ClassVar

import pandas as pd

from bench.generators.upstream.adapter import Adapter, seconds_left
from bench.registry.contract import Context
from bench.registry.options import Option


class MostlyAi(Adapter):
    # Tables need neither, and both fail to import beside another build of torch.
    requirements = ("mostlyai-engine==2.7.3", "!torchvision", "!torchaudio")
    module = "mostlyai.engine"
    has_time_limit = True

    plugin = Option("tabularargn", "The method.", choices=("tabularargn",))
    epochs = Option(100, "Training epochs, at most.", quick=10, low=1)
    batch_size = Option(None, "Rows in a step; by default sized to the table.", kind=int, low=1)

    check_options: ClassVar[dict[str, Any]] = {"epochs": 1}

    def learn(self, table: pd.DataFrame, levelled: list[str], context: Context) -> None:
        seconds = seconds_left(context)
        self.model = self.package.TabularARGN(
            max_training_time=seconds and seconds / 60,
            max_epochs=self.epochs,
            batch_size=self.batch_size,
            # With it, rare levels come back as one that the table lacks.
            value_protection=False,
            tgt_encoding_types={
                name: "TABULAR_CATEGORICAL" if name in levelled else "TABULAR_NUMERIC_AUTO"
                for name in table
            },
            device=context.device,
            random_state=context.seed,
        ).fit(table)

    def draw(self, rows: int, seed: int) -> pd.DataFrame:
        self.package.set_random_state(seed)
        return self.model.sample(rows, rare_category_replacement_method="SAMPLE")
