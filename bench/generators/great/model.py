"""Fine-tune a causal language model on rows, and decode rows from it within the schema."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModelForCausalLM, DynamicCache
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

from bench.generators.great.attention import attend_in_single_precision, reserved_cache
from bench.generators.great.clauses import Tokens, clauses_for
from bench.generators.great.grammar import END, Grammar
from bench.registry.contract import Context
from bench.storage import derive_seed
from bench.toolkit.neural.diffusion import sampling
from bench.toolkit.neural.language import load_text_model
from bench.toolkit.neural.precision import computes_in_bfloat16
from bench.toolkit.neural.training import Plan, Update, mean_loss, seeded, train

CACHE_FLOATS = 2**27
"""Bounds the keys and values of the rows that are decoded together on a CPU."""
MOST_ROWS = 512
VALIDATION_ROWS = 32
STEPS_A_CHECK = 8
"""Asking whether every row is finished waits on a GPU."""


class LowRank(nn.Module):
    """A trainable update of low rank, added to a frozen layer's output (Hu et al., 2021)."""

    def __init__(self, layer: nn.Linear | Conv1D, rank: int) -> None:
        super().__init__()
        self._weight = (layer.weight if isinstance(layer, Conv1D) else layer.weight.T).detach()
        inputs, outputs = self._weight.shape
        self.down = nn.Parameter(torch.randn(inputs, rank) / (3 * inputs) ** 0.5)
        self.up = nn.Parameter(torch.zeros(rank, outputs))
        self._hook = layer.register_forward_hook(lambda _, given, out: out + self(given[0]))

    def forward(self, x: Tensor) -> Tensor:
        return x @ self.down.to(x.dtype) @ (2 * self.up).to(x.dtype)

    @torch.no_grad()
    def merge(self) -> None:
        """Put the update into the layer's own weight, so that it costs nothing more."""
        self._weight += self.down @ (2 * self.up)
        self._hook.remove()


