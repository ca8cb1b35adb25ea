"""The area under the ROC curve, without the second that importing scikit-learn takes."""

import numpy as np


def auroc(positives: np.ndarray, negatives: np.ndarray, tolerance: float = 0.0) -> float:
    """The chance that a positive outscores a negative. Scores within the relative `tolerance`
    tie, and a tie counts half."""
    negatives, margin = np.sort(negatives), tolerance * np.abs(positives)
    below = np.searchsorted(negatives, positives - margin, "left")
    through = np.searchsorted(negatives, positives + margin, "right")
    return float((below + through).sum() / (2 * len(positives) * len(negatives)))
