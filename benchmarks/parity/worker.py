"""Fit one generator on several splits, in whichever environment it needs.

One process does all the fits, so that only the first of them pays for imports and compiling.
"""

import json
import pickle
import sys
import time
from importlib import import_module
from pathlib import Path

import pandas as pd

from bench.registry.contract import Context
from bench.registry.fitting import fit


def count_updates() -> list[None]:
    """A list that grows with every step of a `torch.optim` optimiser, which upstream code uses."""
    updates: list[None] = []
    if "torch" in sys.modules:
        from torch.optim.optimizer import register_optimizer_step_post_hook

        register_optimizer_step_post_hook(lambda *_: updates.append(None))
    return updates


def timed(method, seconds: list[float]):
    def call(*arguments):
        start = time.process_time()
        result = method(*arguments)
        seconds.append(time.process_time() - start)
        return result

    return call


def main(plan: Path) -> None:
    origin, preset, options, off, jobs = pickle.loads(plan.read_bytes())
    for departure in off:
        getattr(import_module("switches"), departure)()
    origin.make().configure(preset, **options)
    updates = count_updates()
    for position, (split, schema, seed, out) in enumerate(jobs):
        train = pd.read_parquet(split / "train.parquet")
        context = Context(schema, pd.read_parquet(split / "validation.parquet"), seed=seed)
        generator = origin.make().configure(preset, **options)
        updates.clear()
        seconds = []
        generator.fit, generator.sample = (
            timed(m, seconds) for m in (generator.fit, generator.sample)
        )
        synthetic = fit(generator, train, context).sample(len(train), seed)
        record = {
            "seconds": getattr(generator, "own_seconds", sum(seconds)),
            "is_first": position == 0,
            "updates": len(updates) or context.notes.get("steps"),
        }
        synthetic.to_parquet(out.with_suffix(".parquet"))
        out.with_suffix(".json").write_text(json.dumps(record))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
