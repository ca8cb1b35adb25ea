"""Users' own tables, made canonical: one alone, or several that are to be compared."""

import logging
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from bench.errors import BenchError, unknown_name
from bench.reading.candidates import Candidate, Conventions
from bench.reading.canonical import encode
from bench.reading.cells import Cells, ColumnError
from bench.reading.columns import infer, recover_amounts
from bench.reading.dates import Dates
from bench.reading.files import Sheet, is_workbook, read_file, require_file, require_workbook
from bench.reading.identifiers import IGNORED
from bench.reading.kinds import MARKS, Types, parse_types
from bench.reading.left_out import LeftOut
from bench.reading.limits import require_within_limits
from bench.reading.people import NOBODY, find_people, number_people
from bench.reading.restoring import Original, UserTable
from bench.reading.table import Table, describe_columns
from bench.schema import with_people

log = logging.getLogger(__name__)

Input: TypeAlias = str | Path | pd.DataFrame


def read_input(
    data: Input,
    name: str,
    target: object = None,
    types: Types = None,
    group: str | None = None,
    sheet: str | None = None,
) -> UserTable:
    """Read a file or a DataFrame, and decide each column's kind and whose each row is."""
    require_workbook(sheet, [data])
    source, opened, labels = _open(data, name, sheet)
    given = {_clean(column): kind for column, kind in parse_types(types).items()}
    target = None if target is None else _clean(target)
    group = group and (NOBODY if _clean(group).casefold() == NOBODY else _clean(group))
    named = [("target", target), ("column", None if group == NOBODY else group)]
    for kind, column in (*named, *(("column", column) for column in given)):
        if column is not None and column not in labels:
            raise unknown_name(kind, column, labels)
    candidates, conventions = _candidates(opened, labels, given)
    readings, canonical = {}, dict[str, Any]()
    for column, candidate in candidates.items():
        with _reported(column, source):
            readings[column] = infer(candidate, conventions, column == target, column == group)
    recover_amounts(candidates, conventions, readings)
    group, people = find_people(candidates, readings, target, group)
    originals, companions = {}, dict[str, str]()
    for column, label in labels.items():
        candidate, reading = candidates.pop(column), readings[column]
        if not isinstance(reading, LeftOut):
            with _reported(column, source):
                encoded = encode(candidate, conventions, reading)
            canonical |= encoded
            companions |= dict.fromkeys(list(encoded)[1:], column)
        cells = candidate.cells
        dtype = None if cells.dtype is None else opened.frame[label].dtype
        originals[column] = Original(dtype, cells.values.inferred_type, reading)
    if taken := sorted(companions.keys() & labels.keys()):
        raise BenchError(
            f"{source}: the name {taken[0]!r} is needed for another column. Rename it."
        )
    frame = pd.DataFrame(canonical, pd.RangeIndex(len(opened.frame)))
    described = {column: reading.description for column, reading in readings.items()}
    table = Table(
        name,
        frame if people is None else with_people(frame, people),
        target,
        left_out={column: why for column, why in described.items() if column not in canonical},
        readings=described,
        date_units={
            column: reading.step
            for column, reading in readings.items()
            if isinstance(reading, Dates)
        },
        group=group,
        companions=companions,
        unclear=tuple(
            column
            for column, reading in readings.items()
            if isinstance(reading, LeftOut) and reading.is_unclear
        ),
    )
    _require_content(table, source)
    return UserTable(table, originals, opened.frame.columns)


class Aligned(dict[str, pd.DataFrame]):
    """By role, canonical tables with the real one's columns. A real person has one number in all
    of them, and a synthetic table's people have numbers of their own."""

    def __init__(self, real: UserTable) -> None:
        super().__init__()
        self.real = real.table
        self.left_out: dict[str, pd.DataFrame] = {}
        """By role, the identifiers and free text that the table has, row by row, as text that is
        equal wherever the values are, and missing for a gap."""
        self.chance = {
            name: column.reading.chance
            for name, column in real.originals.items()
            if isinstance(column.reading, LeftOut) and column.reading.description != IGNORED
        }
        """For each of those columns, the chance that a value made up in its pattern is a real one:
        1 for row numbers and other unbroken runs, 0 for e-mail addresses."""


def read_aligned(
    inputs: Mapping[str, Input],
    target: str | None = None,
    types: Types = None,
    group: str | None = None,
    sheet: str | None = None,
) -> Aligned:
    """Read every table as `inputs["real"]` is read."""
    require_workbook(sheet, inputs.values())
    real_sheet = sheet if is_workbook(inputs["real"]) else None
    real = read_input(inputs["real"], "real", target, types, group, real_sheet)
    log.info("%s", describe_columns(real.table))
    # A decimal mark describes the real file; the others may have been saved another way.
    given = {_clean(name): kind for name, kind in parse_types(types).items() if kind not in MARKS}
    aligned, ids = Aligned(real), {}
    for role, data in inputs.items():
        if role == "real":
            frame, cells = real.table.frame, real.left_out_cells
        else:
            frame, cells = _read_like(real, data, role, given, sheet)
        keys = {name: column.keys_by_row for name, column in cells.items()}
        aligned[role] = frame
        aligned.left_out[role] = pd.DataFrame(
            {name: keys[name] for name in aligned.chance if name in keys}, pd.RangeIndex(len(frame))
        )
        if (owner := real.table.group) is not None and (owner in frame or owner in keys):
            ids[role] = frame[owner] if owner in frame else keys[owner]
    for role, people in number_people(ids).items():
        aligned[role] = with_people(aligned[role], people)
    return aligned


