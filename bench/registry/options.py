"""A generator's options: type, default, valid values and search range, declared once."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bench.errors import BenchError, unknown_name

PRESETS = ("quick", "standard", "paper")
OptionValues = Mapping[str, Any]
"""By option name, a value of that option's type."""
_AS_STANDARD: Any = object()
_KIND_NAMES = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}


@dataclass(frozen=True)
class Range:
    """An inclusive interval for the tuner to search."""

    low: float
    high: float
    log: bool = False
    step: float | None = None
    cost: float | None = None
    """The power of the value by which a fit's time grows, if that is known."""

    def __post_init__(self) -> None:
        if self.low > self.high or (self.log and (self.low <= 0 or self.step)):
            raise BenchError(
                f"The search range {self} must rise and, if log, be above 0 and have no step."
            )

    def __str__(self) -> str:
        spacing = " (log)" if self.log else f" by {self.step:g}" if self.step else ""
        return f"{self.low:g} to {self.high:g}{spacing}"


Space = Range | Sequence[Any]


class Option:
    """A class attribute of a generator. On an instance it reads as the configured value.

    `default` serves the `standard` preset, and the others unless they are given. A default of None
    means that the generator sizes the value from the table, and needs `kind`. `low`, `high` and
    `choices` bound what users may ask for. `search` is a `Range` or a sequence of values.
    `paper_search` takes its place at the `paper` preset, where None leaves the option alone.
    """

    def __init__(
        self,
        default: Any,
        help: str = "",
        *,
        quick: Any = _AS_STANDARD,
        paper: Any = _AS_STANDARD,
        kind: type | None = None,
        low: float | None = None,
        high: float | None = None,
        choices: Sequence[Any] | None = None,
        search: Space | None = None,
        paper_search: Space | None = _AS_STANDARD,
    ) -> None:
        self.kind = kind or type(default)
        if self.kind not in _KIND_NAMES:
            raise TypeError("an option is an int, float, bool or str; give kind= beside None")
        self.defaults = {
            preset: default if value is _AS_STANDARD else value
            for preset, value in zip(PRESETS, (quick, default, paper), strict=True)
        }
        self.help, self.search = help, search
        self.paper_search = search if paper_search is _AS_STANDARD else paper_search
        self.low, self.high, self.choices = low, high, choices

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, instance: object, owner: type) -> Any:
        return self if instance is None else self.defaults["standard"]

    def space(self, preset: str) -> Space:
        """What the tuner searches; empty for nothing."""
        return (self.paper_search if preset == "paper" else self.search) or ()

    def check(self, value: Any) -> Any:
        """`value`, or the text that spells it, in this option's type."""
        if value is None and None in self.defaults.values():
            return None
        typed = self._typed(value)
        if self.choices is not None and typed not in self.choices:
            raise unknown_name(f"value of {self.name}", str(typed), map(str, self.choices))
        if self.low is not None and typed < self.low:
            raise BenchError(f"Option {self.name} must be at least {self.low}, not {value}.")
        if self.high is not None and typed > self.high:
            raise BenchError(f"Option {self.name} must be at most {self.high}, not {value}.")
        return typed

    def _typed(self, value: Any) -> Any:
        text = str(value).strip()
        try:
            if self.kind is bool:
                return {"true": True, "false": False}[text.lower()]
            if self.kind is float and not math.isfinite(float(text)):
                raise ValueError(text)
            return self.kind(text)
        except (KeyError, ValueError):
            expected = _KIND_NAMES[self.kind]
            raise BenchError(f"Option {self.name} takes {expected}, not {value!r}.") from None
