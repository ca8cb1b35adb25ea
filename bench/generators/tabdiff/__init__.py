"""TabDiff (Shi et al., 2025): one time drives Gaussian noise on numbers and masks on levels."""

import math
from typing import Any, ClassVar

import torch
from torch import Tensor

from bench.generators.tabdiff.network import Network
from bench.generators.tabdiff.schedules import (
    INITIAL_RHO,
    Schedules,
    draw_masks,
    draw_turns,
    log_sigma_density,
    uniform_like,
)
from bench.registry.options import Option, Range
from bench.toolkit.neural import table_diffusion as shared
from bench.toolkit.neural.base import Rows, decay_option
from bench.toolkit.neural.diffusion import (
    SIGMA_MAX,
    Hook,
    Strides,
    churn_for,
    preconditioning,
    stratified_uniform,
    unguided,
)
from bench.toolkit.neural.encoders import Blocks
from bench.toolkit.neural.table_diffusion import column_mean

EARLIEST_TIME = 0.01
"""In training. It bounds the weight m′/m of a masked cell."""
TRAINING_FOCUS, SAMPLING_FOCUS = 0.7, 0.5
FAINT_SIGMA, RARE_MASKS = 0.15, 0.3
"""Below these, a focused loss fades. There its gradient is mostly noise, which drowns the rest."""
LOUD_SIGMA = 5.0
"""Above it, the validation loss fades too."""


def towards_middle(uniform: Tensor, focus: float) -> Tensor:
    """Times that are 1 / (1 − focus) times as dense at 1/2. Only the middle third has a σ from 0.1
    to 3, at which the columns say much about each other."""
    return uniform + focus * (2 * math.pi * uniform).sin() / (2 * math.pi)


def noise_weight(sigma: Tensor) -> Tensor:
    variance = sigma.detach().square()
    return variance / (variance + FAINT_SIGMA**2)


