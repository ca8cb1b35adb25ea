"""Generators that misbehave in known ways. Tests name them as `stubs.py:Class`."""

import errno
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from bench import Generator, Option, Range


class Resample(Generator):
    pause = Option(0.0)

    def fit(self, train, context):
        self.train = train
        time.sleep(self.pause)

    def sample(self, rows, seed):
        return self.train.sample(rows, replace=True, random_state=seed)


class Faulty(Resample):
    fault = Option("none")

    def fit(self, train, context):
        super().fit(train, context)
        print("about to misbehave")
        if self.fault == "raise":
            raise RuntimeError("boom")
        if self.fault == "quote":
            print(train.head(3))
            raise ValueError(f"cannot use {train.iloc[0].tolist()}")
        if self.fault in ("full", "forbidden"):
            code = errno.ENOSPC if self.fault == "full" else errno.EACCES
            raise RuntimeError("cannot save") from OSError(code, os.strerror(code))
        if self.fault == "exit":
            sys.exit(3)
        if self.fault == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.fault == "segfault":
            os.kill(os.getpid(), signal.SIGSEGV)
        if self.fault == "allocate":
            self.ballast = np.ones(600 * 2**20 // 8)
            time.sleep(60)

    def sample(self, rows, seed):
        table = super().sample(rows, seed)
        if self.fault == "hang":
            sum(range(10**15))
        if self.fault == "infinite":
            return table.assign(x=np.inf)
        if self.fault == "foreign":
            return table.assign(group="zzz")
        return table[:-1] if self.fault == "short" else table


class Gated(Resample):
    """Waits, with a child process, while the file `gate` exists, and notes both process ids."""

    gate = Option("")

    def fit(self, train, context):
        super().fit(train, context)
        if Path(self.gate).exists():
            child = subprocess.Popen(["sleep", "600"])
            with Path(f"{self.gate}.pids").open("a") as pids:
                pids.write(f"{os.getpid()} {child.pid} ")
            while Path(self.gate).exists():
                time.sleep(0.05)
            child.kill()


class FailsOnce(Resample):
    marker = Option("")

    def fit(self, train, context):
        super().fit(train, context)
        if not Path(self.marker).exists():
            Path(self.marker).touch()
            raise OSError("a passing fault")


class LosesTheRows(Resample):
    """Empties the workspace once, as a cleaner of caches might."""

    marker = Option("")

    def fit(self, train, context):
        super().fit(train, context)
        if not Path(self.marker).exists():
            Path(self.marker).touch()
            for path in Path(os.environ["BENCH_CACHE_DIR"]).glob("private/runs/*/*.parquet"):
                path.unlink()


class Patient(Resample):
    def fit(self, train, context):
        super().fit(train, context)
        while not context.out_of_time():
            time.sleep(0.01)


class Shuffle(Generator):
    def fit(self, train, context):
        self.train, self.context = train, context

    def sample(self, rows, seed):
        rng = np.random.default_rng(seed)
        return self.train.apply(lambda cells: cells.array[rng.integers(len(cells), size=rows)])


class Bowl(Shuffle):
    """Its loss is lowest where `level` is the validation rows' share of positive `x`."""

    level = Option(3.0, search=Range(-3, 3))
    trouble = Option("none")

    def fit(self, train, context):
        super().fit(train, context)
        if self.trouble == "always":
            time.sleep(3600 * (context.deadline - time.monotonic() < 100))
        if self.trouble == "others" and self.level != 3:
            time.sleep(3600)
        if self.trouble == "crash" and self.level == 3:
            os.kill(os.getpid(), signal.SIGSEGV)
        for tenth in range(1, 11 if self.trouble == "report" else 0):
            context.report(tenth / 10, self.validation_loss())

    def validation_loss(self):
        return (self.level - (self.context.validation["x"] > 0).mean()) ** 2

    def sample(self, rows, seed):
        table = super().sample(rows, seed)
        return table.assign(y=table["y"] + self.level / 100)


class Blur(Generator):
    """Fresh rows like `dependent_table`'s, in which `blur` loosens the columns' ties. It takes
    `seconds`, and adds a line to `diary` for each fit."""

    blur = Option(2.0, search=Range(0, 3), paper_search=(2.0, 5.0))
    seconds = Option(0.0, search=Range(0, 20), paper_search=None)
    diary = Option("")
    tuner_starts = ({"seconds": 20, "blur": 1}, {"blur": 0})

    def fit(self, train, context):
        self.shift = (train["x"].mean() + context.validation["x"].mean()) / 10
        if self.diary:
            with Path(self.diary).open("a") as diary:
                print(self.blur, self.seconds, file=diary)
        for step in range(100 if self.seconds else 0):
            context.report(step / 100)
            time.sleep(self.seconds / 100)

    def sample(self, rows, seed):
        from tests.tables import dependent_table

        table, rng = dependent_table(rows, seed), np.random.default_rng(seed)
        for name in ("x", "y", "z"):
            table[name] += self.shift + self.blur * table[name].std() * rng.normal(size=rows)
        return table


class MayHang(Shuffle):
    hangs = Option(True, search=(True, False))

    def fit(self, train, context):
        super().fit(train, context)
        time.sleep(3600 * self.hangs)


class MayCopy(Shuffle):
    copies = Option(True, search=(True, False))

    def sample(self, rows, seed):
        return self.train if self.copies else super().sample(rows, seed)
