"""Times WiSARD beside wisardpkg, with the same bits and map. Run it on an idle machine.

    pip install pybind11 setuptools && pip install --no-build-isolation wisardpkg
    taskset -c 0 python benchmarks/wisard_speed.py     # wisardpkg has one thread

Our times always include the thermometer code, and classifying includes moving the network to the
device, but not the first call's compilation. wisardpkg is timed on rows that are already packed in
its `DataSet`, and again with their coding by NumPy added. Neither side bleaches.

In "learn" both sides are given the map. In "fit" and "both" we also find the ranges and draw it.
"""

import argparse
import base64
import statistics
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxfd.classical.wisard import Wisard, empty_wisard, fit_wisard, learn, responses

CLASSES, LEARNED, CLASSIFIED = 10, 3500, 512
SIZES = ((6, 16), (20, 64), (60, 256))  # Features and tics; their product is a multiple of 32.
ROWS = {"learn": ["learn"], "fit": ["fit"], "classify": ["classify"], "both": ["fit", "classify"]}


def peer_map(wisard: Wisard) -> list[int]:
    """Returns our map as positions in the joined thermometers, if the last RAM does not wrap."""
    return np.lexsort((wisard.limits.ravel(), wisard.sources.ravel())).argsort().tolist()


def peer_rows(ranges: np.ndarray, tics: int, features: np.ndarray, labels: np.ndarray) -> Any:
    """Codes rows for wisardpkg the fastest way it has: packed bits, passed in base 64."""
    import wisardpkg

    low, high = ranges.T.astype(float)
    levels = np.clip((features - low) * tics / (high - low), 0, tics).astype(int)
    thermometers = np.packbits(np.tri(tics + 1, tics, -1, bool), axis=1)  # tics is a multiple of 8.
    rows = wisardpkg.DataSet()
    for row, label in zip(thermometers.take(levels, axis=0), labels.tolist(), strict=True):
        rows.add(wisardpkg.BinInput(base64.b64encode(b"\0" + row.tobytes()).decode()), str(label))
    return rows


def peer_fit(rows: Any, bits: int, indexes: list[int], **options: bool) -> Any:
    import wisardpkg

    peer = wisardpkg.Wisard(bits, indexes=indexes, bleachingActivated=False, **options)
    peer.train(rows)
    return peer


def measure(width: int, tics: int, bits: int, clock: Callable[[], float]) -> dict[str, float]:
    """Returns the median seconds of each job, over rounds that alternate the sides."""
    rng, key = np.random.default_rng(0), jax.random.key(0)
    labels = rng.integers(CLASSES, size=LEARNED + CLASSIFIED)
    features = rng.normal(size=(CLASSES, width))[labels] + rng.normal(size=(len(labels), width))
    x, new_x = np.split(features.astype(np.float32), [LEARNED])
    y, new_y = np.split(labels, [LEARNED])

    empty = empty_wisard(key, x.min(axis=0), x.max(axis=0), CLASSES, bits=bits, tics=tics)
    wisard = learn(empty, x, y)
    started = clock()
    responses(wisard, new_x).block_until_ready()
    first_call = clock() - started
    indexes, made = peer_map(wisard), {}
    jobs: dict[str, Callable[[], Any]] = {
        "learn": lambda: learn(empty, x, y),
        "peer codes learn": lambda: peer_rows(wisard.ranges, tics, x, y),
        "peer learn": lambda: peer_fit(made["peer codes learn"], bits, indexes),
        "fit": lambda: fit_wisard(key, x, y, CLASSES, bits=bits, tics=tics),
        "classify": lambda: np.asarray(responses(made["learn"], new_x)).argmax(axis=1),
        "peer codes classify": lambda: peer_rows(wisard.ranges, tics, new_x, new_y),
        "peer classify": lambda: made["peer learn"].classify(made["peer codes classify"]),
    }
    seconds: dict[str, list[float]] = {name: [] for name in jobs}
    deadline = time.monotonic() + 2
    while len(seconds["learn"]) < 3 or time.monotonic() < deadline:
        for name, job in jobs.items():
            made.pop(name, None)  # Frees the last result off the clock.
            started = clock()
            made[name] = job()
            seconds[name].append(clock() - started)

    # Of equal responses, wisardpkg takes the last class and we the first.
    last_best = CLASSES - 1 - np.asarray(responses(made["learn"], new_x))[:, ::-1].argmax(axis=1)
    np.testing.assert_array_equal(last_best, np.array(made["peer classify"], int))
    return {name: statistics.median(one) for name, one in seconds.items()} | {"first": first_call}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is not idle")
    clock = time.process_time if parser.parse_args().cpu_time else time.perf_counter
    print(f"Learning {LEARNED:,} rows of {CLASSES} classes, and classifying {CLASSIFIED}.")
    print(f"{'':10} {'jaxfd, ms':>10} {'wisardpkg':>10} {'':7} {'with coding':>12}")
    for width, tics in SIZES:
        for bits in (8, 32):
            seconds = measure(width, tics, bits, clock)
            seconds |= {side + "fit": seconds[side + "learn"] for side in ("peer ", "peer codes ")}
            print(
                f"{width} features, {tics} tics, {bits} bits; first call {seconds['first']:.2f} s"
            )
            for job, parts in ROWS.items():
                ours, peer, coding = (
                    1e3 * sum(seconds[side + part] for part in parts)
                    for side in ("", "peer ", "peer codes ")
                )
                print(
                    f"{job:>10} {ours:10.2f} {peer:10.2f} "
                    f"{peer / ours:6.1f}x {peer + coding:12.2f} {(peer + coding) / ours:6.1f}x"
                )


if __name__ == "__main__":
    main()
