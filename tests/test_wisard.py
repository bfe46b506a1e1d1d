import io
from collections import Counter
from fractions import Fraction
from pathlib import Path

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxfd.classical.thermometer import ordinals, read_addresses, thermometer_limits
from jaxfd.classical.wisard import Wisard, empty_wisard, fit_wisard, learn, responses
from jaxfd.errors import UserError

KEY = jax.random.key(0)
WEKA = Path("/usr/share/doc/weka/examples")  # From Debian's weka package.


def blobs(rows, width, classes, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=rows)
    centres = np.random.default_rng(0).normal(size=(classes, width))
    return (centres[labels] + rng.normal(size=(rows, width))).astype(np.float32), labels


def level(value, low, high, tics):
    value, low, high = (Fraction(float(one)) for one in (value, low, high))
    return int((value - low) * tics / (high - low)) if high > low else 0


class PlainWisard:
    """The definition, with a dictionary and exact fractions."""

    def __init__(self, features, labels, classes, bits, tics, order=None):
        self.ranges = list(zip(features.min(axis=0), features.max(axis=0), strict=True))
        self.classes, self.bits, self.tics = classes, bits, tics
        self.order = order or range(len(self.ranges) * tics)
        self.counters = Counter(
            (label, *place)
            for row, label in zip(features, labels.tolist(), strict=True)
            for place in self.places(row)
        )

    def places(self, row):
        levels = [level(x, *ends, self.tics) for x, ends in zip(row, self.ranges, strict=True)]
        code = [j < one for one in levels for j in range(self.tics)]
        return [
            (start, *(code[self.order[(start + i) % len(code)]] for i in range(self.bits)))
            for start in range(0, len(code), self.bits)
        ]

    def respond(self, row, step=None, confidence=None):
        """Returns the shares, and the threshold that gave them."""
        places = self.places(row)
        counters = np.array([[self.counters[k, *p] for p in places] for k in range(self.classes)])
        for threshold in range(step, counters.max() + 1) if step else ():
            fired = (counters >= threshold).sum(axis=1)
            *_, second, best = sorted([0, *fired.tolist()])
            if 1 - Fraction(second, best) >= Fraction(str(confidence)):
                return fired / len(places), threshold
        return (counters >= 1).mean(axis=1), 1


def drawn_order(wisard, tics):
    """Reads the map back, as positions in the joined thermometers."""
    size = len(wisard.ranges) * tics
    return np.lexsort((wisard.limits.flat[:size], wisard.sources.flat[:size])).argsort().tolist()


def assert_same(one, other):
    for name in Wisard._fields:
        np.testing.assert_array_equal(getattr(one, name), getattr(other, name), name, strict=True)


@pytest.mark.parametrize(
    ("bits", "tics", "mapping", "classes"),
    [
        (3, 25, "linear", 3),  # Two blocks of RAMs, the second one short.
        (13, 1, "linear", 1),  # One RAM, which wraps round three times.
        (32, 50, "random", 300),
    ],
)
def test_responses_match_the_definition(bits, tics, mapping, classes):
    features, labels = blobs(300, 4, classes)
    features[:, 1] = -np.abs(features[:, 1]) - 5
    features[:, 2] = 7
    rows = np.concatenate([features[:10], features[10:20] * 1.02, 5 * blobs(10, 4, 2, seed=1)[0]])
    wisard = fit_wisard(KEY, features, labels, classes, bits=bits, tics=tics, mapping=mapping)
    order = drawn_order(wisard, tics) if mapping == "random" else None
    plain = PlainWisard(features, labels, classes, bits, tics, order)
    expected = [plain.respond(row)[0] for row in rows]
    np.testing.assert_allclose(responses(wisard, rows), expected, rtol=1e-6)


@pytest.fixture(scope="module")
def crowded():
    """A network with counters in the thousands, of classes in two words; its twin; and rows."""
    features, labels = blobs(4000, 4, 3)
    labels = np.array([0, 5, 33])[labels]
    wisard = fit_wisard(KEY, features, labels, 34, bits=2, tics=5)
    plain = PlainWisard(features, labels, 34, 2, 5, drawn_order(wisard, 5))
    return wisard, plain, blobs(12, 4, 3, seed=1)[0]


@pytest.mark.parametrize(
    ("step", "confidence", "reached"),
    [(1, 0.01, 2), (1, 0.1, 2), (7, 0.6, 300), (2, 1.0, 1000), (300, 0.0, 300), (5000, 0.5, 1)],
)
def test_bleaching_matches_the_definition(crowded, step, confidence, reached):
    wisard, plain, rows = crowded
    expected, thresholds = zip(*(plain.respond(row, step, confidence) for row in rows), strict=True)
    assert max(thresholds) >= reached
    actual = responses(wisard, rows, bleaching=True, step=step, confidence=confidence)
    np.testing.assert_allclose(actual, expected, rtol=1e-6)


