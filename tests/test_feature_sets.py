import jax
import numpy as np
import pytest
import scipy.io
import scipy.signal
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.regression import linear_model
from statsmodels.tsa import stattools

from jaxfd.dsp import autoregression as ar
from jaxfd.dsp.statistics import STATISTICS, histogram_features, statistical_features
from jaxfd.errors import UserError

ORDER, TIME = 12, 1000
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")  # Of statsmodels' return types.


def signals(seed=0, unit=1.0, offset=0.0):
    noise = np.random.default_rng(seed).normal(size=(3, TIME))
    resonant = scipy.signal.lfilter([1], [1, -1.6, 0.95], noise[1])
    return np.float32((np.array([noise[0], resonant, np.exp(noise[2])]) + offset) * unit)


def scipy_statistics(x):
    counts, edges = np.histogram(x, 100)
    return {
        "mean": x.mean(),
        "median": np.median(x),
        "mode": edges[counts.argmax() :][:2].mean(),
        "sum": x.sum(),
        "range": np.ptp(x),
        "variance": x.var(ddof=1),
        "deviation": x.std(ddof=1),
        "standard_error": scipy.stats.sem(x),
        "skewness": scipy.stats.skew(x, bias=False),
        "kurtosis": scipy.stats.kurtosis(x, bias=False),
        "minimum": x.min(),
        "maximum": x.max(),
    }


def statsmodels_features(x, order=ORDER):
    x = x.astype(float)
    a, deviation = linear_model.yule_walker(x, order, method="mle")
    k = [linear_model.yule_walker(x, p, method="mle")[0][-1] for p in range(1, order + 1)]
    burg_a, burg_k = linear_model.burg(x, order)[0], stattools.pacf_burg(x, order)[0][1:]
    _, response = scipy.signal.freqz([deviation], [1, *-a], (np.arange(16) + 0.5) / 32, fs=1)
    burg_variance = x.var() * np.prod(1 - burg_k**2)
    spectrum = np.log(np.abs(response) ** 2)
    return np.r_[-a, -np.array(k), deviation**2, -burg_a, -burg_k, burg_variance, spectrum]


def assert_arma_matches(x, tolerance):
    actual = np.asarray(ar.arma_features(x, order=ORDER))
    expected = np.array([statsmodels_features(row) for row in x])
    variances = np.char.endswith(ar.arma_names(ORDER), "variance")
    np.testing.assert_allclose(actual[:, variances], expected[:, variances], rtol=tolerance)
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


UNITS = [(1.0, 0.0), (1e-6, 100.0), (1e6, -1000.0), (1e15, 0.0)]


@pytest.mark.parametrize(("unit", "offset"), UNITS)
def test_statistics_match_scipy(unit, offset):
    x = signals(unit=unit, offset=offset)
    for row, actual in zip(x, np.asarray(statistical_features(x)), strict=True):
        expected = scipy_statistics(row.astype(float))
        np.testing.assert_allclose(actual, [expected[name] for name in STATISTICS], rtol=2e-4)


@given(st.lists(st.integers(-5, 5), min_size=7, max_size=7))
def test_the_median_of_an_odd_length_with_ties(values):
    assert statistical_features(np.array(values))[STATISTICS.index("median")] == np.median(values)


@given(bins=st.integers(1, 100), seed=st.integers(0, 99))
def test_histograms_match_numpy(bins, seed):
    x, low = np.round(signals(seed) * 16), np.array([-32, -64, 0])  # Many samples lie on edges.
    actual = np.asarray(histogram_features(x, low, low + bins * 3, bins=bins, width=100))
    for row, start, counts in zip(x, low, actual, strict=True):
        edges = start + 3 * np.arange(bins + 1)
        expected, _ = np.histogram(row.clip(edges[0], edges[-1]), edges)
        np.testing.assert_array_equal(counts, np.pad(expected, (0, 100 - bins)))


def test_histograms_over_empty_and_impossible_ranges():
    x = np.tile(np.float32([0, 1, 1, 2]), (3, 1))
    count = jax.jit(lambda bins: histogram_features(x, 1, np.r_[1, 0, np.inf], bins=bins, width=3))
    np.testing.assert_array_equal(count(3), [[3, 0, 1], [np.nan] * 3, [np.nan] * 3])
    assert np.isnan(count(4)).all()


@pytest.mark.parametrize(("unit", "offset"), UNITS)
def test_arma_features_match_statsmodels(unit, offset):
    assert_arma_matches(signals(unit=unit, offset=offset), 1e-4)


