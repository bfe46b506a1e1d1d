"""The thermometer code of feature rows, read as the addresses of a WiSARD's RAMs.

Bit j of a feature is set when j < trunc((x - low) * tics / (high - low)), which is when x reaches a
threshold. The thresholds are found once, in float64. Coding then only compares integers, so NumPy
and every JAX device give the same addresses, however they round or flush to zero.
"""

import functools
from typing import TypeVar

import jax
import numpy as np

Array = TypeVar("Array", np.ndarray, jax.Array)

_LARGEST = np.iinfo(np.int32).max


def ordinals(values: Array) -> Array:
    """Numbers float32 values by consecutive int32 in rising order, with both zeros at 0."""
    raw = values.view(np.int32)
    sign = raw >> 31
    return ((raw & _LARGEST) ^ sign) - sign


def thermometer_limits(low: np.ndarray, high: np.ndarray, tics: int) -> np.ndarray:
    """Returns the ordinal of the largest value that leaves each bit clear.

    Args:
        low: Where each feature's range starts, float32 [features].
        high: Where it ends, float32 [features]. If at `low`, no value sets a bit.
        tics: Bits for each feature.

    Returns:
        Limits, int32 [features, tics].
    """
    level = np.arange(1.0, tics + 1)
    thresholds = (low[:, None] * (tics - level) + high[:, None] * level) / tics
    nearest = thresholds.astype(np.float32)
    return np.where((low < high)[:, None], ordinals(nearest) - (nearest >= thresholds), _LARGEST)


def read_addresses(columns: Array, sources: Array, limits: Array) -> Array:
    """Returns the address that each RAM reads from each row, uint32 [rams, rows].

    Args:
        columns: The `ordinals` of the features, [features, rows].
        sources: The feature behind each address bit, most significant first, [rams, bits].
        limits: The ordinal above which that bit is set, [rams, bits].
    """
    taken, places, shifts = _pieces(sources.shape[1])
    flags = columns[sources[:, taken]] > limits[:, taken, None]
    pieces = (flags.view(np.uint8) * places).sum(axis=2, dtype=np.uint8)
    return (pieces.astype(np.uint32) << shifts).sum(axis=1, dtype=np.uint32)


@functools.cache
def _pieces(bits: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cuts an address into equal pieces that fit bytes, as those add far faster than wide integers.

    Returns:
        The bits of each piece, [pieces, width]; their worth in it, which is 0 for padding,
        [pieces, width, 1]; and the shift of each piece, [pieces, 1].
    """
    count = -(-bits // 8)
    width = -(-bits // count)
    powers = np.arange(count * width).reshape(count, width)
    places = np.where(powers < bits, 2 ** (powers % width), 0).astype(np.uint8)
    return np.maximum(bits - 1 - powers, 0), places[..., None], powers[:, :1].astype(np.uint32)