def test_a_tie_that_bleaching_cannot_break_keeps_the_unbleached_shares(crowded):
    wisard, _, rows = crowded
    empty = empty_wisard(KEY, *wisard.ranges.T, 34, bits=2, tics=5)
    tied = learn(empty, np.tile(rows, (6, 1)), np.repeat([0, 33], 3 * len(rows)))
    # Padding it to the other network's shapes saves a compilation, and must change nothing.
    padded = {
        name: np.zeros_like(getattr(wisard, name))
        for name in ("tags", "members", "firsts", "counters")
    }
    for name, array in padded.items():
        array[: len(getattr(tied, name))] = getattr(tied, name)
    shares = responses(tied._replace(**padded), rows, bleaching=True, step=2, confidence=0.5)
    np.testing.assert_array_equal(shares, np.tile(np.isin(range(34), [0, 33]), (len(rows), 1)))


def test_a_restored_network_exports_for_any_batch(crowded):
    wisard, plain, rows = crowded
    file = io.BytesIO()
    np.savez(file, **wisard._asdict())
    restored = Wisard(**np.load(io.BytesIO(file.getvalue()), allow_pickle=False))
    assert_same(restored, wisard)
    respond = jax.jit(lambda network, x: responses(network, x, bleaching=True, confidence=0.3))
    batch = jax.ShapeDtypeStruct(jax.export.symbolic_shape("rows, 4"), np.float32)
    exported = jax.export.export(respond)(restored, batch)
    expected = [plain.respond(row, 1, 0.3)[0] for row in rows[:3]]
    np.testing.assert_allclose(exported.call(restored, rows[:3]), expected, rtol=1e-6)


def test_infinities_count_as_the_ends_and_nan_gives_nan(crowded):
    wisard, _, rows = crowded
    rows = rows.copy()
    rows[:4] = [np.full(4, -np.inf), np.full(4, np.inf), *wisard.ranges.T]
    rows[4, 2] = np.nan
    shares = np.asarray(responses(wisard, rows, bleaching=True))
    np.testing.assert_array_equal(shares[:2], shares[2:4])
    assert np.isnan(shares[4]).all()
    assert not np.isnan(np.delete(shares, 4, axis=0)).any()


@given(st.integers(1, 32), st.sampled_from([1, 10, 32, 33, 300]), st.integers(0, 60))
def test_learning_in_two_calls_equals_one(bits, classes, cut):
    features, labels = blobs(60, 3, classes, seed=cut)
    empty = empty_wisard(KEY, [-2] * 3, [2] * 3, classes, bits=bits, tics=20)
    first = learn(empty, features[cut:], labels[cut:])
    before = jax.tree.map(np.copy, first)
    assert_same(learn(first, features[:cut], labels[:cut]), learn(empty, features, labels))
    assert_same(first, before)


def test_many_rows_are_learned_in_blocks_without_loss():
    features, labels = blobs(3000, 4, 5)
    empty = empty_wisard(KEY, [-3] * 4, [3] * 4, 5)
    pieces = empty
    for start in range(0, 3000, 500):
        pieces = learn(pieces, features[start : start + 500], labels[start : start + 500])
    assert_same(learn(empty, features, labels), pieces)
    assert pieces.counters.sum() == 3000 * len(pieces.sources)
    np.testing.assert_array_equal(pieces.learned, np.bincount(labels))


@given(st.lists(st.floats(width=32, allow_nan=False, allow_infinity=False), min_size=2, max_size=2))
def test_numpy_and_jax_code_values_beside_thresholds_exactly(ends):
    low, high = np.sort(np.array(ends, np.float32))
    limits = thermometer_limits(low[None], high[None], 7)
    near = np.linspace(float(low), float(high), 8).astype(np.float32)
    values = np.concatenate([np.nextafter(near, low), near, np.nextafter(near, high)])[None]
    sources = np.zeros((1, 7), np.int32)
    addresses = read_addresses(ordinals(values), sources, limits)
    np.testing.assert_array_equal(addresses, _jax_addresses(values, sources, limits))
    if low == high or 1e-6 < abs(float(low)) / max(abs(float(high)), 1e-50) < 1e6:
        # Further apart than that, the ends' sum is rounded in float64 too.
        expected = [128 - 2 ** (7 - level(x, low, high, 7)) for x in values[0]]
        np.testing.assert_array_equal(addresses[0], expected)


@jax.jit
def _jax_addresses(values, sources, limits):
    return read_addresses(ordinals(values), sources, limits)


