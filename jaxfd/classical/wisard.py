"""WiSARD, a weightless network: each class remembers the addresses that its rows gave each RAM.

The semantics are those of De Gregorio and Giordano's WiSARD4WEKA, with one map for all classes.
"""

from collections.abc import Callable
from numbers import Integral, Real
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxfd.classical import ram_table
from jaxfd.classical.ram_table import Layout, RamTable
from jaxfd.classical.thermometer import ordinals, read_addresses, thermometer_limits
from jaxfd.errors import UserError, check_choice

MAPPINGS = ("random", "linear")

_BLOCK = 2**16  # Addresses learned at a time, so that they stay in cache.
_RAMS_AT_ONCE = 32  # RAMs read at a time, which bounds the memory of a response.
_WINDOW = 256  # Bleaching thresholds tried in one pass over the RAMs.

_Search = tuple[jax.Array, jax.Array, jax.Array]  # Next threshold, rows undecided, their counts.


class Wisard(NamedTuple):
    """A network as plain arrays: `Wisard(**wisard._asdict())` restores it.

    Attributes:
        ranges: Each feature's low and high end, [features, 2].
        sources: The feature behind each address bit, most significant first, [rams, bits].
        limits: Where that bit turns on, as in `thermometer_limits`, [rams, bits].
        learned: The rows that each class has learned, [classes].

    The other fields are those of `RamTable`.
    """

    ranges: np.ndarray
    sources: np.ndarray
    limits: np.ndarray
    learned: np.ndarray
    buckets: np.ndarray
    depth: np.ndarray
    tags: np.ndarray
    members: np.ndarray
    firsts: np.ndarray
    counters: np.ndarray


