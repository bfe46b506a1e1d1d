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
_WORD = 32  # Classes in a word of `members`.


class RamTable(NamedTuple):
    """Slots in order of RAM and tag. Zeros pad slots and counters to powers of two.

    Attributes:
        buckets: The first slot of each run of tags with the same leading bits, [rams, 2 ** h + 1].
        depth: Halvings that find a slot in the fullest bucket, [].
        tags: Each slot's scrambled address, [slots].
        members: Bit k % 32 of word k // 32 tells whether class k saw it, [words, slots].
        firsts: Where its counters start, [slots].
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
        return (self.classes - 1).bit_length()


def scramble(addresses: Array, bits: int) -> Array:
    """Maps addresses one to one onto tags of as many bits, whose leading bits spread evenly."""
    return addresses * np.uint32(_GOLDEN >> (32 - bits) | 1) & np.uint32(2**bits - 1)


def tally(
    layout: Layout, first_ram: int, addresses: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the sorted, distinct entries of addresses [some rams, rows], and their counts."""
    width = layout.bits + layout.class_bits
    keys = scramble(addresses, layout.bits).astype(np.uint32 if width <= 32 else np.uint64)
    keys <<= layout.class_bits
    keys |= labels.astype(keys.dtype)
    keys.sort(axis=1)
    rams = np.arange(first_ram, first_ram + len(keys), dtype=np.uint64)
    entries = (keys | rams[:, None] << width).ravel()
    edges = _run_edges(entries)
    return entries[edges[:-1]], np.diff(edges).astype(np.int32)


def merge(table: RamTable, layout: Layout, entries: np.ndarray, counts: np.ndarray) -> RamTable:
    """Returns a table that holds sorted, distinct entries' counts on top of those in `table`."""
    sizes = table.buckets[:, -1] - table.buckets[:, 0]
    if used := sizes.sum():
        rams = np.repeat(np.arange(layout.rams, dtype=np.uint64), sizes)
        places = (rams << layout.bits | table.tags[:used]) << layout.class_bits
        words = np.ascontiguousarray(table.members[:, :used].T, "<u4")
        flags = np.unpackbits(words.view(np.uint8), bitorder="little").view(bool)
        slots, classes = np.divmod(np.flatnonzero(flags), words.shape[1] * _WORD)
        entries = np.concatenate([places[slots] | classes.astype(np.uint64), entries])
        counts = np.concatenate([table.counters[: len(slots)], counts])
        order = np.argsort(entries, kind="stable")  # Merges the two sorted runs in one pass.
        entries, counts = entries[order], counts[order]
        starts = _run_edges(entries)[:-1]
        entries, counts = entries[starts], np.add.reduceat(counts, starts)
    return build_table(layout, entries, counts)


def build_table(layout: Layout, entries: np.ndarray, counts: np.ndarray) -> RamTable:
    """Returns the table of sorted, distinct entries and their counts."""
    places = entries >> layout.class_bits
    firsts = _run_edges(places)[:-1]
    places = places[firsts]
    capacity = 1 << len(places).bit_length()  # The last slot stays empty, for misses.

    classes = entries.astype(np.uint32) & np.uint32(2**layout.class_bits - 1)
    members = np.zeros((-(-layout.classes // _WORD), capacity), np.uint32)
    slots = np.repeat(np.arange(len(firsts)), np.diff(firsts, append=len(entries)))
    np.add.at(
        members.ravel(), slots + (classes // _WORD).astype(int) * capacity, 1 << classes % _WORD
    )

    leading = min(layout.bits, max((capacity // layout.rams).bit_length(), 1))
    sizes = np.bincount(
        (places >> layout.bits - leading).view(np.int64), minlength=layout.rams << leading
    )
    ends = np.cumsum(sizes, dtype=np.int32).reshape(layout.rams, -1)
    return RamTable(
        buckets=np.column_stack([ends[:, 0] - sizes[:: 1 << leading].astype(np.int32), ends]),
        depth=np.array(int(max(sizes.max() - 1, 0)).bit_length(), np.int32),
        tags=_padded(places & np.uint64(2**layout.bits - 1), capacity, np.uint32),
        members=members,
        firsts=_padded(firsts, capacity, np.int32),
        counters=_padded(counts, 1 << len(counts).bit_length(), np.int32),
    )


def find_slots(table: RamTable, addresses: jax.Array, bits: int) -> jax.Array:
    """Returns the slots of addresses [rams, rows]; for one never seen, a slot without members."""
    rams, edges = table.buckets.shape
    tags = scramble(addresses, bits)
    bucket = (tags >> bits - (edges - 2).bit_length()).astype(jnp.int32)
    bucket += jnp.arange(rams)[:, None] * edges
    first, end = (_at(table.buckets.ravel(), bucket + side) for side in (0, 1))

    def halve(level: jax.Array, slots: jax.Array) -> jax.Array:
        probes = slots + (1 << table.depth - 1 - level)
        return jnp.where((probes < end) & (_at(table.tags, probes) <= tags), probes, slots)

    slots = jax.lax.fori_loop(0, table.depth, halve, first)
    return jnp.where((slots < end) & (_at(table.tags, slots) == tags), slots, len(table.tags) - 1)


def count_members(table: RamTable, slots: jax.Array, classes: int) -> jax.Array:
    """Counts the slots [rams, rows] that each class saw, [rows, classes]."""
    k = np.arange(classes, dtype=np.uint32)
    words = jnp.stack([_at(word, slots) for word in table.members])
    return (words[k // _WORD] >> (k % _WORD)[:, None, None] & 1).sum(axis=1).T.astype(jnp.int32)


def read_counters(table: RamTable, slots: jax.Array, classes: int) -> jax.Array:
    """Returns every class's counter in slots [rows], as [rows, classes]."""
    k = np.arange(classes, dtype=np.uint32)
    words = jnp.stack([_at(word, slots) for word in table.members], axis=1)
    seen = (words[:, k // _WORD] >> k % _WORD & 1).astype(jnp.int32)
    return seen * _at(table.counters, _at(table.firsts, slots)[:, None] + seen.cumsum(1) - seen)


def _at(values: np.ndarray | jax.Array, indices: jax.Array) -> jax.Array:
    return jnp.take(values, indices, mode="clip")


def _run_edges(ordered: np.ndarray) -> np.ndarray:
    """Returns where each run of equal values starts, and then the length."""
    changes = np.ones(len(ordered) + 1, bool)
    np.not_equal(ordered[1:], ordered[:-1], out=changes[1:-1])
    return np.flatnonzero(changes)


def _padded(values: np.ndarray, length: int, dtype: type) -> np.ndarray:
    padded: np.ndarray = np.zeros(length, dtype)
    padded[: len(values)] = values
    return padded
