"""Times the entropies against EntropyHub and antropy. Run it on an idle machine.

python benchmarks/entropy_speed.py

The peers get float64, and slow ones only the batch's first signals. antropy has no multiscale
functions, so NumPy makes its coarse series; its permutation entropy takes the whole batch at once.
"""

import contextlib
import io
import math
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.signal

from jaxfd.dsp import entropy

SCALES, ROUNDS = 20, 3
SHAPES = ((160, 2048), (160, 2047), (1, 2048))
Features = Callable[[np.ndarray], np.ndarray]


def signals(shape: tuple[int, int]) -> np.ndarray:
    """Returns noise through a resonance, in float32."""
    noise = np.random.default_rng(0).normal(size=shape)
    return scipy.signal.lfilter([1], [1, -1.2, 0.8], noise).astype(np.float32)


def compare(name: str, ours: Features, peer: Features, x: np.ndarray, rows: int) -> None:
    """Prints each side's best time for a signal. The peer takes the first `rows` of `x`."""
    sides = [(ours, x), (peer, x[:rows].astype(np.float64))]
    actual, expected = (np.asarray(function(batch)) for function, batch in sides)  # Compiles.
    np.testing.assert_allclose(actual[:rows], expected, atol=2e-3)  # A sample may cross an edge.
    best = [math.inf, math.inf]
    for _ in range(ROUNDS):
        for side, (function, batch) in enumerate(sides):
            start, calls = time.perf_counter(), 0
            while time.perf_counter() - start < 0.05:
                np.asarray(function(batch))
                calls += 1
            best[side] = min(best[side], (time.perf_counter() - start) / calls / len(batch))
    times = f"{best[0] * 1e6:10,.1f} {best[1] * 1e6:12,.1f} {best[1] / best[0]:9,.1f}x"
    print(f"{name:46} {x.shape!s:12} {times}", flush=True)


def print_heading() -> None:
    print(f"{'Microseconds for a signal':46} {'Batch':12} {'jaxfd':>10} {'Peer':>12} {'Ratio':>10}")


def each(function: Features) -> Features:
    def looped(x: np.ndarray) -> np.ndarray:
        with contextlib.redirect_stdout(io.StringIO()):  # EntropyHub prints its progress.
            return np.array([function(row) for row in x])

    return looped


def over_scales(function: Features, x: np.ndarray) -> np.ndarray:
    *leading, length = x.shape
    windows = (x[..., : length // s * s].reshape(*leading, -1, s) for s in range(1, SCALES + 1))
    return np.stack([function(window.mean(axis=-1)) for window in windows], axis=-1)


def entropyhub_peers() -> dict[str, Features]:
    import EntropyHub as hub

    def multiscale(function: Callable, x: np.ndarray, name: str, **options: float) -> np.ndarray:
        return function(x, hub.MSobject(name, **options), Scales=SCALES)[0]

    bits = math.log2(6)
    return {
        "dispersion": lambda x: hub.DispEn(x, m=3, c=6)[0],
        "permutation": lambda x: hub.PermEn(x, m=3)[0][-1] / bits,
        "sample": lambda x: hub.SampEn(x, m=2, r=0.15 * x.std())[0][-1],
        "composite_dispersion": lambda x: multiscale(hub.cMSEn, x, "DispEn", m=3, c=6),
        "multiscale_permutation": lambda x: multiscale(hub.MSEn, x, "PermEn", m=3) / bits,
        "multiscale_sample": lambda x: multiscale(hub.MSEn, x, "SampEn", m=2, r=0.15 * x.std()),
    }


def antropy_peers() -> dict[str, Features]:
    import antropy

    def sample_for(x: np.ndarray) -> Features:
        return partial(antropy.sample_entropy, tolerance=0.15 * x.std())

    permutation = partial(antropy.perm_entropy, normalize=True)
    return {
        "permutation": permutation,
        "sample": each(lambda x: sample_for(x)(x)),
        "multiscale_permutation": partial(over_scales, permutation),
        "multiscale_sample": each(lambda x: over_scales(sample_for(x), x)),
    }


def main() -> None:
    print_heading()
    for shape in SHAPES:
        x = signals(shape)
        for name, peer in entropyhub_peers().items():
            compare(f"{name}, EntropyHub", getattr(entropy, f"{name}_entropy"), each(peer), x, 1)
        for name, peer in antropy_peers().items():
            rows = len(x) if "permutation" in name else 8
            compare(f"{name}, antropy", getattr(entropy, f"{name}_entropy"), peer, x, rows)


if __name__ == "__main__":
    main()
