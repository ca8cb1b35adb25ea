"""Check every torch generator on a GPU, and time part of a paper-sized TabDiff fit on Adult.

    python -m benchmarks.gpu [--out gpu.json]

It needs no network, and ends within ten minutes. Without a copy of Adult in $BENCH_DATA_DIR, a
made-up table of its shape is timed. A generator whose weights are not on the machine is skipped.
"""

import argparse
import json
import math
import multiprocessing
import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from bench.datasets.sources import resolve_datasets
from bench.datasets.splits import split_table
from bench.machine import cores, describe_hardware
from bench.metrics.scorer import Scorer
from bench.registry.check import check
from bench.registry.contract import Context
from bench.registry.fitting import fit
from bench.registry.lookup import catalog, choose
from bench.schema import Schema

ADULT_ROWS, ADULT_NUMBERS, ADULT_LEVELS = 32_561, 6, (9, 16, 7, 15, 6, 5, 2, 42, 2)
TIMING_SECONDS, CHECKING_SECONDS = 90, 400
PROCESSES = 6
"""Each holds a CUDA context of its own."""


def adult(rows=ADULT_ROWS):
    (source,) = resolve_datasets(["tabsyn/adult"])
    if source.is_at_hand:
        return split_table(source.load(), "tabsyn", 0, 0).train[:rows]
    rng = np.random.default_rng(0)
    shared = rng.normal(size=rows)
    cells = {f"n{at}": (shared + rng.normal(size=rows)).round(2) for at in range(ADULT_NUMBERS)}
    for at, levels in enumerate(ADULT_LEVELS):
        codes = pd.qcut(shared + rng.normal(size=rows), levels, labels=False)
        cells[f"c{at}"] = pd.Categorical(codes.astype(str))
    return pd.DataFrame(cells)


def time_tabdiff(device, seconds):
    """Two short fits, whose difference leaves out the set-up."""
    train = adult()
    schema, choice = Schema.of(train), choose("tabdiff")

    def fitted(allowed):
        start = time.monotonic()
        context = Context(schema, train[:1024], device=device, deadline=start + allowed)
        generator = fit(choice.build("paper"), train, context).generator
        return generator, context.notes["steps"], time.monotonic() - start

    fitted(0)
    (_, few, brief), (generator, many, long) = fitted(seconds / 4), fitted(3 * seconds / 4)
    if many < few + 10:
        raise RuntimeError("too few steps ended to be timed: raise --timing-seconds")
    step = (long - brief) / (many - few)
    whole = generator.paper_epochs * math.ceil(len(train) / generator.batch_size)
    peak = torch.cuda.max_memory_reserved() / 2**20 if device == "cuda" else None
    return {
        "steps_timed": many - few,
        "step_ms": 1000 * step,
        "steps": whole,
        "whole_fit_seconds_extrapolated": step * whole,
        "peak_gpu_mb": peak,
    }


def check_generator(name, device):
    """The contract suite, and then whether a `quick` fit learns as much as on the CPU."""
    torch.set_num_threads(1)
    choice, start = choose(name), time.monotonic()
    if fix := choice.prepare("quick"):
        return {"skipped": fix}
    found = {
        "problems": {case.case: case.problem for case in check(choice, device) if case.problem}
    }
    table = adult(1200)
    train, validation = table[:1000], table[1000:]
    schema = Schema.of(train, table.columns[-1])
    for place in dict.fromkeys([device, "cpu"]):
        begin = time.monotonic()
        fitted = fit(choice.build("quick"), train, Context(schema, validation, device=place))
        sample = fitted.sample(len(train), 0)
        found[place] = {"seconds": time.monotonic() - begin}
        scores = Scorer(train, schema).score(sample, ["shape", "trend"])
        found[place] |= {metric: score.value for metric, score in scores}
    if found[device]["trend"] < found["cpu"]["trend"] - 0.03:
        found["problems"]["quality"] = "its trend is more than 0.03 below the CPU's"
    return found | {"seconds": time.monotonic() - start}


def check_all(names, device):
    deadline = time.monotonic() + CHECKING_SECONDS
    with multiprocessing.get_context("spawn").Pool(min(cores(), PROCESSES)) as pool:
        pending = {name: pool.apply_async(check_generator, (name, device)) for name in names}
        for name, result in pending.items():
            try:
                yield name, result.get(max(0, deadline - time.monotonic()))
            except Exception as error:
                yield name, {"problems": {"not finished": repr(error)}}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cuda", help="cpu tries the script itself")
    parser.add_argument("--generators", help="names, with commas (every one that uses torch)")
    parser.add_argument("--timing-seconds", type=float, default=TIMING_SECONDS)
    parser.add_argument("--out", type=Path)
    args = parser.parse_args()
    os.environ["HF_HUB_OFFLINE"] = "1"
    if args.device == "cuda" and not torch.cuda.is_available():
        raise SystemExit("This torch finds no GPU.")
    names = args.generators.split(",") if args.generators else None
    names = names or [
        name
        for name, entry in catalog().items()
        if entry.class_path and choose(name).may_use_gpu
        if choose(name).missing_extra() or not choose(name).load().requirements
    ]
    gpu = torch.cuda.get_device_name() if args.device == "cuda" else None
    results = {}

    def record(name, found):
        results[name] = found
        print(f"{name}: {json.dumps(found)}", flush=True)
        if args.out:
            args.out.write_text(json.dumps(results, indent=2))

    record("machine", {"gpu": gpu, "host": describe_hardware(), "torch": str(torch.__version__)})
    try:
        record("tabdiff at paper", time_tabdiff(args.device, args.timing_seconds))
    except Exception as error:
        record("tabdiff at paper", {"problems": {"timing": repr(error)}})
    for name, found in check_all(names, args.device):
        record(name, found)
    raise SystemExit(any(found.get("problems") for found in results.values()))


if __name__ == "__main__":
    main()
