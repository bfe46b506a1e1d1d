"""The short-time Fourier transform, as a log-magnitude spectrogram."""

import jax
import jax.numpy as jnp
import numpy as np

_FLOOR = 1e-6  # Added to magnitudes, so that silence has a finite logarithm.


def log_spectrogram(signal: jax.Array, *, frame: int, hop: int) -> jax.Array:
    """Returns ln(|STFT| + 1e-6) under a periodic Hann window, without the Nyquist bin.

    The signal is first reflected by `frame - hop` samples, half at each end, which centres frame
    t on samples `t * hop` to `(t + 1) * hop`. For short frames a matrix product beats the FFT.

    Args:
        signal: Samples, [..., time].
        frame: Samples in a frame; even.
        hop: Samples between frames; at most `frame`.

    Returns:
        The spectrogram, [..., time // hop, frame // 2].
    """
    *leading, time = signal.shape
    count, spanned, margin = time // hop, -(-frame // hop), (frame - hop) // 2
    rows = signal.reshape(-1, time)

    # Rows of one hop each; a frame is `spanned` neighbours, with zero weight past its end.
    after = (count + spanned - 1) * hop - time - margin
    padded = jnp.pad(rows, ((0, 0), (margin, max(after, 0))), mode="reflect")
    hops = padded[:, : (count + spanned - 1) * hop].reshape(len(rows), -1, hop)
    frames = jnp.concatenate([hops[:, i : i + count] for i in range(spanned)], axis=2)[..., :frame]

    n = np.arange(frame)
    window = 0.5 - 0.5 * np.cos(2 * np.pi * n / frame)
    basis = window[:, None] * np.exp(-2j * np.pi * np.outer(n, n[: frame // 2]) / frame)
    real, imaginary = (
        jnp.matmul(frames, part.astype(signal.dtype), precision="highest")
        for part in (basis.real, basis.imag)
    )
    magnitude = jnp.sqrt(real * real + imaginary * imaginary)
    return jnp.log(magnitude + _FLOOR).reshape(*leading, count, frame // 2)
