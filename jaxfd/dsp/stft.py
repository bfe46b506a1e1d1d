"""The short-time Fourier transform, as a log-magnitude spectrogram."""

import jax
import jax.numpy as jnp
import numpy as np

FLOOR = 1e-6  # Added to magnitudes, so that silence has a finite logarithm.


def log_spectrogram(
    signal: jax.Array, *, frame: int, hop: int, floor: jax.Array | float = FLOOR
) -> jax.Array:
    """Returns ln(|STFT| + floor), [..., time // hop, frame // 2]; see `magnitudes`."""
    return jnp.log(magnitudes(signal, frame=frame, hop=hop) + floor)


def magnitudes(signal: jax.Array, *, frame: int, hop: int, bins: int | None = None) -> jax.Array:
    """Returns |STFT| under a periodic Hann window.

    The signal is first reflected by `frame - hop` samples, half at each end, which centres frame
    t on samples `t * hop` to `(t + 1) * hop`. For short frames a matrix product beats the FFT.

    Args:
        signal: Samples, [..., time].
        frame: Samples in a frame; even.
        hop: Samples between frames; at most `frame`.
        bins: How many of the lowest bins to give; by default, all below the Nyquist bin.

    Returns:
        The magnitudes, [..., time // hop, bins].
    """
    *leading, time = signal.shape
    count, half, margin = time // hop, frame // 2, (frame - hop) // 2
    spanned = -(-half // hop)  # How many hops a half frame reaches over.
    reach = (count + spanned - 1) * hop
    rows = signal.reshape(-1, time)
    padded = jnp.pad(rows, ((0, 0), (margin, max(half + reach - time - margin, 0))), mode="reflect")

    def half_frames(first: int) -> jax.Array:
        """Returns `half` samples of each frame, from its sample `first` on, as rows."""
        hops = padded[:, first : first + reach].reshape(rows.shape[0], count + spanned - 1, hop)
        joined = jnp.concatenate([hops[:, i : i + count] for i in range(spanned)], axis=2)
        return joined[..., :half].reshape(-1, half)

    # The window is zero at sample 0 and symmetric about the middle one. So samples n and frame - n
    # meet the same cosine and opposite sines, which halves the products.
    rising, falling = half_frames(1), half_frames(half)[:, ::-1]
    n = np.arange(1, half + 1)[:, None]
    window = np.sin(np.pi * n / frame) ** 2 / np.where(n == half, 2, 1)  # The middle is in both.
    angles = 2 * np.pi * n * np.arange(bins or half) / frame
    real = jnp.matmul(rising + falling, window * np.cos(angles), precision="highest")
    imaginary = jnp.matmul(rising - falling, window * np.sin(angles), precision="highest")
    return jnp.sqrt(real * real + imaginary * imaginary).reshape(*leading, count, bins or half)
