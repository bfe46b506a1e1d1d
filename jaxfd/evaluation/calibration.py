"""Makes a model's confidence match how often it is right, and measures how well it does."""

import numpy as np

_BINS = 15


def fit_sharpness(labels: np.ndarray, logits: np.ndarray) -> float:
    """Returns the factor on logits, [n, classes], that best predicts the labels.

    This is temperature scaling (Guo et al., 2017). Where no row is wrong, the best factor would be
    infinite; so each of the n labels is doubted by 1 / (n + 2), as in Platt's scaling.
    """
    from scipy.optimize import brentq
    from scipy.special import softmax

    centred = logits.astype(float) - logits.max(1, keepdims=True)
    if not (spread := centred.std()):
        return 1.0
    runner_up = np.where(np.arange(logits.shape[1]) == labels[:, None], -np.inf, centred).max(1)
    doubt = 1 / (len(labels) + 2)
    wanted = (1 - doubt) * centred[np.arange(len(labels)), labels] + doubt * runner_up

    def slope(log_factor: float) -> float:
        """Of the loss, which is convex in the factor."""
        shares = softmax(np.exp(log_factor) / spread * centred, axis=1)
        return float(np.mean((shares * centred).sum(1) - wanted))

    low, high = -7.0, 7.0
    best = low if slope(low) >= 0 else high if slope(high) <= 0 else brentq(slope, low, high)
    return float(np.exp(best) / spread)


def reliability(confidence: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Sorts answers into 15 equal bins of confidence.

    Returns:
        Each bin's count, sum of confidences and right answers, [3, bins]. Those of several tests
        add up.
    """
    bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    return np.array([np.bincount(bins, one, _BINS) for one in (None, confidence, right)], float)


def calibration_error(bins: np.ndarray) -> float:
    """Returns the mean gap between confidence and accuracy, given what `reliability` does."""
    counts, confidence, right = bins
    return float(np.abs(confidence - right).sum() / counts.sum())
