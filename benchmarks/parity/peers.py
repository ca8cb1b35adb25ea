"""Upstream code that has no adapter in the package, or that needs more settings than it takes."""

import runpy
import subprocess
import sys
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import pandas as pd

from bench.generators.synthcity import Synthcity
from bench.generators.upstream.adapter import Adapter
from bench.generators.upstream.synthyverse import Synthyverse
from bench.registry.contract import Generator
from bench.registry.options import Option

SMALL_PACKAGES = (
    "imbalanced-learn==0.14.0",
    "arfpy==0.1.1",
    "numpy<2.4",
    "pandas<3",
    "scikit-learn<1.8",
)


def cloned(repository, commit):
    """A GitHub repository at one commit, under `sources` in the run's folder."""
    folder = Path("sources", repository.partition("/")[2])
    if not folder.exists():
        subprocess.run(["git", "clone", f"https://github.com/{repository}", folder], check=True)
    subprocess.run(["git", "-C", folder, "checkout", "--quiet", commit], check=True)
    return folder


class Smote(Generator):
    """imbalanced-learn, called as the TabFORGE paper calls it: on z-scores and one-hot levels."""

    requirements = SMALL_PACKAGES

    def __init__(self):
        from imblearn.over_sampling import SMOTE

        self.smote = SMOTE

    def fit(self, train, context):
        self.schema = schema = context.schema
        numbers, codes = schema.to_arrays(train)
        self.means, self.spreads = numbers.mean(0), numbers.std(0)
        blocks = [np.eye(own.max() + 1)[own] for own in codes.T]
        self.ends = np.cumsum([numbers.shape[1], *(block.shape[1] for block in blocks)])
        self.points = np.hstack([(numbers - self.means) / self.spreads, *blocks])
        if schema.task == "classification":
            self.classes = schema[schema.target].codes(train[schema.target])
            self.wanted = dict(enumerate(2 * np.bincount(self.classes)))
        else:
            # The library demands a second class, which is asked for no rows.
            self.classes = np.r_[np.zeros(len(train), int), 1]
            self.points, self.wanted = np.vstack([self.points, self.points[0]]), {0: 2 * len(train)}

    def sample(self, rows, seed):
        smote = self.smote(sampling_strategy=self.wanted, random_state=seed)
        drawn = smote.fit_resample(self.points, self.classes)[0][len(self.points) :]
        scores, *blocks = np.hsplit(drawn, self.ends[:-1])
        codes = np.array([block.argmax(1) for block in blocks]).T
        return self.schema.from_arrays(self.means + self.spreads * scores, codes)


class Arf(Generator):
    requirements = SMALL_PACKAGES

    def __init__(self):
        from arfpy.arf import arf

        self.arf = arf

    def fit(self, train, context):
        self.model = self.arf(train, verbose=False)
        self.model.forde()

    def sample(self, rows, seed):
        return self.model.forge(rows)


class TabSds(Adapter):
    module = "scipy.stats"
    bins = Option(200)

    def __init__(self):
        super().__init__()
        folder = cloned("echaibub/TabSDS", "866501495069c7e1300bdea91c411f1947d19f2f")
        script = folder / "utility_functions_syn_tab_sjppds_for_icml_2025.py"
        self.synthesise = runpy.run_path(script)["synthetic_tab_sjppds"]

    def learn(self, table, levelled, context):
        self.table, self.is_levelled = table.astype(float), table.columns.isin(levelled)

    def draw(self, rows, seed):
        kinds = [list(np.flatnonzero(own)) or None for own in (~self.is_levelled, self.is_levelled)]
        return self.synthesise(self.table, *kinds, n_levels=self.bins)


class Synthpop(Adapter):
    """Needs `Rscript`, with rpart and stringr, on the path. R times itself, after a first call."""

    module = "subprocess"
    cp = Option(1e-8)

    def learn(self, table, levelled, context):
        table.to_csv("real.csv", index=False)
        self.levelled = levelled

    def draw(self, rows, seed):
        source = cloned("bnowok/synthpop", "9cc308184cd906d5176ff87b70d6c240ea0676c4")
        script = Path(__file__).with_name("synthpop.R")
        command = ["Rscript", script, source, str(seed), str(self.cp), *self.levelled]
        self.own_seconds = float(subprocess.check_output(command).split()[-1])
        return pd.read_csv("synthetic.csv")


class SynthcityPlugin(Synthcity):
    """With any of the plugin's arguments, and with what its GOGGLE needs."""

    requirements = (*Synthcity.requirements, "dgl==1.1.3", "torch-geometric==2.5.3")

    def __init__(self):
        import torch_geometric  # noqa: F401

        # These two do not build, and only the `het` decoder calls them.
        sys.modules.update(torch_sparse=MagicMock(), torch_scatter=MagicMock())
        super().__init__()

    def configure(self, preset="standard", /, *, plugin, **chosen):
        self.chosen = chosen
        return super().configure(preset, plugin=plugin)

    def arguments(self, context):
        return super().arguments(context) | self.chosen


class OurScores:
    """Our normal scores, behind the methods of synthcity's encoder."""

    def __init__(self, train, schema):
        from bench.toolkit.neural.scores import ScoreEncoder, draw_scores

        self.encoder = ScoreEncoder(train, schema)
        self.scores = pd.DataFrame(draw_scores(*self.encoder.encode(train)).numpy())

    def fit(self, table):
        return self

    def transform(self, table):
        return self.scores

    def inverse_transform(self, scores):
        import torch

        return self.encoder.decode(torch.tensor(scores.to_numpy()))

    def n_features(self):
        return self.scores.shape[1]

    def activation_layout(self, **activations):
        return [("none", self.n_features())]


class SynthcityOnScores(SynthcityPlugin):
    """Its own flow or GOGGLE, on our encoding of the columns."""

    def fit(self, train, context):
        from synthcity.plugins.core.models import tabular_flows, tabular_goggle

        encoder = OurScores(train, context.schema)
        tabular_flows.TabularEncoder = tabular_goggle.TabularEncoder = lambda **_: encoder
        super().fit(train, context)

    def sample(self, rows, seed):
        return self.model.model.generate(rows)


class Port(Synthyverse):
    """With any of the port's arguments."""

    def configure(self, preset="standard", /, **chosen):
        self.chosen = {name: chosen.pop(name) for name in chosen.keys() - self.options().keys()}
        return super().configure(preset, **chosen)

    def arguments(self):
        return super().arguments() | self.chosen
