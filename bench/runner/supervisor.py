"""Run a function in a worker process, under limits that the function cannot escape."""

import os
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from multiprocessing import Pipe
from pathlib import Path
from typing import Any, Literal, Protocol

import cloudpickle
import psutil

from bench.errors import MachineFault
from bench.registry.imports import LOG_VARIABLE, read_imports
from bench.results.store.records import Limits, Status
from bench.runner import memory
from bench.runner.forker import Forker

POLL_SECONDS = 0.1
LOAD_SECONDS = 1800.0
"""Imports and compilation come before a task's own clock starts, and get this long."""
LOG_BYTES = 20_000
_IMPORT_LOG = ".imported"

Handlers = Mapping[str, Callable[[Any], Any]]


class Stopped(Exception):
    """The run is being interrupted. The task in hand leaves no record."""


@dataclass
class Outcome:
    status: Status | Literal["pruned"] = "ok"
    reason: str = ""
    message: str = ""
    """A foreign exception's text. Like the log, it may quote real cells."""
    result: Any = None
    phase: str = "load"
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    peak_bytes: int = 0
    log: str = ""
    will_retry: bool = False
    """Whether the cause lay outside the task, as with a kill, so that the next run tries again."""


class Caller(Protocol):
    """What runs a task: a `Worker`, or the calling process itself."""

    def call(
        self,
        function: Callable[..., Any],
        arguments: tuple[Any, ...],
        limits: Limits,
        handlers: Handlers | None = None,
        end: float = ...,
        patience: float = ...,
    ) -> Outcome: ...

    def take_imported(self) -> dict[str, str]: ...


class _Meter:
    """Time, CPU time and memory growth of a worker's processes since the meter was made."""

    def __init__(self, process: psutil.Process) -> None:
        memory.reset_peak(process)
        self._process, self._family = process, memory.family(process)
        self._start = self._listed = time.monotonic()
        self._own_base = memory.resident_bytes([process])
        self._base = memory.resident_bytes(self._family)
        self._cpu_base = memory.cpu_seconds(self._family)
        self.seconds, self.cpu_seconds, self.peak_bytes = 0.0, 0.0, 0
        self._active, self._active_cpu, self.idle_seconds = self._start, 0.0, 0.0

    def read(self, is_active: bool = False) -> None:
        now = time.monotonic()
        # Listing children walks every process on the machine, so it is done less often.
        if now - self._listed > min(5, 0.3 + self.seconds / 10):
            self._family, self._listed = memory.family(self._process), now
        self.seconds = now - self._start
        self.cpu_seconds = max(self.cpu_seconds, memory.cpu_seconds(self._family) - self._cpu_base)
        if is_active or self.cpu_seconds > self._active_cpu:
            self._active, self._active_cpu = now, self.cpu_seconds
        self.idle_seconds = now - self._active
        self.peak_bytes = max(
            self.peak_bytes,
            memory.resident_bytes(self._family) - self._base,
            memory.peak_bytes(self._process) - self._own_base,
        )


