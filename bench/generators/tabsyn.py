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
from bench.toolkit.neural.diffusion import (
    LOG_SIGMA,
    Denoiser,
    Hook,
    generate,
    preconditioning,
    unguided,
)
from bench.toolkit.neural.encoders import Blocks
from bench.toolkit.neural.layers import TimeMlp
from bench.toolkit.neural.narrow import NarrowTransformer
from bench.toolkit.neural.table_diffusion import column_mean
from bench.toolkit.neural.tokens import Detokeniser, FeatureVectors, Tokeniser
from bench.toolkit.neural.training import Plan, Update, mean_loss, rows_at_once, train

LATENT_SCALE = 0.5
INITIAL_LOG_VARIANCE = -4.0
AUTOENCODER_SHARE = 0.3
LEAST_DEVIATION = 0.01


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
        self,
        numerical: int,
        sizes: list[int],
        width: int,
        layers: int,
        heads: int,
        factor: int,
        span: int,
    ) -> None:
        super().__init__()
        self.columns = columns = [1] * numerical + sizes
        self.numerical, self.levels, self.shape = numerical, Blocks(sizes), (len(columns), width)
        self.tokeniser, self.heads = Tokeniser(columns, width), Detokeniser(columns, width)
        self.mean, self.log_variance, self.decoder = (
            NarrowTransformer(len(columns), width, layers, heads, factor, span) for _ in range(3)
        )
        self.floats_per_row = max(self.mean.floats_per_row, sum(columns))
        self._start_near_identity()

    @torch.no_grad()
    def _start_near_identity(self) -> None:
        """Heads that invert the tokeniser save most of the steps that a random start needs."""
        self.tokeniser.bias.zero_()
        self.heads.vectors.copy_(self.tokeniser.vectors)
        self.heads.vectors[: self.numerical] /= self.shape[1]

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


class LatentDenoiser(Denoiser):
    """A token lies near its level's point, or near a line if it is a number's. A plain network is
    slow to learn such thin shapes, and draws levels at the wrong rates until it has. This one
    corrects the ideal denoiser of each token's Gaussian mixture, and so learns only dependence."""

    log_shares: Tensor
    within: Tensor
    """Each entry's deviation about its component. Tokens come on the principal axes of that."""
    overall: Tensor

    def __init__(self, network: TimeMlp, columns: list[int], is_focused: bool) -> None:
        super().__init__(network, LATENT_SCALE, None if is_focused else LOG_SIGMA)
        size = network.inward.in_features
        token_width = size // len(columns)
        self.components = Blocks(columns)
        self.means = FeatureVectors(columns, token_width, 0.0).requires_grad_(False)
        self.register_buffer("log_shares", torch.zeros(sum(columns)))
        for name in ("within", "overall"):
            self.register_buffer(name, torch.full((size,), LATENT_SCALE))

    def fit_mixtures(self, tokens: Tensor, components: Tensor) -> Tensor:
        """`components` numbers each cell's. Returns the axes on which it then expects tokens."""
        owners, places = self.components.owner, components + self.components.offsets
        counts = torch.bincount(places.flatten(), minlength=len(owners)).clamp(min=1)
        # On the CPU, since a GPU would add in no fixed order.
        sums = torch.zeros(self.means.vectors.shape).index_add_(
            0, places.flatten().cpu(), tokens.flatten(0, 1).cpu()
        )
        means = sums.to(tokens.device) / counts[:, None]
        rest = (tokens - means[places]).transpose(0, 1)
        variances, axes = torch.linalg.eigh((rest.mT @ rest).double() / len(tokens))
        axes = axes.float()
        self.means.vectors.copy_((means[:, None] @ axes[owners])[:, 0])
        self.log_shares.copy_(counts.log())
        self.within.copy_(variances.flatten().clamp(min=LEAST_DEVIATION**2).sqrt())
        self.overall.copy_(_rotated(tokens, axes).square().mean(0).sqrt().maximum(self.within))
        return axes

    def deviations(self) -> Tensor:
        return self.overall

    def forward(self, noisy: Tensor, sigma: Tensor, *condition: Tensor) -> Tensor:
        spread, means = sigma[:, None], self.means
        output = self.network(preconditioning(spread, self.scale)[2] * noisy, sigma.log() / 4)
        c_skip, c_out, c_in = preconditioning(spread, self.within)
        table = means.block_diagonal(means.vectors)
        squares = means.block_diagonal(means.vectors.square())
        precision = c_in.square()
        logits = table.read(noisy * precision + output) - squares.read(precision) / 2
        centres = table.embed(self.components.softmax(logits + self.log_shares))
        return centres.lerp(noisy, c_skip) + c_out * output


