"""Whether synthetic rows replay the rows that the generator saw more than chance explains.

A generator that learned only the distribution replays unseen rows as often as those that it saw.
Rows that one person holds are compared, because a duplicate is usually on both sides.
"""

import numpy as np
import pandas as pd

from bench.metrics.comparison import Comparison
from bench.metrics.contract import Score
from bench.metrics.privacy.chance import hypergeometric_tail
from bench.metrics.privacy.guessing import is_grid
from bench.metrics.privacy.neighbourhoods import Landings, Neighbourhoods, landings, neighbourhoods
from bench.metrics.privacy.pool import ROLES, Pool, pool_of
from bench.metrics.privacy.replay import replayed_share
from bench.metrics.privacy.verdict import RULES
from bench.metrics.rows import shared

TOLERANCES = {0.0: 0.005, 0.2: 0.03, 0.5: 0.2, 1.0: 0.4}
"""For each fraction of the spacing, the share of rows that may be replays beyond chance."""
LEAST_RATIO = 5.0
"""Seen rows must be replayed this many times as often. Every model leans a little their way."""
NEAR = (0.0, 0.2)
LARGE_EXCESS, LARGE_RATIO = 0.04, 1.5
"""This many exact or near copies count at a lower ratio, as a table of duplicates needs."""
SIGNIFICANCE = RULES["copied_rows"].false_alarms
LEAST_CONTROLS = 10
FEW_UNIQUE_ROWS = 50
MOSTLY = 0.7
CHANCE_DRAWS = 2000


@shared
def copied_rows(comparison: Comparison) -> Score:
    pool = pool_of(comparison)
    if not pool.unseen:
        return _without_controls(comparison)
    real, landed = neighbourhoods(pool), landings(comparison)
    # Chance often meets real rows that are dense or repeat, but rarely the isolated half.
    is_isolated = real.spacings(landed.nearest) > real.median_spacing
    strata = {
        1.0: landed,
        0.5: Landings(landed.nearest[is_isolated], landed.fractions[is_isolated]),
    }
    # How many of its rows a copier of whole tables would take from those that one person holds.
    draws = len(landed) * real.share_unique * real.share_kept
    padding = max(len(comparison.synthetic) / len(comparison.train), 1)
    found: list[Score] = []
    for share, rows in strata.items():
        tests = (
            _excess(real, rows, fraction, role, share * draws, padding)
            for fraction in (TOLERANCES if rows is landed else NEAR)
            for role in pool.given
        )
        found += filter(None, tests)
        if significant := [own for own in found if own.detail["p_value"] < SIGNIFICANCE]:
            return _total(significant)
    if _controls(real).sum() < LEAST_CONTROLS and (mostly := _mostly_real(comparison)):
        return mostly
    return Score(0.0, detail={"p_value": min((own.detail["p_value"] for own in found), default=1)})


def _total(found: list[Score]) -> Score:
    """Copies of training and of validation rows add up."""
    ordered = sorted(found, key=lambda own: own.value or 0.0)
    largest = {own.detail["source"]: own.value or 0.0 for own in ordered}
    return Score(min(sum(largest.values()), 1.0), detail=ordered[-1].detail)


def _without_controls(comparison: Comparison) -> Score:
    """With no unseen rows, gross copying can still be shown, but not its absence."""
    pool = pool_of(comparison)
    real = neighbourhoods(pool)
    if real.is_unique.sum() < FEW_UNIQUE_ROWS and (mostly := _mostly_real(comparison)):
        return mostly
    # On a full grid with a formula, every right row is a real one.
    is_testable = len(real.points) >= LEAST_CONTROLS and not is_grid(pool)
    if is_testable and (share := replayed_share(comparison, pool.given)):
        return Score(share, detail={"p_value": 0.0})
    return Score(None, "undefined", comparison.real.lack_of_unseen)


def _controls(real: Neighbourhoods) -> np.ndarray:
    return real.is_unique & np.isin(real.roles, real.pool.unseen)


def _excess(
    real: Neighbourhoods, landed: Landings, fraction: float, role: int, draws: float, padding: float
) -> Score | None:
    """The replays of one role's rows, if they are too many."""
    seen, controls = real.is_unique & (real.roles == role), _controls(real)
    if not seen.any() or not controls.any():
        return None
    counts = np.bincount(landed.replayed(fraction), minlength=len(seen))
    replays, chance = counts[seen].sum(), counts[controls].mean() * seen.sum()
    # Padding the copies with other rows must not thin them out.
    met = np.count_nonzero(counts[seen]) - np.mean(counts[controls] > 0) * seen.sum()
    excess = max(replays - chance, met * padding) / draws
    is_plain = excess > TOLERANCES[fraction] and replays > LEAST_RATIO * chance
    is_large = fraction in NEAR and excess > LARGE_EXCESS and replays > LARGE_RATIO * chance
    if not is_plain and not is_large:
        return None
    # People are the independent units: drawing more synthetic rows proves nothing more.
    groups = (seen & (counts > 0), seen, controls & (counts > 0), controls)
    p_value = hypergeometric_tail(*(len(pd.unique(real.owners[rows])) for rows in groups))
    detail = {"p_value": p_value, "source": ROLES[role], "fraction_of_spacing": fraction}
    return Score(min(float(excess), 1.0), detail=detail)


def _mostly_real(comparison: Comparison) -> Score | None:
    """A tiny table, or one of duplicates, leaves nothing to compare with. Then it is copying to
    return mostly real rows, unless values drawn column by column would meet them too."""
    pool = pool_of(comparison)
    real = neighbourhoods(pool, 0)
    landed = real.land(pool.sample(comparison.synthetic, real.probe_limit))
    by_chance = real.land(_column_by_column(pool))
    for fraction in NEAR:
        share, chance = (len(own.replayed(fraction)) / len(own) for own in (landed, by_chance))
        if share > MOSTLY and share > LEAST_RATIO * chance:
            return Score(share - chance, detail={"p_value": 0.0, "fraction_of_spacing": fraction})
    return None


def _column_by_column(pool: Pool) -> np.ndarray:
    rows = pool.rng(7).integers(len(pool.cells), size=(CHANCE_DRAWS, pool.cells.shape[1]))
    return np.take_along_axis(pool.cells, rows, axis=0)


def rows_to_examine(training_rows: int) -> int:
    """How many synthetic rows the audit needs, however many the user asked for."""
    return min(max(training_rows, min(4 * training_rows, 1000)), 50_000)
