"""A run's scores reduced over repeats, as one dataset-by-generator table for each metric."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pandas as pd

from bench.results.store.records import FAILURES, REFERENCES, Manifest

REPLAYS = "it replays real rows"
"""How the reason of such an invalid score starts."""

Scores = TypeVar("Scores", pd.DataFrame, np.ndarray)


@dataclass(frozen=True)
class MetricSummary:
    """Tables with a row for each dataset and a column for each generator."""

    direction: str
    mean: pd.DataFrame
    """Over the repeats that have a value; NaN where none has."""
    std: pd.DataFrame
    scored: pd.DataFrame
    """The number of repeats that have a value."""
    failed: pd.DataFrame
    invalid: pd.DataFrame
    """The number of failed repeats whose output was invalid."""
    lowest: pd.DataFrame
    """The lowest value of a single repeat."""

    @property
    def merit(self) -> pd.DataFrame:
        return merit_of(self.mean, self.direction)


def merit_of(scores: Scores, direction: str) -> Scores:
    """Turned so that higher is better. Rounding keeps equal scores tied."""
    if direction == "half":
        return -abs(scores - 0.5).round(12)
    return (scores if direction == "higher" else -scores).round(12)


class Summary:
    """Holds what has an outcome. Generators and datasets that are unavailable are left out."""

    def __init__(self, scores: pd.DataFrame, manifest: Manifest) -> None:
        self.manifest = manifest
        self.requested = sum(len(experiment.metrics) for experiment in manifest.experiments)
        self.unfinished = max(self.requested - len(scores), 0)
        """The number of requested scores that have no outcome yet."""
        invalid = scores[scores["status"] == "invalid"]
        if "ranked" in scores:
            scores = scores[scores["ranked"]]
        self.not_run = scores[scores["status"] == "unavailable"]
        self.scores = scores = scores[scores["status"] != "unavailable"]
        self.datasets = _present(manifest.datasets, scores["dataset"])
        labels = _present(manifest.generators, scores["generator"])
        self.generators = [label for label in labels if label not in REFERENCES]
        self.references = [label for label in REFERENCES if label in labels]
        self.is_published = manifest.settings.published
        self._has_own = not all(manifest.generators[label].stored for label in self.generators)

        names = _present(manifest.metrics, scores["metric"])
        columns = self.generators + self.references
        values = scores["value"].where((scores["status"] == "ok") & np.isfinite(scores["value"]))
        outcomes = scores.assign(
            value=values,
            failed=scores["status"].isin(FAILURES),
            invalid=scores["status"] == "invalid",
        )
        reduced = outcomes.groupby(["metric", "dataset", "generator"]).agg(
            mean=("value", "mean"),
            std=("std", "first") if self.is_published else ("value", "std"),
            scored=("value", "count"),
            failed=("failed", "sum"),
            invalid=("invalid", "sum"),
            lowest=("value", "min"),
        )
        shape = (len(names), len(self.datasets), len(columns), 6)
        places = pd.MultiIndex.from_product([names, self.datasets, columns])
        cube = reduced.reindex(places).to_numpy(float, copy=True).reshape(shape)
        cube[..., 2:5] = np.nan_to_num(cube[..., 2:5])
        self.metrics = {
            name: MetricSummary(
                manifest.metrics[name].direction,
                *(pd.DataFrame(cube[at, ..., part], self.datasets, columns) for part in range(6)),
            )
            for at, name in enumerate(names)
        }

        losses = outcomes.groupby(["generator", "dataset", "repeat"])["failed"]
        # The paper's tables also lack single scores of runs that finished.
        attempts = losses.all() if self.is_published else losses.any()
        by_generator = attempts.groupby("generator")
        self.attempts: pd.Series = by_generator.size()
        """By generator, the number of splits that it was tried on."""
        self.failures: pd.Series = by_generator.sum()
        """By generator, the number of splits on which it, or any measured score, failed."""
        self.disqualified = {
            label
            for label, reason in zip(invalid["generator"], invalid["reason"], strict=True)
            if str(reason).startswith(REPLAYS)
        }
        """Those caught replaying test or holdout rows. A noisy replay is not caught on every
        table, so none of their scores can be believed."""

    def shown(self, label: str) -> str:
        """A generator's label, with what a reader must know wherever it stands beside others."""
        card = self.manifest.generators[label]
        marks = {"approx.": card.provenance == "approximation", "older code": card.outdated}
        marks["disqualified"] = label in self.disqualified
        if card.stored:
            marks["stored"] = self._has_own and label not in REFERENCES
            marks[card.stored.preset] = card.stored.preset != self.manifest.settings.preset
        notes = ", ".join(mark for mark, applies in marks.items() if applies)
        return f"{label} ({notes})" if notes else label

    def origin(self, label: str) -> dict[str, str]:
        """The `source` of a generator's scores, with their `preset` and `hardware`."""
        settings = self.manifest.settings
        if self.is_published:
            return {"source": "published", "preset": "", "hardware": ""}
        if stored := self.manifest.generators[label].stored:
            return {"source": "stored", "preset": stored.preset, "hardware": stored.hardware}
        return {"source": "measured", "preset": settings.preset, "hardware": settings.machines}

    def mean_beside(self, metric: str, other: str) -> pd.DataFrame:
        """A metric's mean over only those repeats on which `other` has a value too."""
        scores = self.scores[self.scores["metric"].isin((metric, other))]
        place = ["dataset", "generator", "repeat"]
        values = scores[scores["status"] == "ok"].pivot(
            index=place, columns="metric", values="value"
        )
        paired = values.reindex(columns=[metric, other]).dropna()[metric]
        means = paired.groupby(place[:2]).mean().unstack()
        return means.reindex_like(self.metrics[metric].mean).astype(float)

    def has_values(self, metric: str) -> bool:
        """Whether a generator other than the references has a value."""
        found = self.metrics.get(metric)
        return found is not None and bool(found.scored[self.generators].to_numpy().any())


def _present(asked: Iterable[str], found: pd.Series) -> list[str]:
    names = set(found.unique())
    return [name for name in asked if name in names]
