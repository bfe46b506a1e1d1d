import math
from collections import Counter
from functools import partial

import jax
import numpy as np
import pytest
import scipy.signal
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from jaxfd.dsp import entropy
from jaxfd.errors import UserError

SCALES, TIME = 5, 601  # No scale but 1 divides the length.
NAMES = ["composite_dispersion", "multiscale_permutation", "multiscale_sample"]


def measure(name, x):
    return np.asarray(getattr(entropy, f"{name}_entropy")(np.float32(x), scales=SCALES))


def signals(seed=0):
    noise = np.random.default_rng(seed).normal(size=(3, TIME))
    smooth = scipy.signal.lfilter([1], [1, -0.9], noise[1])
    return np.float32([noise[0], smooth, noise[2] ** 3]).astype(float)


def coarse(x, scale, offset=0, length=None):
    length = length or len(x) // scale
    return x[offset : offset + length * scale].reshape(length, scale).mean(axis=1)


def words(series, dimension, delay=1):
    return np.lib.stride_tricks.sliding_window_view(series, (dimension - 1) * delay + 1)[:, ::delay]


def shannon(rows):
    return scipy.stats.entropy(list(Counter(map(tuple, rows)).values()))


def dispersion(y, dimension=3, classes=6, delay=1):
    letters = np.minimum(classes * scipy.stats.norm.cdf(scipy.stats.zscore(y)) // 1, classes - 1)
    return shannon(words(letters, dimension, delay))


def permutation(y, dimension=3, delay=1):
    ranks = words(y, dimension, delay).argsort(axis=1, kind="stable")
    return shannon(ranks) / math.log(math.factorial(dimension))


def sample(y, radius, dimension=2):
    templates = words(y, dimension + 1)
    close = np.abs(templates[:, None] - templates) <= radius
    pairs = [np.triu(close[..., :m].all(axis=2), 1).sum() for m in (dimension, dimension + 1)]
    return math.log(max(pairs[0], 1) / max(pairs[1], 1))


DEFINITIONS = {
    "composite_dispersion": lambda x, s: np.mean(
        [dispersion(coarse(x, s, offset, (len(x) - s + 1) // s)) for offset in range(s)]
    ),
    "multiscale_permutation": lambda x, s: permutation(coarse(x, s)),
    "multiscale_sample": lambda x, s: sample(coarse(x, s), 0.15 * x.std()),
}


@pytest.mark.parametrize("name", NAMES)
def test_follows_the_definition(name):
    expected = [[DEFINITIONS[name](x, s) for s in range(1, SCALES + 1)] for x in signals()]
    np.testing.assert_allclose(measure(name, signals()), expected, atol=1e-5)


def test_single_scales_take_options():
    x = signals()[1]
    actual = [
        entropy.dispersion_entropy(x, dimension=2, classes=5, delay=3),
        entropy.permutation_entropy(x, dimension=5, delay=2),
        entropy.sample_entropy(x, dimension=3, tolerance=0.3),
    ]
    expected = [dispersion(x, 2, 5, 3), permutation(x, 5, 2), sample(x, 0.3 * x.std(), 3)]
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_ties_among_whole_numbers_rank_by_time():
    whole = np.round(signals())
    expected = [[permutation(coarse(x, s)) for s in range(1, SCALES + 1)] for x in whole]
    np.testing.assert_allclose(measure("multiscale_permutation", whole), expected, atol=1e-5)


def test_matches_entropyhub():
    hub = pytest.importorskip("EntropyHub")
    x = signals()[1]
    expected = [
        hub.cMSEn(x, hub.MSobject("DispEn", m=3, c=6), Scales=SCALES)[0],
        hub.MSEn(x, hub.MSobject("PermEn", m=3), Scales=SCALES)[0] / math.log2(6),
        hub.MSEn(x, hub.MSobject("SampEn", m=2, r=0.15 * x.std()), Scales=SCALES)[0],
    ]
    np.testing.assert_allclose([measure(name, signals())[1] for name in NAMES], expected, atol=1e-5)


@pytest.mark.parametrize("name", NAMES)
@given(seed=st.integers(0, 99), power=st.integers(-80, 80), offset=st.integers(-(10**6), 10**6))
def test_unit_and_offset_do_not_matter(name, seed, power, offset):
    whole = np.round(signals(seed) * 100)  # So that the changed signal is exact in float32.
    np.testing.assert_array_equal(
        measure(name, (whole + offset) * 2.0**power), measure(name, whole)
    )


@pytest.mark.parametrize("name", NAMES)
def test_a_constant_gives_zero_and_a_gap_gives_nan(name):
    x = signals()
    x[0], x[1, -1], x[2, 7] = 0.1, np.nan, np.inf
    np.testing.assert_array_equal(measure(name, x), np.outer([0, np.nan, np.nan], np.ones(SCALES)))


@pytest.mark.parametrize("name", NAMES)
def test_exports_for_any_batch(name):
    function = jax.jit(partial(getattr(entropy, f"{name}_entropy"), scales=SCALES))
    shape = jax.ShapeDtypeStruct(jax.export.symbolic_shape(f"batch, 2, {TIME}"), np.float32)
    exported = jax.export.export(function, platforms=["cpu", "cuda"])(shape)
    assert exported.out_avals[0].shape == (*shape.shape[:-1], SCALES)


def test_near_ties_fall_alike_alone_and_in_a_batch():
    x = np.round(signals()) * 0.1  # Equal block means now differ by rounding.
    alone = measure("multiscale_permutation", x[1])
    np.testing.assert_allclose(alone, measure("multiscale_permutation", x)[1], rtol=1e-6)


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (entropy.composite_dispersion_entropy, {}, r"at least 79 samples.*\(50,\)"),
        (entropy.multiscale_permutation_entropy, {}, "at least 60 samples"),
        (entropy.multiscale_sample_entropy, {}, "at least 80 samples"),
        (entropy.multiscale_sample_entropy, {"scales": 0}, "scales .* not 0"),
        (entropy.dispersion_entropy, {"classes": 2.5}, "classes .* not 2.5"),
        (entropy.dispersion_entropy, {"dimension": 9}, "10,077,696 patterns"),
        (entropy.sample_entropy, {"tolerance": -1.0}, "not -1.0"),
    ],
)
def test_refuses_what_is_undefined(function, options, message):
    with pytest.raises(UserError, match=message):
        function(np.ones(50), **options)