class Worker:
    """A process forked on first use, and again after a failure. Unless it `is_lasting`, each call
    gets a new one."""

    def __init__(
        self,
        forker: Forker,
        stop: threading.Event,
        modules: Sequence[str],
        *,
        is_lasting: bool = True,
        watches_imports: bool = False,
    ) -> None:
        self._forker, self._stop, self._modules = forker, stop, dict.fromkeys(modules)
        self._is_lasting, self._watches_imports = is_lasting, watches_imports
        self._process: psutil.Process | None = None
        self._imported: dict[str, str] = {}
        self._is_open, self.held_bytes = False, 0
        self.load_seconds = POLL_SECONDS
        """The longest load so far: what a new process would spend to import and compile."""

    def preload(self, *modules: str) -> None:
        """Have the forker import these before the next fork, so that other workers share them."""
        self._modules |= dict.fromkeys(modules)

    def take_imported(self) -> dict[str, str]:
        """The user's own files that the calls since the last time imported, with their digests."""
        imported, self._imported = self._imported, {}
        return imported

    def call(
        self,
        function: Callable[..., Any],
        arguments: tuple[Any, ...],
        limits: Limits,
        handlers: Handlers | None = None,
        end: float = float("inf"),
        patience: float = float("inf"),
    ) -> Outcome:
        """Run `function(link, *arguments)`. `handlers` answer what it asks over the link, and one
        called `tick` is called at every poll. Raises `MachineFault`.

        `limits.seconds` count from the end of the load phase; `end` is a `time.monotonic()`
        reading at which the call ends in any phase. It also ends once it has used no CPU and sent
        nothing for `patience` seconds.
        """
        if self._stop.is_set():
            raise Stopped
        outcome = Outcome()
        process = self._process
        if not (process and memory.is_running(process)):
            process = self._start()
        self._meter = _Meter(process)
        try:
            self._link.send_bytes(cloudpickle.dumps((function, arguments)))
            self._follow(process, outcome, limits, handlers or {}, end, patience)
        except (EOFError, ConnectionError):
            self._explain_death(process, outcome)
        outcome.seconds, outcome.cpu_seconds = self._meter.seconds, self._meter.cpu_seconds
        outcome.peak_bytes, outcome.log = self._meter.peak_bytes, self._take_log()
        self._imported |= read_imports(self._temporary / _IMPORT_LOG)
        if self._is_lasting and outcome.status in ("ok", "invalid", "pruned"):
            self.held_bytes = memory.own_bytes(process)
        else:
            self.close()
        return outcome

    def _follow(
        self,
        process: psutil.Process,
        outcome: Outcome,
        limits: Limits,
        handlers: Handlers,
        end: float,
        patience: float,
    ) -> None:
        allowed = limits.memory or int(0.8 * psutil.virtual_memory().total)
        while True:
            message: Any = self._link.recv() if self._link.poll(POLL_SECONDS) else (None, None)
            kind, payload = message
            self._meter.read(is_active=kind is not None)
            is_loading = outcome.phase == "load"
            seconds = LOAD_SECONDS if is_loading else limits.seconds
            if self._stop.is_set():
                raise Stopped
            if self._meter.peak_bytes > allowed and not is_loading:
                outcome.status = "memory"
                outcome.reason = f"it went over the memory limit of {allowed / 2**20:.0f} MB"
                return
            if kind == "done":
                if "fault" in payload:
                    raise MachineFault(payload["fault"])
                self.preload(*payload.pop("libraries"))
                vars(outcome).update(payload)
                return
            if self._meter.seconds > seconds or time.monotonic() > end:
                outcome.status = "timeout"
                outcome.reason = f"it was stopped after {self._meter.seconds:.0f} s"
                return
            if self._meter.idle_seconds > patience and not is_loading:
                outcome.status, outcome.reason = "timeout", f"it hung for {patience:.0f} s"
                return
            if kind == "phase":
                outcome.phase = payload
                if is_loading:
                    self.load_seconds = max(self.load_seconds, self._meter.seconds)
                    self._meter = _Meter(process)
                self._link.send(None)
            elif kind is not None:
                self._link.send(handlers[kind](payload))
            elif not (memory.is_running(process) or self._link.poll()):
                # A child that the task forked can hold the link open after the worker's death.
                raise EOFError
            if "tick" in handlers:
                handlers["tick"](None)

    def _explain_death(self, process: psutil.Process, outcome: Outcome) -> None:
        self._meter.read()
        patience = time.monotonic() + 2
        while memory.is_running(process) and time.monotonic() < patience:
            time.sleep(0.01)
        code = self._kill()
        how = f"on {signal.strsignal(-code)} (signal {-code})" if code < 0 else f"with code {code}"
        outcome.status, outcome.reason = "failed", f"its process ended {how}"
        outcome.will_retry = -code in (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP)
        # A scheduler signals every process of a job, and may have reached the worker first.
        if outcome.will_retry and self._stop.wait(0.3):
            raise Stopped

    def _start(self, attempts: int = 3) -> psutil.Process:
        self.close()
        self._link, far_end = Pipe()
        # Removed with the worker: a killed task cannot clean up after itself.
        self._temporary = Path(tempfile.mkdtemp(prefix="", dir=self._forker.temporary))
        self._log = tempfile.TemporaryFile("a+b", 0, dir=self._temporary)  # noqa: SIM115
        self._is_open = True
        import_log = str(self._temporary / _IMPORT_LOG) if self._watches_imports else ""
        variables = {"TMPDIR": str(self._temporary), LOG_VARIABLE: import_log}
        try:
            with far_end:
                descriptors = far_end.fileno(), self._log.fileno()
                pid = self._forker.fork(list(self._modules), variables, *descriptors)
            self._process = psutil.Process(pid)
        except (EOFError, ConnectionError, psutil.NoSuchProcess):
            self._forker.stop()
            if self._stop.wait(0.3):
                raise Stopped from None
            if attempts > 1:
                return self._start(attempts - 1)
            raise MachineFault(
                "No worker process can be started. The machine may be out of memory or of "
                "processes: lower --jobs, and give the command again."
            ) from None
        return self._process

    def _take_log(self) -> str:
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - LOG_BYTES))
        tail = self._log.read(LOG_BYTES)
        self._log.truncate(0)
        self._log.seek(0)
        return tail.decode(errors="replace")

    def _kill(self) -> int:
        """The exit code, which is its own if it had already ended."""
        process, self._process, self.held_bytes = self._process, None, 0
        if process is None:
            return 0
        # Only if its forker has died can it be gone, and its id be another's by now.
        if process.is_running() or not psutil.pid_exists(process.pid):
            memory.kill_family(process.pid)
        return self._forker.reap(process.pid)

    def close(self) -> None:
        self._kill()
        if self._is_open:
            self._link.close()
            self._log.close()
            shutil.rmtree(self._temporary, ignore_errors=True)
            self._is_open = False
