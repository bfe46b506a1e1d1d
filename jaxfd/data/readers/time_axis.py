"""Recognises a column of times and takes the sampling rate from it."""

import numpy as np

from jaxfd.data.readers.mapped import sampled
from jaxfd.data.readers.rates import Rate, rate_of_step

_PROBE = 1024  # Values looked at where reading all of a long column would cost too much.
_UNIX_TIME = (1e9, 4e9)  # Seconds since 1970, for the years 2001 to 2096.


def rises(values: np.ndarray, *, setbacks: float = 0.0, levels: int = 9) -> bool:
    """Whether `values`, [time], climb, with at most `setbacks` steps down for each step up.

    They must pass through `levels` values, since a trigger channel never falls either.
    """
    counts = []
    for probe in (values[:_PROBE], sampled(values, _probe(len(values)))):
        ups, downs = np.sum(probe[1:] > probe[:-1]), np.sum(probe[1:] < probe[:-1])
        if downs > setbacks * ups:
            return False
        counts.append(ups)
    return bool(counts[1] >= min(len(values) // 2, levels - 1))


def counts_rows(values: np.ndarray) -> bool:
    """Whether `values`, [time], are whole numbers that go up by one."""
    positions = _probe(len(values))
    probe = sampled(values, positions).astype(float)
    return len(values) > 2 and probe[0].is_integer() and np.array_equal(probe, probe[0] + positions)


def rate_of_times(times: np.ndarray, unit: str | None) -> Rate:
    """The rate of samples taken at `times`, [time], if those are evenly spaced.

    Times may be rounded, even to less than a step, and may jitter by less than a step. The rate
    comes from a line fitted through them, and keeps only the digits that the fit supports.
    """
    if len(times) < 2:
        return Rate()
    if times.dtype.kind in "mM":
        times, unit = (times - times[0]) / np.timedelta64(1, "s"), "s"
    origin = float(times[0])
    if times.dtype.kind in "iu":  # Nanoseconds since 1970 do not fit in a float.
        times = times.astype(np.int64, copy=False) - int(times[0])

    # A gap shifts all that follows, so a probe that lies close to a line settles the matter.
    positions = _probe(len(times))
    step, errors = _fit(positions, sampled(times, positions))
    if not np.ptp(errors) < 0.5 * step:
        step, errors = _fit(np.arange(len(times)), times)
        if problem := _irregularity(times, step, float(np.ptp(errors))):
            return Rate(doubt=f"its time column {problem}")
    if not step > 0 or np.ptp(errors) > 0.02 * step * len(times):
        return Rate(doubt="its time column is too coarse for so short a recording")
    standard_error = errors.std() * np.sqrt(12 / len(errors)) / (step * (len(times) - 1))
    unit = unit or _unix_unit(origin, step)
    if not unit and origin > 1e4 and step < 1e-5:  # How spreadsheets and MATLAB store dates.
        return Rate(doubt="its time column may be in days")
    return rate_of_step(step, unit, "its time column", max(4 * float(standard_error), 1e-12))


def _probe(length: int) -> np.ndarray:
    return np.linspace(0, length - 1, min(length, _PROBE)).round().astype(int)


def _fit(positions: np.ndarray, times: np.ndarray) -> tuple[float, np.ndarray]:
    """Returns the slope of the least-squares line, and each time's distance from it."""
    with np.errstate(all="ignore"):
        x = positions - positions.mean()
        y = times.astype(float) - float(times[0])
        step = float(np.einsum("i,i", x, y) / np.einsum("i,i", x, x))
        return step, y - step * x


def _irregularity(times: np.ndarray, step: float, spread: float) -> str | None:
    """Says what is wrong with times that scatter over `spread` about a line of slope `step`."""
    if not np.isfinite(spread):
        return "has missing values"
    steps = np.diff(times)
    if steps.min() < 0:
        return f"runs backwards after sample {steps.argmin() + 1:,}"
    dropped = steps.min() > 0 and steps.max() > 1.95 * step
    if dropped or spread > max(0.9 * step, 1.2 * _resolution(times)):
        return (
            f"has gaps or uneven steps (the usual step is {np.median(steps):.6g}, "
            f"the longest {steps.max():.6g}, after sample {steps.argmax() + 1:,})"
        )
    return None


def _resolution(times: np.ndarray) -> float:
    """The last digit to which rising times were rounded, where they are largest."""
    ends = np.abs(np.concatenate([times[:_PROBE], times[-_PROBE:]]))
    spacing = float(np.spacing(ends.max()))
    if not ends.max():
        return spacing
    decade = int(np.log10(ends.max() * (1 - 1e-6)) // 1)
    largest = ends[ends >= 10.0**decade].astype(float)
    for digit in 10.0 ** np.arange(decade, decade - 17, -1):
        if np.all(np.abs(largest - digit * np.round(largest / digit)) <= 2 * spacing):
            return max(float(digit), spacing)
    return spacing


def _unix_unit(origin: float, step: float) -> str | None:
    """The unit in which `origin` is a date of this century, with samples under a second apart."""
    for unit, seconds in (("s", 1), ("ms", 1e-3), ("us", 1e-6), ("ns", 1e-9)):
        if _UNIX_TIME[0] < origin * seconds < _UNIX_TIME[1] and step * seconds < 0.9:
            return unit
    return None
