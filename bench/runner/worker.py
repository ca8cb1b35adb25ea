"""The worker process: it runs the functions that its supervisor sends, one at a time."""

import pickle
import sys
import traceback
from multiprocessing.connection import Connection
from typing import Any, Protocol

from bench.errors import InvalidOutput, MachineFault, Unavailable
from bench.registry.imports import watch_imports

SHARED_LIBRARIES = (
    *("scipy.stats", "numba", "xgboost", "torch", "torch._dynamo", "tabpfn"),
    *(f"sklearn.{name}" for name in ("ensemble", "mixture", "neighbors", "preprocessing")),
)
"""Slow to import and safe to import before a fork. A generator's next worker starts with those
that its last one used."""


class Pruned(BaseException):
    """Ends a weak trial. Not an Exception, so that a generator cannot swallow it by accident."""


class CodeChanged(Exception):
    """A file that a plugin imports or returns was edited after the run was planned."""


class Link(Protocol):
    """A running task's line to its supervisor."""

    is_isolated: bool
    """False under `--debug`, where a task must leave nothing in the caches that others trust."""

    def ask(self, kind: str, payload: Any) -> Any: ...


class _Piped:
    is_isolated = True

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def ask(self, kind: str, payload: Any) -> Any:
        self._connection.send((kind, payload))
        return self._connection.recv()


def failure_of(error: BaseException) -> dict[str, Any]:
    if isinstance(error, Pruned):
        return {"status": "pruned"}
    if fault := MachineFault.behind(error):
        return {"fault": str(fault)}
    if isinstance(error, CodeChanged):
        reason = f"its {error} changed after the run began; run the command again"
        return {"status": "failed", "reason": reason, "will_retry": True}
    if isinstance(error, InvalidOutput | Unavailable):
        status = "invalid" if isinstance(error, InvalidOutput) else "unavailable"
        return {"status": status, "reason": str(error)}
    traceback.print_exception(error)
    is_memory = isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError"
    status = "memory" if is_memory else "failed"
    return {"status": status, "reason": type(error).__name__, "message": str(error)}


def serve(connection: Connection) -> None:
    link = _Piped(connection)
    watch_imports()
    while True:
        message = connection.recv_bytes()
        try:
            function, arguments = pickle.loads(message)
            ending = {"status": "ok", "result": function(link, *arguments)}
        except BaseException as error:
            ending = failure_of(error)
        ending["libraries"] = [name for name in SHARED_LIBRARIES if name in sys.modules]
        connection.send(("done", ending))
