"""Times VMD beside vmdpy and vmdrs-py, and measures its memory. Run it on an idle machine.

python benchmarks/vmd_speed.py

All sides get the same signals, settings and cores. The peers have no batch call, so each core runs
a process of theirs, started before the clock. They compute in float64, and jaxfd in float32.
"""

import argparse
import functools
import importlib
import multiprocessing
import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

MODES, ALPHA, TOLERANCE = 10, 2000.0, 1e-7
PEERS = ("vmdpy", "vmdrs_py")
CASES = {  # Signals, samples, and the tones' strength. Weak tones take hundreds of sweeps.
    "batch": (16, 2048, 0.1),
    "batch that converges quickly": (16, 2048, 1.0),
    "single signal": (1, 2048, 0.1),
    "odd length": (16, 2047, 1.0),
}
SPAWN = multiprocessing.get_context("spawn")


def make_signals(count: int, samples: int, strength: float = 0.1) -> np.ndarray:
    """Returns standardised sums of ten modulated tones and noise, [count, samples]."""
    rng, clock = np.random.default_rng(0), 2 * np.pi * np.arange(samples)
    signals = rng.normal(size=(count, samples))
    for tone in range(MODES):
        frequency = (tone + rng.uniform(0.2, 0.5, (count, 1))) / (2 * MODES)
        modulation = 1 + 0.5 * np.cos(rng.uniform(0.001, 0.005, (count, 1)) * clock)
        amplitude = strength * rng.uniform(0.2, 1, (count, 1))
        signals += amplitude * modulation * np.cos(frequency * clock)
    signals -= signals.mean(1, keepdims=True)
    return (signals / signals.std(1, keepdims=True)).astype(np.float32)


def run_peer(name: str, signal: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """Returns one signal's sorted modes, their frequencies, and the sweeps taken."""
    decompose = importlib.import_module(name).VMD
    modes, _, centres = decompose(signal.astype(float), ALPHA, 0, MODES, 0, 1, TOLERANCE)
    order = np.argsort(centres[-1])
    return modes[order], centres[-1, order], len(centres)


def one_thread() -> None:
    threadpool_limits(1)


def compare(case: str, pool: ProcessPoolExecutor, rounds: int) -> None:
    import jax  # Not in the peers' processes.

    from jaxfd.dsp.vmd import vmd

    signals = make_signals(*CASES[case])
    ours = functools.partial(vmd, modes=MODES, alpha=ALPHA, tolerance=TOLERANCE)
    traced = jax.jit(ours)

    def peer(name: str) -> list[np.ndarray]:
        rows = pool.map(functools.partial(run_peer, name), signals)
        return [np.stack(part) for part in zip(*rows, strict=True)]

    sides: dict[str, Callable] = {
        "jaxfd": lambda: jax.device_get(ours(signals)),
        "jaxfd inside jit": lambda: jax.device_get(traced(signals)),
    }
    start = time.perf_counter()
    modes, frequencies, sweeps = sides["jaxfd"]()
    print(f"\n{case}, {signals.shape}; jaxfd's first call took {time.perf_counter() - start:.2f} s")
    sides["jaxfd inside jit"]()
    sides |= {name: functools.partial(peer, name) for name in PEERS}

    seconds: dict[str, list[float]] = {name: [] for name in sides}
    results = {}
    for _ in range(rounds):
        for name, side in sides.items():
            for _ in range(1 if name in PEERS else 5):
                start = time.perf_counter()
                results[name] = side()
                seconds[name].append(time.perf_counter() - start)

    for name, (their_modes, their_frequencies, their_sweeps) in results.items():
        gap = np.abs(their_frequencies - frequencies).max()
        if signals.shape[1] % 2 == 0:  # The peers' modes lose or shift a sample otherwise.
            error = np.linalg.norm(their_modes - modes) / np.linalg.norm(modes)
            assert error < 1e-2, f"{name}'s modes differ by {error}"
            assert abs(their_sweeps.mean() - sweeps.mean()) < 2, f"{name} stops elsewhere"
        assert gap < 1e-3, f"{name}'s frequencies differ by {gap}"
        median = statistics.median(seconds[name])
        ratio = median / statistics.median(seconds["jaxfd"])
        print(
            f"  {name:<17}{median * 1e3:10.1f} ms{ratio:8.1f}x"
            f"{their_sweeps.mean():7.1f} sweeps, frequencies within {gap:.0e}"
        )


def long_signal(samples: int, max_sweeps: int) -> str:
    """Decomposes one signal, and words this process's peak memory. Needs Linux."""
    from jaxfd.dsp.vmd import vmd

    signal = make_signals(1, samples)[0]
    start = time.perf_counter()
    sweeps = int(vmd(signal, modes=MODES, max_sweeps=max_sweeps).sweeps)
    seconds = time.perf_counter() - start
    # Unlike getrusage, this leaves out the parent's peak.
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
    return f"{samples:,} samples: peak {peak / 1e6:.0f} MB; {sweeps} sweeps in {seconds:.1f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    cores = len(os.sched_getaffinity(0))
    print(f"{cores} cores, {MODES} modes, alpha {ALPHA:g}, tolerance {TOLERANCE:g}")
    with ProcessPoolExecutor(cores, SPAWN, initializer=one_thread) as pool:
        for name in PEERS:
            list(pool.map(functools.partial(run_peer, name), make_signals(2 * cores, 256)))
        for case in CASES:
            compare(case, pool, rounds)
    print("\nOne long signal, in a new process, with compilation")
    for samples in (1_000_000, 999_983):  # A prime length needs a larger FFT.
        with ProcessPoolExecutor(1, SPAWN) as pool:
            print(" ", pool.submit(long_signal, samples, 500).result())


if __name__ == "__main__":
    main()
