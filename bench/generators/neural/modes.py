"""The modes of one numerical column: its spikes, and a Bayesian Gaussian mixture of the rest."""

from dataclasses import dataclass

import numpy as np
from scipy.special import digamma

SPREADS = 4
"""A scalar of 1 lies this many standard deviations from its mode's mean."""
MIN_WEIGHT = 0.005
SPIKE_SHARE = 0.08
MIN_SPIKE_ROWS = 3
SUMMARY_POINTS = 200
ITERATIONS = 60
CONCENTRATION = 1e-3


@dataclass(frozen=True)
class Modes:
    """A spike is a mode with no spread: it takes its own value alone, and decodes to it exactly."""

    weights: np.ndarray
    means: np.ndarray
    spreads: np.ndarray
    low: float
    high: float

    def __len__(self) -> int:
        return len(self.means)

    @classmethod
    def of(cls, values: np.ndarray, most: int) -> "Modes":
        distinct, counts = np.unique(values, return_counts=True)
        is_spike = np.full(len(distinct), True)
        if len(distinct) > most:
            is_spike = counts >= max(SPIKE_SHARE * len(values), MIN_SPIKE_ROWS)
            is_spike[np.argsort(-counts, kind="stable")[most // 2 :]] = False
        modes = np.stack([counts[is_spike], distinct[is_spike], np.zeros(is_spike.sum())])
        if len(rest := distinct[~is_spike].repeat(counts[~is_spike])):
            modes = np.hstack([modes, fit_mixture(rest, most - is_spike.sum())])
        return cls(modes[0] / modes[0].sum(), modes[1], modes[2], distinct[0], distinct[-1])

    def encode(self, values: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Each value's scalar, and its mode drawn from the posterior."""
        gaps = values[:, None] - self.means
        is_spike = self.spreads == 0
        if is_spike.all():
            return np.zeros(len(values)), np.abs(gaps).argmin(1)
        spreads = np.where(is_spike, 1.0, self.spreads)
        scores = np.log(self.weights / spreads) - (gaps / spreads) ** 2 / 2
        scores = np.where(is_spike, np.where(gaps == 0, np.inf, -np.inf), scores)
        modes = (scores + rng.gumbel(size=scores.shape)).argmax(1)
        scalars = (values - self.means[modes]) / (SPREADS * spreads[modes])
        return scalars.clip(-0.99, 0.99), modes

    def decode(self, scalars: np.ndarray, modes: np.ndarray) -> np.ndarray:
        values = self.means[modes] + scalars.clip(-1, 1) * SPREADS * self.spreads[modes]
        return values.clip(self.low, self.high)


def fit_mixture(ordered: np.ndarray, components: int) -> np.ndarray:
    """Row counts, means and spreads (3, modes) of a variational mixture of sorted values.

    The updates are those of Bishop (2006), section 10.2, whose sparse Dirichlet prior empties the
    components that are not needed. They run on the moments of consecutive runs of values, so
    their cost does not grow with the rows.
    """
    centre, scale = ordered.mean(), ordered.std()
    standard = (ordered - centre) / scale
    rows, points = len(standard), min(len(standard), SUMMARY_POINTS)
    powers = np.stack([np.ones(rows), standard, standard**2], axis=1)
    moments = np.add.reduceat(powers, np.arange(points) * rows // points)
    per_row = moments / moments[:, :1]
    # The prior spread follows the bulk of the values, which a long tail would otherwise blur.
    bulk = np.subtract(*np.quantile(standard, [0.75, 0.25])) / 1.35
    prior_variance = np.clip(bulk, 0.01, 1) ** 2 / 4
    belongs = np.eye(components)[np.arange(points) * components // points]
    for _ in range(ITERATIONS):
        counts, sums, squares = moments.T @ belongs + 1e-12
        means = sums / counts
        variances = (prior_variance + (squares - sums * means).clip(0)) / (counts + 1)
        log_precisions = digamma((counts + 1) / 2) - np.log(variances * (counts + 1) / 2)
        constant = digamma(counts + CONCENTRATION) + (log_precisions - 1 / counts) / 2
        quadratic = [constant - means**2 / variances / 2, means / variances, -0.5 / variances]
        scores = per_row @ np.array(quadratic)
        belongs = np.exp(scores - scores.max(1, keepdims=True))
        belongs /= belongs.sum(1, keepdims=True)
    modes = np.stack([counts, centre + scale * means, scale * np.sqrt(variances)])
    return modes[:, counts >= min(MIN_WEIGHT * rows, counts.max())]
