"""`--debug`: tasks in the calling process, where tracebacks, `print` and `breakpoint()` work."""

import logging
import tempfile
import time
from bdb import BdbQuit
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from bench.errors import MachineFault
from bench.registry.confinement import confined
from bench.registry.origins import contained
from bench.results.store.folder import RunFolder
from bench.results.store.records import Limits, TaskRecord
from bench.runner import judging, work, workspace
from bench.runner.pipelines import PipelineRunner
from bench.runner.supervisor import Handlers, Outcome
from bench.runner.tasks import Model, Pipeline
from bench.runner.worker import failure_of

log = logging.getLogger(__name__)


class _Link:
    is_isolated = False

    def __init__(self, outcome: Outcome, handlers: Handlers) -> None:
        self._outcome, self._handlers = outcome, handlers

    def ask(self, kind: str, payload: Any) -> Any:
        if kind != "phase":
            return self._handlers[kind](payload)
        self._outcome.phase = payload
        return None


class InProcess:
    """Stands in for a workshop and for its workers. It enforces no limit."""

    is_isolated = False

    def __init__(self) -> None:
        self.temporary = Path(tempfile.gettempdir())

    def scorer(self, pipeline: Pipeline) -> "InProcess":
        return self

    def generator(self, model: Model) -> "InProcess":
        return self

    def take_imported(self) -> dict[str, str]:
        return {}

    def call(
        self,
        function: Callable[..., Any],
        arguments: tuple[Any, ...],
        limits: Limits,
        handlers: Handlers | None = None,
        end: float = float("inf"),
        patience: float = float("inf"),
    ) -> Outcome:
        outcome, start, cpu_start = Outcome(), time.monotonic(), time.process_time()
        with confined(), contained():
            try:
                outcome.result = function(_Link(outcome, handlers or {}), *arguments)
            except (KeyboardInterrupt, BdbQuit):
                raise KeyboardInterrupt from None
            except BaseException as error:
                if "fault" in (failure := failure_of(error)):
                    raise MachineFault(failure["fault"]) from error
                vars(outcome).update(failure)
        outcome.seconds = time.monotonic() - start
        outcome.cpu_seconds = time.process_time() - cpu_start
        return outcome


def run_in_process(
    pipelines: Sequence[Pipeline],
    folder: RunFolder,
    on_done: Callable[[Pipeline, list[TaskRecord], float], None],
) -> None:
    log.warning("With --debug there is no isolation and no limit, and no result is used again.")
    runner = PipelineRunner(folder, InProcess(), 1, retry_failed=True)
    try:
        for pipeline in pipelines:
            start = time.monotonic()
            on_done(pipeline, runner.run(pipeline), time.monotonic() - start)
    finally:
        # A notebook lives on, and should not hold these rows or what was computed from them.
        work.scorer_of.cache_clear()
        judging.forget_folds()
        workspace.forget_tables()
