"""Find the table in a sheet or text file that also has titles, blank rows and totals."""

import csv
import logging
import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from bench.errors import BenchError

log = logging.getLogger(__name__)

HEAD_ROWS = 200
"""The header is looked for among this many first rows."""
SEPARATORS = "\t;|,"
_TOTAL = r"(?i)(grand )?(totals?|sum|summe|gesamt|totale|totaal|average|mean):?"
_NUMBER = r"[+-]?\d+([.,]\d+)?([eE][+-]?\d+)?"

Rows = Sequence[Sequence[str]]


def split_head(lines: Sequence[str]) -> tuple[str, list[list[str]]]:
    """The separator that gives the most rows one width, and the rows that it gives."""

    def split(separator: str) -> list[list[str]]:
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        return [[cell.strip() for cell in row] for row in rows]

    def agreement(separator: str) -> int:
        widths = Counter(len(row) for row in split(separator) if row)
        agreeing = max((rows for width, rows in widths.items() if width > 1), default=0)
        return agreeing if 2 * widths[1] <= widths.total() or agreeing > 2 * widths[1] else 0

    separator = max(SEPARATORS, key=agreement)
    separator = separator if agreement(separator) else ","
    return separator, split(separator)


def find_header(rows: Rows, name: str) -> int:
    """The position of the first row that is about as full as those below it."""
    filled = np.array([sum(map(bool, row)) for row in rows], int)
    if not filled.any():
        raise BenchError(f"{name} is empty. Give a file with a header and rows.")
    usual = np.quantile(filled[filled > 0], 0.75, method="higher")
    # pandas and R leave the name of their row labels empty.
    lacks_first = np.array([len(row) > 1 and not row[0] and all(row[1:]) for row in rows])
    header = int(np.argmax(filled + lacks_first >= 0.75 * usual))
    if _is_data(rows[header], [row for row in rows[header + 1 :] if any(row)], header > 0):
        raise BenchError(
            f"{name} has no header: row {header + 1} looks like data. "
            "Put a row of column names above it."
        )
    if filled[:header].any():
        log.info("%s: the header is row %d; what stands above it is skipped", name, header + 1)
    return header


def _is_data(first: Sequence[str], below: Rows, follows_title: bool) -> bool:
    """Taken for a header, a real row would be published as column names."""
    columns = [{row[at] for row in below if at < len(row)} - {""} for at in range(len(first))]
    numbers, recurs = [], []
    for label, column in zip(first, columns, strict=True):
        if label and column and all(re.fullmatch(_NUMBER, cell) for cell in column):
            if not re.fullmatch(_NUMBER, label):
                return False
            numbers.append(float(label.replace(",", ".")))
        elif label:
            recurs.append(label in column)
    if not numbers:
        return len(recurs) > 2 and all(recurs)
    # Years, wavelengths and pandas' 0, 1, 2 are names, and they ascend.
    ascends = all(low < high for low, high in pairwise(numbers))
    return not ascends or any(recurs) or (follows_title and not recurs)


def body_of(frame: pd.DataFrame, header: Sequence[str], name: str) -> pd.DataFrame:
    """The rows below a header, named, without blank rows, unused columns or a footer.
    `frame` has a missing cell wherever the file's is blank."""
    frame = frame.set_axis([label or f"Unnamed: {at}" for at, label in enumerate(header)], axis=1)
    filled = frame.notna().to_numpy()
    used = filled.any(axis=0) | np.array(list(map(bool, header)))
    frame = frame.loc[filled.any(axis=1) | (used.sum() == 1), used]
    end = len(frame)
    while end > max(len(frame) - 5, 3) and _is_footer(frame.iloc[end - 1], frame.iloc[: end - 1]):
        end -= 1
    if end < len(frame):
        log.info("%s: %d closing rows, totals or notes, are skipped", name, len(frame) - end)
    return frame.iloc[:end].reset_index(drop=True)


def _is_footer(row: pd.Series, above: pd.DataFrame) -> bool:
    at = np.flatnonzero(row.notna())
    if len(row) < 2 or not isinstance(label := row.iloc[at[0]], str):
        return False
    is_note = len(row) > 3 and at.tolist() == [0] and not re.fullmatch(_NUMBER, label)
    is_labelled = is_note or re.fullmatch(_TOTAL, label) is not None
    return is_labelled and not above.iloc[:, at[0]].eq(label).any()
