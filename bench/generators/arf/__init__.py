"""Adversarial random forests (Watson et al., 2023)."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from bench.generators.arf.density import LeafMixture
from bench.generators.arf.forest import Forest, Grid
from bench.registry.contract import Context, Generator
from bench.registry.options import Option, Range


class Arf(Generator):
    trees = Option(
        30, "Trees in the forest.", quick=10, low=1, paper_search=Range(10, 100, step=10)
    )
    delta = Option(
        0.0,
        "The game ends once out-of-bag accuracy is at most 0.5 + delta.",
        low=0,
        high=0.5,
        paper_search=Range(0, 0.5, step=0.02),
    )
    rounds = Option(
        10,
        "Most refits after the first forest.",
        quick=3,
        low=0,
        search=Range(0, 5),
        paper_search=Range(1, 5),
    )
    early_stop = Option(True, "End the game when accuracy rises again.", paper_search=(True, False))
    leaf_size = Option(
        5,
        "Fewest real rows in a leaf.",
        low=2,
        search=Range(3, 40, log=True, cost=0),
        paper_search=Range(2, 20, step=2),
    )
    fake_ratio = Option(
        1,
        "Fake rows for each real one that a forest learns from.",
        low=1,
        high=100,
        search=Range(1, 8, log=True),
        paper_search=None,
    )
    column_share = Option(
        None,
        "The share of the columns tried at a split; by default, the root of their number.",
        kind=float,
        low=0,
        high=1,
        search=Range(0.1, 1, cost=0.4),
        paper_search=None,
    )
    spread = Option(
        1.0,
        "Factor on the standard deviations in a leaf.",
        low=0,
        search=Range(0.5, 1.2),
        paper_search=None,
    )
    tuner_starts = (
        {"spread": 0.5, "leaf_size": 12, "fake_ratio": 4},
        {"spread": 0.5, "leaf_size": 8, "fake_ratio": 6, "rounds": 0},
        {"spread": 0.5},
        {"spread": 0.5, "leaf_size": 14, "fake_ratio": 6, "rounds": 0, "column_share": 0.6},
        {"spread": 0.5, "leaf_size": 25, "fake_ratio": 6, "rounds": 0},
    )
    check_options: ClassVar[dict[str, Any]] = {"trees": 3}

    def fit(self, train: pd.DataFrame, context: Context) -> None:
        rng = np.random.default_rng(context.seed)
        self._schema, self._validation = context.schema, context.validation
        numbers, codes = context.schema.to_arrays(train)
        grid = Grid(numbers)
        real = grid.binned(numbers, codes)

        share, columns = self.column_share, len(real)
        tries = int(np.sqrt(columns)) if share is None else max(1, round(share * columns))

        def challenge(fakes: Callable[[], np.ndarray]) -> Forest:
            fake = np.hstack([fakes() for _ in range(self.fake_ratio)])
            return Forest.grow(real, fake, self.trees, self.leaf_size, rng, tries)

        forest = challenge(partial(rng.permuted, real, axis=1))
        challenger, accuracies = forest, [forest.accuracy]
        while not self._is_settled(accuracies) and not context.out_of_time():
            # The forest to keep is the one whose fakes fooled its successor.
            forest = challenger
            challenger = challenge(partial(forest.fakes, real, rng))
            accuracies.append(challenger.accuracy)
            context.report((len(accuracies) - 1) / self.rounds)
        context.notes["out_of_bag_accuracy"] = [round(accuracy, 4) for accuracy in accuracies]
        trees = forest.pruned(real, self.leaf_size)
        self._mixture = LeafMixture(trees, grid, numbers, codes, rng, self.spread)

    def _is_settled(self, accuracies: list[float]) -> bool:
        has_risen = len(accuracies) > 1 and accuracies[-1] > accuracies[-2]
        return (
            accuracies[-1] <= 0.5 + self.delta
            or len(accuracies) > self.rounds
            or (self.early_stop and has_risen)
        )

    def sample(self, rows: int, seed: int) -> pd.DataFrame:
        return self._schema.from_arrays(*self._mixture.sample(rows, np.random.default_rng(seed)))

    def validation_loss(self) -> float:
        """The negative log-density of a validation row, on average."""
        return -float(self._mixture.log_density(*self._schema.to_arrays(self._validation)).mean())