class Model(shared.TableModel):
    """A hook is given flat noisy latents; `decode` maps its answer to numbers and logits."""

    centre: Tensor
    spread: Tensor
    axes: Tensor
    """A rotation of each token. Noise is the same on any axes."""

    def __init__(
        self, autoencoder: Autoencoder, width: int, depth: int, steps: int, is_focused: bool
    ) -> None:
        super().__init__()
        self.autoencoder, self.sampling_steps = autoencoder, steps
        self.size = math.prod(autoencoder.shape)
        self.denoiser = LatentDenoiser(
            TimeMlp(self.size, self.size, width, depth), autoencoder.columns, is_focused
        )
        self.register_buffer("centre", torch.zeros(autoencoder.shape))
        self.register_buffer("spread", torch.ones(autoencoder.shape[0], 1))
        columns, token_width = autoencoder.shape
        self.register_buffer("axes", torch.eye(token_width).repeat(columns, 1, 1))
        self.floats_per_row = max(width, autoencoder.floats_per_row)

    @torch.no_grad()
    def tokens(self, data: Rows) -> Tensor:
        """The posterior means, (rows, columns, width)."""
        rows = min(512, rows_at_once(self.floats_per_row))
        batches = zip(*(part.split(rows) for part in data), strict=True)
        return torch.cat([self.autoencoder.encode(*batch) for batch in batches])

    def latents(self, tokens: Tensor) -> Tensor:
        return _rotated((tokens - self.centre) / self.spread, self.axes)

    def standardise(self, tokens: Tensor, codes: Tensor) -> None:
        """Centre each token, give it the denoiser's scale, and find the principal axes."""
        self.centre.copy_(tokens.mean(0))
        deviation = tokens.var(0, correction=0).mean(1, keepdim=True).sqrt()
        self.spread.copy_(deviation.clamp(min=1e-3) / LATENT_SCALE)
        components = nn.functional.pad(codes, (self.autoencoder.numerical, 0))
        self.axes.copy_(
            self.denoiser.fit_mixtures((tokens - self.centre) / self.spread, components)
        )

    def decode(self, latents: Tensor) -> tuple[Tensor, Tensor]:
        tokens = _rotated(latents, self.axes.mT).view(-1, *self.centre.shape)
        return self.autoencoder.decode(tokens * self.spread + self.centre)

    def draw(self, rows: int, hook: Hook = unguided) -> Rows:
        noise = torch.randn(rows, self.size, device=self.device)
        numbers, logits = self.decode(
            generate(self.denoiser, noise, self.sampling_steps, hook=hook)
        )
        return numbers, self.autoencoder.levels.argmax(logits)


def _rotated(rows: Tensor, axes: Tensor) -> Tensor:
    groups = rows.reshape(len(rows), len(axes), -1).transpose(0, 1)
    return (groups @ axes).transpose(0, 1).reshape(len(rows), -1)


class TabSyn(shared.TableDiffusion):
    version = 3

    steps = shared.steps_option(quick=300, search=Range(1000, 10_000, log=True))
    batch_size = shared.batch_option(paper=4096)
    learning_rate = shared.rate_option(6e-3, paper=1e-3, search=Range(1e-4, 1e-2, log=True))
    weight_decay = decay_option(search=Range(1e-6, 1e-2, log=True))
    ema = shared.ema_option(paper=0.0)
    width = shared.width_option(paper=2048)
    depth = shared.depth_option(paper=3)
    sampling_steps = shared.strides_option(quick=12)
    vae_steps = Option(
        None,
        "Training steps of the VAE; by default sized from the table.",
        kind=int,
        quick=60,
        paper=4000,
        low=1,
        search=Range(100, 1000),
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
    span = shared.span_option()
    focus = shared.focus_option()

    base_steps = 750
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

    def build(self, data: Rows, width: int, depth: int) -> Model:
        token_width = self.heads * math.ceil(self.token_width / self.heads)
        autoencoder = Autoencoder(
            data[0].shape[1],
            self.encoder.sizes,
            token_width,
            self.layers,
            self.heads,
            self.factor,
            self.span,
        )
        return Model(autoencoder, width, depth, self.sampling_steps, self.focus)

    def fit_weights(self, data: Rows, held_out: Rows, context: Context) -> float:
        self._fit_autoencoder(data, held_out, context)
        model, denoiser = self.model, self.model.denoiser
        tokens = model.tokens(data)
        model.standardise(tokens, data[1])
        latents, unseen = model.latents(tokens), model.latents(model.tokens(held_out))
        plan = replace(self.plan(), span=(AUTOENCODER_SHARE, 1.0))
        # This loss depends on the latent space, so the tuner must not compare trials by it.
        unscored = replace(context, report=lambda fraction, loss: context.report(fraction, None))
        update = self.update(denoiser, denoiser.loss, model.floats_per_row)
        validate = self.validator(denoiser.loss, [unseen], model.floats_per_row)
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
            floats_per_row=autoencoder.floats_per_row,
        )
        batch_size = self.plan().batch_size
        steps = self.vae_steps or round(150 * min(max(self._rows / 1000, 1), 40) ** 0.5)
        reconstruction = mean_loss(
            autoencoder.loss,
            held_out,
            at_most=batch_size,
            batch=rows_at_once(autoencoder.floats_per_row),
        )
        plan = Plan(
            steps,
            batch_size,
            checks=math.ceil(steps / 10),
            warmup=0.03,
            final_rate=0.0,
            keep_best=False,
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