def _read_like(
    real: UserTable, data: Input, role: str, given: Mapping[str, str], sheet: str | None
) -> tuple[pd.DataFrame, dict[str, Cells]]:
    """The canonical table, and those of the left-out columns that it has."""
    source, opened, labels = _open(data, role, sheet, or_only_sheet=True)
    found = _labels_of(real.originals, labels)
    left_out = real.table.left_out
    if missing := [name for name in real.originals if name not in found and name not in left_out]:
        raise BenchError(
            f"{source} lacks columns that the real table has: {', '.join(missing)}. "
            "Add them, or leave them out with --types COLUMN=ignore."
        )
    given = {**given, **dict.fromkeys(left_out, "identifier")}
    candidates, conventions = _candidates(opened, found, given)
    cells = {name: candidates.pop(name).cells for name in left_out if name in found}
    canonical: dict[str, Any] = {}
    for column, candidate in candidates.items():
        with _reported(column, source):
            canonical |= encode(candidate, conventions, real.originals[column].reading)
    return pd.DataFrame(canonical), cells


def read_candidates(
    data: Input, names: Sequence[str], optional: Sequence[str] = (), sheet: str | None = None
) -> tuple[str, dict[str, Candidate], Conventions]:
    """What to call a table, and these columns, in whatever letter case and order it has them."""
    source, opened, labels = _open(data, "data", sheet)
    found = _labels_of(map(_clean, [*names, *optional]), labels)
    if missing := [name for name in names if _clean(name) not in found]:
        raise BenchError(f"{source} lacks the columns {', '.join(missing)}.")
    own = {name: found[_clean(name)] for name in [*names, *optional] if _clean(name) in found}
    return source, *_candidates(opened, own, {})


def _labels_of(names: Iterable[str], labels: Mapping[str, Hashable]) -> dict[str, Hashable]:
    labels = {column.casefold(): label for column, label in labels.items()} | dict(labels)
    return {
        name: label
        for name in names
        if (label := labels.get(name, labels.get(name.casefold()))) is not None
    }


def _open(
    data: Input, name: str, title: str | None, or_only_sheet: bool = False
) -> tuple[str, Sheet, dict[str, Hashable]]:
    """What to call the input in a message, its cells, and its columns' labels by clean name."""
    if isinstance(data, pd.DataFrame):
        source, sheet = f"The table {name!r}", Sheet.of(data)
    elif isinstance(data, str | Path):
        path = require_file(data)
        source, sheet = path.name, read_file(path, title, or_only_sheet)
    else:
        raise BenchError(f"A table is a path or a pandas DataFrame, not {type(data).__name__}.")
    require_within_limits(source, *sheet.frame.shape)
    if sheet.frame.empty:
        lack = "a header but no rows" if len(sheet.frame.columns) else "no columns"
        raise BenchError(f"{source} has {lack}. Give a table with data.")
    names = Counter(map(_clean, sheet.frame.columns))
    if repeated := [repr(name) for name, times in names.items() if times > 1]:
        raise BenchError(
            f"{source} has duplicate column names: {', '.join(repeated)}. Rename those columns."
        )
    return source, sheet, dict(zip(names, sheet.frame.columns, strict=True))


def _clean(label: object) -> str:
    return unicodedata.normalize("NFC", str(label)).strip()


def _candidates(
    sheet: Sheet, labels: Mapping[str, Hashable], given: Mapping[str, str]
) -> tuple[dict[str, Candidate], Conventions]:
    candidates = {}
    for name, label in labels.items():
        column, kind = sheet.frame[label], given.get(name, "")
        if column.dtype.kind == "m":
            column, kind = column.dt.total_seconds(), kind or "numerical"
        elif column.dtype == np.dtype(object) and not isinstance(column.iloc[0], str):
            column = column.infer_objects()
        is_untyped = not sheet.has_types and isinstance(column.dtype, pd.StringDtype)
        candidates[name] = Candidate(Cells.of(name, column, is_untyped), kind)
    return candidates, Conventions.of(candidates.values(), sheet.separator)


@contextmanager
def _reported(column: str, source: str) -> Iterator[None]:
    try:
        yield
    except ColumnError as error:
        raise BenchError(f"{source}: column {column!r} {error}") from None


def _require_content(table: Table, source: str) -> None:
    if (target := table.target) in table.left_out:
        raise BenchError(
            f"{source}: the target {target!r} is left out ({table.left_out[str(target)]}). "
            f"Choose another, or use --types {target}=categorical."
        )
    if table.frame.isna().all(axis=None):
        raise BenchError(
            f"{source} has only identifiers, free text or empty columns. "
            "If that is wrong, use --types COLUMN=categorical or COLUMN=numerical."
        )
    if target is not None and table.frame[target].isna().all():
        raise BenchError(f"{source}: the target {target!r} is empty in every row. Choose another.")
