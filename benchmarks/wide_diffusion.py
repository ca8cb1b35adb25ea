"""The cost of the diffusion generators at `quick` on a made-up table of TabArena's widest shape.

A few steps and a few drawn rows are timed, and scaled to a whole fit and sample. Linux only.
"""

import multiprocessing
import resource
import sys
import time
from unittest import mock

import numpy as np
import pandas as pd

from bench.errors import Unavailable
from bench.registry.contract import Context
from bench.registry.fitting import fit
from bench.registry.lookup import choose
from bench.schema import Schema
from bench.toolkit.neural.training import Update

NAMES = ("tabddpm", "cdtd", "tabsyn", "tabdiff", "tabnat", "tabcascade", "tabbyflow")
ROWS, COLUMNS, STEPS, DRAWN = 1125, 1777, 3, 128


def made_up(is_categorical: bool) -> pd.DataFrame:
    """The first column, the target, always has three levels."""
    rng, rows = np.random.default_rng(0), ROWS + 125
    cells = rng.normal(size=(rows, 8)) @ rng.normal(size=(8, COLUMNS))
    cells = (cells + rng.normal(size=cells.shape)).round(2)
    return pd.DataFrame(
        {
            f"c{at}": pd.Categorical(np.digitize(column, [-1, 2]).astype(str))
            if is_categorical or not at
            else column
            for at, column in enumerate(cells.T)
        }
    )


def cost(name: str, is_categorical: bool) -> str:
    table, choice = made_up(is_categorical), choose(name)
    whole = choice.resolved("quick")
    phases = [option for option in ("vae_steps", "steps") if option in whole]
    generator = choice.with_options(dict.fromkeys(phases, STEPS)).build("quick")
    last_seconds, step = {}, Update.step

    def timed(update, *arguments):
        begun, loss = time.process_time(), step(update, *arguments)
        last_seconds[update] = time.process_time() - begun
        return loss

    start, train = time.process_time(), table.iloc[:ROWS]
    try:
        with mock.patch.object(Update, "step", timed):
            fitted = fit(generator, train, Context(Schema.of(train, "c0"), table.iloc[ROWS:]))
    except Unavailable as reason:
        return f"declined. {reason}"
    fitted.sample(1, 0)
    drawing = time.process_time()
    generator.draw(DRAWN, 0)
    seconds = drawing - start + (time.process_time() - drawing) * ROWS / DRAWN
    for phase, each in zip(phases, last_seconds.values(), strict=True):
        seconds += (whole[phase] - STEPS) * each
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return f"{seconds:.0f} CPU-seconds, {megabytes:,.0f} MB"


if __name__ == "__main__":
    for name in sys.argv[1:] or NAMES:
        for kind in ("numerical", "categorical"):
            with multiprocessing.Pool(1) as process:
                print(name, kind, process.apply(cost, (name, kind == "categorical")), flush=True)
