"""Whether a classifier can tell synthetic rows from real ones."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from bench.metrics.auroc import auroc
from bench.metrics.comparison import Comparison
from bench.metrics.contract import Score, Undefined
from bench.metrics.utility.small_boosting import Binned
from bench.metrics.utility.targets import features

FOLDS, ROUNDS, MAX_ROWS = 3, 30, 10_000
BINS, RATE, PENALTY = 128, 0.3, 1.0


def detection_auc(comparison: Comparison) -> Score:
    real = comparison.real
    rows = min(len(comparison.synthetic), len(comparison.unseen), MAX_ROWS)
    if rows < 4 * FOLDS:
        raise Undefined(f"needs at least {4 * FOLDS} synthetic and {4 * FOLDS} unseen rows")
    # Two seeds: in one order, two sorted tables would put similar rows in the same fold.
    cells = [
        comparison.synthetic.sample(rows, real.seed),
        comparison.unseen.sample(rows, real.seed + 1),
    ]
    inputs = features(real, np.vstack(cells))
    is_synthetic, folds = np.arange(2 * rows) < rows, np.tile(np.arange(rows) % FOLDS, 2)

    def area(fold: int) -> float:
        held = folds == fold
        binned, columns = Binned(inputs[~held], inputs[held], BINS), np.arange(inputs.shape[1])
        chances = binned.predict(columns, is_synthetic[~held], 2, ROUNDS, RATE, PENALTY)[:, 1]
        return auroc(chances[is_synthetic[held]], chances[~is_synthetic[held]])

    with ThreadPoolExecutor(real.threads) as pool:
        value = float(np.mean(list(pool.map(area, range(FOLDS)))))
    detail = {"rows_compared": rows, "unseen": comparison.unseen_name, "seed": real.seed}
    return Score(value, detail=detail)
