"""Keep cell values out of the errors and logs that a run folder stores."""

import re
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from bench.runner.supervisor import Outcome
from bench.runner.tasks import SplitRef
from bench.runner.workspace import load_table

HIDDEN = "<cell>"
REASON_LENGTH = 300
_NUMBER = re.compile(r"(?<![\w.])(?<!line )-?\d+(?:\.(\d*))?(?:e([+-]?\d+))?(?!\w|\.\d)")


class Redactor:
    """Hides the levels of a canonical table, and numbers that are a cell's, however rounded."""

    def __init__(self, table: pd.DataFrame) -> None:
        categorical = table.select_dtypes("category")
        self._levels = {level for name in categorical for level in table[name].cat.categories}
        self._numbers = np.unique(table.drop(columns=categorical.columns).to_numpy(float))

    def __call__(self, text: str) -> str:
        quoted = sorted((it for it in self._levels if it and it in text), key=len, reverse=True)
        if quoted:
            text = re.sub(rf"(?<!\w)(?:{'|'.join(map(re.escape, quoted))})(?!\w)", HIDDEN, text)
        return _NUMBER.sub(lambda found: HIDDEN if self._is_cell(found) else found[0], text)

    def _is_cell(self, found: re.Match[str]) -> bool:
        decimals, exponent = found[1], min(int(found[2] or 0), 300)
        slack = 0.5 * 10.0 ** (exponent - len(decimals)) if decimals else 0.0
        value = float(found[0])
        first = np.searchsorted(self._numbers, value - slack)
        return bool(first < len(self._numbers) and self._numbers[first] <= value + slack)


@lru_cache(maxsize=2)
def _redactor(table_path: Path) -> Redactor:
    return Redactor(load_table(table_path).frame)


def redacted(text: str, split: SplitRef) -> str:
    return text and _redactor(split.table_path)(text)


def reason_of(outcome: Outcome, split: SplitRef) -> str:
    """One line that quotes no cell."""
    message = " ".join(redacted(outcome.message[:20_000], split).split())[:REASON_LENGTH]
    return f"{outcome.reason}: {message}" if message else outcome.reason
