"""The worker process: it runs the functions that its supervisor sends, one at a time."""

import os
import pickle
import shutil
import signal
import sys
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from bench.errors import InvalidOutput, Unavailable


class Pruned(BaseException):
    """Ends a weak trial. Not an Exception, so that a generator cannot swallow it by accident."""


class CodeChanged(Exception):
    """A file that a plugin imports was edited after the run was planned."""


class Link:
    """A running task's line to its supervisor."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def ask(self, kind: str, payload: Any) -> Any:
        self._connection.send((kind, payload))
        return self._connection.recv()


def _guard(lifeline: int, link: int) -> None:
    """Fork a process that kills this whole group once the supervisor is gone, even by SIGKILL.

    A thread would not do: a task can hold the interpreter's lock for ever.
    """
    group = os.getpgrp()
    if os.fork() == 0:
        os.close(link)
        os.read(lifeline, 1)
        os.setpgid(0, 0)
        with suppress(ProcessLookupError):
            os.killpg(group, signal.SIGKILL)
        shutil.rmtree(os.environ["TMPDIR"], ignore_errors=True)
        os._exit(0)
    os.close(lifeline)


def _failure(error: BaseException) -> dict[str, Any]:
    if isinstance(error, Pruned):
        return {"status": "pruned"}
    if isinstance(error, CodeChanged):
        reason = "its code changed after the run began; run the command again"
        return {"status": "failed", "reason": reason, "will_retry": True}
    if isinstance(error, InvalidOutput | Unavailable):
        status = "invalid" if isinstance(error, InvalidOutput) else "unavailable"
        return {"status": status, "reason": str(error)}
    traceback.print_exception(error)
    is_memory = isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError"
    status = "memory" if is_memory else "failed"
    return {"status": status, "reason": type(error).__name__, "message": str(error)}


def serve(connection: Connection) -> None:
    link = Link(connection)
    while True:
        message = connection.recv_bytes()
        try:
            function, arguments = pickle.loads(message)
            ending = {"status": "ok", "result": function(link, *arguments)}
        except BaseException as error:
            ending = _failure(error)
        connection.send(("done", ending))


if __name__ == "__main__":
    link_fd, lifeline_fd = map(int, sys.argv[1:])
    _guard(lifeline_fd, link_fd)
    os.set_inheritable(link_fd, False)
    # Through the package, so that there is one Pruned class and not a second in __main__.
    from bench.runner import worker

    worker.serve(Connection(link_fd))
