"""TabNAT (Zhang et al., 2025): masked any-order modelling, with a diffusion head for numbers."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from bench.errors import Unavailable
from bench.registry.options import Option, Range
from bench.toolkit.neural import table_diffusion as shared
from bench.toolkit.neural.base import Rows, decay_option
from bench.toolkit.neural.diffusion import LOG_SIGMA, Denoiser, Hook, generate, unguided
from bench.toolkit.neural.encoders import Blocks
from bench.toolkit.neural.layers import TimeMlp, mlp
from bench.toolkit.neural.narrow import NarrowTransformer
from bench.toolkit.neural.tokens import Detokeniser, Tokeniser

NUMBER_SCALE = 0.5
MOST_CATEGORICAL = 256


def random_orders(rows: int, tokens: int, device: torch.device) -> Tensor:
    """Each token's turn, from 0, in an order of the row's own."""
    return torch.rand(rows, tokens, device=device).argsort(stable=True)


def draw_masks(rows: int, tokens: int, device: torch.device) -> Tensor:
    """Each row hides a uniform count of its tokens, from one to all, at random places."""
    counts = torch.randint(1, tokens + 1, (rows, 1), device=device)
    return random_orders(rows, tokens, device) < counts


class MaskedTransformer(nn.Module):
    """Each token's context, from the visible tokens alone. Learnt buffer tokens lead the row."""

    def __init__(
        self, tokens: int, width: int, layers: int, heads: int, factor: int, buffers: int
    ) -> None:
        super().__init__()
        self.width, self.hidden, self.leading = width, factor * width, buffers
        self.positions = nn.Parameter(torch.randn(2, buffers + tokens, width) / 2)
        self.mask_token = nn.Parameter(torch.zeros(width))
        self.encoder, self.decoder = (
            NarrowTransformer(buffers + tokens, width, layers, heads, factor) for _ in range(2)
        )
        self.norm = nn.LayerNorm(width)
        self.floats_per_row = self.encoder.floats_per_row

    def forward(self, tokens: Tensor, masked: Tensor) -> Tensor:
        masked = nn.functional.pad(masked, (self.leading, 0))[:, :, None]
        # A buffer token is a place with nothing but its position vector.
        tokens = nn.functional.pad(tokens, (0, 0, self.leading, 0))
        encoded = self.encoder(tokens.masked_fill(masked, 0) + self.positions[0])
        decoded = self.decoder(torch.where(masked, self.mask_token, encoded) + self.positions[1])
        return self.norm(decoded[:, self.leading :])


class NumberToken(nn.Module):
    """All the numbers of a row as one token, and the diffusion head that draws them."""

    def __init__(
        self, count: int, token_width: int, width: int, depth: int, is_focused: bool
    ) -> None:
        super().__init__()
        self.embedding = mlp([count, 2 * token_width, token_width])
        self.condition = nn.Linear(token_width, width)
        self.denoiser = Denoiser(
            TimeMlp(count, count, width, depth), NUMBER_SCALE, None if is_focused else LOG_SIGMA
        )

    def losses(self, numbers: Tensor, context: Tensor) -> Tensor:
        clean = NUMBER_SCALE * numbers
        sigma = self.denoiser.draw_sigma(clean)
        return self.denoiser.errors(clean, sigma, self.condition(context)).mean(1, keepdim=True)

    def draw(self, noise: Tensor, context: Tensor, steps: int, hook: Hook) -> Tensor:
        condition = self.condition(context)
        return generate(self.denoiser, noise, steps, condition, hook=hook) / NUMBER_SCALE


