"""Every command and API call on made-up tables: from small to a million rows, and very wide.

    python -m benchmarks.commands [small usual large huge wide]

Run it on an idle machine. Each figure is the wall time of a fresh process, imports included. The
wide table has the shape of TabArena's widest, and only `run` is timed on it.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import bench_seconds, python_seconds

SHAPES = {
    "small": (500, 12),
    "usual": (5000, 12),
    "large": (50_000, 12),
    "huge": (1_000_000, 12),
    "wide": (3751, 1776),
}
COMMANDS = {
    "run": "run --generators fast --datasets real.csv --target y --preset quick --out run",
    "status": "status run",
    "report": "report run",
    "generate": "generate --data real.csv --target y --out synthetic.csv",
    "evaluate": "evaluate --real real.csv --synthetic synthetic.csv --test test.csv --target y",
}
CALLS = {
    "bench.run": "bench.run('fast', read('real.csv'), target='y', preset='quick', out='api')",
    "bench.generate": "bench.generate(read('real.csv'), target='y')",
    "bench.evaluate": "bench.evaluate(read('real.csv'), read('synthetic.csv'), "
    "test=read('test.csv'), target='y')",
}
WITHOUT_A_TABLE = ["list generators", "list datasets", "list metrics", "check canopy"]


def made_up(rows: int, columns: int) -> pd.DataFrame:
    """Skewed numbers, counts, flags and categories that share a few causes."""
    rng = np.random.default_rng(0)
    causes = rng.normal(size=(rows, 6)) @ rng.normal(size=(6, columns)) / 3
    kinds = (
        lambda x: np.exp(x).round(3),
        lambda x: np.where(x > 0.5, "yes", "no"),
        lambda x: rng.poisson(np.exp(x / 2)),
        lambda x: np.array(list("abcde"))[np.digitize(x, [-1, -0.3, 0.4, 1.2])],
    )
    scores = (causes + 0.5 * rng.normal(size=causes.shape)).T
    table = pd.DataFrame({f"x{at}": kinds[at % 4](x) for at, x in enumerate(scores)})
    return table.rename(columns={"x1": "y"})


def time_shape(folder: Path, name: str) -> dict[str, float]:
    rows, columns = SHAPES[name]
    table = made_up(2 * rows, columns)
    table[:rows].to_csv(folder / "real.csv", index=False)
    table[rows:].to_csv(folder / "test.csv", index=False)
    found = {}
    for label, command in COMMANDS.items():
        found[label] = round(bench_seconds(*command.split(), folder=folder), 1)
        if name == "wide":
            return found
    for label, call in CALLS.items():
        # Another cache, or the command would have left it the real-trained baselines.
        os.environ["BENCH_CACHE_DIR"] = str(folder / label)
        script = f"import bench; from pandas import read_csv as read; {call}"
        found[label] = round(python_seconds("-c", script, folder=folder), 1)
    return found


def main() -> None:
    for name in sys.argv[1:] or SHAPES:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["BENCH_CACHE_DIR"] = f"{folder}/cache"
            print(name, SHAPES[name], time_shape(Path(folder), name), flush=True)
    print({command: round(bench_seconds(*command.split()), 1) for command in WITHOUT_A_TABLE})


if __name__ == "__main__":
    main()
