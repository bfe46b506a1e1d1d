from dataclasses import replace

import jax
import numpy as np
import pytest
from helpers import recording

from jaxfd.data.device_feed import draw_batch, upload
from jaxfd.data.scaling import fit_scaling, scale
from jaxfd.dsp.augment import Augmentation, interpolate

WINDOW = 100


def holding(values, label="a"):
    return replace(recording("r", label), signal=np.float32(values).reshape(len(values), -1))


def draw(recordings, size=400, seed=0, **limits):
    limits = Augmentation(**limits)
    signals = upload(recordings, ("a", "b"), limits.span(WINDOW))
    key = jax.random.key(seed)
    return jax.device_get(draw_batch(key, signals, batch_size=size, window=WINDOW, limits=limits))


def test_windows_come_from_one_stretch_with_its_label_and_reach_every_position():
    batch = draw([holding(np.arange(103)), holding(1000 + np.arange(309), "b")], size=4000)
    starts = batch.signal[:, 0, 0]
    np.testing.assert_array_equal(batch.signal[..., 0], starts[:, None] + np.arange(WINDOW))
    np.testing.assert_array_equal(batch.label, starts >= 1000)
    assert set(starts) == {*range(4), *range(1000, 1210)}
    assert batch.label.mean() == pytest.approx(0.75, abs=0.03)


def test_a_batch_depends_on_its_key_alone():
    data = [recording("r", "a")]
    first, again, other = (draw(data, seed=seed, noise=1.0).signal for seed in (0, 0, 1))
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)


def test_a_change_of_speed_never_reads_a_neighbouring_stretch():
    batch = draw([holding(np.zeros(105)), holding(np.ones(100), "b")], speed=0.3)
    expected = np.broadcast_to(batch.label[:, None, None], batch.signal.shape)
    np.testing.assert_allclose(batch.signal, expected, atol=1e-5)


def test_speed_covers_its_range():
    ramps = draw([holding(np.arange(5000))], speed=0.1).signal[..., 0]
    speeds = (ramps[:, 90] - ramps[:, 10]) / 80
    np.testing.assert_allclose([speeds.min(), speeds.max()], [0.9, 1.1], atol=0.005)


def test_gain_and_flip_cover_their_range_and_keep_the_offset():
    square = 5 + (-1.0) ** np.arange(WINDOW)
    windows = draw([holding(square)], gain_db=6.0, flip=True).signal[..., 0]
    np.testing.assert_allclose(windows.mean(1), 5, atol=1e-4)
    gains = windows[:, 0] - 5
    np.testing.assert_allclose([np.abs(gains).min(), np.abs(gains).max()], [0.5, 2], rtol=0.03)
    assert (gains < 0).mean() == pytest.approx(0.5, abs=0.1)


def test_noise_is_relative_to_the_window():
    square = 30 * (-1.0) ** np.arange(WINDOW)
    added = draw([holding(square)], noise=0.5).signal[..., 0] - square
    assert added.std(1).mean() == pytest.approx(30 * 0.25, rel=0.1)


@pytest.mark.parametrize("cycles_per_sample", [0.01, 0.15, 0.3])
def test_interpolation_follows_a_tone(cycles_per_sample):
    def tone(at):
        return np.float32(np.sin(2 * np.pi * cycles_per_sample * at))[:, None]

    positions = np.linspace(10, 80, 333)
    actual = interpolate(tone(np.arange(100)), positions, last=99)
    np.testing.assert_allclose(actual, tone(positions), atol=0.02)


def test_scaling_is_per_channel_over_all_samples():
    rng = np.random.default_rng(0)
    parts = [holding(rng.normal([1e3, 0], [1, 1e-6], size=(n, 2))) for n in (300, 700)]
    together = np.concatenate([one.signal for one in parts]).astype(float)
    fitted = fit_scaling(parts)
    np.testing.assert_allclose(fitted["mean"], together.mean(0), rtol=1e-6)
    np.testing.assert_allclose(fitted["std"], together.std(0), rtol=1e-6)
    np.testing.assert_allclose(scale(together[None], fitted, "training").std(1), 1, rtol=1e-4)


def test_window_scaling_removes_level_and_survives_silence():
    window = recording("r", "a").signal
    fitted = {"mean": np.zeros(1), "std": np.ones(1)}
    quiet, loud, silent = scale(np.stack([window, 50 * window + 3, 0 * window]), fitted, "window")
    np.testing.assert_allclose(quiet, (window - window.mean()) / window.std(), atol=1e-5)
    np.testing.assert_allclose(loud, quiet, atol=1e-5)
    np.testing.assert_array_equal(silent, 0)