class Model(shared.TableModel):
    """The tokens are the categorical columns, then the one token of the numbers, if any."""

    log_shares: Tensor

    def __init__(
        self,
        data: Rows,
        sizes: list[int],
        transformer: MaskedTransformer,
        width: int,
        depth: int,
        steps: int,
        most_turns: int = 0,
        is_focused: bool = False,
    ) -> None:
        super().__init__()
        self.numerical, self.categorical = data[0].shape[1], len(sizes)
        self.tokens = self.categorical + bool(self.numerical)
        self.turns = min(most_turns or self.tokens, self.tokens)
        self.transformer, self.sampling_steps, self.levels = transformer, steps, Blocks(sizes)
        self.register_buffer("log_shares", shared.level_shares(self.levels, data[1]).log())
        token_width = transformer.width
        self.tokeniser = Tokeniser(sizes, token_width)
        self.heads = nn.Sequential(
            mlp([token_width, transformer.hidden, token_width]), Detokeniser(sizes, token_width)
        )
        self.number_token = (
            NumberToken(self.numerical, token_width, width, depth, is_focused)
            if self.numerical
            else None
        )
        self.floats_per_row = max(width, transformer.floats_per_row, self.levels.width)

    def contexts(self, numbers: Tensor, codes: Tensor, masked: Tensor) -> Tensor:
        tokens = self.tokeniser(self.levels.one_hot(codes))
        if self.number_token:
            tokens = torch.cat([tokens, self.number_token.embedding(numbers)[:, None]], 1)
        return self.transformer(tokens, masked)

    def logits(self, contexts: Tensor) -> Tensor:
        return self.heads(contexts[:, : self.categorical]) + self.log_shares

    def loss(self, numbers: Tensor, codes: Tensor) -> Tensor:
        masked = draw_masks(len(codes), self.tokens, codes.device)
        contexts = self.contexts(numbers, codes, masked)
        losses = self.levels.cross_entropy(self.logits(contexts), codes)
        if self.number_token:
            losses = torch.cat([losses, self.number_token.losses(numbers, contexts[:, -1])], 1)
        return ((losses * masked).sum(1) / masked.sum(1)).mean()

    def draw(self, rows: int, hook: Hook = unguided) -> Rows:
        """Each row advances to the turn of its numbers, so that one diffusion serves all rows.
        Numbers come after any level that shares their turn."""
        turns = random_orders(rows, self.tokens, self.device) * self.turns // self.tokens
        numbers = torch.zeros(rows, self.numerical, device=self.device)
        codes = torch.zeros(rows, self.categorical, dtype=torch.long, device=self.device)
        pause = turns[:, -1] if self.number_token else torch.full_like(turns[:, 0], self.tokens)
        for turn in range(self.turns):
            self._reveal(numbers, codes, turns, turn, turn <= pause)
        if self.number_token:
            masked = turns > pause[:, None]
            masked[:, -1] = True
            context = self.contexts(numbers, codes, masked)[:, -1]
            noise = torch.randn_like(numbers)
            numbers = self.number_token.draw(noise, context, self.sampling_steps, hook)
            for turn in range(self.turns):
                self._reveal(numbers, codes, turns, turn, turn > pause)
        return numbers, codes

    def _reveal(
        self, numbers: Tensor, codes: Tensor, turns: Tensor, turn: int, is_due: Tensor
    ) -> None:
        """Draw, in place, the levels whose turn it is in the rows that are due."""
        has_turn = turns[:, : self.categorical] == turn
        due = (is_due & has_turn.any(1)).nonzero()[:, 0]
        if len(due):
            contexts = self.contexts(numbers[due], codes[due], turns[due] >= turn)
            drawn = self.levels.draw(self.logits(contexts))
            codes[due] = torch.where(has_turn[due], drawn, codes[due])


class TabNat(shared.TableDiffusion):
    version = 3

    steps = shared.steps_option(search=Range(1000, 6000))
    batch_size = shared.batch_option(paper=1024, search=(256, 512, 1024, 2048))
    learning_rate = shared.rate_option(8e-3, paper=1e-3, search=Range(1e-4, 2e-2, log=True))
    weight_decay = decay_option(paper=1e-6, search=Range(1e-7, 1e-5, log=True))
    ema = shared.ema_option(paper=0.0)
    width = shared.width_option(paper=2048)
    depth = shared.depth_option(paper=3)
    layers = Option(
        1, "Blocks of the encoder, and of the decoder.", paper=3, low=1, search=Range(1, 4)
    )
    heads = Option(2, "Attention heads.", quick=1, paper=4, low=1)
    head_width = Option(8, "Token width over the number of heads.", quick=12, low=1)
    factor = Option(2, "Feed-forward width over token width.", paper=16, low=1)
    buffers = Option(1, "Learnt tokens that lead the row.", paper=8, low=0)
    sampling_steps = shared.strides_option(quick=10)
    focus = shared.focus_option()
    turns = Option(
        32, "The most passes that reveal a row; 0 for one a token.", quick=6, paper=0, low=0
    )

    paper_epochs = 6000
    takes_hook = True
    check_options: ClassVar[dict[str, Any]] = {"steps": 12, "width": 32, "sampling_steps": 6}

    def build(self, data: Rows, width: int, depth: int) -> Model:
        sizes = self.encoder.sizes
        if len(sizes) > MOST_CATEGORICAL and self.preset != "paper":
            raise Unavailable(
                f"Its cost grows with the square of the categorical columns, and the table has "
                f"{len(sizes):,}, over the limit of {MOST_CATEGORICAL}. "
                "Use tabdiff, or the paper preset on a GPU."
            )
        tokens, token_width = len(sizes) + bool(data[0].shape[1]), self.heads * self.head_width
        transformer = MaskedTransformer(
            tokens, token_width, self.layers, self.heads, self.factor, self.buffers
        )
        return Model(
            data, sizes, transformer, width, depth, self.sampling_steps, self.turns, self.focus
        )
