"""Sampling rates that a file states, and what to believe when it states several."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

from jaxfd.data.readers.names import fold, seconds_in, split_unit, words

# A step without a unit is in seconds if that makes the rate at least this. In milliseconds the
# same step would mean 500 kHz or more, beyond what machines are recorded at.
_LOWEST_EVIDENT_HZ = 499.0
_AGREEMENT = 0.01  # Headers round their steps to as few as three digits.
_HERTZ = {"hz": 1.0, "khz": 1e3, "mhz": 1e6, "sps": 1.0, "ksps": 1e3, "1/s": 1.0}
_HERTZ |= {f"{k}{s}/s": size for k, size in (("", 1.0), ("k", 1e3)) for s in ("s", "sa", "samples")}
_RATE_NAME = re.compile(r"fs|sr|srate|.*sampl(e|ing)(rate|freq|frequency)|abtast(rate|frequenz)")
_STEP_NAME = re.compile(r"dt|delta[tx]|timestep|sampl(e|ing)(interval|period)")
_STATEMENT = re.compile(
    r"([^\W\d_][^\d:=,;\t]*)[:=,;\s]+(\d+(?:[.,]\d+)?(?:e[-+]?\d+)?)[,;\s]*([^\d,;\s]*)[,;\s]*",
    re.IGNORECASE,
)


class Rate(NamedTuple):
    """A rate in Hz, or else any reason why the file's hint at one cannot be trusted."""

    hz: float | None = None
    doubt: str | None = None


def rate_of_step(step: float, unit: str | None, source: str, precision: float = 1e-12) -> Rate:
    """The rate of samples `step` apart, rounded within the step's relative `precision`."""
    if not 1e-15 < step < math.inf:
        return Rate()
    seconds = seconds_in(unit)
    if seconds is None and (unit or 1 / step < _LOWEST_EVIDENT_HZ):
        which = f"the unknown unit {unit!r}" if unit else "an unknown unit"
        return Rate(doubt=f"{source} gives a step of {step:.6g} in {which}")
    return Rate(_roundest(1 / (step * (seconds or 1)), precision))


def names_rate(name: str) -> bool:
    """Whether a number of this name would state the sampling rate or the step."""
    key = _key_and_unit(name)[0]
    return key == "rate" or bool(_RATE_NAME.fullmatch(key) or _STEP_NAME.fullmatch(key))


def stated_rate(name: str, value: float, unit: str | None = None, precision: float = 1e-12) -> Rate:
    """Reads a named number, such as `fs`, `Sample rate (kHz)` or `dt`."""
    key, unit_in_name = _key_and_unit(name)
    unit = unit or unit_in_name
    if not names_rate(name) or not 0 < value < math.inf:
        return Rate()
    if _STEP_NAME.fullmatch(key):
        return rate_of_step(value, unit, repr(name), precision)
    hertz = value * _HERTZ.get(fold(unit or "hz"), math.nan)
    # A low `rate` may be the shaft's, and a bare 25.6 may be in kHz.
    vague = key == "rate" or (not unit and value % 1)
    if math.isnan(hertz) or (vague and hertz < _LOWEST_EVIDENT_HZ):
        return Rate(doubt=f"{name!r} is {value:.6g}, which need not be samples per second")
    return Rate(_roundest(hertz, precision))


def rate_in_line(line: str) -> Rate:
    """Reads a line of text such as `Sample rate: 25.6 kHz` or `"fs =",12000`."""
    match = _STATEMENT.fullmatch(line[:200].replace('"', "").lstrip("#%/,; \t"))
    if not match or not names_rate(match[1]):
        return Rate()
    name, number, unit = match[1].strip(), match[2], match[3].strip("()[]")
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", number):
        return Rate(doubt=f"{name!r} is {number}, which may or may not be in thousands")
    return stated_rate(name, float(number.replace(",", ".")), unit or None)


def agree(rates: Iterable[Rate]) -> Rate:
    """The rate that all of these give, in its roundest form."""
    rates = list(rates)
    known = [rate.hz for rate in rates if rate.hz]
    if not known:
        return next((rate for rate in rates if rate.doubt), Rate())
    if max(known) > min(known) * (1 + _AGREEMENT):
        return Rate(doubt=f"it gives both {min(known):.6g} Hz and {max(known):.6g} Hz")
    return Rate(min(known, key=lambda hz: len(repr(hz))))


def _key_and_unit(name: str) -> tuple[str, str | None]:
    bare, unit = split_unit(name)
    found = words(bare)
    if len(found) > 1 and (found[-1] in _HERTZ or seconds_in(found[-1])):
        unit = found.pop()
    return "".join(found).removesuffix("in"), unit


def _roundest(value: float, precision: float) -> float:
    """The number of fewest digits that is within relative `precision` of `value`."""
    candidates = (float(f"{value:.{digits}g}") for digits in range(1, 18))
    return next(rounded for rounded in candidates if abs(rounded - value) <= precision * value)
