"""CTGAN: a conditional Wasserstein GAN with a packed critic (Xu et al., 2019, section 4)."""

import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from bench.registry.contract import Context
from bench.registry.options import Option, Range
from bench.toolkit.neural.base import (
    ACTIVATIONS,
    EpochTrained,
    Network,
    activation_option,
    decay_option,
    epochs_option,
    modes_option,
)
from bench.toolkit.neural.encoders import Blocks, ModeEncoder, gumbel_like
from bench.toolkit.neural.layers import mlp
from bench.toolkit.neural.training import Plan, Update, train

TEMPERATURE = 0.2
BETAS = (0.5, 0.9)
SCALAR_GAIN = 3.0
"""Scalars spread by a quarter. Unless magnified, they count for little with a Lipschitz critic."""


class Conditions(nn.Module):
    """Training-by-sampling. A condition is one level of one categorical column, given as its
    position among the levels of all of them. A table without any has a single, empty condition."""

    counts: Tensor
    by_frequency: Tensor
    by_log_frequency: Tensor
    sorted_rows: Tensor
    starts: Tensor

    def __init__(self, codes: Tensor, sizes: Sequence[int]) -> None:
        super().__init__()
        self.width = sum(sizes)
        blocks = Blocks(sizes or [1])
        levels = codes.cpu() + blocks.offsets if sizes else torch.zeros(len(codes), 1).long()
        counts = levels.flatten().bincount(minlength=blocks.width)

        def cumulative(mass: Tensor) -> Tensor:
            """Columns are equally likely, and share their probability among their levels."""
            shares = mass / blocks.total(mass[None])[0, blocks.owner] / len(blocks.sizes)
            return shares.cumsum(0)[:-1].float()

        buffers = {
            "counts": counts,
            "by_frequency": cumulative(counts.double()),
            "by_log_frequency": cumulative(counts.double().log1p()),
            "sorted_rows": levels.flatten().argsort(stable=True) // levels.shape[1],
            "starts": counts.cumsum(0) - counts,
        }
        for name, values in buffers.items():
            self.register_buffer(name, values, persistent=False)

    def draw(self, rows: int) -> Tensor:
        """Rare levels come up often while training, and at their true rate afterwards."""
        cumulative = self.by_log_frequency if self.training else self.by_frequency
        uniform = torch.rand(rows, device=cumulative.device)
        return torch.searchsorted(cumulative, uniform, right=True)

    def matching_rows(self, levels: Tensor) -> Tensor:
        """For each condition, a training row drawn from those that meet it."""
        among = torch.randint_like(levels, 2**62) % self.counts[levels]
        return self.sorted_rows[self.starts[levels] + among]

    def vectors(self, levels: Tensor) -> Tensor:
        return (levels[:, None] == torch.arange(self.width, device=levels.device)).float()


class RowGenerator(Network):
    """Each layer's output is joined to its input."""

    def __init__(
        self,
        columns: ModeEncoder,
        conditions: Conditions,
        noise: int,
        widths: Sequence[int],
        activation: type[nn.Module],
    ) -> None:
        super().__init__()
        self.conditions, self.noise = conditions, noise
        self.scalars, self.blocks = len(columns.modes), Blocks(columns.sizes)
        self.layers = nn.ModuleList()
        inputs = noise + conditions.width
        for width in widths:
            self.layers.append(
                nn.Sequential(nn.Linear(inputs, width), nn.BatchNorm1d(width), activation())
            )
            inputs += width
        self.output = nn.Linear(inputs, self.scalars + self.blocks.width)
        self.floats_per_row = inputs + self.blocks.width

    @torch.no_grad()
    def start_at_marginals(self, codes: Tensor) -> None:
        counts = (codes + self.blocks.offsets).flatten().bincount(minlength=self.blocks.width)
        self.output.bias[self.scalars :] = ((counts + 1) / len(codes)).log()

    def forward(self, vectors: Tensor) -> tuple[Tensor, Tensor]:
        noise = torch.randn(len(vectors), self.noise, device=vectors.device)
        hidden = torch.cat([noise, vectors], 1)
        for layer in self.layers:
            hidden = torch.cat([layer(hidden), hidden], 1)
        scalars, logits = self.output(hidden).split([self.scalars, self.blocks.width], 1)
        # Halved, the scalars start at about the spread of real ones.
        return (scalars / 2).tanh(), logits

    def draw(self, rows: int) -> Sequence[Tensor]:
        scalars, logits = self(self.conditions.vectors(self.conditions.draw(rows)))
        return scalars, self.blocks.draw(logits)


