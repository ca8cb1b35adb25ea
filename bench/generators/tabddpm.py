"""TabDDPM (Kotelnikov et al., 2023): Gaussian and multinomial diffusion in discrete time."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from bench.registry.options import Option, Range
from bench.toolkit.neural import table_diffusion as shared
from bench.toolkit.neural.base import Rows, decay_option
from bench.toolkit.neural.diffusion import Hook, stratified_uniform, unguided
from bench.toolkit.neural.encoders import Blocks
from bench.toolkit.neural.layers import TimeMlp
from bench.toolkit.neural.table_diffusion import column_mean
from bench.toolkit.neural.training import Plan

_TINY = 1e-30


def signal_share(time: Tensor) -> Tensor:
    """ᾱ of the cosine schedule (Nichol and Dhariwal, 2021), for times t/T in [0, 1]."""
    angle = (time + 0.008) / 1.008 * math.pi / 2
    return (angle.cos() / math.cos(0.008 / 1.008 * math.pi / 2)).square().clamp(max=1)


def cosine_schedule(step: Tensor, timesteps: int) -> tuple[Tensor, Tensor]:
    """(α_t, ᾱ_{t−1}) for steps t from 1 to `timesteps`."""
    before = signal_share((step - 1) / timesteps)
    return (signal_share(step / timesteps) / before).clamp(min=0.001), before


def gaussian_posterior(
    noisy: Tensor, clean: Tensor, alpha: Tensor, kept_before: Tensor
) -> tuple[Tensor, Tensor]:
    """The mean and the variance of q(x_{t−1} | x_t, x_0)."""
    beta, lost = 1 - alpha, 1 - alpha * kept_before
    mean = (kept_before.sqrt() * beta * clean + alpha.sqrt() * (1 - kept_before) * noisy) / lost
    return mean, beta * (1 - kept_before) / lost


class Multinomial(Blocks):
    """Diffusion of each categorical column towards its uniform distribution."""

    uniform: Tensor

    def __init__(self, sizes: Sequence[int]) -> None:
        super().__init__(sizes)
        self.register_buffer("uniform", 1 / torch.tensor(sizes)[self.owner], persistent=False)

    def log_diffused(self, probabilities: Tensor, kept: Tensor) -> Tensor:
        return (kept * probabilities + (1 - kept) * self.uniform + _TINY).log()

    def posterior(self, noisy: Tensor, clean: Tensor, alpha: Tensor, kept_before: Tensor) -> Tensor:
        """Logits of q(x_{t−1} | x_t, x_0); `clean` is one-hot, or a prediction."""
        return self.log_diffused(noisy, alpha) + self.log_diffused(clean, kept_before)


class Model(shared.TableModel):
    """`label` is the position among the codes of the class, which is a condition, not diffused."""

    class_shares: Tensor
    noiseless = 0.0
    """The share of the steps, at the end of sampling, that add no noise to the numbers."""

    def __init__(
        self, data: Rows, sizes: list[int], label: int | None, width: int, depth: int, steps: int
    ) -> None:
        super().__init__()
        self.numerical, self.label, self.timesteps = data[0].shape[1], label, steps
        self.levels = Multinomial([size for at, size in enumerate(sizes) if at != label])
        self.classes = Blocks([] if label is None else [sizes[label]])
        shares = shared.level_shares(self.classes, self._split(data[1])[1])
        self.register_buffer("class_shares", shares)
        self.class_vectors = nn.Parameter(torch.randn(self.classes.width, width) / 2)
        features = self.numerical + self.levels.width
        self.network = TimeMlp(features, features, width, depth)
        self.floats_per_row = max(width, features)

    def _split(self, codes: Tensor) -> tuple[Tensor, Tensor]:
        if self.label is None:
            return codes, codes[:, :0]
        before, label, after = codes.tensor_split([self.label, self.label + 1], 1)
        return torch.cat([before, after], 1), label

    def predict(
        self, numbers: Tensor, one_hot: Tensor, time: Tensor, kept: Tensor, condition: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The noise, the clean numbers that it implies, and the clean levels' probabilities.

        The network corrects √(1 − ᾱ)·x, the noise to expect of N(0, 1) columns. A raw prediction
        is divided by √ᾱ, nearly 0 at the start of sampling, and so makes samples diverge.
        """
        output = self.network(torch.cat([numbers, one_hot], 1), 2 * time.flatten() - 1, condition)
        correction, logits = output.tensor_split([self.numerical], 1)
        signal, spread = kept.sqrt(), (1 - kept).sqrt()
        noise = spread * numbers + signal * correction
        return noise, signal * numbers - spread * correction, self.levels.softmax(logits)

    def _attempt(
        self, numbers: Tensor, codes: Tensor, time: Tensor, kept: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Diffuse rows and predict: the noise error, the noisy levels, and the levels' estimate."""
        levels = self.levels
        codes, label = self._split(codes)
        noise = torch.randn_like(numbers)
        noisy_numbers = kept.sqrt() * numbers + (1 - kept).sqrt() * noise
        noisy = levels.one_hot(levels.draw(levels.log_diffused(levels.one_hot(codes), kept)))
        condition = self.classes.one_hot(label) @ self.class_vectors
        found, _, estimate = self.predict(noisy_numbers, noisy, time, kept, condition)
        return column_mean((found - noise).square()), noisy, estimate

    def loss(self, numbers: Tensor, codes: Tensor) -> Tensor:
        levels, timesteps = self.levels, self.timesteps
        step = (stratified_uniform(numbers) * timesteps).ceil()[:, None]
        alpha, kept_before = cosine_schedule(step, timesteps)
        error, noisy, estimate = self._attempt(
            numbers, codes, step / timesteps, alpha * kept_before
        )
        # At t = 1 the true posterior is one-hot, so its divergence is the decoder's log loss.
        true, model = (
            levels.log_softmax(levels.posterior(noisy, clean, alpha, kept_before))
            for clean in (levels.one_hot(self._split(codes)[0]), estimate)
        )
        divergence = (true.exp() * (true - model)).sum(1).mean() / max(1, len(levels.sizes))
        return error + timesteps * divergence

    def validation_loss(self, numbers: Tensor, codes: Tensor) -> Tensor:
        """In continuous time, with the log loss of a jump straight to the clean levels. Unlike
        the variational term, it is free of the number of timesteps and of rare, huge values."""
        time = stratified_uniform(numbers)[:, None]
        kept = signal_share(time)
        error, noisy, estimate = self._attempt(numbers, codes, time, kept)
        logits = self.levels.posterior(noisy, estimate, kept, torch.ones_like(kept))
        return error + column_mean(self.levels.cross_entropy(logits, self._split(codes)[0]))

    def draw(self, rows: int, hook: Hook = unguided) -> Rows:
        levels = self.levels
        label = self.classes.draw(self.class_shares.log().expand(rows, -1))
        condition = self.classes.one_hot(label) @ self.class_vectors
        numbers = torch.randn(rows, self.numerical, device=self.device)
        codes = levels.draw(levels.uniform.log().expand(rows, -1))
        for step in torch.arange(float(self.timesteps), 0, -1, device=self.device):
            alpha, kept_before = cosine_schedule(step, self.timesteps)
            noisy, time = levels.one_hot(codes), step / self.timesteps
            _, clean, estimate = self.predict(numbers, noisy, time, alpha * kept_before, condition)
            mean, variance = gaussian_posterior(numbers, clean, alpha, kept_before)
            spread = variance.sqrt() * (time > self.noiseless)
            numbers = mean + spread * torch.randn_like(mean)
            codes = levels.draw(levels.posterior(noisy, estimate, alpha, kept_before))
        before, after = codes.tensor_split([self.label or 0], 1)
        return numbers, torch.cat([before, label, after], 1)


class TabDdpm(shared.TableDiffusion):
    version = 3

    steps = shared.steps_option(paper=30_000, quick=170, search=Range(1000, 10_000))
    batch_size = shared.batch_option(paper=4096)
    learning_rate = Option(
        8e-3,
        "Peak learning rate.",
        paper=2e-3,
        low=0,
        search=Range(2e-3, 2e-2, log=True),
        paper_search=Range(1e-5, 1e-1, log=True),
    )
    weight_decay = decay_option()
    ema = shared.ema_option(paper=0.0)
    width = shared.width_option(paper=1024)
    depth = shared.depth_option(paper=5)
    timesteps = Option(
        200,
        "Steps of the diffusion.",
        quick=30,
        paper=100,
        low=2,
        search=Range(30, 200, log=True, cost=0.1),
        paper_search=Range(10, 1000),
    )
    noiseless = Option(
        0.0,
        "The share of the steps, at the end of sampling, that add no noise to the numbers.",
        low=0,
        high=1,
        search=Range(0, 0.3),
        paper_search=None,
    )
    early_stop = Option(
        True,
        "Keep the weights with the best validation loss, not the last.",
        search=(True, False),
        paper_search=None,
    )

    tuner_starts = tuple(
        {"early_stop": False, "noiseless": 0.2, "timesteps": 50, **own}
        for own in (
            {"step_factor": 0.5, "noiseless": 0.26},
            {"weight_decay": 1},
            {"weight_decay": 1, "learning_rate": 0.016, "step_factor": 2},
        )
    )
    check_options: ClassVar[dict[str, Any]] = {"steps": 20, "width": 32, "timesteps": 10}

    def build(self, data: Rows, width: int, depth: int) -> Model:
        schema = self.encoder.schema
        names = [column.name for column in schema.categorical]
        label = names.index(schema.target) if schema.target in names and len(schema) > 1 else None
        model = Model(data, self.encoder.sizes, label, width, depth, self.timesteps)
        model.noiseless = self.noiseless
        return model

    def plan(self) -> Plan:
        plan = super().plan()
        return plan if self.early_stop else replace(plan, patience=None, keep_best=False)
