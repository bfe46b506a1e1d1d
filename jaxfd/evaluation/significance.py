"""Paired, two-sided tests of whether two methods differ on the same test data."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

LEVEL = 0.05

_ROUNDING = 1e-12  # Scores are fractions; smaller differences are left over from arithmetic.


class Outcome(NamedTuple):
    """A p-value, or None where the test does not apply, and what a reader must know about it."""

    p: float | None
    remark: str = ""


def paired_t_test(differences: np.ndarray) -> Outcome:
    """Tests whether the differences between two runs' scores, [seeds], have a mean of zero."""
    seeds = len(differences)
    if seeds < 2:
        return Outcome(None, f"{'one' if seeds else 'no'} seed in common")
    if np.abs(differences).max() < _ROUNDING:
        return Outcome(None, "equal scores in every seed")
    if np.ptp(differences) < _ROUNDING:
        return Outcome(None, "the same difference in every seed")
    t = differences.mean() / differences.std(ddof=1) * np.sqrt(seeds)
    return Outcome(float(2 * stdtr(seeds - 1, -abs(t))))


def sign_flip_test(differences: np.ndarray) -> Outcome:
    """The exact permutation test of a sum of integer differences, [recordings].

    If two runs are alike, each difference is as likely to have the other sign. The sum's
    distribution is built one recording at a time. Unlike resampling, that needs no seed and puts
    no floor under p, which a correction for hundreds of comparisons would raise to 1.
    """
    differences = differences[differences != 0]
    count = len(differences)
    if not count:
        return Outcome(1.0, "equal scores on every recording")
    differences = differences // np.gcd.reduce(differences)
    lesser = min(differences[differences > 0].sum(), -differences[differences < 0].sum())
    chances = np.zeros(lesser + 1)  # That the negative differences add up to 0, 1, ..., lesser.
    chances[0] = 1
    for size in np.abs(differences):
        chances[size:] += chances[:-size]
        chances /= 2
    p = min(1.0, 2 * float(chances.sum()))
    if 2 * 0.5**count < LEVEL:  # The least p that so many recordings can give.
        return Outcome(p)
    recordings = "1 recording differs" if count == 1 else f"{count} recordings differ"
    return Outcome(p, f"only {recordings}, too few to tell")


def holm(ps: Sequence[float | None]) -> list[float | None]:
    """Corrects p-values for their number, by Holm's method. None is kept, and is not counted."""
    ranked = sorted((p, index) for index, p in enumerate(ps) if p is not None)
    corrected, largest = list(ps), 0.0
    for rank, (p, index) in enumerate(ranked):
        corrected[index] = largest = min(1.0, max(largest, p * (len(ranked) - rank)))
    return corrected
