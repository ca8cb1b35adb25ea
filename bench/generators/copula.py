"""A Gaussian copula with the marginals and level encoding of SDV (Patki et al., 2016)."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import betainc, betaincinv, betaln, digamma, ndtr, ndtri

from bench.registry.card import Card
from bench.registry.contract import Context, Generator
from bench.registry.options import Option, OptionValues, Range
from bench.toolkit.marginal import Marginal

TAIL = 1.2e-7
"""No quantile lies nearer to 0 or 1."""
SHAPES, MARGINS = (1e-2, 1e5), (1e-9, 1e3)


class Beta:
    """A four-parameter beta by maximum likelihood. Its support reaches beyond the values by two
    margins, in units of their range. Without bounds on those, the likelihood has no maximum."""

    def __init__(self, values: np.ndarray) -> None:
        self._low, self._high = values.min(), values.max()
        span = self._high - self._low
        places, counts = np.unique((values - self._low) / span, return_counts=True)
        bounds = np.log([SHAPES, SHAPES, MARGINS, MARGINS])
        arguments = (places, counts / len(values))
        start = np.log([2, 2, 0.1, 0.1])
        found = minimize(_beta_loss, start, arguments, "L-BFGS-B", jac=True, bounds=bounds)
        self.a, self.b, below, above = np.exp(found.x)
        self.start, self.width = self._low - below * span, (1 + below + above) * span

    def quantile_of(self, values: np.ndarray) -> np.ndarray:
        return betainc(self.a, self.b, ((values - self.start) / self.width).clip(0, 1))

    def value_at(self, quantiles: np.ndarray) -> np.ndarray:
        values = self.start + self.width * betaincinv(self.a, self.b, quantiles)
        return values.clip(self._low, self._high)


def _beta_loss(
    logarithms: np.ndarray, places: np.ndarray, shares: np.ndarray
) -> tuple[float, np.ndarray]:
    """The mean negative log-likelihood and its gradient, in the logarithms of the parameters."""
    a, b, below, above = parameters = np.exp(logarithms)
    left, right, width = places + below, 1 - places + above, 1 + below + above
    log_left, log_right = shares @ np.log(left / width), shares @ np.log(right / width)
    loss = betaln(a, b) + np.log(width) - (a - 1) * log_left - (b - 1) * log_right
    gradient = [
        digamma(a) - digamma(a + b) - log_left,
        digamma(b) - digamma(a + b) - log_right,
        (a + b - 1) / width - (a - 1) * (shares @ (1 / left)),
        (a + b - 1) / width - (b - 1) * (shares @ (1 / right)),
    ]
    return loss, parameters * gradient


class Intervals:
    """Each level owns an interval of [0, 1] as long as its share, in order of first appearance."""

    def __init__(self, codes: np.ndarray, rng: np.random.Generator) -> None:
        places, self._codes = pd.factorize(codes)
        self._edges, self._rng = np.r_[0, np.bincount(places).cumsum()] / len(codes), rng

    def quantile_of(self, codes: np.ndarray) -> np.ndarray:
        places = pd.Index(self._codes).get_indexer(codes)
        return self._rng.uniform(self._edges[places], self._edges[places + 1])

    def value_at(self, quantiles: np.ndarray) -> np.ndarray:
        return self._codes[self._edges[1:-1].searchsorted(quantiles, "right")]


class Copula(Generator):
    version = 2

    marginals = Option(
        "beta",
        "A number's distribution: beta, or empirical, which keeps spikes and several modes.",
        choices=("beta", "empirical"),
        search=("beta", "empirical"),
    )
    shrinkage = Option(
        0.0, "How far correlations are pulled to zero.", low=0, high=1, search=Range(0, 0.3)
    )

    @classmethod
    def describe(cls, card: Card, options: OptionValues) -> Card:
        return replace(card, reads_training_rows=options["marginals"] == "empirical")

    def fit(self, train: pd.DataFrame, context: Context) -> None:
        self._schema, rng = context.schema, np.random.default_rng(context.seed)
        numbers, codes = self._schema.to_arrays(train)
        family = Beta if self.marginals == "beta" else partial(Marginal, people=context.people)
        self._marginals: list[Beta | Marginal | Intervals] = [
            *(family(values) for values in numbers.T),
            *(Intervals(levels, rng) for levels in codes.T),
        ]
        columns = zip(self._marginals, [*numbers.T, *codes.T], strict=True)
        quantiles = np.array([marginal.quantile_of(cells) for marginal, cells in columns])
        correlations = np.atleast_2d(np.corrcoef(ndtri(quantiles.clip(TAIL, 1 - TAIL))))
        correlations += self.shrinkage * (np.eye(len(correlations)) - correlations)
        # Not Cholesky: a column that repeats another makes the matrix singular.
        variances, axes = np.linalg.eigh(correlations)
        self._root = (axes * np.sqrt(variances.clip(0))) @ axes.T

    def sample(self, rows: int, seed: int) -> pd.DataFrame:
        noise = np.random.default_rng(seed).standard_normal((len(self._root), rows))
        columns = zip(self._marginals, ndtr(self._root @ noise), strict=True)
        cells = np.column_stack([marginal.value_at(quantiles) for marginal, quantiles in columns])
        numbers, codes = np.hsplit(cells, [len(self._schema.numerical)])
        return self._schema.from_arrays(numbers, codes.astype(np.int64))
