"""The non-zero counters of a WiSARD's RAMs, as a hash table in flat arrays.

NumPy builds the table and JAX reads it. A *slot* is an address that one RAM has seen. It holds a
bit for each class that saw it, and points to those classes' counters.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxfd.classical.thermometer import Array

_GOLDEN = 0x9E3779B1  # 2³² over the golden ratio; odd, so multiplying by it loses nothing.
_WORD_BITS = 5
_WORD = 2**_WORD_BITS  # Classes in a word of `members`.


class RamTable(NamedTuple):
    """Slots in order of RAM and tag. Zeros pad slots and counters to powers of two.

    Attributes:
        buckets: The first slot of each run of tags with the same leading bits, [rams, 2 ** h + 1].
        depth: Halvings that find a slot in the fullest bucket, [].
        tags: Each slot's scrambled address, [slots].
        members: Bit k % 32 of word k // 32 tells whether class k saw it, [slots, words].
        firsts: Where the counters of each such word start, [slots, words].
        counters: A counter for each member of each slot, [entries].
    """

    buckets: np.ndarray
    depth: np.ndarray
    tags: np.ndarray
    members: np.ndarray
    firsts: np.ndarray
    counters: np.ndarray


class Layout(NamedTuple):
    """How an *entry* packs a RAM, a tag and a class into one uint64, in that order."""

    rams: int
    bits: int
    classes: int

    @property
    def class_bits(self) -> int:
        return max((self.classes - 1).bit_length(), _WORD_BITS)


def scramble(addresses: Array, bits: int) -> Array:
    """Maps addresses one to one onto tags of as many bits, whose leading bits spread evenly."""
    return addresses * np.uint32(_GOLDEN >> (32 - bits) | 1) & np.uint32(2**bits - 1)


def tally(
    layout: Layout, first_ram: int, addresses: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the sorted, distinct entries of addresses [some rams, rows], and their counts."""
    width = layout.bits + layout.class_bits
    dtype = np.uint32 if width <= 32 else np.uint64  # The narrower sorts twice as fast.
    keys: np.ndarray = scramble(addresses, layout.bits).astype(dtype, copy=False)
    keys <<= layout.class_bits
    keys |= labels.astype(keys.dtype)
    keys.sort(axis=1)
    edges = _run_edges(keys.ravel(), period=len(labels))
    starts = edges[:-1]
    rams = (starts // len(labels) + first_ram).astype(np.uint64)
    return rams << width | keys.take(starts), (edges[1:] - starts).astype(np.int32)


def merge(table: RamTable, layout: Layout, entries: np.ndarray, counts: np.ndarray) -> RamTable:
    """Returns a table that holds sorted, distinct entries' counts on top of those in `table`."""
    sizes = table.buckets[:, -1] - table.buckets[:, 0]
    if used := sizes.sum():
        rams = np.repeat(np.arange(layout.rams, dtype=np.uint64), sizes)
        places = (rams << layout.bits | table.tags[:used]) << layout.class_bits
        words = np.ascontiguousarray(table.members[:used], "<u4")
        flags = np.unpackbits(words.view(np.uint8), bitorder="little").view(bool)
        slots, classes = np.divmod(np.flatnonzero(flags), words.shape[1] * _WORD)
        entries = np.concatenate([places[slots] | classes.astype(np.uint64), entries])
        counts = np.concatenate([table.counters[: len(slots)], counts])
        order = np.argsort(entries, kind="stable")  # Merges the two sorted runs in one pass.
        entries, counts = entries[order], counts[order]
        starts = _run_edges(entries)[:-1]
        entries, counts = entries[starts], np.add.reduceat(counts, starts)
    return _build_table(layout, entries, counts)


def empty_table(layout: Layout) -> RamTable:
    """Returns a table without counters."""
    words = -(-layout.classes // _WORD)
    return RamTable(
        buckets=np.zeros((layout.rams, 3), np.int32),
        depth=np.zeros((), np.int32),
        tags=np.zeros(1, np.uint32),
        members=np.zeros((1, words), np.uint32),
        firsts=np.zeros((1, words), np.int32),
        counters=np.zeros(1, np.int32),
    )


def _build_table(layout: Layout, entries: np.ndarray, counts: np.ndarray) -> RamTable:
    """Returns the table of sorted, distinct entries and their counts."""
    starts = _run_edges(entries >> _WORD_BITS)[:-1]  # A run for each word that has members.
    flags = np.uint32(1) << (entries.astype(np.uint32) & _WORD - 1)
    places = entries.take(starts) >> _WORD_BITS
    words = -(-layout.classes // _WORD)
    cells: slice | np.ndarray = slice(len(starts))
    if words > 1:
        places, word = np.divmod(places.view(np.int64), 2 ** (layout.class_bits - _WORD_BITS))
        edges = _run_edges(places)
        cells = np.repeat(np.arange(len(edges) - 1) * words, np.diff(edges)) + word
        places = places[edges[:-1]]
    capacity = 1 << len(places).bit_length()  # The last slot stays empty, for misses.

    # About a bucket for each slot, or one for each address where that takes little more room.
    leading = max((capacity // layout.rams).bit_length(), 1)
    leading = layout.bits if layout.bits <= leading + 2 else leading
    bucket = (places >> layout.bits - leading).view(np.int64)
    sizes = np.bincount(bucket, minlength=layout.rams << leading)
    buckets = np.zeros((layout.rams, 2**leading + 1), np.int32)
    buckets[:, 1:] = sizes.cumsum(dtype=np.int32).reshape(layout.rams, -1)
    buckets[1:, 0] = buckets[:-1, -1]

    table = RamTable(
        buckets=buckets,
        depth=np.array(int(sizes.max() - 1).bit_length(), np.int32),
        tags=np.zeros(capacity, np.uint32),
        members=np.zeros((capacity, words), np.uint32),
        firsts=np.zeros((capacity, words), np.int32),
        counters=np.zeros(1 << len(counts).bit_length(), np.int32),
    )
    table.tags[: len(places)] = places & 2**layout.bits - 1
    table.members.ravel()[cells] = np.bitwise_or.reduceat(flags, starts)
    table.firsts.ravel()[cells] = starts
    table.counters[: len(counts)] = counts
    return table


def find_slots(table: RamTable, rams: jax.Array, addresses: jax.Array, bits: int) -> jax.Array:
    """Returns the slots of addresses [rams, rows]; for one never seen, a slot without members."""
    edges = table.buckets.shape[1]
    leading = (edges - 2).bit_length()
    tags = scramble(addresses, bits)
    bucket = (tags >> bits - leading).astype(jnp.int32) + rams[:, None] * edges
    slots, end = (_at(table.buckets.ravel(), bucket + side) for side in (0, 1))
    found = slots < end
    if leading < bits:

        def halve(level: jax.Array, slots: jax.Array) -> jax.Array:
            probes = jnp.minimum(slots + (1 << table.depth - 1 - level), end - found)
            return jnp.where(_at(table.tags, probes) <= tags, probes, slots)

        slots = jax.lax.fori_loop(0, table.depth, halve, slots)
        found &= _at(table.tags, slots) == tags
    return jnp.where(found, slots, len(table.tags) - 1)


def read_members(table: RamTable, slots: jax.Array, classes: int) -> jax.Array:
    """Returns 1 for the classes that saw slots [...], as [..., classes]."""
    return _by_class(table.members, slots, classes) >> _lanes(classes) & 1


def read_counters(table: RamTable, slots: jax.Array, classes: int) -> jax.Array:
    """Returns every class's counter in slots [...], as [..., classes]."""
    earlier = _by_class(table.members, slots, classes) & (1 << _lanes(classes)) - 1
    at = _by_class(table.firsts, slots, classes) + jax.lax.population_count(earlier).astype(
        jnp.int32
    )
    return jnp.where(read_members(table, slots, classes), _at(table.counters, at), 0)


def _lanes(classes: int) -> np.ndarray:
    return np.arange(classes, dtype=np.uint32) % _WORD


def _by_class(words: np.ndarray, slots: jax.Array, classes: int) -> jax.Array:
    """Returns the word of each class in slots [...], as [..., classes]."""
    return jnp.repeat(_at(words, slots), min(classes, _WORD), axis=-1)[..., :classes]


def _at(values: np.ndarray, indices: jax.Array) -> jax.Array:
    return (
        jnp.asarray(values).at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)
    )


def _run_edges(ordered: np.ndarray, period: int | None = None) -> np.ndarray:
    """Returns where each run of equal values starts, and then the length.

    A run also starts at each multiple of `period`.
    """
    changes = np.empty(len(ordered) + 1, bool)
    np.not_equal(ordered[1:], ordered[:-1], out=changes[1:-1])
    changes[:: period or len(ordered)] = True
    return changes.nonzero()[0]
