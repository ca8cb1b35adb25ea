"""A table's clauses as tensors: the tokens of each training cell, and an automaton of what may
follow what. Training and decoding then need nothing from the host."""

from collections.abc import Hashable, Sequence
from itertools import groupby

import numpy as np
import torch
from torch import Tensor, nn

from bench.generators.great.clauses import Clause, Tokens

END = 0
"""The state after a clause. Its one edge leads back to it, so padding adds no loss."""


class Grammar(nn.Module):
    """Tokens are numbered by their place in `vocabulary`. A *phrase* is the tokens of a clause."""

    vocabulary: Tensor
    starts: Tensor
    """Each column's first state."""
    edges: Tensor
    """Rising: a state times the size of the vocabulary, plus a token that it allows."""
    successors: Tensor
    phrases: Tensor
    """Every phrase of the known cells, padded with token 0."""
    states: Tensor
    """The state before each of those tokens."""

    def __init__(self, clauses: Sequence[Clause], cells: np.ndarray) -> None:
        super().__init__()
        self._clauses = clauses
        starts, moves = _automaton(clauses)
        self._tokens = sorted({token for _, token in moves})
        place = {token: at for at, token in enumerate(self._tokens)}
        moves[END, self._tokens[0]] = END
        edges = sorted(moves)

        self.cells = np.empty(cells.shape, np.int64)
        """For each cell, its row of `phrases`."""
        known: dict[tuple[int, Tokens], int] = {}
        for column, clause in enumerate(clauses):
            values, which = np.unique(cells[:, column], return_inverse=True)
            spelt = [(column, clause.opening + clause.spelling.spell(value)) for value in values]
            rows = [known.setdefault(phrase, len(known)) for phrase in spelt]
            self.cells[:, column] = np.array(rows)[which]
        self.lengths = [len(clause.opening) + clause.spelling.longest for clause in clauses]
        """Of each column's longest phrase."""
        phrases, states = np.zeros((2, len(known), max(self.lengths)), np.int64)
        for row, (column, phrase) in enumerate(known):
            state = starts[column]
            for at, token in enumerate(phrase):
                phrases[row, at], states[row, at], state = place[token], state, moves[state, token]

        tensors = {
            "vocabulary": self._tokens,
            "starts": starts,
            "edges": [state * len(place) + place[token] for state, token in edges],
            "successors": [moves[edge] for edge in edges],
            "phrases": phrases,
            "states": states,
        }
        for name, content in tensors.items():
            self.register_buffer(name, torch.as_tensor(content))

    def allowed(self, states: Tensor) -> Tensor:
        """For each state, a flag for each token."""
        size = len(self.vocabulary)
        wanted = states[..., None] * size + torch.arange(size, device=states.device)
        return self.edges[torch.searchsorted(self.edges[:-1], wanted)] == wanted

    def after(self, states: Tensor, tokens: Tensor) -> Tensor:
        edges = states * len(self.vocabulary) + tokens
        return self.successors[torch.searchsorted(self.edges, edges)]

    def shuffled_text(self, rows: Tensor, length: int) -> tuple[Tensor, Tensor, Tensor]:
        """`rows` of `cells` as the clauses that fit in `length` tokens, in a new order for each.
        Gives the tokens, the state before each, and the number of clauses."""
        rows = rows.gather(1, torch.rand(rows.shape, device=rows.device).argsort(stable=True))
        states = self.states[rows]
        fits = (states != END).sum(2).cumsum(1) <= length
        is_kept = ((states != END) & fits[..., None]).flatten(1)
        # Whatever is not kept goes to a spare place at the end.
        places = torch.where(is_kept, is_kept.cumsum(1) - 1, length)
        tokens, states = (
            rows.new_zeros(len(rows), length + 1).scatter(1, places, part.flatten(1))[:, :-1]
            for part in (self.phrases[rows], states)
        )
        return tokens, states, fits.sum()

    def read(self, tokens: list[int], columns: list[int]) -> list[float]:
        """One row's cells, from its tokens and the column of each, which is -1 after the last."""
        cells = [0.0] * len(self._clauses)
        for column, pairs in groupby(zip(columns, tokens, strict=True), lambda pair: pair[0]):
            if column >= 0:
                clause, phrase = self._clauses[column], tuple(self._tokens[at] for _, at in pairs)
                cells[column] = clause.spelling.read(phrase[len(clause.opening) :])
        return cells


def _automaton(clauses: Sequence[Clause]) -> tuple[list[int], dict[tuple[int, int], int]]:
    """Each column's first state, and the state that follows each state and token."""
    starts, moves, count = [], {}, END + 1
    for clause in clauses:
        spelling = clause.spelling
        starts.append(count)
        for token in clause.opening:
            moves[count, token], count = count + 1, count + 1
        met: dict[Hashable, int] = {}
        waiting: list[tuple[Tokens, int]] = [((), count)]
        count += 1
        for start, state in waiting:
            for token in spelling.allowed(start):
                word = (*start, token)
                if (kind := spelling.kind(word)) not in met and spelling.allowed(word):
                    met[kind], count = count, count + 1
                    waiting.append((word, met[kind]))
                moves[state, token] = met.get(kind, END)
    return starts, moves
