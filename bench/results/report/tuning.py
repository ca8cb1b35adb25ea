"""What the tuner tried and chose, and what that did to the test scores."""

import json
import math
from dataclasses import dataclass
from functools import cache, cached_property

import pandas as pd

from bench.metrics.registry import all_metrics
from bench.results.ranking.standings import Standings
from bench.results.ranking.summary import merit_of
from bench.results.report.text import counted, number
from bench.results.store.folder import RunFolder
from bench.results.store.records import Manifest, Search

SKETCH_WIDTH, SKETCH_HEIGHT = 180, 44
SKETCH_DOTS = 60


@dataclass(frozen=True)
class TuningHistory:
    """The search for one experiment's options."""

    generator: str
    dataset: str
    repeat: int
    search: Search
    direction: str
    """Of the objective. Values of one whose ideal is 0.5 are distances from that."""
    test_metric: str
    """The objective if the run scores it, else the metric that ranks."""
    test_default: float
    """The test score of the same generator untuned, if the run has that too."""
    test_tuned: float

    @cached_property
    def finished(self) -> list[tuple[int, float, bool]]:
        """The position, value (lower is better) and memorising flag of each trial that finished."""
        return [
            (position, trial.value, trial.memorises)
            for position, trial in enumerate(self.search.trials)
            if trial.state == "ok" and trial.value is not None and math.isfinite(trial.value)
        ]

    @property
    def default_value(self) -> float:
        """The first trial runs the defaults."""
        return self._signed(next((value for at, value, _ in self.finished if at == 0), math.nan))

    @property
    def improvements(self) -> list[tuple[int, float]]:
        """Each trial that was the best so far. One that did better than the chosen trial was
        passed over for its privacy verdict, or because its lead may be chance."""
        trials, chosen = self.search.trials, self.search.chosen
        floor = next(
            (value for at, value, _ in self.finished if trials[at].options == chosen), None
        )
        best, steps = math.inf, []
        for position, value, _ in self.finished:
            if value < best and (floor is None or value >= floor):
                best = value
                steps.append((position, value))
        return steps

    @property
    def best_value(self) -> float:
        return self._signed(self.improvements[-1][1]) if self.finished else math.nan

    def _signed(self, loss: float) -> float:
        """The tuner minimises, so it stores a score for which higher is better negated."""
        return -loss if self.direction == "higher" else loss

    def sketch(self) -> dict[str, str]:
        """SVG paths for a small drawing: a dot for each trial, and the best so far as steps."""
        values = sorted(value for _, value, _ in self.finished)
        # One diverged trial would flatten the rest, so the worst tenth sit on the edge.
        low = values[0]
        high = max(values[math.ceil(0.9 * (len(values) - 1))], self.finished[0][1])

        def across(position: int) -> int:
            return round(4 + (SKETCH_WIDTH - 8) * position / max(len(self.search.trials) - 1, 1))

        def down(value: float) -> int:
            height = min((value - low) / (high - low), 1) if high > low else 0.5
            return round(
                4 + (SKETCH_HEIGHT - 8) * (height if self.direction == "higher" else 1 - height)
            )

        shown = self.finished[:: math.ceil(len(self.finished) / SKETCH_DOTS)]
        (start, first), *later = self.improvements
        steps = "".join(f"H{across(position)}V{down(value)}" for position, value in later)
        return {
            "best": f"M{across(start)} {down(first)}{steps}H{SKETCH_WIDTH - 4}",
            "dots": "".join(
                f"M{across(at)} {down(value)}h0" for at, value, bad in shown if not bad
            ),
            "crosses": "".join(
                f"M{across(at) - 2} {down(value) - 2}l4 4m0-4l-4 4"
                for at, value, bad in shown
                if bad
            ),
        }


def read_histories(folder: RunFolder, standings: Standings) -> list[TuningHistory]:
    manifest, scores = standings.manifest, standings.summary.scores
    read_tuning = cache(folder.read_tuning)  # Repeats may share a tuning task.
    untuned = cache(lambda label: _untuned(manifest, label))

    @cache
    def test_scores(metric: str) -> dict[tuple[str, str | None, int], float]:
        own = scores[scores["metric"] == metric]
        return own.set_index(["dataset", "generator", "repeat"])["value"].to_dict()

    histories = []
    for experiment in manifest.experiments:
        dataset, label, repeat = experiment.place
        if (
            experiment.tune
            and label in standings.order
            and (record := read_tuning(experiment.tune))
        ):
            objective = record.search.objective
            metric = objective if objective in standings.metrics else standings.headline or ""
            tested = (
                test_scores(metric).get((dataset, name, repeat), math.nan)
                for name in (untuned(label), label)
            )
            facts = record.search, _direction(manifest, objective), metric
            histories.append(TuningHistory(label, dataset, repeat, *facts, *tested))
    return histories


def _direction(manifest: Manifest, objective: str) -> str:
    if objective in ("loss", "auto"):
        return "lower"
    metric = manifest.metrics.get(objective) or all_metrics().get(objective)
    return metric.direction if metric else "lower"


def _untuned(manifest: Manifest, label: str) -> str | None:
    plain = label.removesuffix("+tuned")
    return plain if plain != label and plain in manifest.generators else None


def tuning_effect(standings: Standings, histories: list[TuningHistory]) -> str:
    """What tuning did to one generator's test scores, on the splits that both versions have."""
    summary, label = standings.summary, histories[0].generator
    plain, effects = _untuned(standings.manifest, label), []
    names = dict.fromkeys([standings.headline, *(history.test_metric for history in histories)])
    for name in filter(None, names if plain else ()):
        own = summary.scores[summary.scores["generator"].isin([plain, label])]
        pairs = own[own["metric"] == name].set_index(["dataset", "repeat", "generator"])["value"]
        pairs = pairs.unstack().reindex(columns=[plain, label]).dropna()
        if len(pairs):
            merit = merit_of(pairs, summary.metrics[name].direction)
            wins = (merit[label] > merit[plain]).sum()
            before, after = map(number, pairs.groupby("dataset").mean().mean())
            change = (
                "" if standings.reported[name].is_adtm else f"went from {before} to {after} and "
            )
            effects.append(f"{name} {change}improved on {wins} of {counted(len(pairs), 'split')}")
    if effects:
        return f"What tuning did to the test scores: {'; '.join(effects)}."
    return (
        "What tuning did to the test scores is unknown: the run lacks this generator untuned. The "
        "same command without --tune adds it."
    )


def histories_frame(histories: list[TuningHistory]) -> pd.DataFrame:
    """The content of tuning.csv."""
    return pd.DataFrame(
        {
            "generator": history.generator,
            "dataset": history.dataset,
            "repeat": history.repeat,
            "objective": history.search.objective,
            "trials": len(history.search.trials),
            "default_value": history.default_value,
            "best_value": history.best_value,
            "used_defaults": history.search.used_defaults,
            "chosen": json.dumps(history.search.chosen),
            "direction": history.direction,
            "test_metric": history.test_metric,
            "test_default": history.test_default,
            "test_tuned": history.test_tuned,
            "gain": history.search.gain,
            "gain_by_chance": history.search.gain_by_chance,
        }
        for history in histories
    )
