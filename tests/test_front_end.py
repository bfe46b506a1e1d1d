from dataclasses import replace

import numpy as np
import pytest
import scipy.signal
import scipy.stats
from helpers import recording, smoke_config
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxfd.data.front_end import FrontEnd
from jaxfd.data.resampling import to_lowest_rate
from jaxfd.data.windows import Grid
from jaxfd.dsp.stft import log_spectrogram
from jaxfd.errors import UserError

GRID = Grid(256, 256)


def assert_matches_scipy(time, frame, hop):
    x = np.random.default_rng(0).normal(size=(2, 3, time))
    margins = ((0, 0), (0, 0), ((frame - hop) // 2, frame))
    _, _, spectra = scipy.signal.stft(
        np.pad(x, margins, "reflect"),
        nperseg=frame,
        noverlap=frame - hop,
        boundary=None,
        padded=False,
    )
    expected = np.abs(spectra[..., :-1, : time // hop]).swapaxes(-1, -2) * frame / 2
    actual = np.exp(log_spectrogram(x.astype("f4"), frame=frame, hop=hop))
    np.testing.assert_allclose(actual, expected + 1e-6, rtol=1e-4, atol=2e-5)


def test_the_default_stft_matches_scipy():
    assert_matches_scipy(5120, 128, 80)


@settings(max_examples=10)
@given(extra=st.integers(0, 99), half=st.integers(2, 20), share=st.floats(0.1, 1))
def test_any_stft_matches_scipy(extra, half, share):
    assert_matches_scipy(2 * half + extra, 2 * half, max(1, int(2 * half * share)))


def test_scaling_is_per_channel_over_all_samples():
    rng = np.random.default_rng(0)
    signals = [
        np.float32(rng.normal([m, 0], [1, 1e-6], (n, 2))) for m, n in ((1e3, 300), (990, 400_000))
    ]
    fitted = FrontEnd().fit([replace(recording("r", "a"), signal=one) for one in signals], GRID)
    together = np.concatenate(signals).astype(float)
    np.testing.assert_allclose(fitted["samples"]["mean"], together.mean(0), rtol=1e-6)
    np.testing.assert_allclose(fitted["samples"]["std"], together.std(0), rtol=1e-6)
    np.testing.assert_allclose(FrontEnd()(fitted, together[None]).std(1), 1, rtol=1e-4)


def test_a_spectrum_is_the_standardised_mean_of_the_frames():
    front_end, one = FrontEnd(transform="spectrum", frame=32, hop=16), recording("r", "a", 256, 2)
    spectrum = front_end(front_end.fit([one], GRID), one.signal[None])[0]
    signal = scipy.stats.zscore(one.signal).T
    expected = np.mean(log_spectrogram(signal, frame=32, hop=16), axis=1).T
    assert spectrum.shape == front_end.shape(256, 2) == (16, 2)
    np.testing.assert_allclose(spectrum, scipy.stats.zscore(np.asarray(expected)), atol=1e-3)


def test_window_scaling_removes_level_and_survives_silence():
    window = recording("r", "a").signal
    fitted = {"samples": {"mean": np.zeros(1), "std": np.ones(1)}}
    quiet, loud, silent = FrontEnd("window")(
        fitted, np.stack([window, 50 * window + 3, 0 * window])
    )
    np.testing.assert_allclose(quiet, (window - window.mean()) / window.std(), atol=1e-5)
    np.testing.assert_allclose(loud, quiet, atol=1e-5)
    np.testing.assert_array_equal(silent, 0)


def test_spectrograms_are_standardised_by_the_training_data():
    one, front_end = (
        recording("r", "a", 2560, channels=2),
        FrontEnd(transform="stft", frame=32, hop=16),
    )
    inputs = front_end(front_end.fit([one], GRID), one.signal.reshape(10, 256, 2))
    assert inputs.shape == (10, *front_end.shape(256, 2)) == (10, 256 // front_end.hop, 16, 2)
    np.testing.assert_allclose(inputs.mean((0, 1, 2)), 0, atol=1e-4)
    np.testing.assert_allclose(inputs.std((0, 1, 2)), 1, atol=1e-4)


@pytest.mark.parametrize("frame", [127, 64, 1024])
def test_an_unfit_frame_is_refused(frame):
    config = smoke_config(input__transform="stft", input__frame=frame, data__window=1000)
    with pytest.raises(UserError, match=f"not {frame}"):
        FrontEnd.from_config(config)


@pytest.mark.parametrize("transform", ["stft", "spectrum"])
def test_a_stop_band_does_not_magnify_rounding(transform):
    whole, front_end = recording("a", "a", 8192), FrontEnd("training", transform, 512, 256)
    filtered = to_lowest_rate(whole, [1000.0, 4000.0])
    assert "floor" not in front_end.fit([whole], Grid(4096, 4096))
    fitted, windows = (
        front_end.fit([filtered], Grid(4096, 4096)),
        filtered.signal.reshape(-1, 4096, 1),
    )
    nudged = np.nextafter(windows, np.roll(windows, 1, axis=1))
    with_floor, without = (
        np.abs(front_end(one, nudged) - front_end(one, windows)).max()
        for one in (fitted, {key: fitted[key] for key in ("samples", "spectra")})
    )
    assert with_floor < min(1e-3, without / 10)
