"""Whether a table replays real rows where no other rows can serve as the control: test and holdout
rows in a run, which a generator is never given, and any row of a fit that held none back. Chance
is then how often real rows replay one another."""

import math
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pandas as pd

from bench.metrics.comparison import Comparison
from bench.metrics.privacy.chance import binomial_tail, hypergeometric_tail
from bench.metrics.privacy.guessing import is_curve, is_grid, share_unguessable
from bench.metrics.privacy.neighbourhoods import Landings, landings, neighbourhoods
from bench.metrics.privacy.pool import ROLES, TRAIN, Pool, pool_of
from bench.metrics.rows import shared
from bench.neighbours import Index

FALSE_ALARMS = 1e-6
"""For each comparison. A run makes thousands, and a false alarm is an accusation."""
TOLERANCES = {0.0: 0.01, 0.2: 0.03, 0.5: 0.05}
"""For each fraction of the spacing, the share of rows that may be replays beyond chance."""
LEAST_RATIO = 2.0
LEAST_REPLAYS = 5
MOST_BY_DUPLICATES = 0.015
"""Real rows can repeat for reasons that no generator learns, so they excuse only this share."""
MAX_ROWS = 2000
AIM = 0.3
"""Along the line between its two nearest real rows, a row aims at the first if it lies within half
this share of the way from it. Noise in any other direction does not move it."""
LEAST_AIMING, AIMING_RATIO = 0.2, 1.75
RATIO_TO_UNSEEN, RATIO_TO_TRAIN = 1.5, 4.0
"""Keeping away from the training rows is no replay, and brings a ratio of up to 2."""


@dataclass(frozen=True)
class _Aims:
    """For each row that equals no real row: the nearest distinct real row, and whether it aims
    at it."""

    nearest: np.ndarray
    is_aimed: np.ndarray


def replayed_unseen_rows(comparison: Comparison) -> str | None:
    """How the table replays test or holdout rows beyond chance, if it does."""
    if not len(comparison.synthetic) or comparison.train.is_empty.all():
        return None
    pool = pool_of(comparison)
    if len(neighbourhoods(pool).points) < 4 * LEAST_REPLAYS:
        return None
    if share := replayed_share(comparison, pool.unseen, MOST_BY_DUPLICATES):
        return f"about {share:.0%} of its rows equal or nearly equal one of them"
    aims = _aims(pool, neighbourhoods(pool).place(pool.sample(comparison.synthetic, MAX_ROWS)))
    unseen = [(*pair, RATIO_TO_UNSEEN) for pair in permutations(pool.unseen, 2)]
    given = [(role, TRAIN, RATIO_TO_TRAIN) for role in pool.unseen]
    near = landings(comparison).replayed(0.2)
    if role := _favoured(pool, near, unseen) or _favoured(pool, aims.nearest, unseen + given):
        return f"its rows lie closer to the {role} rows than chance allows"
    return "its rows are those rows with noise" if _aims_too_well(pool, aims) else None


def replayed_share(comparison: Comparison, roles: list[int], by_duplicates: float = 1.0) -> float:
    """The share of rows that replay a row of these roles which could not be guessed; 0 unless
    that is far more than chance."""
    pool = pool_of(comparison)
    real, landed = neighbourhoods(pool), landings(comparison)
    is_wanted = np.isin(real.roles, roles)
    unpadded = len(landed) * min(len(comparison.train) / len(comparison.synthetic), 1)
    for fraction, tolerance in TOLERANCES.items():
        replays = landed.replayed(fraction)
        replays = replays[is_wanted[replays]]
        met = np.unique(replays)
        least = max(tolerance * unpadded * real.share_kept, LEAST_REPLAYS)
        if len(met) < least or is_curve(pool) or (fraction and is_grid(pool)):
            continue
        among_real = _real_landings(pool)
        real_hits = len(among_real.replayed(fraction)) * is_wanted.mean()
        chance = real_hits / len(among_real) + min(1 - real.share_unique, by_duplicates)
        hits = int(len(met) * share_unguessable(real, met))
        # Copies thin out in a sample of the real rows. Chance does not, as the spacing grows too.
        is_many = hits >= least + LEAST_RATIO * chance * unpadded
        counts = (hits, len(landed), math.ceil(real_hits), len(among_real))
        if is_many and hypergeometric_tail(*counts) < FALSE_ALARMS:
            return min(len(replays) / len(landed) / real.share_kept, 1.0)
    return 0.0


@shared
def _real_landings(pool: Pool) -> Landings:
    """Where real rows would land if each were synthetic."""
    real = neighbourhoods(pool)
    rows = pool.rng(8).permutation(len(real.points))[:MAX_ROWS]
    distances, nearest = (found[:, -1] for found in real.nearest(real.points[rows], 2))
    around, neighbours = real.nearest(real.points[nearest], 3)
    spacings = np.where(neighbours[:, 1] == rows, around[:, -1], around[:, 1])
    return Landings(nearest, distances / spacings.clip(1e-100))


def _favoured(pool: Pool, rows: np.ndarray, pairs: list[tuple[int, int, float]]) -> str | None:
    """To a generator that saw neither, test and holdout people are alike, and no nearer than its
    own. So the owners of the real `rows` that it meets fall to two roles by their sizes."""
    real = neighbourhoods(pool)
    owners = real.owners[rows[real.is_unique[rows]]]
    met, sizes = (
        np.bincount(pool.role_of_person[pd.unique(people)], minlength=len(ROLES))
        for people in (owners, real.owners[real.is_unique])
    )
    for role, other, ratio in pairs:
        is_many = met[role] * sizes[other] > ratio * met[other] * sizes[role]
        counts = (met[role], sizes[role], met[other], sizes[other])
        if is_many and hypergeometric_tail(*counts) < FALSE_ALARMS:
            return ROLES[role]
    return None


def _aims_too_well(pool: Pool, aims: _Aims) -> bool:
    is_unseen = np.isin(neighbourhoods(pool).roles, pool.unseen)
    aimed = aims.nearest[aims.is_aimed & is_unseen[aims.nearest]]
    chance = max(_real_aiming(pool), LEAST_AIMING) * is_unseen.mean()
    return (
        len(aimed) > AIMING_RATIO * chance * len(aims.nearest)
        and binomial_tail(len(np.unique(aimed)), len(aims.nearest), chance) < FALSE_ALARMS
        and not (is_curve(pool) or is_grid(pool))
    )


@shared
def _real_aiming(pool: Pool) -> float:
    points = pool.rng(8).permutation(neighbourhoods(pool).points)[:MAX_ROWS]
    return float(_aims(pool, points, skipped=1).is_aimed.mean())


def _aims(pool: Pool, points: np.ndarray, skipped: int = 0) -> _Aims:
    real, index = _standard(pool)
    found = index.search(pool.standard(points), 2 + skipped, threads=pool.real.threads)
    squares, nearest = (own[found[0][:, skipped] > 0, skipped:] for own in found)
    apart = np.minimum((real[nearest[:, 0]] - real[nearest[:, 1]]) ** 2, pool.caps).sum(axis=1)
    return _Aims(nearest[:, 0], np.abs((squares[:, 1] - squares[:, 0]) / apart - 1) < AIM)


@shared
def _standard(pool: Pool) -> tuple[np.ndarray, Index]:
    points = pool.standard(neighbourhoods(pool).points)
    return points, Index(points, pool.caps)
