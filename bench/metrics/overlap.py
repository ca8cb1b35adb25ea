"""Notice test or holdout rows that are not new: scores on them would flatter a copy."""

import logging

from bench.metrics.comparison import RealTables
from bench.metrics.rows import Rows

MIN_ROWS = 20
MARGIN = 0.2
"""How far the share of matching rows may exceed what the table's own duplicates explain."""

log = logging.getLogger(__name__)


def set_aside_overlaps(real: RealTables, synthetic: Rows) -> None:
    """For tables that a user brings. A run's splits are disjoint by construction."""
    for role in ("test", "holdout"):
        rows = getattr(real, role)
        if rows is None or not len(real.train):
            continue
        if _repeats(rows, real.train):
            cause = "repeat the real rows"
        elif real.validation and _repeats(rows, real.validation):
            cause = "repeat the validation rows"
        elif role == "test" and len(synthetic) and _is_mostly(synthetic, rows, real.train):
            cause = "are in the synthetic table"
        else:
            continue
        real.set_aside[role] = (
            f"the {role} rows {cause}: pass --{role} rows that the generator never saw"
        )
        log.warning("The %s rows %s, so they are not used.", role, cause)
        setattr(real, role, None)


def _share_in(rows: Rows, other: Rows) -> float:
    return rows.mean(rows.found_in(other))


def _repeats(rows: Rows, seen: Rows) -> bool:
    # A fresh row is in a table as often as one of its own rows is among the others.
    chance = seen.mean(seen.counts > 1)
    return _beyond(_share_in(rows, seen), chance, min(len(rows), len(seen)))


def _is_mostly(synthetic: Rows, test: Rows, train: Rows) -> bool:
    rows = min(len(test), len(train))
    return _beyond(_share_in(test, synthetic), _share_in(test, train), rows) and _beyond(
        _share_in(synthetic, test), _share_in(train, test), rows
    )


def _beyond(share: float, chance: float, rows: int) -> bool:
    noise = (3 * chance * (1 - chance) / rows) ** 0.5
    return rows >= MIN_ROWS and share > chance + MARGIN + 3 * noise
