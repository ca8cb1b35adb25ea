"""NRGBoost (Bravo, 2025), run by its author's package on columns that are binned here.

The package stores a cell in one byte, smears a spike over its bin and reads very small numbers as
zeros. It is therefore handed small whole numbers and levels, which it leaves as they are.
"""

import io
from contextlib import redirect_stderr, suppress
from functools import cache
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from nrgboost import Dataset
from nrgboost.tree import _partitioner, partitioner
from nrgboost.tree.ensemble import GenerativeBoostingTreeEstimator
from nrgboost.tree.fit_tree import NoSplitPossibleException
from nrgboost.tree.generative import constraints

from bench.registry.contract import Context, Generator
from bench.registry.options import Option, Range
from bench.toolkit.marginal import Marginal

MAX_STATES = 255
UNIFORM_SHARE = 0.1
"""The package's starting model mixes this much of the uniform distribution into each marginal."""
CHAIN_BYTES = 2**26
"""The package returns every state of every chain, so rows are drawn in batches of this size."""

# The package builds its split search anew for each fit, and numba then compiles it for seconds.
# These builders depend on their arguments alone, so one process need call them only once.
_ratio_constraint = cache(constraints.max_ratio_in_leaf)
_combined = cache(partitioner.st)
partitioner.st = lambda parts: _combined(tuple(parts))
_partitioner.make_find_dim_split_from_marginals = cache(
    _partitioner.make_find_dim_split_from_marginals
)


