"""TabEBM (Margeloiu et al., 2024): an energy for each class, read from TabPFN's logits."""

import math
from dataclasses import replace
from typing import ClassVar

import numpy as np
import pandas as pd

from bench.errors import Unavailable
from bench.generators import embedded
from bench.generators.tabpfn_ar import EMBEDDED
from bench.registry.contract import Context
from bench.registry.options import Option, Range
from bench.schema import Column
from bench.toolkit.hub import TABPFN_2_5, Pretrained
from bench.toolkit.marginal import Marginal

CORNER = 5.0
ONE_HOT_LEVELS = 10
FEWEST_GUIDES = 8
QUICK_FEATURES = 5000
"""The most that `quick` takes with one class. The time grows with classes times features²."""


def corners(features: int, rng: np.random.Generator) -> np.ndarray:
    """The negative class: two different sign patterns and their negatives, far from the rows."""
    signs = rng.choice([-1.0, 1.0], (2, features))
    if abs(signs[0] @ signs[1]) == features:
        signs[1, 0] *= -1
    return CORNER * np.concatenate([signs, -signs])


class Indicators:
    """A categorical column as standardised numbers: one-hot, or else the bits of its codes."""

    def __init__(self, column: Column, cells: pd.Series) -> None:
        self._levels, codes = len(column.levels), column.codes(cells)[:, None]
        self._is_one_hot = 2 < self._levels <= ONE_HOT_LEVELS
        if self._is_one_hot:
            flags = codes == np.arange(self._levels)
        else:
            flags = codes >> np.arange((self._levels - 1).bit_length()) & 1
        self._mean, self._spread = flags.mean(axis=0), flags.std(axis=0)
        self.scores = (flags - self._mean) / self._spread

    def decode(self, scores: np.ndarray) -> np.ndarray:
        flags = self._mean + self._spread * scores
        if self._is_one_hot:
            return flags.argmax(axis=1)
        return (flags > 0.5) @ (1 << np.arange(flags.shape[1])) % self._levels


class TabEbm(Pretrained):
    """Chains start at real rows. Without a categorical target, all rows are one class."""

    version = 2

    release = replace(TABPFN_2_5, files=TABPFN_2_5.files[:1])
    check_options: ClassVar = {"sgld_steps": 1, "context_size": 16}

    starting_point_noise_std = Option(
        0.01, "Noise added to the starting rows.", low=0, search=Range(1e-4, 0.1, log=True)
    )
    sgld_step_size = Option(
        0.005,
        "The factor on each row's own energy gradient.",
        quick=0.02,
        paper=0.001,
        low=0,
        search=Range(1e-3, 0.1, log=True),
    )
    sgld_noise_std = Option(
        0.1,
        "Noise added at each step.",
        quick=0.2,
        paper=0.04,
        low=0,
        search=Range(1e-4, 0.1, log=True),
    )
    sgld_steps = Option(
        16, "Langevin steps.", quick=4, paper=100, low=1, search=(50, 100, 200, 500)
    )
    context_size = Option(
        256, "The most rows of a class that shape its energy.", quick=128, paper=10_000, low=1
    )
    exact_cells = Option(
        None,
        "Chains of this many features in all follow the network's gradient, and the rest a fit to "
        "theirs; by default, every chain does.",
        kind=int,
        quick=2**14,
        low=1,
    )

    def fit(self, train: pd.DataFrame, context: Context) -> None:
        self._device = context.device
        self._schema = schema = context.schema
        self._target = schema[schema.target or ""] if schema.task == "classification" else None
        self._labels = np.zeros(len(train), np.int64)
        if self._target:
            self._labels = self._target.codes(train[self._target.name])
        numbers = {column.name: train[column.name].to_numpy(float) for column in schema.numerical}
        self._marginals = {
            name: Marginal(values, context.people) for name, values in numbers.items()
        }
        self._indicators = {
            column: Indicators(column, train[column.name])
            for column in schema.categorical
            if column != self._target
        }
        rng = np.random.default_rng(context.seed)
        blocks = [self._marginals[name].normal_scores(numbers[name], rng) for name in numbers]
        blocks += [indicators.scores for indicators in self._indicators.values()]
        self._rows = np.column_stack([np.empty((len(train), 0)), *blocks])
        most = int(QUICK_FEATURES / len(np.unique(self._labels)) ** 0.5)
        if self.preset == "quick" and self._rows.shape[1] > most:
            raise Unavailable(
                f"this table has {self._rows.shape[1]:,} features once encoded, and with its "
                f"classes the quick preset takes {most:,}; use --preset standard, best on a GPU"
            )

        from bench.toolkit.incontext.tabpfn_network import Network

        self._network = Network(self.weight_files()[0], "classifier", context.device)

    def sample(self, rows: int, seed: int) -> pd.DataFrame:
        rng = np.random.default_rng(seed)
        starts = rng.permutation(np.resize(rng.permutation(len(self._rows)), rows))
        labels, scores = self._labels[starts], self._rows[starts]
        for label in np.unique(labels) if scores.size else ():
            members = rng.permutation(np.flatnonzero(self._labels == label))[: self.context_size]
            own = labels == label
            exact_share = self.exact_cells / scores.size if self.exact_cells else 1
            guides = max(FEWEST_GUIDES, math.ceil(exact_share * own.sum()))
            scores[own] = self._walk(scores[own], self._rows[members], guides, rng)
        return self._decode(scores, labels)

    def _walk(
        self, starts: np.ndarray, members: np.ndarray, guides: int, rng: np.random.Generator
    ) -> np.ndarray:
        import torch

        from bench.generators.tabebm.langevin import Langevin
        from bench.toolkit.neural.training import seeded

        gradient = self._network.energy_gradient(members, corners(members.shape[1], rng))
        langevin = Langevin(self.sgld_steps, self.sgld_step_size, self.sgld_noise_std)
        with seeded(int(rng.integers(2**63)), self._device):
            points = torch.as_tensor(starts, dtype=torch.float32, device=self._device)
            points = points + self.starting_point_noise_std * torch.randn_like(points)
            chains = langevin.walk_behind_guides(points, gradient, guides).numpy(force=True)
        if not np.isfinite(chains).all():
            raise FloatingPointError("a chain diverged; lower sgld_step_size")
        return chains

    def _decode(self, scores: np.ndarray, labels: np.ndarray) -> pd.DataFrame:
        cells: dict[str, object] = {
            name: marginal.from_scores(scores[:, position])
            for position, (name, marginal) in enumerate(self._marginals.items())
        }
        start = len(self._marginals)
        for column, indicators in self._indicators.items():
            end = start + indicators.scores.shape[1]
            cells[column.name] = column.from_codes(indicators.decode(scores[:, start:end]))
            start = end
        if self._target:
            cells[self._target.name] = self._target.from_codes(labels)
        return pd.DataFrame(cells)[self._schema.names]


class TabEbmMini(TabEbm):
    release, shipped = replace(EMBEDDED, files=EMBEDDED.files[:1]), str(embedded.WEIGHTS)
