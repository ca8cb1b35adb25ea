"""A canonical table as a file for another program, and that program's file as a table again."""

import numpy as np
import pandas as pd

from bench.errors import BenchError
from bench.reading.candidates import Candidate, Conventions, complete_numbers, complete_stamps
from bench.reading.categories import Categories
from bench.reading.cells import Cells, ColumnError
from bench.reading.inputs import Input, read_candidates
from bench.reading.output import as_csv_bytes
from bench.reading.people import number_people
from bench.schema import PERSON, Column, Schema, with_people

_EPOCH = np.datetime64(0, "us")
_WRITTEN_AS = {"M": "D", "h": "s", "m": "s"}
"""Few programs read a date without its day, or a time without its seconds."""


def spell_dates(counts: np.ndarray, unit: str) -> np.ndarray:
    """ISO 8601, and None for a gap."""
    times = np.nan_to_num(counts).astype(np.int64).astype(f"M8[{unit}]")
    text = np.datetime_as_string(times.astype(f"M8[{_WRITTEN_AS.get(unit, unit)}]"))
    return np.where(np.isnan(counts), np.array(None), np.char.replace(text, "T", " "))


def spelt_out(table: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    """A canonical table with its whole numbers as integers and its dates as text."""
    frame = schema.with_integers(table).reset_index(drop=True)
    for name in filter(schema.date_units.__contains__, schema.names):
        frame[name] = spell_dates(table[name].to_numpy(float), schema.date_units[name])
    return frame


def as_exchanged(table: pd.DataFrame, schema: Schema) -> bytes:
    """CSV that loses no digit."""
    frame = spelt_out(table, schema)
    # A row of empty cells would be skipped as a blank line.
    if (is_empty := frame.isna().all(axis=1)).any():
        markable = (column for column in schema if "NA" not in column.levels)
        name = next(markable, schema.columns[0]).name
        frame[name] = frame[name].astype(object).mask(is_empty, "NA")
    return as_csv_bytes(frame)


def read_exchanged(data: Input, schema: Schema, sheet: str | None = None) -> pd.DataFrame:
    """The schema's columns of a user's table. Levels that the schema lacks are kept."""
    source, candidates, conventions = read_candidates(data, schema.names, [PERSON], sheet)
    cells = {}
    for column in schema:
        candidate, unit = candidates[column.name], schema.date_units.get(column.name)
        try:
            if column.is_categorical:
                cells[column.name] = _levels(candidate.cells, column)
            else:
                cells[column.name] = candidate.cells.per_row(_numbers(candidate, conventions, unit))
        except ColumnError as error:
            # The sentences after the first advise --types, which describes the real table.
            cause = str(error).split(". ")[0].rstrip(".")
            raise BenchError(f"{source}: column {column.name!r} {cause}.") from None
    table = pd.DataFrame(cells)
    if PERSON not in candidates:
        return table
    return with_people(table, number_people({"": candidates[PERSON].cells.keys_by_row})[""])


def _numbers(candidate: Candidate, conventions: Conventions, unit: str | None) -> np.ndarray:
    if candidate.gaps.all():
        return np.full(len(candidate.gaps), np.nan)
    if unit is None:
        return complete_numbers(candidate, conventions, np.zeros_like(candidate.gaps)).values
    stamps = complete_stamps(candidate, conventions)
    if unit == "M":
        return np.where(stamps.is_read, stamps.clock.astype("M8[M]").astype(np.int64), np.nan)
    return (stamps.clock - _EPOCH) / np.ones(1, f"m8[{unit}]")


def _levels(cells: Cells, column: Column) -> pd.Categorical:
    """A level as it was exported, else another spelling of one, else a word for a gap."""
    known = pd.Series(column.levels, pd.Index(column.levels, object), object)
    distinct = Cells(cells.name, cells.values, np.arange(len(cells.values)), cells.dtype)
    names = np.asarray(Categories(known, known, False, False).levels(distinct), object)
    names[cells.is_gap & ~pd.Index(names).isin(known)] = None
    as_written = pd.Index(cells.values, object)
    names = np.where(as_written.isin(known), as_written, names)
    return pd.Categorical(names).take(cells.codes, allow_fill=True)
