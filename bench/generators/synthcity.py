"""synthcity's own generators, at their defaults, in an environment of their own."""

import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

from bench.registry.contract import Context, Generator
from bench.registry.options import Option


class Synthcity(Generator):
    # Its latest release imports only beside these older versions of its dependencies.
    requirements = ("synthcity==0.2.12", "opacus==1.5.3", "pyarrow==24.0.0", "ipython")

    plugin = Option("tvae", "The plugin's name in synthcity.")
    n_iter = Option(None, "Training epochs, for plugins that have them.", kind=int, low=1)

    def __init__(self) -> None:
        # Loaded here, so that the import does not count as fitting time.
        from synthcity.plugins import Plugins

        self.plugins = Plugins(categories=["generic", "privacy"])
        self.plugins.list()

    def arguments(self, context: Context) -> dict[str, Any]:
        """The plugin's settings."""
        arguments: dict[str, Any] = {"random_state": context.seed}
        if self.n_iter is not None:
            arguments["n_iter"] = self.n_iter
        if self.plugin == "ddpm":
            arguments["is_classification"] = context.schema.task == "classification"
        return arguments

    def fit(self, train: pd.DataFrame, context: Context) -> None:
        import torch
        from synthcity.plugins.core.dataloader import GenericDataLoader

        self.workspace = tempfile.TemporaryDirectory()
        self.model = self.plugins.get(
            self.plugin,
            device=torch.device(context.device),
            workspace=Path(self.workspace.name),
            **self.arguments(context),
        )
        # It takes a column for a category by its values, and mishandles the category dtype.
        table = train.astype({column.name: object for column in context.schema.categorical})
        self.model.fit(GenericDataLoader(table, target_column=context.schema.target))

    def sample(self, rows: int, seed: int) -> pd.DataFrame:
        return self.model.generate(count=rows, random_state=seed).dataframe()
