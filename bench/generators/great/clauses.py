"""A cell as the tokens of "name is value,", and which tokens may come next within a value.

Nothing is parsed back from text, so a name or a level may hold any characters.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from decimal import Decimal
from itertools import pairwise

import numpy as np

from bench.errors import BenchError
from bench.schema import Column, Schema

Tokens = tuple[int, ...]
Tokenise = Callable[[str], Tokens]

MOST_TEXT_TOKENS = 16
SIGNIFICANT_DIGITS, MOST_DIGITS = 3, 15
CHARACTERS_A_TOKEN, NUMBER_TOKENS = 3.5, 4
SYMBOLS = "0123456789+-.,"


class Symbols:
    """The tokens of the single characters that numbers and separators are written in."""

    def __init__(self, tokenise: Tokenise) -> None:
        # After a letter, as some tokenizers mark the start of a word.
        self.token = {symbol: tokenise(f"x{symbol}")[-1] for symbol in SYMBOLS}
        self.symbol = {token: symbol for symbol, token in self.token.items()}
        if len(self.symbol) < len(SYMBOLS):
            raise BenchError("This model has no token for each digit and sign. Choose another llm.")

    def spell(self, text: str) -> Tokens:
        return tuple(self.token[symbol] for symbol in text)


class LevelSpelling:
    """A level is its own text, cut short. Where that is ambiguous, the levels are numbered too."""

    def __init__(self, column: Column, tokenise: Tokenise, symbols: Symbols) -> None:
        comma = symbols.spell(",")
        words = [tokenise(f" {level}")[:MOST_TEXT_TOKENS] + comma for level in column.levels]
        if any(after[: len(word)] == word for word, after in pairwise(sorted(words))):
            words = [symbols.spell(f"{code}.") + word for code, word in enumerate(words)]
        self._words, self._codes = words, {word: code for code, word in enumerate(words)}
        following = defaultdict(set)
        for word in words:
            for length, token in enumerate(word):
                following[word[:length]].add(token)
        self._following = {start: sorted(tokens) for start, tokens in following.items()}
        self.longest = max(map(len, words))

    def spell(self, code: float) -> Tokens:
        return self._words[int(code)]

    def allowed(self, start: Tokens) -> Sequence[int]:
        return self._following.get(start, ())

    def kind(self, start: Tokens) -> Hashable:
        """Equal for two starts only if the same endings may follow both."""
        return start

    def read(self, word: Tokens) -> float:
        return self._codes[word]


class NumberSpelling:
    """A number is a fixed count of digits, a token each, within the column's bounds."""

    def __init__(self, column: Column, values: np.ndarray, symbols: Symbols) -> None:
        self._symbols, self._column = symbols, column
        lower, upper = np.quantile(np.unique(values), [0.25, 0.75])
        places = SIGNIFICANT_DIGITS - 1 - Decimal(upper - lower).adjusted()
        if column.decimals is not None:
            places = min(max(places, 0), column.decimals)
        largest = Decimal(max(-column.low, column.high))
        self._places = min(places, MOST_DIGITS - 1 - largest.adjusted())
        self._low, self._high = self._units(column.low), self._units(column.high)
        digits = "#" * len(str(max(-self._low, self._high)))
        if 0 < self._places < MOST_DIGITS:
            digits = digits.rjust(self._places + 1, "#")
            digits = f"{digits[: -self._places]}.{digits[-self._places :]}"
        self._pattern = f"{'±' if self._low < 0 else ''}{digits},"
        self._digits = digits.count("#")
        self.longest = len(self._pattern)
        self._marks = [self.spell(value) for value in (column.low, column.high, 0)]

    def spell(self, value: float) -> Tokens:
        units = min(max(self._units(value), self._low), self._high)
        digits = iter(str(abs(units)).zfill(self._digits))
        text = "".join(next(digits) if mark == "#" else mark for mark in self._pattern)
        return self._symbols.spell(text.replace("±", "-" if units < 0 else "+"))

    def allowed(self, start: Tokens) -> Sequence[int]:
        slot, written = self._pattern[len(start) : len(start) + 1], self._written(start)
        choices = {"#": "0123456789", "±": "+-"}.get(slot)
        fitting = [end for end in choices if self._can_finish(written + end)] if choices else slot
        return self._symbols.spell("".join(fitting))

    def kind(self, start: Tokens) -> Hashable:
        """What may follow depends on the sign, and on following a bound or zero so far."""
        sign = start[: self._low < 0]
        digits = slice(len(sign), len(start))
        return len(start), sign, *(start[digits] == mark[digits] for mark in self._marks)

    def read(self, word: Tokens) -> float:
        value = float(Decimal(self._written(word)).scaleb(-self._places))
        return min(max(value, self._column.low), self._column.high)

    def _units(self, value: float) -> int:
        return round(Decimal(value).scaleb(self._places))

    def _written(self, tokens: Tokens) -> str:
        return "".join(self._symbols.symbol[token] for token in tokens).replace(".", "").rstrip(",")

    def _can_finish(self, written: str) -> bool:
        rest = self._digits - len(written.lstrip("+-"))
        least, most = sorted(int(written + digit * rest) for digit in "09")
        return least <= min(self._high, -1 if written[0] == "-" else math.inf) and most >= self._low


class Clause:
    def __init__(
        self, column: Column, values: np.ndarray, tokenise: Tokenise, symbols: Symbols
    ) -> None:
        self.opening = tokenise(f" {column.name}")[:MOST_TEXT_TOKENS] + tokenise(" is")
        self.spelling: LevelSpelling | NumberSpelling = (
            LevelSpelling(column, tokenise, symbols)
            if column.is_categorical
            else NumberSpelling(column, values, symbols)
        )


def clauses_for(columns: Sequence[Column], cells: np.ndarray, tokenise: Tokenise) -> list[Clause]:
    """`cells` holds the training rows' numbers and level codes, in the order of `columns`."""
    symbols = Symbols(tokenise)
    clauses = [Clause(*pair, tokenise, symbols) for pair in zip(columns, cells.T, strict=True)]
    if len({clause.opening for clause in clauses}) < len(clauses):
        for position, clause in enumerate(clauses):
            clause.opening = symbols.spell(f"{position}.") + clause.opening
    return clauses


def estimated_tokens(schema: Schema) -> int:
    """Of the longest row, without a tokenizer, which takes seconds to import."""

    def of_text(text: str) -> int:
        return min(MOST_TEXT_TOKENS, math.ceil(len(text) / CHARACTERS_A_TOKEN))

    values = [max(map(of_text, column.levels)) for column in schema.categorical]
    values += [NUMBER_TOKENS] * len(schema.numerical)
    return sum(values) + sum(of_text(name) + len(("is", ",")) for name in schema.names)
