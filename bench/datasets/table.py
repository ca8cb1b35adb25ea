"""A loaded table, and the casts that make its columns canonical."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    frame: pd.DataFrame
    """Canonical, as `bench.schema` defines it."""
    target: str | None = None
    fill_gaps: bool = False
    """Whether a split fills missing cells, as the papers do for the catalog's tables."""
    left_out: dict[str, str] = field(default_factory=dict)
    """The columns that `frame` lacks, each with the reason."""
    published_name: str | None = None
    """Its name among the TabFORGE paper's scores, if they were measured on the same table."""
    readings: dict[str, str] = field(default_factory=dict)
    """For a user's table: how each column, left out or not, was understood."""


def level_name(value: object) -> str:
    """A cell as a level. 1 and 1.0 are one level, since a gap turns integers into floats."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value).strip()


def as_levels(cells: pd.Series) -> pd.Categorical:
    """Any column as a canonical categorical one, with its levels sorted."""
    codes, values = pd.factorize(cells)
    levels = pd.Categorical([level_name(value) for value in values])
    return levels.take(codes, allow_fill=True)
