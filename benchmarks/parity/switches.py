"""Each of these switches a departure off for the rest of the process, and does as upstream."""

from unittest.mock import patch

import numpy as np
import torch
from scipy.stats import beta
from sklearn.mixture import BayesianGaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer, StandardScaler

from bench.generators import cdtd, copula, ctgan, goggle, tabddpm
from bench.toolkit.neural import encoders
from bench.toolkit.neural.encoders import Blocks
from bench.toolkit.neural.modes import MIN_WEIGHT, Modes
from bench.toolkit.neural.training import Plan


def replace(owner, name, value):
    patch.object(owner, name, value).start()


def own_beta_fit():
    """SciPy's simplex search, from the start that SDV gives it."""

    def fit(self, values):
        self._low, self._high = values.min(), values.max()
        found = beta.fit(values, loc=self._low, scale=self._high - self._low)
        self.a, self.b, self.start, self.width = found

    replace(copula.Beta, "__init__", fit)


def drawn_levels():
    replace(Blocks, "draw", Blocks.argmax)


def own_modes():
    """The variational mixture of the references, without spikes."""

    def of(values, most):
        mixture = BayesianGaussianMixture(
            n_components=most, weight_concentration_prior=1e-3, random_state=0
        ).fit(values[:, None])
        parts = mixture.weights_, mixture.means_.ravel(), np.sqrt(mixture.covariances_.ravel())
        return Modes(*np.array(parts)[:, mixture.weights_ > MIN_WEIGHT], values.min(), values.max())

    replace(Modes, "of", of)


def _plan_with(**fixed):
    initialise = Plan.__init__
    replace(Plan, "__init__", lambda self, *sizes, **rest: initialise(self, *sizes, **rest | fixed))


def falling_rate():
    """A constant rate, and the last weights."""
    _plan_with(final_rate=1.0, warmup=0.0, keep_best=False, patience=None)


def schedule():
    """The same, and no moving average."""
    falling_rate()
    _plan_with(ema=0.0)


def ctgan_start():
    replace(ctgan.RowGenerator, "start_at_marginals", lambda *_: None)
    replace(ctgan, "SCALAR_GAIN", 1.0)


def true_frequencies():
    draw = ctgan.Conditions.draw
    replace(ctgan.Conditions, "draw", lambda self, rows: draw(self.train(), rows))


def goggle_layers():
    """Input maps that stay as they were drawn, tanh, and degrees that count edges."""
    initialise = goggle.GraphAutoencoder.__init__

    def with_fixed_maps(self, *settings):
        initialise(self, *settings)
        bound = (len(self.slopes) + 1) ** -0.5
        self.slopes.requires_grad_(False).uniform_(-bound, bound)
        self.intercepts.requires_grad_(False).uniform_(-bound, bound)
        self.intercepts += torch.empty_like(self.intercepts).uniform_(-bound, bound)

    def convolve(self, features, adjacency):
        edges = (adjacency > 0).float()
        degrees = edges.sum(1, keepdim=True) * edges.sum(0, keepdim=True)
        return goggle._gather(adjacency * degrees.rsqrt(), self.message(features)) + self.bias

    def decode(self, latent, adjacency):
        features = self.intercepts.addcmul(latent.T[..., None], self.slopes).tanh()
        return self.second(self.first(features, adjacency).tanh(), adjacency)[..., 0].T

    replace(goggle.GraphAutoencoder, "__init__", with_fixed_maps)
    replace(goggle.GraphAutoencoder, "decode", decode)
    replace(goggle.Convolution, "forward", convolve)


def own_quantile_map():
    """scikit-learn's, with a knot every 30 rows and then standardised. Ties are not spread."""

    class Knots:
        def __init__(self, values, people):
            quantiles = QuantileTransformer(
                n_quantiles=np.clip(len(values) // 30, 10, 1000), output_distribution="normal"
            )
            self.map = make_pipeline(quantiles, StandardScaler()).fit(values[:, None])

        def normal_scores(self, values, rng=None):
            return self.map.transform(values[:, None])[:, 0]

        def from_scores(self, scores):
            return self.map.inverse_transform(scores[:, None])[:, 0]

    replace(encoders, "Marginal", Knots)


def corrected_noise():
    """TabDDPM's network predicts the noise itself."""

    def predict(self, numbers, one_hot, time, kept, condition):
        output = self.network(torch.cat([numbers, one_hot], 1), 2 * time.flatten() - 1, condition)
        noise, logits = output.tensor_split([self.numerical], 1)
        clean = (numbers - (1 - kept).sqrt() * noise) / kept.sqrt()
        return noise, clean, self.levels.softmax(logits)

    replace(tabddpm.Model, "predict", predict)


def bayes_terms():
    """CDTD's logits come from the network and the marginal frequencies alone."""
    predict = cdtd.Model.predict

    def without_evidence(self, state, u, sigma, table):
        numbers, logits = predict(self, state, u, sigma, table)
        return numbers, logits - table.read((state / (sigma.square() + 0.1))[:, self.numerical :])

    replace(cdtd.Model, "predict", without_evidence)
