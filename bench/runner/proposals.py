"""Which settings a tuner tries next, and how long they are likely to take."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import TrialState, create_trial

from bench.metrics.privacy.verdict import LEVELS
from bench.registry.options import Range, Space
from bench.results.store.records import Options, Trial
from bench.runner.race import risk_of, safest
from bench.runner.tasks import Model
from bench.storage import derive_seed

STARTUP_TRIALS = 5
ATTEMPTS = 200
MOST_CHANGES = 3
"""How many options a proposal changes in the best settings so far, at most."""
SIZE_COST = 0.5
"""Most whole numbers are sizes. Until trials say otherwise, time grows as this power of one."""
COST_RIDGE = 0.3

optuna.logging.set_verbosity(optuna.logging.ERROR)


def _distribution(space: Space, kind: type) -> BaseDistribution:
    if not isinstance(space, Range):
        return CategoricalDistribution(list(space))
    if kind is int:
        return IntDistribution(int(space.low), int(space.high), space.log, int(space.step or 1))
    return FloatDistribution(space.low, space.high, space.log, space.step)


def _holds(space: Space, value: object) -> bool:
    if not isinstance(space, Range):
        return value in space
    if not (isinstance(value, int | float) and space.low <= value <= space.high):
        return False
    return not space.step or abs(math.remainder(value - space.low, space.step)) < 1e-9


class Proposer:
    """Every answer rests on the trials and the seed alone, so a resumed search goes alike."""

    def __init__(self, model: Model, seed: int) -> None:
        self._seed, self._options = seed, model.search_space
        self._spaces = {name: own.space(model.preset) for name, own in self._options.items()}
        self._distributions = {
            name: _distribution(space, self._options[name].kind)
            for name, space in self._spaces.items()
        }
        self._defaults = {name: model.options[name] for name in self._spaces}
        self._starts = [dict(start) for start in model.starts]

    def starts_left(self, trials: Sequence[Trial]) -> list[Options]:
        return list(filter(self._is_new(trials), self._starts))

    def drawn(self, trials: Sequence[Trial], near: Options | None) -> Iterator[Options]:
        """Settings not tried before, of which a small space runs out: one from TPE, then random
        ones. A few fits cannot search many options at once, so with `near` each is those settings
        with a few options changed."""
        is_new = self._is_new(trials)
        for attempt in range(ATTEMPTS):
            seed = derive_seed(self._seed, len(trials), attempt)
            if attempt:
                study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed))
            else:
                study = self._study(trials)
                study.sampler = optuna.samplers.TPESampler(
                    n_startup_trials=STARTUP_TRIALS, seed=seed
                )
            options = study.ask(self._distributions).params
            if near is not None:
                rng = np.random.default_rng(seed)
                changed = rng.permutation(list(options))[: rng.integers(MOST_CHANGES) + 1]
                options = near | {name: options[name] for name in changed.tolist()}
            if is_new(options):
                yield options

    def watcher(self, trials: Sequence[Trial]) -> optuna.Trial:
        """Told a fit's losses, it says when they are worse than the earlier trials' median."""
        return self._study(trials).ask()

    def _is_new(self, trials: Sequence[Trial]) -> Callable[[Options], bool]:
        tried = [self._defaults | trial.options for trial in trials]
        return lambda options: self._defaults | options not in tried

    def _study(self, trials: Sequence[Trial]) -> optuna.Study:
        """From an infinite value Optuna learns to avoid options that fail, or that leak more."""
        pruner = optuna.pruners.MedianPruner(n_startup_trials=3, n_warmup_steps=3)
        study = optuna.create_study(pruner=pruner)
        sound = {trial.number for trial in safest(trials) if risk_of(trial) < len(LEVELS)}
        for trial in trials:
            is_sound, is_pruned = trial.number in sound, trial.state == "pruned"
            settings = (self._defaults | trial.options).items()
            known = {name: value for name, value in settings if _holds(self._spaces[name], value)}
            study.add_trial(
                create_trial(
                    state=TrialState.PRUNED if is_pruned else TrialState.COMPLETE,
                    value=None if is_pruned else trial.value if is_sound else math.inf,
                    params=known,
                    distributions={name: self._distributions[name] for name in known},
                    intermediate_values=trial.losses if is_sound or is_pruned else {},
                )
            )
        return study

    def cost_model(self, trials: Sequence[Trial]) -> Callable[[Options], float]:
        """The seconds that a fit is likely to take: a power of each number, and a factor for each
        other value. Ridge regression on the timed trials corrects what the ranges declare."""
        timed = [trial for trial in trials if trial.state in ("ok", "timeout")]
        if not timed:
            return lambda options: 0.0
        described = [self._features(trial.options) for trial in timed]
        features, declared = map(np.array, zip(*described, strict=True))
        excess = np.log([max(trial.fold_seconds, 1e-3) for trial in timed]) - declared
        centre = features.mean(axis=0)
        centred = features - centre
        gram = centred.T @ centred + COST_RIDGE * np.eye(len(centre))
        slopes = np.linalg.solve(gram, centred.T @ excess)

        def seconds(options: Options) -> float:
            own, stated = self._features(options)
            return math.exp(min(50, excess.mean() + stated + (own - centre) @ slopes))

        return seconds

    def _features(self, options: Options) -> tuple[np.ndarray, float]:
        """What the logarithm of a fit's time is linear in, and the part of it that is declared."""
        features: list[float] = []
        declared = 0.0
        for name, value in (self._defaults | options).items():
            space, kind = self._spaces[name], self._options[name].kind
            values = [space.low, space.high] if isinstance(space, Range) else list(space)
            if kind not in (int, float) or None in values:
                features += [value == own for own in values]
                continue
            low, high = min(values), max(values)
            # A default that is sized from the table is taken for the smallest.
            number = low if value is None else float(value)
            features.append(value is None)
            if low > 0:
                power = space.cost if isinstance(space, Range) else None
                features.append(math.log(number if number > 0 else low))
                declared += features[-1] * (SIZE_COST * (kind is int) if power is None else power)
            else:
                features.append((number - low) / (high - low) if high > low else 0.0)
        return np.array(features, float), declared
