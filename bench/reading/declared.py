"""Columns as `schema.json` describes them, and a user's table read by such a declaration."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, ValidationError

from bench.errors import BenchError, unknown_name
from bench.reading.exchange import read_exchanged, spell_dates, spelt_out
from bench.reading.inputs import Input, read_input
from bench.reading.limits import MAX_LEVELS
from bench.reading.table import Table
from bench.schema import DATE_UNITS, MAX_DECIMALS, Column, Schema, people_of, with_people


class DeclaredColumn(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    name: str
    kind: Literal["numerical", "categorical", "date"]
    has_missing: bool = False
    levels: list[str] | None = None
    low: FiniteFloat | str | None = None
    high: FiniteFloat | str | None = None
    decimals: Annotated[int, Field(ge=0, le=MAX_DECIMALS)] | None = None
    unit: str | None = None

    @classmethod
    def of(cls, column: Column, unit: str | None) -> Self:
        shared: dict[str, Any] = {"name": column.name, "has_missing": column.has_missing}
        if column.is_categorical:
            return cls(**shared, kind="categorical", levels=list(column.levels))
        if unit:
            low, high = spell_dates(np.array([column.low, column.high]), unit)
            return cls(**shared, kind="date", low=low, high=high, unit=unit)
        shared |= {"low": column.low, "high": column.high}
        return cls(**shared, kind="numerical", decimals=column.decimals)

    def column(self) -> Column:
        """Raises `ValueError`, with what the declaration needs."""
        if self.kind == "categorical":
            levels = tuple(sorted(set(self.levels or ())))
            if not (levels or self.has_missing) or len(levels) > MAX_LEVELS:
                raise ValueError(f"it needs from 1 to {MAX_LEVELS:,} levels")
            return Column(self.name, "categorical", levels, has_missing=self.has_missing)
        if self.kind == "date" and self.unit not in DATE_UNITS:
            raise ValueError(f"it needs a unit, one of {', '.join(DATE_UNITS)}")
        low, high = self._bound(self.low), self._bound(self.high)
        if not -np.inf < low <= high < np.inf:
            raise ValueError("it needs a low and a high, the high no less than the low")
        decimals = 0 if self.kind == "date" else self.decimals
        return Column(self.name, "numerical", (), low, high, decimals, self.has_missing)

    def _bound(self, value: float | str | None) -> float:
        if value is None or self.kind != "date":
            return float(np.nan if value is None else value)
        return float(np.datetime64(str(value)).astype(f"M8[{self.unit}]").astype(np.int64))


class Declaration(BaseModel):
    columns: Annotated[list[DeclaredColumn], Field(min_length=1)]
    target: str | None = None
    split: str | None = None
    """Only `export` writes it."""

    @classmethod
    def read(cls, path: str | Path) -> Self:
        try:
            return cls.model_validate_json(Path(path).expanduser().read_text("utf-8-sig"))
        except ValidationError as error:
            first = error.errors()[0]
            cause = ": ".join(filter(None, (".".join(map(str, first["loc"])), first["msg"])))
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", None) or "it is not UTF-8"
        raise BenchError(
            f"Cannot read the schema {path}: {cause}. Give a file in the form of the schema.json "
            "that `bench export` writes."
        )

    def to_schema(self, target: str | None) -> Schema:
        columns: dict[str, Column] = {}
        for declared in self.columns:
            try:
                if declared.name in columns:
                    raise ValueError("it is declared twice")
                columns[declared.name] = declared.column()
            except ValueError as error:
                raise BenchError(f"The schema's column {declared.name!r}: {error}.") from None
        if (target := target or self.target) is not None and target not in columns:
            raise unknown_name("target", target, columns)
        units = {own.name: str(own.unit) for own in self.columns if own.kind == "date"}
        return Schema(tuple(columns.values()), target, units)


@dataclass(frozen=True, eq=False)
class DeclaredTable:
    """Like `UserTable`, but the output takes its form from the schema alone."""

    table: Table
    schema: Schema
    warnings: list[str]

    def takes_new_level(self, column: str) -> bool:
        return False

    def restore(self, synthetic: pd.DataFrame, as_text: bool = False) -> pd.DataFrame:
        frame = spelt_out(synthetic, self.schema)
        for name in () if as_text else self.schema.date_units:
            frame[name] = frame[name].to_numpy(object, na_value=None).astype("M8[us]")
        return frame


def read_declared(
    data: Input, name: str, declaration: Declaration, target: str | None, **hints: Any
) -> DeclaredTable:
    """The declared columns. Each row is brought within the schema, or left out, on its own."""
    schema = declaration.to_schema(target)
    frame = read_exchanged(data, schema, hints["sheet"])
    inferred = read_input(data, name, **hints).table
    frame = with_people(frame, people_of(inferred.frame))
    undeclared, clipped = pd.DataFrame(index=frame.index), []
    for column in schema:
        cells = frame[column.name]
        is_wrong = cells.isna().to_numpy() & (not column.has_missing)
        if column.is_categorical:
            frame[column.name] = column.from_codes(column.codes(cells))
            is_wrong |= (cells.notna() & ~cells.isin(column.levels)).to_numpy()
        else:
            frame[column.name] = column.rounded(cells.clip(column.low, column.high).to_numpy())
            if ((cells < column.low) | (cells > column.high)).any():
                clipped.append(column.name)
        if is_wrong.any():
            undeclared[column.name] = is_wrong
    is_left_out = undeclared.any(axis=1).to_numpy()
    left_out = (
        f"{is_left_out.sum():,} of {len(frame):,} rows have a level or a gap that the schema does "
        f"not declare, in {', '.join(undeclared)}"
    )
    if 2 * is_left_out.sum() > len(frame):
        raise BenchError(f"{left_out}. Correct its levels and has_missing.")
    warnings = []
    if is_left_out.any():
        warnings.append(f"{left_out}. They are left out.")
    if clipped:
        warnings.append(f"Clipped to the declared bounds: {', '.join(clipped)}.")
    if absent := [column for column in inferred.readings if column not in schema.names]:
        warnings.append(f"Not in the schema, and so not in the output: {', '.join(absent)}.")
    frame = frame[~is_left_out]
    frame = with_people(frame, people_of(frame))
    units = dict(schema.date_units)
    table = Table(name, frame, schema.target, date_units=units, group=inferred.group)
    return DeclaredTable(table, schema, warnings)