class NrgBoost(Generator):
    version = 2

    trees = Option(40, "Boosting rounds.", quick=8, paper=200, low=1, search=(1, 5, 10, 20, 50))
    shrinkage = Option(
        0.3,
        "Share of the best step that each tree takes.",
        quick=0.5,
        paper=0.15,
        low=0.001,
        high=1,
        search=Range(0.01, 0.3),
    )
    leaves = Option(
        None,
        "Most leaves in a tree. By default one for 14 rows, from 16 to 128.",
        kind=int,
        quick=32,
        paper=256,
        low=2,
        high=4096,
        search=(32, 64, 128, 256, 512),
    )
    max_ratio = Option(
        2.0, "Highest ratio of data to model mass in a leaf.", low=1.01, search=Range(1.1, 5)
    )
    pool = Option(
        10_000,
        "Model samples that each tree is fitted against.",
        quick=3_000,
        paper=80_000,
        low=100,
        search=(10_000, 40_000, 80_000, 160_000),
    )
    refresh = Option(
        0.1,
        "Share of the pool that each round renews in any case.",
        low=0.01,
        high=1,
        search=Range(0.01, 0.3),
    )
    chains = Option(16, "Gibbs chains that renew the pool.", low=2, search=(4, 8, 16, 32))
    burn_in = Option(
        50, "Sweeps that a chain discards.", quick=10, paper=100, low=0, search=(50, 100, 200, 500)
    )
    sweeps = Option(50, "Gibbs sweeps for each synthetic row.", quick=10, paper=100, low=1)
    bins = Option(32, "Most bins of a numerical column.", paper=255, low=2, high=MAX_STATES)
    check_options: ClassVar[dict[str, Any]] = {"trees": 3, "leaves": 8, "pool": 500}

    def fit(self, train: pd.DataFrame, context: Context) -> None:
        self._schema, self._validation = context.schema, context.validation
        self._threads = context.threads
        numbers, codes = context.schema.to_arrays(train)
        self._coders = [NumberStates(values, self.bins, context.people) for values in numbers.T] + [
            LevelStates(values) for values in codes.T
        ]
        states = pd.DataFrame(self._states(train)).astype(np.int64)
        states = states.astype(dict.fromkeys(states.columns[numbers.shape[1] :], "category"))
        data = Dataset(states, infer_fixed_point=False).distribution

        self._model = _Booster.from_distribution_marginals(data, UNIFORM_SHARE)
        self._model.context, self._model.rounds = context, self.trees
        # Where no tree can improve the model, it is finished. Standard error gets a progress bar.
        with suppress(NoSplitPossibleException, _OutOfTime), redirect_stderr(io.StringIO()):
            self._model.fit(
                data,
                num_trees=self.trees,
                shrinkage=self.shrinkage,
                max_leaves=self.leaves or int(np.clip(len(train) // 14, 16, 128)),
                constraints=[_ratio_constraint(self.max_ratio)],
                num_model_samples=self.pool,
                p_refresh=self.refresh,
                num_chains=self.chains,
                burn_in=self.burn_in,
                num_threads=context.threads,
                seed=context.seed,
            )
        context.notes["trees"] = self._model.num_trees

    def sample(self, rows: int, seed: int) -> pd.DataFrame:
        rng = np.random.default_rng(seed)
        batch = max(CHAIN_BYTES // (self.sweeps * len(self._coders)), 2)
        states = np.vstack([self._draw(min(batch, rows - at), rng) for at in range(0, rows, batch)])
        cells = [coder.decode(own, rng) for coder, own in zip(self._coders, states.T, strict=True)]
        numbers, codes = np.hsplit(np.column_stack(cells), [len(self._schema.numerical)])
        return self._schema.from_arrays(numbers, codes.astype(np.int64))

    def _draw(self, rows: int, rng: np.random.Generator) -> np.ndarray:
        if not self._model.num_trees:
            return self._model.initial_model.sample_points(rows, seed=rng)
        # The package mishandles a single chain.
        return self._model.sample_points(
            1, max(rows, 2), burn_in=self.sweeps - 1, seed=rng, num_threads=self._threads
        )[:rows].copy()

    def validation_loss(self) -> float:
        """The negative log-probability of a validation cell given the rest of its row. The energy
        is unnormalised, but these conditionals are not."""
        states, losses = self._states(self._validation), []
        for position, coder in enumerate(self._coders):
            own = states[:, position]
            log_probabilities = self._model.predict(states, slice_dims=[position])
            # Dividing by the state's training share makes the loss compare across `bins`.
            losses.append(np.log(coder.shares[own]) - log_probabilities[np.arange(len(own)), own])
        return float(np.mean(losses))

    def _states(self, table: pd.DataFrame) -> np.ndarray:
        numbers, codes = self._schema.to_arrays(table)
        pairs = zip(self._coders, [*numbers.T, *codes.T], strict=True)
        return np.column_stack([coder.encode(values) for coder, values in pairs]).astype(np.uint8)


class NumberStates:
    def __init__(self, values: np.ndarray, bins: int, people: np.ndarray | None = None) -> None:
        self._marginal = Marginal(values, people)
        self._thresholds = self._marginal.thresholds(bins)
        self._starts = self._marginal.shares[np.r_[0, self._marginal.cuts(bins)]]
        self.shares = np.diff(self._starts, append=1)

    def encode(self, values: np.ndarray) -> np.ndarray:
        return np.searchsorted(self._thresholds, values)

    def decode(self, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        within = rng.random(len(states)) * self.shares[states]
        return self._marginal.value_at(self._starts[states] + within)


class LevelStates:
    """The rarest levels of a wide column share the last state, and are drawn by frequency."""

    def __init__(self, codes: np.ndarray) -> None:
        counts = np.bincount(codes)
        self._by_frequency = np.argsort(-counts, kind="stable")
        self._state_of = np.minimum(np.argsort(self._by_frequency), MAX_STATES - 1)
        self._pooled = codes[self._state_of[codes] == MAX_STATES - 1]
        self.shares = np.bincount(self._state_of[codes]) / len(codes)

    def encode(self, codes: np.ndarray) -> np.ndarray:
        return self._state_of[codes]

    def decode(self, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        codes, is_pooled = self._by_frequency[states], states == MAX_STATES - 1
        codes[is_pooled] = rng.choice(self._pooled, is_pooled.sum())
        return codes


class _OutOfTime(Exception):
    pass


class _Booster(GenerativeBoostingTreeEstimator):
    """The package has no callback, but it hands each finished tree to `add`."""

    context: Context
    rounds: int

    def add(self, tree: Any) -> None:
        super().add(tree)
        self.context.report(self.num_trees / self.rounds)
        if self.num_trees < self.rounds and self.context.out_of_time():
            raise _OutOfTime
