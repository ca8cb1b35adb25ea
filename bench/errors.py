"""Errors whose message is meant for the user."""

import errno
import os
from collections.abc import Iterable
from difflib import get_close_matches

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class BenchError(ValueError):
    """The request or an input is wrong. The message names the cause and the fix."""


class Unavailable(BenchError):
    """A table, an extra or a set of weights cannot be had, or a generator declines a table of
    this shape. The message says what to do."""


class InvalidOutput(BenchError):
    """A generator returned a table that breaks the contract. The message quotes no cell."""


class DamagedFile(BenchError):
    """A file of a run folder is not as it was written. The message names the file and the field."""


class MachineFault(BenchError):
    """The machine failed, not a generator. The task leaves no record, so it is done next time."""

    @classmethod
    def of(cls, error: OSError, place: object = None) -> "MachineFault":
        place = error.filename or place
        cause = os.strerror(error.errno) if error.errno else str(error)
        fix = "Make room on that disk" if error.errno in NO_ROOM else "Put that right"
        return cls(
            f"Cannot use {place or 'the disk'}: {cause}. {fix}, or choose another place "
            "(--out, $BENCH_CACHE_DIR or $TMPDIR), and give the command again. "
            "Finished work is kept."
        )

    @classmethod
    def behind(cls, error: BaseException | None) -> "MachineFault | None":
        """The fault that led to `error`, if any. In others' code only a full disk counts: a file
        that is missing or forbidden there may well be that code's mistake."""
        seen: list[BaseException] = []
        while error is not None and error not in seen:
            if isinstance(error, MachineFault):
                return error
            if isinstance(error, OSError) and error.errno in NO_ROOM:
                return cls.of(error)
            seen.append(error)
            error = error.__cause__ or error.__context__
        return None


class Undefined(Exception):
    """A metric has no value for these tables. The message says why, and quotes no cell."""


def unknown_name(kind: str, name: str, known: Iterable[str], hint: str = "") -> BenchError:
    """The error for a mistyped name: near matches, or else `hint`, or else the choices."""
    by_folded = {choice.casefold(): choice for choice in known}
    near = [by_folded[match] for match in get_close_matches(name.casefold(), by_folded, n=3)]
    if near:
        advice = f"Did you mean {' or '.join(near)}?"
    elif hint or not by_folded:
        advice = hint or "There are none to choose from."
    else:
        advice = f"Choose from: {', '.join(by_folded.values())}."
    return BenchError(f"Unknown {kind} {name!r}. {advice}")


def install_hint(extra: str) -> str:
    return f"install the '{extra}' extra: pip install '.[{extra}]' in a clone of tabgen-bench"