def test_arma_features_stay_close_on_narrow_bands():
    noise, tone = signals()[0], np.sin(0.3 * np.arange(TIME))
    low = scipy.signal.sosfilt(scipy.signal.butter(8, 0.2, output="sos"), noise)
    assert_arma_matches(np.float32([tone + 1e-3 * noise, low + 1e-3 * noise[::-1], noise]), 2e-3)


def test_arma_features_stay_close_on_cwru(real_data):
    healthy = scipy.io.loadmat(real_data / "cwru/97.mat")["X097_DE_time"].ravel()
    ball = scipy.io.loadmat(real_data / "cwru/118.mat")["X118_DE_time"].ravel()
    rows = healthy, scipy.signal.resample_poly(healthy, 1, 4), ball
    assert_arma_matches(np.float32([row[:TIME] for row in rows]), 1e-4)


def test_signals_without_noise_give_finite_models():
    t = np.arange(TIME)
    x = np.float32([np.sin(0.3 * t), (-1) ** t, t])
    actual = np.asarray(ar.arma_features(x, order=ORDER))
    assert np.isfinite(actual).all()
    walker = np.char.startswith(ar.arma_names(ORDER), "yule_walker")
    np.testing.assert_allclose(actual[0, walker], statsmodels_features(x[0])[walker], atol=1e-4)


@pytest.mark.parametrize("method", ["yule_walker", "burg"])
def test_one_method_alone_gives_its_part_of_the_features(method):
    columns = np.char.startswith(ar.arma_names(ORDER), method)
    expected = np.asarray(ar.arma_features(signals(), order=ORDER))[:, columns]
    np.testing.assert_allclose(
        np.column_stack(getattr(ar, method)(signals(), order=ORDER)), expected, atol=1e-5
    )


def test_one_pass_gives_every_order():
    by_order = np.asarray(ar.arma_features_by_order(signals(), order=ORDER))
    for order in (1, 5, ORDER):
        row, columns = by_order[1, order - 1], ar.arma_columns(order, highest=ORDER)
        assert tuple(np.array(ar.arma_names(ORDER))[columns]) == ar.arma_names(order)
        expected = statsmodels_features(signals()[1], order)
        np.testing.assert_allclose(row[columns], expected, rtol=1e-4, atol=1e-4)
        assert not np.delete(row, columns).any()


FEATURES = {
    "statistics": statistical_features,
    "histogram": lambda x: histogram_features(x, -2.0, 2.0, bins=4),
    "arma": lambda x: ar.arma_features(x, order=ORDER),
}
OF_A_CONSTANT = {
    "statistics": [0.1, 0.1, 0.1, 0.1 * TIME, 0, 0, 0, 0, 0, 0, 0.1, 0.1],
    "histogram": [0, 0, TIME, 0],
    "arma": [0] * (4 * ORDER + 2) + [np.log(np.finfo(np.float32).tiny)] * 16,
}


@pytest.mark.parametrize("name", FEATURES)
def test_a_constant_is_defined_and_a_gap_gives_nan(name):
    x = signals()
    x[0], x[1, -1], x[2, 7] = 0.1, np.nan, np.inf
    actual = np.asarray(FEATURES[name](x))
    np.testing.assert_allclose(actual[0], OF_A_CONSTANT[name], rtol=1e-6)
    assert np.isnan(actual[1:]).all()


@pytest.mark.parametrize("name", FEATURES)
def test_exports_for_any_batch(name):
    shape = jax.ShapeDtypeStruct(jax.export.symbolic_shape(f"batch, 2, {TIME}"), np.float32)
    exported = jax.export.export(jax.jit(FEATURES[name]), platforms=["cpu", "cuda"])(shape)
    assert exported.out_avals[0].shape == (*shape.shape[:-1], len(OF_A_CONSTANT[name]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (statistical_features, r"at least 4 samples.*\(3,\)"),
        (lambda x: statistical_features(x * 1j), "real signals"),
        (lambda x: histogram_features(x, 0, 1, bins=0), "bins .* not 0"),
        (lambda x: histogram_features(x, 0, 1, bins=5, width=4), "width .* not 4"),
        (lambda x: jax.jit(lambda n: histogram_features(x, 0, 1, bins=n))(2), "needs a width"),
        (lambda x: ar.burg(x, order=3), "at least 4 samples"),
        (lambda x: ar.arma_features(x, order=0), "order .* not 0"),
    ],
)
def test_refuses_what_is_undefined(call, message):
    with pytest.raises(UserError, match=message):
        call(np.ones(3))
