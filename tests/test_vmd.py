import chex
import jax
import numpy as np
import pytest
import scipy.signal
import scipy.stats
import vmdpy
from hypothesis import given
from hypothesis import strategies as st

from jaxfd.classical import sovmd
from jaxfd.dsp.envelope import envelope
from jaxfd.dsp.vmd import vmd
from jaxfd.errors import UserError

TIME, MODES = 300, 3  # Shared, since each shape is compiled.
TONES = np.array([0.04, 0.17, 0.36])


def tones(time=TIME):
    return np.array([[1.0], [0.7], [0.4]]) * np.cos(2 * np.pi * TONES[:, None] * np.arange(time))


def noisy(count):
    noise = np.random.default_rng(0).normal(size=(count, TIME))
    return (tones().sum(0) + noise * np.linspace(0.1, 1, count)[:, None]).astype(np.float32)


def reference(signal, alpha, tau=0.0, tolerance=1e-7):
    """vmdpy's sorted modes and centres, both from its last sweep but one, and its sweeps."""
    modes, _, centres = vmdpy.VMD(signal.astype(float), alpha, tau, MODES, 0, 1, tolerance)
    order = np.argsort(centres[-1])
    return modes[order], centres[-1, order], len(centres)


@pytest.mark.parametrize(("tau", "tolerance"), [(0.0, 1e-7), (0.0, 1e-3), (0.5, 1e-2)])
def test_matches_vmdpy_and_stops_when_it_does(tau, tolerance):
    for signal, alpha in zip(noisy(3), [2000.0, 100.0, 500.0], strict=True):
        modes, centres, sweeps = reference(signal, alpha, tau, tolerance)
        options = {"modes": MODES, "alpha": alpha, "tau": tau, "tolerance": tolerance}
        assert abs(vmd(signal, **options).sweeps - sweeps) <= 1
        found = vmd(signal, **options, max_sweeps=sweeps - 1)
        np.testing.assert_allclose(found.modes, modes, atol=1e-4)
        np.testing.assert_allclose(found.frequencies, centres, atol=1e-6)


@pytest.mark.parametrize("time", [TIME, 2**16 + 1])  # The second is odd, and counts as long.
def test_recovers_tones(time):
    parts = tones(time)
    found = vmd(parts.sum(0), modes=MODES)
    assert found.modes.shape == parts.shape
    np.testing.assert_allclose(found.frequencies, TONES, atol=1e-3)
    np.testing.assert_allclose(found.modes[:, 60:-60], parts[:, 60:-60], atol=0.01)


def test_a_signal_gives_the_same_bits_in_any_batch():
    signals, alpha = noisy(6).reshape(2, 3, TIME), np.float32([100, 700, 3000])
    direct = vmd(signals, modes=MODES, alpha=alpha)
    traced = jax.jit(lambda x, alpha: vmd(x, modes=MODES, alpha=alpha))(signals, alpha)
    alone = jax.jit(lambda: vmd(signals[1, 2], modes=MODES, alpha=3000))()  # Nothing is traced.
    assert len(np.unique(direct.sweeps)) > 3
    same = chex.assert_trees_all_equal if jax.default_backend() == "cpu" else assert_close
    same(direct, traced)
    same(alone, jax.tree.map(lambda x: x[1, 2], traced))


def assert_close(one, other):
    chex.assert_trees_all_close(one[:2], other[:2], atol=1e-3)
    np.testing.assert_allclose(one.sweeps, other.sweeps, atol=2)


def test_the_accelerators_path_agrees(monkeypatch):
    signals = noisy(5)
    expected = vmd(signals, modes=MODES)
    monkeypatch.setattr(jax.lax, "platform_dependent", lambda *rows, cpu, default: default(*rows))
    assert_close(jax.jit(lambda x: vmd(x, modes=MODES))(signals), expected)


def test_exports_for_any_batch_size():
    shape = jax.ShapeDtypeStruct(jax.export.symbolic_shape(f"batch, {TIME}"), np.float32)
    modes = jax.jit(lambda x: vmd(x, modes=MODES).modes)
    saved = jax.export.export(modes, platforms=("cpu", "cuda"))(shape).serialize()
    found = jax.export.deserialize(saved).call(noisy(3))
    np.testing.assert_allclose(found, vmd(noisy(3), modes=MODES).modes, atol=1e-4)


