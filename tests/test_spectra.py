"""The plotted spectra, against SciPy and closed forms."""

import numpy as np
import pytest
import scipy.signal

from jaxfd.dsp.spectra import envelope_spectrum, spectrogram, spectrum

RATE = 2000
TIME = np.arange(4 * RATE) / RATE
NOISE = np.random.default_rng(0).normal(size=len(TIME))


def test_a_sine_shows_its_amplitude_whatever_the_offset():
    frequencies, amplitudes = spectrum(50 + 3 * np.sin(2 * np.pi * 120 * TIME), RATE)
    assert frequencies[amplitudes.argmax()] == 120
    assert amplitudes.max() == pytest.approx(3)


def test_spectrum_matches_welch():
    expected, power = scipy.signal.welch(NOISE, RATE, nperseg=RATE, scaling="spectrum")
    frequencies, amplitudes = spectrum(NOISE, RATE)
    np.testing.assert_allclose(frequencies, expected)
    np.testing.assert_allclose(amplitudes[1:-1], np.sqrt(2 * power[1:-1]))


@pytest.mark.parametrize("length", [255, 256])  # Even lengths have a Nyquist bin.
def test_spectrogram_matches_scipy(length):
    expected = scipy.signal.spectrogram(
        NOISE, RATE, "hann", length, length - length // 2, scaling="spectrum"
    )
    frequencies, times, amplitudes = spectrogram(NOISE, RATE, frame_length=length)
    np.testing.assert_allclose(frequencies, expected[0])
    np.testing.assert_allclose(times, expected[1])
    np.testing.assert_allclose(amplitudes[1:128], np.sqrt(2 * expected[2][1:128]))


def test_a_shortened_spectrogram_keeps_a_lone_impact():
    _, times, amplitudes = spectrogram(1.0 * (TIME == 2.5), RATE, frame_length=16, max_frames=20)
    assert len(times) == 20
    assert times[amplitudes.sum(0).argmax()] == pytest.approx(2.5, abs=0.1)


def test_envelope_spectrum_finds_the_modulation():
    signal = 9 + (1 + 0.4 * np.cos(2 * np.pi * 37 * TIME)) * np.sin(2 * np.pi * 600 * TIME)
    frequencies, amplitudes = envelope_spectrum(signal, RATE)
    assert frequencies[amplitudes.argmax()] == 37
    assert amplitudes.max() == pytest.approx(0.4)