def empty_wisard(
    key: jax.Array,
    low: ArrayLike,
    high: ArrayLike,
    classes: int,
    *,
    bits: int = 8,
    tics: int = 256,
    mapping: str = "random",
) -> Wisard:
    """Returns a network that has learned nothing.

    Args:
        key: Draws the random map.
        low: Where each feature's thermometer starts, [features].
        high: Where it ends, [features]. A feature with `high == low` sets no bit.
        classes: How many classes there are.
        bits: Bits in an address, 1 to 32. The last RAM wraps round to the start of the map.
        tics: Bits in a feature's thermometer.
        mapping: "random" deals the bits to the RAMs in a shuffled order, "linear" in their own.
    """
    _check_count("classes", classes)
    _check_count("bits", bits, most=32)
    _check_count("tics", tics)
    check_choice("WiSARD's mapping", mapping, MAPPINGS)
    if np.ndim(low) != 1 or not np.size(low) or np.shape(low) != np.shape(high):
        raise ValueError(f"low and high must be [features], not {np.shape(low)}, {np.shape(high)}.")
    low, high = np.asarray(low, np.float32), np.asarray(high, np.float32)
    if not (valid := np.isfinite(low) & np.isfinite(high) & (low <= high)).all():
        at = valid.argmin()
        raise ValueError(
            f"A range must be finite and rise; feature {at} has {low[at]} to {high[at]}."
        )

    order = np.arange(len(low) * tics, dtype=np.int32)
    if mapping == "random":  # By NumPy, as JAX would compile a shuffle for every length.
        np.random.default_rng(np.asarray(jax.random.key_data(key))).shuffle(order)
    layout = Layout(-(-len(order) // int(bits)), int(bits), int(classes))
    positions = np.resize(order, (layout.rams, bits))
    return Wisard(
        np.column_stack([low, high]),
        positions // np.int32(tics),
        thermometer_limits(low, high, tics).ravel()[positions],
        np.zeros(classes, np.int32),
        *ram_table.empty_table(layout),
    )


def learn(wisard: Wisard, features: ArrayLike, labels: ArrayLike) -> Wisard:
    """Returns a network that has also learned these rows. Their order and grouping do not matter.

    Args:
        wisard: The network so far, which is left as it is.
        features: Finite values, [rows, features]; rounded to float32.
        labels: Classes counted from 0, [rows].
    """
    wisard = Wisard(*map(np.asarray, wisard))
    features, labels = _finite_rows(features), np.asarray(labels)
    _check_width(wisard, features.shape)
    layout = Layout(len(wisard.sources), wisard.sources.shape[1], len(wisard.learned))
    if labels.shape != features.shape[:1]:
        raise ValueError(f"{len(features)} rows need as many labels, not shape {labels.shape}.")
    if not len(labels):
        return wisard
    if labels.dtype.kind not in "iu":
        raise ValueError(f"Labels must be integers, not {labels.dtype}.")
    if len(unknown := labels[(labels < 0) | (labels >= layout.classes)]):
        raise ValueError(f"Labels must be from 0 to {layout.classes - 1}, not {unknown[0]}.")

    columns = ordinals(features.T)
    stride = max(_BLOCK // len(labels), 1)
    tallies = []
    with np.errstate():  # Restores the buffer size.
        np.setbufsize(256)  # NumPy would copy each broadcast limit into a longer buffer.
        for first in range(0, layout.rams, stride):
            block = slice(first, first + stride)
            addresses = read_addresses(columns, wisard.sources[block], wisard.limits[block])
            tallies.append(ram_table.tally(layout, first, addresses, labels))
    entries, counts = map(np.concatenate, zip(*tallies, strict=True))
    table = ram_table.merge(_table(wisard), layout, entries, counts)
    added = np.bincount(labels.astype(int), minlength=layout.classes).astype(np.int32)
    return wisard._replace(learned=wisard.learned + added, **table._asdict())


def fit_wisard(
    key: jax.Array,
    features: ArrayLike,
    labels: ArrayLike,
    classes: int,
    *,
    bits: int = 8,
    tics: int = 256,
    mapping: str = "random",
) -> Wisard:
    """Learns rows [rows, features] over their own ranges; see `empty_wisard` and `learn`."""
    features = _finite_rows(features)
    if not len(features):
        raise UserError("WiSARD needs at least one row to take the features' ranges from.")
    low, high = features.min(axis=0), features.max(axis=0)
    empty = empty_wisard(key, low, high, classes, bits=bits, tics=tics, mapping=mapping)
    return learn(empty, features, labels)


def responses(
    wisard: Wisard,
    features: ArrayLike,
    *,
    bleaching: bool = False,
    step: int | jax.Array = 1,
    confidence: float | jax.Array = 0.01,
) -> jax.Array:
    """Returns each class's share of RAMs that fire. All but `bleaching` may be traced.

    A RAM fires when the addressed counter reaches a threshold, which is 1 without bleaching.

    Args:
        wisard: The network.
        features: Values, [rows, features]. One outside its range counts as the nearer end.
        bleaching: Whether each row takes the lowest threshold from `step` on at which some RAM
            fires and 1 - second / best reaches `confidence`. If there is none, it keeps 1.
        step: The first threshold that bleaching tries.
        confidence: The lead that ends bleaching, from 0 to 1.

    Returns:
        Shares, [rows, classes]; NaN for a row that holds a NaN.
    """
    features = jnp.asarray(features, jnp.float32)
    _check_width(wisard, features.shape)
    if isinstance(step, Real):
        _check_count("step", step)
    if isinstance(confidence, Real) and not 0 <= confidence <= 1:
        raise UserError(f"WiSARD's confidence must be from 0 to 1, not {confidence!r}.")
    return _responses(wisard, features, bool(bleaching), step, confidence)


@jax.jit(static_argnames="bleaching")
def _responses(
    wisard: Wisard, features: jax.Array, bleaching: bool, step: jax.Array, confidence: jax.Array
) -> jax.Array:
    columns, classes = ordinals(features.T), len(wisard.learned)

    def count(fired: jax.Array, slots: jax.Array) -> jax.Array:
        return fired + ram_table.read_members(_table(wisard), slots, classes).sum(axis=0)

    fired = _fold_rams(wisard, columns, count, jnp.zeros((features.shape[0], classes), jnp.uint32))
    if bleaching:
        fired = _bleach(wisard, columns, fired, step, confidence)
    shares = fired / len(wisard.sources)
    return jnp.where(jnp.isnan(features).any(axis=1, keepdims=True), jnp.nan, shares)


def _fold_rams(
    wisard: Wisard,
    columns: jax.Array,
    add: Callable[[jax.Array, jax.Array], jax.Array],
    total: jax.Array,
) -> jax.Array:
    """Folds `add(total, slots)` over the slots [some rams, rows] of each block of RAMs."""
    rams, bits = wisard.sources.shape
    blocks = -(-rams // _RAMS_AT_ONCE)
    size = -(-rams // blocks)

    def add_block(block: jax.Array, total: jax.Array) -> jax.Array:
        wanted = block * size + jnp.arange(size)
        ram = jnp.minimum(wanted, rams - 1)
        addresses = read_addresses(columns, wisard.sources[ram], wisard.limits[ram])
        slots = ram_table.find_slots(_table(wisard), ram, addresses, bits)
        return add(total, jnp.where(wanted[:, None] < rams, slots, len(wisard.tags) - 1))

    return jax.lax.fori_loop(0, blocks, add_block, total)


def _bleach(
    wisard: Wisard,
    columns: jax.Array,
    unbleached: jax.Array,
    step: jax.Array,
    confidence: jax.Array,
) -> jax.Array:
    """Counts the RAMs that fire at each row's threshold, [rows, classes].

    A histogram of a row's counters, summed from the top, gives the counts at a whole window of
    thresholds at once.
    """
    rows, classes = unbleached.shape
    row, k = jnp.arange(rows), jnp.arange(classes)
    cells = (row[:, None] * classes + k) * (_WINDOW + 1)

    def try_window(state: _Search) -> _Search:
        start, searching, result = state

        def add_counters(histogram: jax.Array, slots: jax.Array) -> jax.Array:
            counters = ram_table.read_counters(_table(wisard), slots, classes)
            bins = cells + jnp.clip(counters - start + 1, 0, _WINDOW)
            return histogram.at[bins].add(1, mode="promise_in_bounds", wrap_negative_indices=False)

        empty = jnp.zeros(rows * classes * (_WINDOW + 1), jnp.uint32)
        histogram = _fold_rams(wisard, columns, add_counters, empty)
        fired = jax.lax.cumsum(
            histogram.reshape(rows, classes, _WINDOW + 1)[..., 1:], 2, reverse=True
        )
        best = fired.max(axis=1)
        second = jnp.where(k[:, None] == fired.argmax(axis=1)[:, None], 0, fired).max(axis=1)
        # The margin keeps a lead of exactly `confidence`, such as 10 to 9 at 0.1, from rounding.
        leads = (best > 0) & (best - second >= confidence * best * (1 - 3e-7))
        found = searching & leads.any(axis=1)
        result = jnp.where(found[:, None], fired[row, :, leads.argmax(axis=1)], result)
        return start + _WINDOW, searching & ~found & (best[:, -1] > 0), result

    state = (jnp.asarray(step, jnp.int32), jnp.ones(rows, bool), unbleached)
    return jax.lax.while_loop(lambda state: state[1].any(), try_window, state)[2]


def _table(wisard: Wisard) -> RamTable:
    return RamTable(*(getattr(wisard, field) for field in RamTable._fields))


def _finite_rows(features: ArrayLike) -> np.ndarray:
    """Returns rows as float32, or raises if they are no matrix of finite values."""
    given = np.asarray(features)
    if given.ndim != 2 or not given.shape[1]:
        raise ValueError(f"Features must be [rows, at least one feature], not {given.shape}.")
    with np.errstate(over="ignore"):
        rows = given.astype(np.float32, order="F", copy=False)  # Features are read in turn.
    if not np.isfinite(rows).all():
        row, column = np.argwhere(~np.isfinite(rows))[0]
        raise UserError(
            f"WiSARD needs finite float32 values, but feature {column} of row {row} is "
            f"{given[row, column]}."
        )
    return rows


def _check_width(wisard: Wisard, shape: tuple[int, ...]) -> None:
    if shape[1:] != (len(wisard.ranges),):
        raise ValueError(f"Features must be [rows, {len(wisard.ranges)}], not {shape}.")


def _check_count(name: str, value: object, most: int | None = None) -> None:
    if not isinstance(value, Integral) or int(value) < 1 or (most and int(value) > most):
        allowed = f"from 1 to {most}" if most else "of at least 1"
        raise UserError(f"WiSARD's {name} must be a whole number {allowed}, not {value!r}.")
