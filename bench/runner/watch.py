"""What a tuner makes of the progress that a running fit reports."""

import math
import time
from functools import cache

from bench.results.store.records import Trial
from bench.runner.proposals import Proposer
from bench.runner.trials import Progress

CHECKPOINTS = 10
"""How many times during a fit its loss is compared with the earlier trials'."""


class Watch:
    """Ends a fit whose loss is weak, or whose pace shows that it cannot finish."""

    def __init__(
        self,
        trial: Trial,
        position: int,
        end: float,
        proposer: Proposer | None,
        earlier: list[Trial],
    ) -> None:
        self._trial, self._position, self._end = trial, position, end
        self._watcher = cache(lambda: proposer and proposer.watcher(earlier))
        self._first: Progress | None = None
        self.projected_seconds = 0.0

    def should_stop(self, progress: Progress) -> bool:
        return self._is_too_slow(progress) or self._is_weak(progress)

    def _is_too_slow(self, now: Progress) -> bool:
        """Many fits stop early, so only one that needs twice the time that is left."""
        self._first = first = self._first or now
        if not now.fraction - first.fraction >= 1 / CHECKPOINTS / 2:
            return False
        pace = (now.seconds - first.seconds) / (now.fraction - first.fraction)
        if (needed := pace * (1 - now.fraction)) > 2 * (self._end - time.monotonic()):
            self.projected_seconds = now.seconds + needed
        return bool(self.projected_seconds)

    def _is_weak(self, now: Progress) -> bool:
        if now.loss is None or not math.isfinite(now.loss) or not (watcher := self._watcher()):
            return False
        step = self._position * (CHECKPOINTS + 1) + int(now.fraction * CHECKPOINTS)
        if step in self._trial.losses:
            return False
        self._trial.losses[step] = now.loss
        watcher.report(now.loss, step)
        return watcher.should_prune()
