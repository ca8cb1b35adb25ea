"""What every generator implements, built in or plugin."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from bench.errors import unknown_name
from bench.registry.card import Card
from bench.registry.options import Option, OptionValues
from bench.schema import Schema

Notes = dict[str, Any]


def _ignore_progress(fraction: float, loss: float | None = None) -> None:
    pass


@dataclass(frozen=True)
class Context:
    """All that `fit` may know besides the training rows."""

    schema: Schema
    validation: pd.DataFrame
    """Real rows for early stopping, laid out like the training rows. There is at least one."""
    seed: int = 0
    device: str = "cpu"
    deadline: float = math.inf
    """The `time.monotonic()` reading by which `fit` should return."""
    threads: int = 1
    cache: Path | None = None
    """An owner-only folder for weights and embeddings, shared by the fits on these very rows.
    Set `notes["reused_seconds"]` to the time that it saved, which then counts as fitting time."""
    report: Callable[..., None] = _ignore_progress
    """`report(fraction_done, loss)`. The tuner ends a slow or weak trial by raising from it."""
    notes: Notes = field(default_factory=dict)
    """JSON values for the task's record, such as the steps taken. Never cell values."""

    people: np.ndarray | None = None
    """Where a person has several rows, a number for each training row's person. No person is also
    among the validation rows."""
    audited: Notes | None = None
    """Set in `generate`'s final fit, whose training rows include the validation rows: the `notes`
    of the audited fit before it. Stop where that one stopped, not by the validation loss."""

    def out_of_time(self) -> bool:
        """Whether to stop fitting now. The record then says that the deadline cut the fit."""
        if time.monotonic() < self.deadline:
            return False
        self.notes["stopped_at_deadline"] = True
        return True


class Generator:
    """Subclass this, and write `fit` and `sample`.

    Numerical columns arrive as float64 and categorical ones as `category` with string levels. The
    harness sets constant columns aside and codes missing cells as ordinary values beforehand, and
    restores both afterwards, with the types and decimal places.
    """

    version: ClassVar[int | str] = 1
    """Raise it when the same options and seed give another table."""
    card: ClassVar[Card] = Card()
    requirements: ClassVar[tuple[str, ...]] = ()
    """pip requirements. With any, the generator runs in an environment of its own. `python>=3.12`
    among them names its Python (3.11 or newer), and `!name` leaves out a package that another asks
    for."""
    takes_missing: ClassVar[bool] = False
    """Set it to receive missing cells and constant columns as they are."""
    repeatable: ClassVar[bool] = True
    """Unset it where noise takes no seed, as private methods require. `bench check` then skips its
    tests of equal seeds."""
    check_options: ClassVar[OptionValues] = {}
    """Option values, on top of `quick`, that keep the fits of `bench check` short."""
    tuner_starts: ClassVar[Sequence[OptionValues]] = ()
    """Settings that have done well on other tables, the best first. Outside the `paper` preset, the
    tuner tries them straight after the defaults."""
    covered_versions: ClassVar[dict[str, int | str]] = {}
    """By name, the version of a built-in inner generator that `version` already stands for."""
    preset: str = "standard"

    def fit(self, train: pd.DataFrame, context: Context) -> None:
        raise NotImplementedError(f"{type(self).__name__} defines no fit method")

    def sample(self, rows: int, seed: int) -> pd.DataFrame:
        """`rows` new rows with the training columns. The same seed gives the same rows."""
        raise NotImplementedError(f"{type(self).__name__} defines no sample method")

    def validation_loss(self) -> float | None:
        """After `fit`: a loss on the validation rows that compares across option values."""
        return None

    @classmethod
    def has_validation_loss(cls) -> bool:
        return cls.validation_loss is not Generator.validation_loss

    @classmethod
    def unavailable(cls, options: OptionValues) -> str | None:
        """How to get what these options need and this machine lacks, such as weights."""
        return None

    @classmethod
    def prepare(cls, options: OptionValues) -> None:
        """Download what the fits will need, once before a run. Raise `Unavailable` on failure."""

    @classmethod
    def inner_generators(cls, options: OptionValues) -> list[str]:
        """The other generators that it runs, such as a backbone, named as for `--generators`.
        A change in their code then counts as a change in its own."""
        return []

    @classmethod
    def searches(cls, options: OptionValues) -> bool:
        """Whether a fit chooses among settings by the validation rows. Reports say so."""
        return False

    @classmethod
    def privacy_budget(cls, options: OptionValues) -> tuple[float, float] | None:
        """Of a differentially private method: its epsilon and delta for adding or removing a row,
        where `context.schema` is public. It must set `takes_missing`, and use no validation row
        and no seed for its noise."""
        return None

    @classmethod
    def describe(cls, card: Card, options: OptionValues) -> Card:
        """The card for these options, where an option changes what it says."""
        return card

    @classmethod
    def options(cls) -> dict[str, Option]:
        names = dict.fromkeys(name for base in reversed(cls.__mro__) for name in vars(base))
        found = {name: getattr(cls, name, None) for name in names}
        return {name: value for name, value in found.items() if isinstance(value, Option)}

    @classmethod
    def resolve_options(cls, preset: str, chosen: OptionValues) -> OptionValues:
        """Every option's value: the preset's, unless it is among the chosen ones."""
        options = cls.options()
        values = {name: option.defaults[preset] for name, option in options.items()}
        for name, value in chosen.items():
            if name not in options:
                raise unknown_name("option", name, options)
            values[name] = options[name].check(value)
        return values

    def configure(self, preset: str = "standard", /, **chosen: Any) -> Self:
        vars(self).update(self.resolve_options(preset, chosen), preset=preset)
        return self
