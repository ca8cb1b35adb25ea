"""Users' own tables, made canonical."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from bench.datasets.files import read_file, require_file
from bench.datasets.table import Table, as_levels
from bench.errors import unknown_name

Input = str | Path | pd.DataFrame


@dataclass(frozen=True, eq=False)
class UserTable:
    table: Table


def _raw(data: Input) -> pd.DataFrame:
    frame = data if isinstance(data, pd.DataFrame) else read_file(require_file(data))
    return frame.rename(columns=str).reset_index(drop=True)


def _canonical(raw: pd.DataFrame, numerical: Mapping[str, bool]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            name: raw[name].astype(float) if it else as_levels(raw[name])
            for name, it in numerical.items()
        }
    )


def read_input(
    data: Input, name: str, target: str | None = None, types: Mapping[str, str] | None = None
) -> UserTable:
    raw = _raw(data)
    numerical = {column: raw[column].dtype.kind in "iuf" for column in raw}
    if target is not None:
        if target not in raw:
            raise unknown_name("target", target, raw.columns)
        numerical[target] &= raw[target].nunique() > 10
    return UserTable(Table(name, _canonical(raw, numerical), target))


def read_aligned(
    inputs: Mapping[str, Input], target: str | None = None, types: Mapping[str, str] | None = None
) -> dict[str, pd.DataFrame]:
    real = read_input(inputs["real"], "real", target, types).table.frame
    numerical = {name: real[name].dtype == float for name in real}
    return {role: _canonical(_raw(data), numerical) for role, data in inputs.items()}
