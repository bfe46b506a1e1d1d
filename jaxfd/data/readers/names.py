"""What the name of a column or variable says about it."""

import re
import unicodedata

_TIME_UNITS = {
    3600.0: "h hr hour hours",
    60.0: "min minute minutes",
    1.0: "s sec secs second seconds sek sekunden 秒",
    1e-3: "ms msec millis millisecond milliseconds 毫秒",
    1e-6: "us μs usec μsec micros microsecond microseconds",
    1e-9: "ns nsec nanos nanosecond nanoseconds",
}
_SECONDS = {name: size for size, names in _TIME_UNITS.items() for name in names.split()}
_TIME_WORDS = {"time", "times", "timestamp", "timestamps", "datetime", "elapsed"}
_TIME_WORDS |= {"zeit", "temps", "tiempo", "时间", "時間", "время"}
_INDEX_WORDS = {"index", "idx", "sample", "samples", "n", "no", "nr", "id", "row", "count"}
_FREQUENCY_WORDS = {"f", "freq", "freqs", "frequency", "frequencies", "frequenz", "hz", "khz"}
_BRACKETED_UNIT = re.compile(r"(.*?)\s*[(\[]\s*([^()\[\]]*[^\d()\[\]][^()\[\]]*?)\s*[)\]]")
_COMMON_UNIT = re.compile(
    r"[mkμu]?(g|v|volts?|a|n|nm|pa|hz|m)|[mμu]?m ?/ ?s(\^?2)?|in/s|rpm|db|bar|°c|deg|%|-"
)


def fold(text: str) -> str:
    """Evens out letter case and look-alikes, such as the two signs for micro."""
    return unicodedata.normalize("NFKC", text).casefold().strip()


def words(name: str) -> list[str]:
    """Splits at punctuation, digits and capitals: `sampleRate_Hz` gives sample, rate, hz."""
    return re.findall(r"[^\W\d_]+", fold(re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", name)))


def split_unit(name: str) -> tuple[str, str | None]:
    """Splits `Time (ms)` into `Time` and `ms`."""
    match = _BRACKETED_UNIT.fullmatch(unicodedata.normalize("NFKC", name).strip()[:200])
    return (match[1], match[2]) if match else (name, None)


def unit_of(name: str) -> str | None:
    """The unit in brackets, or the unit of time in a name such as `time_ms` or `t/s`."""
    bare, unit = split_unit(name)
    if unit is None and "\ufffd" in name:  # An undecodable letter may have been a prefix.
        return name
    found = words(bare)
    # The s of `acc m/s` and the h of `H` are no units of time.
    if unit is None and found and (says_time(bare) or (len(found) == 1 and len(found[0]) > 1)):
        return next((word for word in reversed(found) if word in _SECONDS), None)
    return unit or ("s" if found == ["s"] else None)


def seconds_in(unit: str | None) -> float | None:
    """How many seconds a unit is, or None if it is not one of time."""
    return _SECONDS.get(fold(unit or "").strip("()[] "))


def is_unit(text: str) -> bool:
    """Whether a cell under a column's name looks like its unit."""
    if text in ("a", "m", "n", "v"):  # More often names.
        return False
    return bool(seconds_in(text) or not split_unit(text)[0] or _COMMON_UNIT.fullmatch(fold(text)))


def says_time(name: str) -> bool:
    found = words(name)
    return found[:1] == ["t"] or not _TIME_WORDS.isdisjoint(found)


def says_only_time(name: str) -> bool:
    """True of `Time`, but not of `T` or `DE_time`, which can be signals."""
    return "".join(words(split_unit(name)[0])) in _TIME_WORDS and not re.search(r"\d", name)


def says_abscissa(name: str) -> bool:
    return words(name) in (["x"], ["x", "value"], ["x", "axis"])


def says_index(name: str) -> bool:
    return not _INDEX_WORDS.isdisjoint(words(name))


def says_frequency(name: str) -> bool:
    return not _FREQUENCY_WORDS.isdisjoint(words(name))


def says_settings(name: str) -> bool:
    return bool(re.search("info|meta|head|setting|param|config", fold(name)))


def says_derived(name: str) -> bool:
    """Whether the name is that of something computed from a signal."""
    return not {"spectrum", "psd", "fft", "correlation", "coherence"}.isdisjoint(words(name))