class Model(shared.TableModel):
    """A hook is given the noisy numbers, and answers with the clean ones."""

    log_shares: Tensor

    def __init__(
        self,
        data: Rows,
        sizes: list[int],
        network: Network,
        weights: tuple[float, float],
        anneals: bool,
        steps: int,
        is_focused: bool = False,
    ) -> None:
        super().__init__()
        self.numerical, self.network, self.sampling_steps = network.numerical, network, steps
        self.levels, self.schedules = Blocks(sizes), Schedules(self.numerical, len(sizes))
        self.register_buffer("log_shares", shared.level_shares(self.levels, data[1]).log())
        self.weights, self.anneals, self.fading = weights, anneals, 1.0
        self.floats_per_row, self.is_focused = network.floats_per_row, is_focused

    def times(self, uniform: Tensor, focus: float) -> Tensor:
        """(rows, 1). Masks alone matter evenly over time."""
        return towards_middle(uniform, focus if self.numerical else 0.0)[:, None]

    def predict(
        self, noisy: Tensor, codes: Tensor, masked: Tensor, time: Tensor, sigma: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Clean numbers, and logits for the masked cells."""
        c_skip, c_out, c_in = preconditioning(sigma, 1.0)
        features = torch.cat([c_in * noisy, self.levels.one_hot(codes)], 1)
        numbers, logits = self.network(features, masked, time).tensor_split([self.numerical], 1)
        return c_skip * noisy + c_out * numbers, logits + self.log_shares

    def cell_losses(self, numbers: Tensor, codes: Tensor, time: Tensor) -> tuple[Tensor, Tensor]:
        """The EDM errors, and the cross-entropies of the masked cells."""
        sigma, masked = self.schedules.sigma(time), draw_masks(self.schedules.masking(time)[0])
        noisy = numbers + sigma * torch.randn_like(numbers)
        found, logits = self.predict(noisy, codes, masked, time, sigma)
        errors = ((found - numbers) / preconditioning(sigma, 1.0)[1]).square()
        return errors, masked.detach() * self.levels.cross_entropy(logits, codes)

    def anneal(self, progress: float) -> None:
        self.fading = 1 - progress if self.anneals else 1.0

    def loss(self, numbers: Tensor, codes: Tensor) -> Tensor:
        focus = TRAINING_FOCUS if self.is_focused else 0.0
        time = self.times(stratified_uniform(numbers), focus).clamp(min=EARLIEST_TIME)
        errors, entropies = self.cell_losses(numbers, codes, time)
        chance, rate = self.schedules.masking(time)
        numerical, categorical = self.weights
        if self.is_focused:
            errors = errors * noise_weight(self.schedules.sigma(time))
            # Any function of the chance alone leaves the loss the same under every schedule.
            chance = chance + RARE_MASKS
            # Every column counts alike. Otherwise one class column outweighs all the numbers.
            share = self.numerical / (self.numerical + codes.shape[1])
            numerical, categorical = 2 * share * numerical, 2 * (1 - share) * categorical
        bound = column_mean(entropies * rate / chance)
        return numerical * self.fading * column_mean(errors) + categorical * bound

    def validation_loss(self, numbers: Tensor, codes: Tensor) -> Tensor:
        """The mean over columns of the error at middle noise, or a masked cell's cross-entropy,
        reweighted to the initial schedules. The bound's weight would let a few cells decide."""
        time = stratified_uniform(numbers)[:, None]
        errors, entropies = self.cell_losses(numbers, codes, time)
        sigma, rate = self.schedules.sigma(time), self.schedules.masking(time)[1]
        odds = log_sigma_density(sigma, INITIAL_RHO) / log_sigma_density(
            sigma, self.schedules.rho()
        )
        middle = 2 * noise_weight(sigma) / (1 + (sigma / LOUD_SIGMA).square())
        return torch.cat([errors * odds * middle, 2 * entropies * rate], 1).mean()

    def draw(self, rows: int, hook: Hook = unguided) -> Rows:
        steps, schedules = self.sampling_steps, self.schedules
        times = self.times(torch.linspace(1, 0, steps + 1, device=self.device), SAMPLING_FOCUS)
        sigmas, chances = schedules.sigma(times), schedules.masking(times)[0]
        # No noise and no mask remain.
        sigmas[-1], chances[-1] = 0, 0
        numbers = SIGMA_MAX * torch.randn(rows, self.numerical, device=self.device)
        codes = torch.zeros(rows, chances.shape[1], dtype=torch.long, device=self.device)
        masked = torch.ones_like(codes, dtype=torch.bool)
        turns, stride = draw_turns(codes), Strides(1.0)
        for at, time in enumerate(schedules.raised(times[:-1], churn_for(steps))[:, None]):
            sigma, chance = schedules.sigma(time), schedules.masking(time)[0]
            added = (sigma.square() - sigmas[at].square()).clamp(min=0).sqrt()
            numbers = numbers + added * torch.randn_like(numbers)
            masked |= uniform_like(masked) * (1 - chances[at]) > 1 - chance
            clean, logits = self._evaluate(
                hook, at + 1, numbers, codes, masked.float(), time, sigma
            )
            numbers = stride(numbers, clean, sigma, sigmas[at + 1])
            codes = torch.where(masked, self.levels.draw(logits), codes)
            masked &= turns < chances[at + 1]
        return clean, codes

    def _evaluate(
        self, hook: Hook, step: int, numbers: Tensor, *given: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The clean numbers under `hook`, and the logits of its first call of the denoiser."""
        logits = []

        def denoise(noisy: Tensor) -> Tensor:
            clean, found = self.predict(noisy, *given)
            logits.append(found.detach())
            return clean

        return hook(denoise, numbers, step, self.sampling_steps), logits[0]


class TabDiff(shared.TableDiffusion):
    version = 3

    steps = shared.steps_option(search=Range(500, 8000, log=True))
    batch_size = shared.batch_option(paper=4096, search=(256, 512, 1024, 2048, 4096, 8192))
    learning_rate = shared.rate_option(8e-3, paper=1e-3, search=Range(1e-5, 3e-2, log=True))
    weight_decay = decay_option(search=Range(1e-6, 1e-2, log=True))
    ema = shared.ema_option(paper=0.997, search=Range(0.9, 0.9999))
    width = shared.width_option(paper=2048)
    depth = shared.depth_option(paper=3)
    layers = Option(1, "Layers of each of the two transformers.", paper=2, low=1)
    factor = Option(4, "Feed-forward width over token width.", paper=32, low=1)
    span = shared.span_option()
    focus = shared.focus_option()
    numerical_weight = Option(1.0, "Weight of the EDM loss.", low=0, search=Range(0.1, 10))
    categorical_weight = Option(1.0, "Weight of the masked loss.", low=0, search=Range(0.1, 10))
    anneal = Option(True, "Let the weight of the EDM loss fall to 0.", search=(True, False))
    sampling_steps = shared.strides_option(quick=10)

    base_steps = 400
    paper_epochs = 8000
    takes_hook = True
    check_options: ClassVar[dict[str, Any]] = {"steps": 12, "width": 32, "sampling_steps": 6}

    def build(self, data: Rows, width: int, depth: int) -> Model:
        sizes = self.encoder.sizes
        network = Network(
            data[0].shape[1], sizes, width, depth, self.layers, self.factor, self.span
        )
        weights = (self.numerical_weight, self.categorical_weight)
        return Model(data, sizes, network, weights, self.anneal, self.sampling_steps, self.focus)
