"""TabSyn (Zhang et al., 2024): EDM diffusion in the latent space of a token-wise VAE."""

import math
from dataclasses import replace
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from bench.registry.contract import Context
from bench.registry.options import Option, Range
from bench.toolkit.neural import table_diffusion as shared
from bench.toolkit.neural.base import Rows, decay_option
from bench.toolkit.neural.diffusion import Denoiser, Hook, generate, unguided
from bench.toolkit.neural.encoders import Blocks
from bench.toolkit.neural.layers import TimeMlp, Transformer
from bench.toolkit.neural.table_diffusion import column_mean
from bench.toolkit.neural.tokens import Detokeniser, Tokeniser
from bench.toolkit.neural.training import Plan, Update, mean_loss, train

LATENT_SCALE = 0.5
INITIAL_LOG_VARIANCE = -4.0
AUTOENCODER_SHARE = 0.3


def kl_divergence(mean: Tensor, log_variance: Tensor) -> Tensor:
    """From N(0, 1), for each latent dimension."""
    return (mean.square() + log_variance.exp() - 1 - log_variance) / 2


class Beta:
    """The weight of the KL term, lowered whenever the reconstruction stops improving."""

    def __init__(self, high: float, low: float, decay: float) -> None:
        self.value, self._low, self._decay, self._best = high, min(low, high), decay, math.inf

    def observe(self, reconstruction: float) -> float:
        if reconstruction >= self._best:
            self.value = max(self._low, self.value * self._decay)
        self._best = min(self._best, reconstruction)
        return reconstruction


class Autoencoder(nn.Module):
    def __init__(
        self, numerical: int, sizes: list[int], width: int, layers: int, heads: int, factor: int
    ) -> None:
        super().__init__()
        columns = [1] * numerical + sizes
        self.numerical, self.levels, self.shape = numerical, Blocks(sizes), (len(columns), width)
        self.tokeniser, self.heads = Tokeniser(columns, width), Detokeniser(columns, width)
        self.mean, self.log_variance, self.decoder = (
            Transformer(width, layers, heads, factor * width) for _ in range(3)
        )
        self.floats_per_row = max(
            len(columns) * max(heads * len(columns), factor * width), sum(columns)
        )
        self._start_near_identity()

    @torch.no_grad()
    def _start_near_identity(self) -> None:
        """Heads that invert the tokeniser save most of the steps that a random start needs."""
        self.tokeniser.bias.zero_()
        self.heads.vectors.copy_(self.tokeniser.vectors)
        self.heads.vectors[: self.numerical] /= self.shape[1]
        for transformer in (self.mean, self.log_variance, self.decoder):
            transformer.start_as_identity()

    def tokens(self, numbers: Tensor, codes: Tensor) -> Tensor:
        return self.tokeniser(torch.cat([numbers, self.levels.one_hot(codes)], 1))

    def encode(self, numbers: Tensor, codes: Tensor) -> Tensor:
        return self.mean(self.tokens(numbers, codes))

    def decode(self, latents: Tensor) -> tuple[Tensor, Tensor]:
        """Numbers and logits."""
        numbers, logits = self.heads(self.decoder(latents)).tensor_split([self.numerical], 1)
        return numbers, logits

    def loss(self, numbers: Tensor, codes: Tensor, beta: float = 0.0) -> Tensor:
        tokens = self.tokens(numbers, codes)
        mean = self.mean(tokens)
        log_variance = self.log_variance(tokens) - tokens + INITIAL_LOG_VARIANCE
        found, logits = self.decode(mean + (log_variance / 2).exp() * torch.randn_like(mean))
        return (
            column_mean((found - numbers).square())
            + column_mean(self.levels.cross_entropy(logits, codes))
            + beta * kl_divergence(mean, log_variance).mean()
        )


class Model(shared.TableModel):
    """A hook is given flat noisy latents; `decode` maps its answer to numbers and logits."""

    centre: Tensor
    spread: Tensor

    def __init__(self, autoencoder: Autoencoder, width: int, depth: int, steps: int) -> None:
        super().__init__()
        self.autoencoder, self.sampling_steps = autoencoder, steps
        self.size = math.prod(autoencoder.shape)
        network = TimeMlp(self.size, self.size, width, depth)
        self.denoiser = Denoiser(network, LATENT_SCALE)
        self.register_buffer("centre", torch.zeros(autoencoder.shape))
        self.register_buffer("spread", torch.ones(autoencoder.shape[0], 1))
        self.floats_per_row = max(width, autoencoder.floats_per_row)

    @torch.no_grad()
    def latents(self, data: Rows) -> Tensor:
        batches = zip(*(part.split(512) for part in data), strict=True)
        means = torch.cat([self.autoencoder.encode(*batch) for batch in batches])
        return (means - self.centre) / self.spread

    def standardise(self, data: Rows) -> Tensor:
        """Centre each token and give it the denoiser's scale. Returns the latents of `data`."""
        raw = self.latents(data)
        self.centre.copy_(raw.mean(0))
        deviation = raw.var(0, correction=0).mean(1, keepdim=True).sqrt()
        self.spread.copy_(deviation.clamp(min=1e-3) / LATENT_SCALE)
        return (raw - self.centre) / self.spread

    def decode(self, latents: Tensor) -> tuple[Tensor, Tensor]:
        return self.autoencoder.decode(
            latents.view(-1, *self.centre.shape) * self.spread + self.centre
        )

    def draw(self, rows: int, hook: Hook = unguided) -> Rows:
        noise = torch.randn(rows, self.size, device=self.device)
        numbers, logits = self.decode(
            generate(self.denoiser, noise, self.sampling_steps, hook=hook)
        )
        return numbers, self.autoencoder.levels.argmax(logits)


