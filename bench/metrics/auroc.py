"""The area under the ROC curve, without the second that importing scikit-learn takes."""

import numpy as np


def auroc(positives: np.ndarray, negatives: np.ndarray, tolerance: float = 0.0) -> float:
    """The chance that a positive outscores a negative. Scores within the relative `tolerance`
    tie, and a tie counts half."""
    return float(_doubled_ranks(positives, negatives, tolerance).sum()) / (
        2 * len(positives) * len(negatives)
    )


def placements(positives: np.ndarray, negatives: np.ndarray) -> np.ndarray:
    """For each positive, the share of the negatives that it outscores."""
    return _doubled_ranks(positives, negatives, 0.0) / (2 * len(negatives))


def _doubled_ranks(positives: np.ndarray, negatives: np.ndarray, tolerance: float) -> np.ndarray:
    negatives, margin = np.sort(negatives), tolerance * np.abs(positives)
    below = np.searchsorted(negatives, positives - margin, "left")
    through = np.searchsorted(negatives, positives + margin, "right")
    return below + through