class Game:
    """The two losses. Both draw their own rows, to match their conditions."""

    def __init__(
        self,
        generator: RowGenerator,
        critic: nn.Module,
        scalars: Tensor,
        codes: Tensor,
        pack: int,
        penalty: float,
    ) -> None:
        self.generator, self.critic, self.pack, self.penalty = generator, critic, pack, penalty
        self.scalars, self.codes = scalars, codes
        self.conditions, self.blocks = generator.conditions, generator.blocks

    def critic_loss(self, batch: Tensor) -> Tensor:
        with torch.no_grad():
            levels = self.conditions.draw(len(batch))
            vectors, rows = self.conditions.vectors(levels), self.conditions.matching_rows(levels)
            real = self._packed(self.scalars[rows], self.blocks.one_hot(self.codes[rows]), vectors)
            fake, _ = self._fake(vectors)
        fake_scores, real_scores = self.critic(torch.cat([fake, real])).chunk(2)
        penalty = gradient_penalty(self.critic, real, fake)
        return (fake_scores - real_scores).mean() + self.penalty * penalty

    def generator_loss(self, batch: Tensor) -> Tensor:
        vectors = self.conditions.vectors(self.conditions.draw(len(batch)))
        fake, logits = self._fake(vectors)
        # The categorical columns are the last blocks.
        first = self.blocks.width - self.conditions.width
        missed = -(vectors * self.blocks.log_softmax(logits)[:, first:]).sum(1)
        return missed.mean() - self.critic(fake).mean()

    def _fake(self, vectors: Tensor) -> tuple[Tensor, Tensor]:
        scalars, logits = self.generator(vectors)
        relaxed = self.blocks.softmax((logits + gumbel_like(logits)) / TEMPERATURE)
        return self._packed(scalars, relaxed, vectors), logits

    def _packed(self, scalars: Tensor, blocks: Tensor, vectors: Tensor) -> Tensor:
        rows = torch.cat([SCALAR_GAIN * scalars, blocks, vectors], 1)
        return rows.reshape(len(rows) // self.pack, -1)


def gradient_penalty(critic: Callable[[Tensor], Tensor], real: Tensor, fake: Tensor) -> Tensor:
    """The mean of (‖∇critic‖ − 1)² between real and fake packs (Gulrajani et al., 2017)."""
    between = real.lerp(fake, torch.rand(len(real), 1, device=real.device)).requires_grad_()
    (slopes,) = torch.autograd.grad(critic(between).sum(), between, create_graph=True)
    return (slopes.norm(dim=1) - 1).square().mean()


class Ctgan(EpochTrained):
    version = 2

    noise = Option(16, "Dimensions of the generator's noise.", paper=128, low=1)
    generator_layers = Option(2, "Residual layers of the generator.", low=1, search=Range(1, 4))
    generator_width = Option(64, "Units in each.", paper=256, low=1, search=Range(50, 150))
    generator_activation = activation_option("relu", "The generator's nonlinearity.")
    critic_layers = Option(2, "Hidden layers of the critic.", low=1, search=Range(1, 4))
    critic_width = Option(128, "Units in each.", paper=256, low=1, search=Range(50, 150))
    critic_activation = activation_option("leaky_relu", "The critic's nonlinearity.")
    critic_dropout = Option(0.0, "Dropout in the critic.", paper=0.5, low=0, high=0.9)
    critic_steps = Option(1, "Critic steps for each generator step.", low=1, search=Range(1, 5))
    pack = Option(2, "Rows that the critic judges together.", paper=10, low=1)
    penalty = Option(1.0, "Weight of the gradient penalty.", paper=10.0, low=0)
    modes = modes_option()
    epochs = epochs_option(paper=300, search=Range(100, 1000))
    batch_size = Option(128, "Rows in a step, rounded up to whole packs.", paper=500, low=2)
    learning_rate = Option(
        3e-3, "Adam's rate.", paper=2e-4, low=0, search=Range(1e-4, 5e-3, log=True)
    )
    weight_decay = decay_option(1e-6)
    check_options: ClassVar[dict[str, Any]] = {"epochs": 10}

    def learn(self, table: pd.DataFrame, context: Context) -> float:
        self.encoder = columns = ModeEncoder(table, context.schema, self.modes)
        scalars, codes = columns.encode(table, np.random.default_rng(context.seed), context.device)
        numerical = len(columns.modes)
        conditions = Conditions(codes[:, numerical:], columns.sizes[numerical:])
        widths = [self.generator_width] * self.generator_layers
        self.model = generator = RowGenerator(
            columns, conditions, self.noise, widths, ACTIVATIONS[self.generator_activation]
        ).to(context.device)
        generator.start_at_marginals(codes)
        inputs = self.pack * (numerical + generator.blocks.width + conditions.width)
        critic = mlp(
            [inputs, *[self.critic_width] * self.critic_layers, 1],
            ACTIVATIONS[self.critic_activation],
            self.critic_dropout,
        ).to(context.device)
        game = Game(generator, critic, scalars, codes, self.pack, self.penalty)
        settings = self.learning_rate, self.weight_decay, BETAS
        updates = [Update(critic.parameters(), game.critic_loss, *settings)] * self.critic_steps
        updates.append(Update(generator.parameters(), game.generator_loss, *settings))
        steps = self.count_steps(len(table), at_300_rows=700, most=5000)
        batch_size = math.ceil(self.batch_size / self.pack) * self.pack
        rate = self.falling_to(0.1)
        plan = Plan(steps, batch_size, checks=10, keep_best=False, ema=0.99, final_rate=rate)
        return train(generator, updates, [codes], self.discrepancy(table, context), plan, context)
