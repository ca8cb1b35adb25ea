"""What noisy values on shared folds say about a search's trials: which is best, which to measure
again, and whether any beats the defaults by more than chance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from bench.metrics.privacy.verdict import LEVELS, RULES
from bench.registry.options import OptionValues
from bench.results.store.records import Trial

MAX_FOLDS = 12
SETTLED = 3.0
"""Standard errors beyond which a gap is not measured again."""
GUESS_WEIGHT = 3
"""How many residuals a guess at the noise is worth."""
HIGH_LEAK = 2 * RULES["attack_auc"].high - 1


def risk_of(trial: Trial) -> int:
    """A method that replays single values is `high` with any options, so a leak of whole rows
    ranks lower still."""
    level = trial.verdict or ("high" if trial.memorises else "unknown")
    return LEVELS.index(level) + (level == "high" and (trial.leak or 0.0) >= HIGH_LEAK)


def safest(trials: Sequence[Trial]) -> list[Trial]:
    """The finished trials with the best verdict."""
    finished = [trial for trial in trials if trial.state == "ok"]
    least = min(map(risk_of, finished), default=0)
    return [trial for trial in finished if risk_of(trial) == least]


def best_trial(trials: Sequence[Trial]) -> Trial | None:
    """Of the finished trials with the best verdict, the one with the lowest value."""
    return min(safest(trials), key=lambda trial: trial.value or 0.0, default=None)


@dataclass(frozen=True)
class Lead:
    """How far a trial is ahead of the defaults."""

    trial: Trial
    gain: float
    by_chance: float
    """The gain to expect of the best of as many trials that are no better. Infinite while the
    noise is unknown."""


class Race:
    """Fits value = the trial's + the fold's + noise, by least squares. A fold that is hard for
    every trial then counts against none, and trials with unequal numbers of folds compare."""

    def __init__(self, trials: Sequence[Trial], starts: Sequence[OptionValues] = ()) -> None:
        """At least one of `trials` has finished."""
        self._starts = starts
        finished = [trial for trial in trials if trial.state == "ok"]
        self._rows = {trial.number: row for row, trial in enumerate(finished)}
        self._contenders = safest(finished)
        self._defaults = next((trial for trial in self._contenders if not trial.number), None)
        self._folds = np.array([len(trial.values) for trial in finished])
        is_known = np.arange(self._folds.max()) < self._folds[:, None]
        values = np.zeros(is_known.shape)
        values[is_known] = [value for trial in finished for value in trial.values]

        self._weights = is_known / self._folds[:, None]
        means = (values * self._weights).sum(axis=1)
        centred = (values - means[:, None]) * is_known
        normal = np.diag(is_known.sum(axis=0)) - is_known.T @ self._weights
        self._covariance = np.linalg.pinv(normal, rcond=1e-9, hermitian=True)
        of_folds = self._covariance @ centred.sum(axis=0)
        offsets = self._weights @ of_folds
        # On the first trial's folds, so that its estimate is its plain mean.
        self._estimates = means - offsets + offsets[0]

        squares = ((centred - of_folds + offsets[:, None])[is_known] ** 2).sum()
        self._freedom = int(self._folds.sum() - len(finished) - self._folds.max() + 1)
        if guess := finished[0].noise_guess:
            squares, self._freedom = squares + GUESS_WEIGHT * guess**2, self._freedom + GUESS_WEIGHT
        self.noise = math.sqrt(squares / self._freedom) if self._freedom else math.inf
        """The standard deviation of one fold's value."""

    def estimate(self, trial: Trial) -> float:
        # Rounded, so that no machine's last digits steer a search.
        return float(f"{self._estimates[self._rows[trial.number]]:.10g}")

    def error(self, first: Trial, second: Trial) -> float:
        """The standard error of the gap between two estimates."""
        rows = [self._rows[first.number], self._rows[second.number]]
        apart = np.subtract(*self._weights[rows])
        variance = (1 / self._folds[rows]).sum() + apart @ self._covariance @ apart
        return self.noise * math.sqrt(variance)

    def _margin(self, rivals: int) -> float:
        """The standard errors by which the best of this many equal trials leads (Blom's rule)."""
        count = max(rivals, 3)
        return float(stdtrit(max(self._freedom, 1), (count - 0.375) / (count + 0.25)))

    def ranked(self) -> list[Trial]:
        """The trials with the best verdict, the best first. One with few folds is doubted."""
        doubt = self._margin(len(self._contenders)) * self.noise if self._freedom else 0.0
        return sorted(
            self._contenders,
            key=lambda trial: self.estimate(trial) + doubt / math.sqrt(len(trial.values)),
        )

    def lead(self) -> Lead | None:
        """Of the best trial whose gain is beyond chance, or else of the best. None unless the
        defaults and another trial have the best verdict."""
        if not (defaults := self._defaults):
            return None
        leads = [self._lead(trial, defaults) for trial in self.ranked() if trial.number]
        return next((lead for lead in leads if lead.gain > lead.by_chance), next(iter(leads), None))

    def _lead(self, trial: Trial, defaults: Trial) -> Lead:
        """Starts were named before the search, so later trials add nothing to their chance."""
        is_start = trial.options in self._starts
        margin = self._margin(len(self._starts) + 1 if is_start else len(self._contenders))
        gain = self.estimate(defaults) - self.estimate(trial)
        return Lead(trial, gain, margin * self.error(trial, defaults))

    def winner(self) -> Trial:
        if lead := self.lead():
            assert self._defaults
            return lead.trial if lead.gain > lead.by_chance else self._defaults
        return self.ranked()[0]

    def worth_a_fold(self) -> list[Trial]:
        """The trials whose next fold may change the winner, the most telling first."""
        leader, *others = self.ranked()

        def gap(trial: Trial) -> float:
            error = self.error(trial, leader)
            return (self.estimate(trial) - self.estimate(leader)) / error if error else math.inf

        rivals = sorted((trial for trial in others if gap(trial) < SETTLED), key=gap)
        if (lead := self.lead()) and 0 < lead.gain <= lead.by_chance and self._defaults:
            leader, rivals = lead.trial, [self._defaults, *rivals]
        wanted = {}
        for rival in rivals:
            # A fold says nothing until two trials have it.
            behind = min(leader, rival, key=lambda trial: len(trial.values))
            if len(behind.values) < MAX_FOLDS and not behind.reason:
                wanted[behind.number] = behind
        return list(wanted.values())
