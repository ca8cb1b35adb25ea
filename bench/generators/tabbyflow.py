"""TabbyFlow (Guzmán-Cordero et al., 2025): variational flow matching on one straight path."""

from itertools import pairwise
from typing import Any, ClassVar

import torch
from torch import Tensor

from bench.generators.tabdiff.network import Network
from bench.registry.options import Option, Range
from bench.toolkit.neural import table_diffusion as shared
from bench.toolkit.neural.base import Rows, decay_option
from bench.toolkit.neural.diffusion import Hook, stratified_uniform, unguided
from bench.toolkit.neural.encoders import Blocks
from bench.toolkit.neural.table_diffusion import column_mean

CLEARED = 0.99
"""The share of the noise that is gone at the end of the path."""


class Model(shared.TableModel):
    """A state is a row's numbers, then its one-hot levels: t·row + (1 − CLEARED·t)·noise."""

    log_shares: Tensor

    def __init__(
        self, data: Rows, sizes: list[int], network: Network, anneals: bool, steps: int
    ) -> None:
        super().__init__()
        self.numerical, self.network, self.sampling_steps = network.numerical, network, steps
        self.levels, self.anneals, self.fading = Blocks(sizes), anneals, 1.0
        self.register_buffer("log_shares", shared.level_shares(self.levels, data[1]).log())
        self.floats_per_row = network.floats_per_row

    def predict(self, state: Tensor, time: Tensor) -> tuple[Tensor, Tensor]:
        """The clean numbers' means and the levels' logits. Bayes' rule answers for each column on
        its own, so that the network learns only the dependence."""
        noisy, indicators = state.tensor_split([self.numerical], 1)
        spread = 1 - CLEARED * time
        scale = (time.square() + spread.square()).rsqrt()
        alone = self.log_shares + indicators * time / spread.square()
        features = torch.cat([scale * noisy, self.levels.softmax(alone)], 1)
        unmasked = state.new_zeros(len(state), len(self.levels.sizes))
        output = self.network(features, unmasked, 1 - time)
        numbers, logits = output.tensor_split([self.numerical], 1)
        return scale * (time * scale * noisy + spread * numbers), logits + alone

    def cell_losses(self, numbers: Tensor, codes: Tensor) -> tuple[Tensor, Tensor]:
        """The clean row's negative log-likelihood, for the numbers and for the levels."""
        time = stratified_uniform(numbers)[:, None]
        clean = torch.cat([numbers, self.levels.one_hot(codes)], 1)
        state = time * clean + (1 - CLEARED * time) * torch.randn_like(clean)
        found, logits = self.predict(state, time)
        errors = (found - numbers).square() / (2 * (1 - CLEARED * time.square()))
        return errors, self.levels.cross_entropy(logits, codes)

    def anneal(self, progress: float) -> None:
        self.fading = 1 - progress if self.anneals else 1.0

    def loss(self, numbers: Tensor, codes: Tensor) -> Tensor:
        errors, entropies = self.cell_losses(numbers, codes)
        return column_mean(torch.cat([self.fading * errors, entropies], 1))

    def validation_loss(self, numbers: Tensor, codes: Tensor) -> Tensor:
        return column_mean(torch.cat(self.cell_losses(numbers, codes), 1))

    def velocity(self, state: Tensor, time: Tensor) -> Tensor:
        numbers, logits = self.predict(state, time)
        expected = torch.cat([numbers, self.levels.softmax(logits)], 1)
        return (expected - CLEARED * state) / (1 - CLEARED * time)

    def draw(self, rows: int, hook: Hook = unguided) -> Rows:
        state = torch.randn(rows, self.numerical + self.levels.width, device=self.device)
        times = torch.linspace(0, 1, self.sampling_steps + 1, device=self.device)[:, None, None]
        # Midpoint steps never ask for the velocity at the end, where it changes fastest.
        for time, following in pairwise(times):
            half = (following - time) / 2
            midway = state + half * self.velocity(state, time)
            state = state + 2 * half * self.velocity(midway, time + half)
        numbers, indicators = state.tensor_split([self.numerical], 1)
        return numbers, self.levels.argmax(indicators)


class TabbyFlow(shared.TableDiffusion):
    version = 2

    steps = shared.steps_option(quick=150, search=Range(500, 8000, log=True))
    batch_size = shared.batch_option(paper=4096, search=(256, 512, 1024, 2048, 4096))
    learning_rate = shared.rate_option(8e-3, paper=1e-3, search=Range(1e-4, 3e-2, log=True))
    weight_decay = decay_option(search=Range(1e-6, 1e-2, log=True))
    ema = shared.ema_option(paper=0.997, search=Range(0.9, 0.9999))
    width = shared.width_option(paper=2048)
    depth = shared.depth_option(paper=3)
    layers = Option(1, "Layers of each of the two transformers.", paper=2, low=1)
    factor = Option(4, "Feed-forward width over token width.", paper=32, low=1)
    span = shared.span_option()
    anneal = Option(True, "Let the weight of the numbers' loss fall to 0.", search=(True, False))
    sampling_steps = Option(12, "Midpoint steps in sampling.", quick=5, paper=100, low=1)

    base_steps = 400
    paper_epochs = 8000
    check_options: ClassVar[dict[str, Any]] = {"steps": 12, "width": 32, "sampling_steps": 6}

    def build(self, data: Rows, width: int, depth: int) -> Model:
        sizes = self.encoder.sizes
        network = Network(
            data[0].shape[1], sizes, width, depth, self.layers, self.factor, self.span
        )
        return Model(data, sizes, network, self.anneal, self.sampling_steps)