class TabSyn(shared.TableDiffusion):
    version = 3

    steps = shared.steps_option(quick=400, search=Range(1000, 10_000, log=True))
    batch_size = shared.batch_option(paper=4096)
    learning_rate = shared.rate_option(1e-2, paper=1e-3, search=Range(1e-4, 1e-2, log=True))
    weight_decay = decay_option(search=Range(1e-6, 1e-2, log=True))
    ema = shared.ema_option(paper=0.0)
    width = shared.width_option(paper=2048)
    depth = shared.depth_option(paper=3)
    sampling_steps = shared.heun_option(quick=16)
    vae_steps = Option(
        150, "Training steps of the VAE.", quick=60, paper=4000, low=1, search=Range(100, 1000)
    )
    vae_learning_rate = shared.rate_option(1e-2, paper=1e-3, search=Range(1e-4, 1e-2, log=True))
    vae_weight_decay = decay_option(search=Range(1e-6, 1e-2, log=True))
    max_beta = Option(1e-2, "First weight of the KL term.", low=0, search=Range(1e-3, 1e-2, True))
    min_beta = Option(1e-5, "Least weight of the KL term.", low=0, search=Range(1e-5, 1e-4, True))
    beta_decay = Option(0.7, "Factor on it at a plateau.", low=0, high=1, search=Range(0.1, 1.0))
    layers = Option(1, "Layers of each transformer.", paper=2, low=1, search=Range(1, 4))
    heads = Option(1, "Attention heads.", low=1, search=Range(1, 4))
    token_width = Option(
        4, "Latents a column, rounded up to a multiple of heads.", low=2, search=Range(2, 8)
    )
    factor = Option(4, "Feed-forward width over token width.", paper=32, low=1, search=Range(1, 64))

    base_steps = 1100
    paper_epochs = 10_000
    scores_samples = True
    takes_hook = True
    check_options: ClassVar[dict[str, Any]] = {
        "steps": 20,
        "vae_steps": 5,
        "width": 32,
        "sampling_steps": 6,
    }
    model: Model

    def build(self, data: Rows, width: int) -> Model:
        token_width = self.heads * math.ceil(self.token_width / self.heads)
        autoencoder = Autoencoder(
            data[0].shape[1], self.encoder.sizes, token_width, self.layers, self.heads, self.factor
        )
        return Model(autoencoder, width, self.depth, self.sampling_steps)

    def fit_weights(self, data: Rows, held_out: Rows, context: Context) -> float:
        self._fit_autoencoder(data, held_out, context)
        denoiser = self.model.denoiser
        latents = self.model.standardise(data).flatten(1)
        unseen = self.model.latents(held_out).flatten(1)
        plan = replace(self.plan(), span=(AUTOENCODER_SHARE, 1.0))
        # This loss depends on the latent space, so the tuner must not compare trials by it.
        unscored = replace(context, report=lambda fraction, loss: context.report(fraction, None))
        update, validate = (
            self.update(denoiser, denoiser.loss),
            self.validator(denoiser.loss, [unseen]),
        )
        return train(denoiser, [update], [latents], validate, plan, unscored)

    def _fit_autoencoder(self, data: Rows, held_out: Rows, context: Context) -> None:
        autoencoder = self.model.autoencoder
        beta = Beta(self.max_beta, self.min_beta, self.beta_decay)
        update = Update(
            autoencoder.parameters(),
            lambda numbers, codes: autoencoder.loss(numbers, codes, beta.value),
            self.vae_learning_rate,
            self.vae_weight_decay,
            max_norm=self.max_norm,
        )
        batch_size = self.plan().batch_size
        reconstruction = mean_loss(autoencoder.loss, held_out, at_most=batch_size)
        plan = Plan(
            self.vae_steps,
            batch_size,
            checks=math.ceil(self.vae_steps / 10),
            warmup=0.03,
            final_rate=0.1,
            name="vae",
            span=(0.0, AUTOENCODER_SHARE),
        )
        train(
            autoencoder,
            [update],
            data,
            lambda: beta.observe(float(reconstruction())),
            plan,
            context,
        )