class RowModel:
    """Only the tokens that the schema allows are scored, in training as in sampling."""

    def __init__(
        self,
        folder: Path,
        table: pd.DataFrame,
        context: Context,
        rank: int,
        layers: int | None,
        half_precision: bool,
    ) -> None:
        self._context, self._device, self._schema = context, context.device, context.schema
        is_half = half_precision and computes_in_bfloat16(self._device)
        dtype = torch.bfloat16 if is_half else torch.float32
        model, tokenizer = load_text_model(AutoModelForCausalLM, folder, layers, dtype=dtype)
        context.notes["precision"] = str(dtype)

        def tokenise(text: str) -> Tokens:
            return tuple(tokenizer.encode(text, add_special_tokens=False))

        cells, held_out = (
            np.hstack(self._schema.to_arrays(rows)) for rows in (table, context.validation)
        )
        clauses = clauses_for([*self._schema.numerical, *self._schema.categorical], cells, tokenise)
        self._grammar = grammar = Grammar(clauses, np.vstack([cells, held_out]))
        self._window = getattr(model.config, "max_position_embeddings", sum(grammar.lengths))
        longest = (grammar.states != END).sum(1).numpy()[grammar.cells].sum(1).max()
        self._text_length = min(int(longest), self._window)
        known = torch.from_numpy(grammar.cells).to(self._device)
        self._rows, self._held_out = known[: len(cells)], known[len(cells) :]

        self._head = (
            model.get_output_embeddings().weight[grammar.vocabulary].float().to(self._device)
        )
        self._body = model.base_model.to(self._device)
        grammar.to(self._device)
        if self._device == "cpu":
            attend_in_single_precision(self._body)
        for name, part in list(self._body.named_modules()):
            if isinstance(part, NewGELUActivation):  # The same function, in one kernel.
                self._body.set_submodule(name, nn.GELU("tanh"))
        frozen = [layer for layer in self._body.modules() if isinstance(layer, nn.Linear | Conv1D)]
        with seeded(derive_seed(context.seed, "weights"), "cpu"):
            self._adapters = nn.ModuleList(LowRank(layer, rank) for layer in frozen)
        self._adapters.to(self._device)

    def fine_tune(self, plan: Plan, learning_rate: float, weight_decay: float) -> float:
        """Returns the validation rows' mean negative log-likelihood of a cell."""
        update = Update(
            self._adapters.parameters(), self.loss, learning_rate, weight_decay, max_norm=1.0
        )
        at_most = max(VALIDATION_ROWS, min(plan.steps // 8, 1024))
        validate = mean_loss(self.loss, [self._held_out], at_most=at_most, batch=plan.batch_size)
        loss = train(self._adapters, [update], [self._rows], validate, plan, self._context)
        for adapter in self._adapters.modules():
            if isinstance(adapter, LowRank):
                adapter.merge()
        # Prompts need each column's own distribution, and no row.
        self._rows = self._rows.sort(0).values
        return loss

    def loss(self, rows: Tensor) -> Tensor:
        """A row that is longer than the model's window is cut to the clauses that fit."""
        tokens, states, clauses = self._grammar.shuffled_text(rows, self._text_length)
        # Padding comes after all that is scored, so causal attention needs no mask for it. Without
        # a cache, the library would wait on a GPU to look for packed texts.
        outputs = self._read(tokens[:, :-1], reserved_cache(self._body, self._text_length))
        logits = self._logits(outputs, states[:, 1:])
        wanted = tokens[:, 1:].flatten()
        return functional.cross_entropy(logits.flatten(0, 1), wanted, reduction="sum") / clauses

    def sample(self, rows: int, seed: int, temperature: float) -> pd.DataFrame:
        config, length = self._body.config, min(self._window, sum(self._grammar.lengths))
        floats_per_row = 2 * config.num_hidden_layers * config.hidden_size * length
        most = max(8, min(MOST_ROWS, CACHE_FLOATS // floats_per_row))
        most *= 1 if self._device == "cpu" else 8
        cells = np.empty((rows, len(self._schema)))
        with sampling(seed, self._device):
            for batch in np.array_split(cells, -(-rows // most)):
                tokens, columns = self._decode(len(batch), length, temperature)
                batch[:] = list(map(self._grammar.read, tokens.tolist(), columns.tolist()))
        numbers, codes = np.hsplit(cells, [len(self._schema.numerical)])
        return self._schema.from_arrays(numbers, codes.astype(np.int64))

    def _decode(self, rows: int, window: int, temperature: float) -> tuple[Tensor, Tensor]:
        """Each row's tokens, and the column of each. All rows advance by one token a step, each in
        its own order of columns. The first cell is the prompt, drawn from its column's own
        distribution. When the window is full, its older half goes."""
        grammar, device = self._grammar, self._device
        orders = torch.rand(rows, len(grammar.starts), device=device).argsort(stable=True)
        prompts = self._rows[torch.randint(len(self._rows), (rows,), device=device), orders[:, 0]]
        prompts, orders = grammar.phrases[prompts], functional.pad(orders, (0, 1), value=-1)
        starts = functional.pad(grammar.starts, (0, 1), value=END)
        tokens, columns = orders.new_empty(2, rows, sum(grammar.lengths))
        done, state = orders.new_zeros(rows), starts[orders[:, 0]]
        cache, unread = reserved_cache(self._body, window), 0
        for step in range(tokens.shape[1]):
            column, token = orders.gather(1, done[:, None])[:, 0], prompts[:, 0]
            if step:
                if cache.get_seq_length() == window:
                    cache, unread = reserved_cache(self._body, window), step - window // 2
                outputs, unread = self._read(tokens[:, unread:step], cache)[:, -1], step
                # The Gumbel trick: `multinomial` waits on a GPU to check its input.
                logits = self._logits(outputs, state) / temperature
                noise = torch.empty_like(logits).exponential_().clip(min=1e-30).log()
                token = (logits - noise).argmax(1)
            if step < prompts.shape[1]:
                token = torch.where(done == 0, prompts[:, step], token)
            tokens[:, step], columns[:, step] = token, column
            state = grammar.after(state, token)
            done = done + ((state == END) & (column >= 0))
            state = torch.where(state == END, starts[orders.gather(1, done[:, None])[:, 0]], state)
            if step % STEPS_A_CHECK == 0 and (state == END).all():
                break
        return tokens[:, : step + 1], columns[:, : step + 1]

    def _read(self, tokens: Tensor, cache: DynamicCache) -> Tensor:
        given = self._grammar.vocabulary[tokens]
        return self._body(input_ids=given, cache=cache, use_cache=True).last_hidden_state

    def _logits(self, outputs: Tensor, states: Tensor) -> Tensor:
        logits = outputs.float() @ self._head.T
        return logits.masked_fill(~self._grammar.allowed(states), -torch.inf)
