"""Whether synthetic rows favour the rows that the generator was given over unseen ones."""

from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np

from bench.metrics.auroc import auroc
from bench.metrics.comparison import Comparison
from bench.metrics.contract import Detail, Score
from bench.metrics.rows import Rows, shared
from bench.metrics.spaces import (
    TIE,
    Cloud,
    Gower,
    Neighbours,
    cloud,
    exceeds,
    from_synthetic,
    probe_cloud,
    probed,
    probes,
    to_synthetic,
)

MAX_PARTS = 4
NEAR_COPY = 0.25
"""A near copy is this many times as far from one real row as from any other, or less."""
BEYOND_CHANCE = 3.0
"""Standard errors above 0.5 from which the validation rows' value may become the score."""


class Estimate(NamedTuple):
    value: float
    error: float
    """The standard error, for a generator that knows neither set of rows."""


def exact_match(comparison: Comparison) -> Score:
    real, synthetic = comparison.real, comparison.synthetic
    given = {"train": real.train} | ({"validation": real.validation} if real.validation else {})

    found = {name: synthetic.found_in(rows) for name, rows in given.items()}
    is_given = np.any(list(found.values()), axis=0)
    detail = {name: synthetic.mean(matches) for name, matches in found.items()}
    if real.test or (real.holdout and not comparison.is_holdout):
        # Fresh real rows match too, where a table has duplicates.
        unseen = comparison.unseen
        detail["chance"] = unseen.mean(np.any(list(map(unseen.found_in, given.values())), axis=0))
        # Where few rows are possible, a generator also hits real ones that it cannot have copied.
        hits = synthetic.mean(synthetic.found_in(unseen) & ~is_given)
        # The share that matches by chance. Its key is stored in run folders.
        detail["by_luck"] = min(1.0, hits * sum(map(len, given.values())) / len(unseen))
    return Score(synthetic.mean(is_given), detail=detail)


@shared
def dcr_share(comparison: Comparison) -> Score:
    value, detail = _against_unseen(comparison, _closer_share)
    rows = min(len(comparison.train), len(comparison.unseen))
    detail |= {"rows_compared": rows, "seed": comparison.real.seed}
    return probed(comparison, value, "synthetic", **detail)


def membership_auc(comparison: Comparison) -> Score:
    value, detail = _against_unseen(comparison, _membership)
    return probed(comparison, value, "train", "unseen", **detail)


def _against_unseen(
    comparison: Comparison, estimate: Callable[[Comparison, Rows], Estimate]
) -> tuple[float, Detail]:
    """The training rows' value, unless the validation rows' is higher and beyond chance. Always
    taking the higher of two noisy values would count against an honest generator."""
    found, source = {"train": estimate(comparison, comparison.train)}, "train"
    if comparison.real.validation:
        value, error = found["validation"] = estimate(comparison, comparison.real.validation)
        if value > max(found["train"].value, 0.5 + BEYOND_CHANCE * error):
            source = "validation"
    detail = {
        "source": source,
        "standard_error": found[source].error,
        "unseen": comparison.unseen_name,
    }
    return found[source].value, detail | {role: result.value for role, result in found.items()}


def _membership(comparison: Comparison, given: Rows) -> Estimate:
    """An AUROC compares one row of each set at a time, so unequal sizes do not bias it."""
    space = Gower(comparison.real)
    members, others = (
        probes(rows, space.real).each(to_synthetic(comparison, rows, space).first)
        for rows in (given, comparison.unseen)
    )
    n, m = len(members), len(others)
    return Estimate(auroc(-members, -others, TIE), float(np.sqrt((n + m + 1) / (12 * n * m))))


def _closer_share(comparison: Comparison, given: Rows) -> Estimate:
    """The smaller set meets equally large random parts of the larger one, in turn."""
    unseen, synthetic = comparison.unseen, probes(comparison.synthetic, comparison.real)
    size = min(len(given), len(unseen))
    shares, errors = [], []
    sides = (_nearest_in_parts(comparison, rows, size) for rows in (given, unseen))
    for near, far in product(*sides):
        votes, owners = _votes(near, far)
        if len(given) > size:
            votes, owners = _with_near_copies(comparison, given, votes, owners)
        shares.append(0.5 + synthetic.mean(votes))
        # Rows around one real row vote together, so they count as one observation.
        by_owner = np.bincount(np.unique(owners, return_inverse=True)[1], votes * synthetic.counts)
        errors.append(np.linalg.norm(by_owner) / len(synthetic))
    return Estimate(float(np.clip(np.mean(shares), 0, 1)), float(np.mean(errors)))


def _votes(given: Neighbours, unseen: Neighbours) -> tuple[np.ndarray, np.ndarray]:
    """+0.5 where the given rows are nearer, −0.5 where the unseen are, 0 for a tie; and a number
    for the real row that decided it."""
    votes = 0.5 * exceeds(unseen.first, given.first) - 0.5 * exceeds(given.first, unseen.first)
    return votes, np.where(votes > 0, given.positions[:, 0], -1 - unseen.positions[:, 0])


def _with_near_copies(
    comparison: Comparison, given: Rows, votes: np.ndarray, owners: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A part of the given rows lacks most copies' sources, so near copies are judged against all
    rows. Those of an unseen row weigh more, as there are fewer such rows: the mean stays 0.5 for
    an honest generator, because what counts as a near copy is blind to the set."""
    space, unseen = Gower(comparison.real), comparison.unseen
    sides = [from_synthetic(comparison, rows, space) for rows in (given, unseen)]
    pooled = np.sort([side.counting_duplicates(rank) for side in sides for rank in (1, 2)], axis=0)
    is_copy = exceeds(NEAR_COPY * pooled[1], pooled[0])
    copy_votes, sources = _votes(*sides)
    copy_votes[copy_votes < 0] *= len(given) / len(unseen)
    return np.where(is_copy, copy_votes, votes), np.where(is_copy, sources, owners)


def _nearest_in_parts(comparison: Comparison, rows: Rows, size: int) -> list[Neighbours]:
    space = Gower(comparison.real)
    if len(rows) == size:
        return [from_synthetic(comparison, rows, space)]
    points, found = probe_cloud(comparison.synthetic, space).points, []
    among_all = from_synthetic(comparison, rows, space)
    for part, kept in _parts(rows, size, space):
        # Where the part holds one of the nearest of all rows, there is no need to search it.
        is_kept = np.isin(among_all.positions, kept, kind="table")
        first, is_open = is_kept.argmax(axis=1)[:, None], ~is_kept.any(axis=1)
        distances = np.take_along_axis(among_all.distances, first, axis=1)
        positions = np.take_along_axis(among_all.positions, first, axis=1)
        near = part.nearest(points[is_open])
        distances[is_open], positions[is_open] = near.distances, kept[near.positions]
        found.append(Neighbours(distances, positions, rows.counts))
    return found


@shared
def _parts(rows: Rows, size: int, space: Gower) -> list[tuple[Cloud, np.ndarray]]:
    """Disjoint random parts of a table, each with its rows' positions among the distinct rows."""
    count = min(len(rows) // size, MAX_PARTS)
    parts = (rows.part(size, space.real.seed, number) for number in range(count))
    return [(cloud(rows, space).restricted(part), part.positions) for part in parts]
