"""Which process runs which task, so that nothing passes from one generator to another.

All scoring happens in one worker, which runs no generator and keeps the real rows' side warm. A
built-in generator has a worker to itself. A task that runs a plugin's code, or uses a GPU, gets a
new one, whose end also frees the GPU's memory.
"""

import threading
from collections.abc import Mapping

from bench.metrics.catalog import BUILT_IN
from bench.metrics.panels import PANELS
from bench.runner.forker import Forker
from bench.runner.supervisor import Worker
from bench.runner.tasks import Model, Pipeline
from bench.runner.worker import SHARED_LIBRARIES

IDLE_BYTES = 1536 * 2**20
"""What a workshop's workers may hold between tasks."""
_ALWAYS = ("bench.runner.work", "pyarrow.dataset", "pyarrow.pandas_compat", "pyarrow.parquet")


class Workshop:
    """The workers of one of `--jobs`. One works at a time."""

    is_isolated = True

    def __init__(self, environment: Mapping[str, str], stop: threading.Event) -> None:
        self._forker, self._stop = Forker(environment), stop
        self._scorer = Worker(self._forker, stop, _ALWAYS)
        self._generators: dict[str, Worker] = {}
        self.temporary = self._forker.temporary

    def scorer(self, pipeline: Pipeline) -> Worker:
        for metric in BUILT_IN:
            if metric.name in pipeline.metrics and isinstance(metric.compute, str):
                self._scorer.preload(metric.compute.partition(":")[0])
                if metric.uses_panel:
                    self._scorer.preload("numba", PANELS["fast"].partition(":")[0])
        return self._scorer

    def generator(self, model: Model) -> Worker:
        name = model.choice.label if model.choice.is_built_in else model.choice.name
        if name not in self._generators:
            modules = list(_ALWAYS)
            if model.choice.is_built_in:
                needed = model.choice.libraries
                modules += ["numba", *(name for name in SHARED_LIBRARIES if name in needed)]
            self._generators[name] = Worker(
                self._forker,
                self._stop,
                modules,
                is_lasting=not model.runs_plugin and model.device == "cpu",
                watches_imports=model.runs_plugin,
            )
        return self._generators[name]

    def tidy(self) -> None:
        """End generators' workers until all fit in `IDLE_BYTES`, first those that free most for
        the time that they take to load again. The scorer costs most to warm again, so it may hold
        that much itself, and counts for half at most."""
        if self._scorer.held_bytes > IDLE_BYTES:
            self._scorer.close()
        room = IDLE_BYTES - min(self._scorer.held_bytes, IDLE_BYTES // 2)
        workers = self._generators.values()
        while sum(worker.held_bytes for worker in workers) > room:
            max(workers, key=lambda worker: worker.held_bytes / worker.load_seconds).close()

    def close(self) -> None:
        for worker in (self._scorer, *self._generators.values()):
            worker.close()
        self._forker.close()