@given(st.integers(0, 99), st.integers(-12, 30), st.floats(10, 1e4))
def test_modes_are_sorted_and_free_of_units(seed, exponent, alpha):
    signal, unit = np.random.default_rng(seed).normal(size=TIME), 10.0**exponent
    options = {"modes": MODES, "alpha": alpha, "tolerance": 0.0, "max_sweeps": 10}
    plain, scaled = vmd(signal, **options), vmd(signal * unit, **options)
    assert np.all(np.diff([0, *plain.frequencies, 0.5]) >= 0)
    np.testing.assert_allclose(np.asarray(scaled.modes) / unit, plain.modes, atol=1e-3)


def test_a_loud_signal_stops_at_rounding():
    assert np.all(vmd(noisy(3) * 1e6, modes=MODES).sweeps < 200)


@pytest.mark.parametrize("level", [0.0, -3.0])
def test_a_constant_is_all_in_the_first_mode(level):
    found = vmd(np.full(TIME, level), modes=MODES)
    np.testing.assert_allclose(found.modes - np.array([[level], [0], [0]]), 0, atol=1e-5)
    assert np.isfinite(found.frequencies).all()
    assert found.sweeps <= 2


@pytest.mark.parametrize(
    ("signal", "options", "message"),
    [
        ([1.0], {}, r"at least 2 samples.*\(1,\)"),
        ([1j, 2], {}, "real signals"),
        ([1.0, np.nan], {}, "signals must be finite, not nan"),
        ([1.0, 2], {"modes": 0}, "modes .* not 0"),
        ([1.0, 2], {"alpha": -1.0}, r"alpha .* not -1\.0"),
        ([1.0, 2], {"alpha": [1.0, 2.0]}, r"alpha.* \(2,\)"),
        ([1.0, 2], {"tau": 5}, "tau .* not 5"),
        ([1.0, 2], {"max_sweeps": 0}, "max_sweeps .* not 0"),
    ],
)
def test_bad_input_is_named(signal, options, message):
    with pytest.raises(UserError, match=message):
        vmd(signal, **{"modes": 2} | options)


@pytest.mark.parametrize("time", [63, 64])  # Even lengths have a Nyquist bin.
def test_envelope_matches_scipy(time):
    signals = np.random.default_rng(0).normal(size=(2, time))
    expected = np.abs(scipy.signal.hilbert(signals))
    np.testing.assert_allclose(jax.jit(envelope)(signals), expected, atol=1e-5)


def reference_cost(window, alpha):
    window = scipy.stats.zscore(window.astype(float))
    modes = reference(window, alpha)[0]
    entropy = scipy.stats.entropy(np.abs(scipy.signal.hilbert(modes)), axis=1) / np.log(TIME)
    return entropy.mean() + np.sum((window - modes.sum(0)) ** 2) / np.sum(window**2)


def test_cost_matches_its_definition():
    def cost(window):
        return sovmd.decomposition_cost(window, modes=MODES, alpha=np.float32(500))

    window = 5 + 40 * noisy(2)[1]
    assert cost(window) == pytest.approx(reference_cost(window, 500), abs=1e-4)
    assert cost(np.full_like(window, 0.1)) == pytest.approx(1)


def test_search_does_as_well_as_a_scan():
    windows = noisy(2)
    found = sovmd.search_parameters(jax.random.key(0), windows, modes=(MODES, MODES))
    costs = [
        np.mean([reference_cost(window, alpha) for window in windows])
        for alpha in (found.alpha, 200, 1000, 5000)
    ]
    assert found.modes == MODES
    assert found.cost == pytest.approx(costs[0], abs=1e-4)
    assert found.cost <= min(costs) + 1e-4


def test_search_finds_an_inner_minimum_and_scores_nothing_twice(monkeypatch):
    seen = []

    def bowl(windows, *, modes, alpha):
        seen.append((modes, float(alpha)))
        return np.float32(np.log(alpha / 900) ** 2 + 0.1 * (modes - 7) ** 2)

    monkeypatch.setattr(sovmd, "decomposition_cost", bowl)
    found = sovmd.search_parameters(jax.random.key(0), noisy(1), modes=(3, 12))
    assert (found.modes, found.alpha) == (7, pytest.approx(900, rel=0.03))
    assert len(seen) == len(set(seen))


@pytest.mark.parametrize(
    ("windows", "options", "message"),
    [
        (np.ones(8), {}, r"\(8,\)"),
        (np.full((1, 8), np.inf), {}, "finite"),
        (np.ones((1, 8)), {"modes": (4, 3)}, r"\(4, 3\)"),
        (np.ones((1, 8)), {"alpha": (0, 9)}, r"\(0, 9\)"),
        (np.ones((1, 8)), {"particles": 0}, "particles"),
    ],
)
def test_a_bad_search_is_named(windows, options, message):
    with pytest.raises(UserError, match=message):
        sovmd.search_parameters(jax.random.key(0), windows, **options)
