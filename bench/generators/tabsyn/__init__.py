"""TabSyn (Zhang et al., 2024): EDM diffusion in the latent space of a token-wise VAE."""

import math
from dataclasses import replace
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from bench.generators.tabsyn.autoencoder import Autoencoder, Beta
from bench.generators.tabsyn.denoiser import LATENT_SCALE, LatentDenoiser, rotated
from bench.registry.contract import Context
from bench.registry.options import Option, Range
from bench.toolkit.neural import table_diffusion as shared
from bench.toolkit.neural.base import Rows, decay_option
from bench.toolkit.neural.diffusion import (
    Hook,
    generate,
    unguided,
)
from bench.toolkit.neural.layers import TimeMlp
from bench.toolkit.neural.training import Plan, Update, mean_loss, rows_at_once, train

AUTOENCODER_SHARE = 0.3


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
        return rotated((tokens - self.centre) / self.spread, self.axes)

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
        tokens = rotated(latents, self.axes.mT).view(-1, *self.centre.shape)
        return self.autoencoder.decode(tokens * self.spread + self.centre)

    def draw(self, rows: int, hook: Hook = unguided) -> Rows:
        noise = torch.randn(rows, self.size, device=self.device)
        numbers, logits = self.decode(
            generate(self.denoiser, noise, self.sampling_steps, hook=hook)
        )
        return numbers, self.autoencoder.levels.argmax(logits)


class TabSyn(shared.TableDiffusion):
    version = 3

    steps = shared.steps_option(quick=230, search=Range(1000, 10_000, log=True))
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