def test_the_key_draws_a_permutation():
    one, same, other = (
        empty_wisard(key, [0, 0], [1, 1], 2, tics=16)
        for key in (KEY, jax.random.key_data(KEY), jax.random.key(1))
    )
    assert_same(one, same)
    assert drawn_order(one, 16) != drawn_order(other, 16)
    assert len(set(zip(one.sources.flat, one.limits.flat, strict=True))) == 32


def test_memory_follows_the_addresses_seen():
    features, labels = blobs(600, 4, 300)
    wisard = fit_wisard(KEY, features, labels, 300, bits=32)
    assert sum(array.nbytes for array in wisard) < 200 * 600 * len(wisard.sources)


@pytest.mark.parametrize(("name", "correct"), [("iris", 142), ("glass", 139)])
def test_training_rows_correct_equal_wekas(name, correct):
    if not (path := WEKA / f"{name}.arff").exists():
        pytest.skip("needs Weka's example files")
    lines = path.read_text().splitlines()
    declared = [line for line in lines if line.lower().startswith("@attribute")][-1]
    names = [one.strip() for one in declared.split("{")[1].split("}")[0].split(",")]
    rows = [line.strip().split(",") for line in lines if line.strip() and line[0] not in "%@"]
    features = np.array([row[:-1] for row in rows], float)
    labels = np.array([names.index(row[-1]) for row in rows])
    # Many of these decimals lie on thresholds, where float32 would fall the other way than Weka.
    levels = np.trunc((features - features.min(axis=0)) * 16 / np.ptp(features, axis=0))
    wisard = fit_wisard(KEY, levels, labels, len(names), tics=16, mapping="linear")
    assert (np.asarray(responses(wisard, levels)).argmax(axis=1) == labels).sum() == correct


def test_responses_match_wisardpkg():
    pytest.importorskip("wisardpkg")
    from wisard_speed import peer_fit, peer_map, peer_rows

    (features, labels), new = blobs(500, 8, 4), blobs(40, 8, 4, seed=1)
    wisard = fit_wisard(KEY, features, labels, 4, bits=32, tics=32)
    learned = peer_rows(wisard.ranges, 32, features, labels)
    peer = peer_fit(learned, 32, peer_map(wisard), returnClassesDegrees=True)
    answers = peer.classify(peer_rows(wisard.ranges, 32, *new))
    expected = [[one["degree"] for one in answer["classesDegrees"]] for answer in answers]
    shares = np.asarray(responses(wisard, new[0]))
    totals = np.maximum(shares.sum(axis=1, keepdims=True), 1e-9)
    np.testing.assert_allclose(shares / totals, expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"features": [[0, 1], [2, np.nan]]}, UserError, "feature 1 of row 1 is nan"),
        ({"features": [[0, 1], [1e40, 3]]}, UserError, r"feature 0 of row 1 is 1e\+40"),
        ({"features": np.zeros((0, 2)), "labels": []}, UserError, "at least one row"),
        ({"features": [0, 1]}, ValueError, r"not \(2,\)"),
        ({"labels": [0, 2]}, ValueError, "from 0 to 1, not 2"),
        ({"labels": [0, -1]}, ValueError, "not -1"),
        ({"labels": [0.0, 1.0]}, ValueError, "integers, not float64"),
        ({"labels": [0]}, ValueError, "2 rows need as many labels"),
        ({"bits": 33}, UserError, "bits .* from 1 to 32, not 33"),
        ({"tics": 0}, UserError, "tics .* not 0"),
        ({"tics": 2.5}, UserError, "tics .* not 2.5"),
        ({"mapping": "spiral"}, UserError, "'spiral'"),
    ],
)
def test_bad_learning_is_refused(change, error, message):
    with pytest.raises(error, match=message):
        fit_wisard(KEY, **{"features": [[0, 1], [2, 3]], "labels": [0, 1], "classes": 2} | change)


def test_bad_ranges_rows_and_bleaching_are_refused():
    with pytest.raises(ValueError, match=r"feature 1 has 2\.0 to 1\.0"):
        empty_wisard(KEY, [0, 2], [1, 1], 2)
    with pytest.raises(ValueError, match=r"feature 1 has 0\.0 to inf"):
        empty_wisard(KEY, [0, 0], [1, np.inf], 2)
    wisard = empty_wisard(KEY, [0, 0], [1, 1], 2)
    with pytest.raises(ValueError, match=r"\[rows, 2\], not \(1, 3\)"):
        responses(wisard, np.zeros((1, 3)))
    with pytest.raises(UserError, match=r"step .* not 0"):
        responses(wisard, np.zeros((1, 2)), step=0)
    with pytest.raises(UserError, match=r"confidence .* not 1\.5"):
        responses(wisard, np.zeros((1, 2)), confidence=1.5)
