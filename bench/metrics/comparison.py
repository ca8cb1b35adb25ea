"""What a metric is given: the real tables of one split, and one synthetic table."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from bench.errors import Undefined
from bench.metrics.ranges import Ranges
from bench.metrics.rows import Layout, Rows
from bench.schema import Schema


@dataclass(eq=False)
class RealTables:
    """One split. Work on real rows alone is kept here, for every table that is scored."""

    schema: Schema
    train: Rows
    validation: Rows | None = None
    test: Rows | None = None
    holdout: Rows | None = None
    seed: int = 0
    panel: str = "fast"
    threads: int = 1
    cache: Path | None = None
    set_aside: dict[str, str] = field(default_factory=dict)
    """By role, why a table that was given is not used."""
    memo: dict[Any, Any] = field(default_factory=dict)

    @property
    def layout(self) -> Layout:
        return self.train.layout

    @cached_property
    def ranges(self) -> Ranges:
        return Ranges(self.train.cells, self.layout.categorical)

    @property
    def lack_of_unseen(self) -> str:
        lack = "needs real rows that the generator never saw: pass --holdout"
        return self.set_aside.get("holdout", lack)

    def require_test(self) -> Rows:
        if self.test is None:
            raise Undefined(self.set_aside.get("test", "needs real rows to test on: pass --test"))
        return self.test


@dataclass(eq=False)
class Comparison:
    """Asking for a table that is not there raises `Undefined`, with the way to supply it."""

    real: RealTables
    synthetic: Rows
    is_holdout: bool = False
    memo: dict[Any, Any] = field(default_factory=dict)

    @property
    def train(self) -> Rows:
        return self.real.train

    @property
    def test(self) -> Rows:
        return self.real.require_test()

    @property
    def unseen_name(self) -> str:
        return "test" if self.is_holdout or self.real.holdout is None else "holdout"

    @property
    def unseen(self) -> Rows:
        """Real rows that the generator never had: the holdout, or else the test rows."""
        rows = self.real.test if self.unseen_name == "test" else self.real.holdout
        if rows is None:
            raise Undefined(self.real.lack_of_unseen)
        return rows

    @property
    def target(self) -> int:
        """The target's position in the layout."""
        if self.real.schema.target is None:
            also = "" if self.real.test else " and --test"
            raise Undefined(f"needs a column to predict: pass --target{also}")
        return self.real.layout.names.index(self.real.schema.target)
