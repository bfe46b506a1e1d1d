"""Measures the tf.data feed. Run it on an idle machine.

python benchmarks/feed_speed.py stft      # STFT batches, beside PyTorch's DataLoader
python benchmarks/feed_speed.py wait      # the share of training time spent waiting for the feed
python benchmarks/feed_speed.py memory    # peak memory on 0.5 and 5 GB; needs 11 GB of disk
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import torch

from jaxfd.config import load_config
from jaxfd.types import Recording

LAUNCH = Path(__file__).parents[1] / "launch.py"
WINDOW, FRAME, HOP, BATCH = 5120, 128, 80, 32  # Spectrograms of 64 x 64.
STFT = {"input.transform": "stft", "data.window": str(WINDOW), "model.depth": "1"}


class TorchWindows(torch.utils.data.Dataset):
    """Random windows as standardised log spectrograms, from signals that are already tensors."""

    def __init__(self, recordings: list[Recording]) -> None:
        self.signals = torch.tensor(np.stack([np.asarray(one.signal)[:, 0] for one in recordings]))
        self.labels = torch.arange(len(recordings)) % 4
        self.hann = torch.hann_window(FRAME)

    def __len__(self) -> int:
        return 10**9

    def __getitem__(self, batch_size: int) -> tuple[torch.Tensor, torch.Tensor]:
        windows = self.signals.unfold(1, WINDOW, 1)
        rows, starts = (torch.randint(size, (batch_size,)) for size in windows.shape[:2])
        scaled = (windows[rows, starts] - 0.01) / 1.01
        padded = torch.nn.functional.pad(scaled, ((FRAME - HOP) // 2,) * 2, mode="reflect")
        spectra = torch.stft(
            padded, FRAME, HOP, window=self.hann, center=False, return_complex=True
        )
        return (torch.log(spectra[:, :-1].abs() + 1e-6) - 1.5) / 0.6, self.labels[rows]


def torch_batches(recordings: list[Recording], whole: bool, workers: int) -> Iterator[Any]:
    """Transforms a `whole` batch in one call, as an expert would, or else window by window."""
    loader = torch.utils.data.DataLoader(
        TorchWindows(recordings),
        batch_size=None if whole else BATCH,
        sampler=(BATCH if whole else 1 for _ in range(10**9)),
        num_workers=workers,
    )
    return iter(loader)


def jaxfd_blocks(recordings: list[Recording], on_disk: bool) -> tuple[Iterator[Any], int]:
    """Returns the feed's blocks, and how many batches each holds."""
    from dataclasses import replace

    from jaxfd.config import default_config
    from jaxfd.data import store, tfdata_feed
    from jaxfd.data.batches import Recipe, make_plan
    from jaxfd.data.windows import Grid
    from jaxfd.dsp.augment import Augmentation

    config = default_config()  # No augmentation, on either side.
    config.update_from_flattened_dict({"input.transform": "stft", "data.window": WINDOW})
    recipe = Recipe.from_config(config)
    if on_disk:
        store.MEMORY_BYTES, kept = 0, store.Store()
        recordings = [replace(one, signal=kept.keep(one.signal)) for one in recordings]
    fitted = recipe.front_end.fit(recordings, Grid(WINDOW, WINDOW))
    plan = make_plan(recordings, "abcd", fitted, Augmentation(), balanced=True)
    blocks = tfdata_feed.pipeline(
        recipe, plan, recordings, np.zeros(2, np.uint32)
    ).as_numpy_iterator()
    return blocks, tfdata_feed.block_steps(recipe, 1)


def stft() -> None:
    signals = np.random.default_rng(0).standard_normal((200, 120_000, 1), np.float32)
    recordings = [Recording(str(n), one, 12e3, "abcd"[n % 4]) for n, one in enumerate(signals)]
    # The loaders fork their workers, so they start before JAX and TensorFlow have threads.
    sides = {
        f"DataLoader, {'whole batches' if whole else 'single windows'}, {workers} workers": (
            torch_batches(recordings, whole, workers),
            1,
        )
        for whole in (False, True)
        for workers in (0, os.cpu_count())
    }
    peers = list(sides)
    sides["jaxfd, signals in memory"] = jaxfd_blocks(recordings, on_disk=False)
    sides["jaxfd, signals on disk"] = jaxfd_blocks(recordings, on_disk=True)

    def rate(items: Iterator[Any], batches_each: int) -> float:
        for _ in islice(items, 10):  # Empties what was prefetched while the others ran.
            pass
        started = time.perf_counter()
        count = sum(1 for _ in takewhile(lambda _: time.perf_counter() < started + 1, items)) + 1
        seconds = time.perf_counter() - started
        time.sleep(0.5)  # Lets it fill up again, off the next side's clock.
        return count * batches_each * BATCH / seconds

    rounds = [{name: rate(*side) for name, side in sides.items()} for _ in range(9)]
    rates = {name: statistics.median(one[name] for one in rounds) for name in sides}
    for name, value in rates.items():
        print(f"{name:40} {value:8,.0f} windows/s {value / max(map(rates.get, peers)):5.2f}x")


def train(folder: str, overrides: dict[str, Any]) -> tuple[dict[str, Any], float]:
    """Runs the command. Returns its one trial, and its peak memory in GB."""
    flags = [f"--config.{key}={value}" for key, value in overrides.items()]
    command = [sys.executable, LAUNCH, "--config=isonet", "--json", *flags]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as process:
        results = json.load(process.stdout)
        peak = os.wait4(process.pid, 0)[2].ru_maxrss / 1e6  # Linux counts kB.
    return results["trials"][0], peak


def wait() -> None:
    spectra = STFT | {"model.depth": 2, "model.width": 128, "model.kernel_size": 5}
    for name, overrides in {"ISONet": {}, "Two blocks on STFTs": spectra}.items():
        with tempfile.TemporaryDirectory() as folder:
            steps = load_config("isonet").train.steps
            trial, _ = train(folder, {"data.feed": "tfdata", "train.steps": steps, **overrides})
        seconds = trial["timings"]
        share = seconds["feed_wait"] / (seconds["feed_wait"] + seconds["steps"])
        print(
            f"{name}: waits {share:.1%} of the time, after {seconds['feed_start']:.1f} s to start"
        )


def memory() -> None:
    rng, peaks = np.random.default_rng(0), []
    with tempfile.TemporaryDirectory(dir=".") as folder:
        for first, last in ((0, 100), (100, 1000)):  # Files of 5 MB.
            for number in range(first, last):
                path = Path(folder, "data", "ab"[number % 2], f"{number}.wav")
                path.parent.mkdir(parents=True, exist_ok=True)
                soundfile.write(path, rng.standard_normal(1_250_000, np.float32), 48_000, "FLOAT")
            overrides = {"data.name": "folder", "data.dir": "data", "train.steps": 200}
            trial, peak = train(folder, overrides | {"model.width": 8})
            peaks.append(peak)
            print(f"{last / 200:g} GB through the {trial['feed']} feed: peak memory {peak:.2f} GB")
    print(f"Growth: {peaks[1] / peaks[0] - 1:.1%}")


if __name__ == "__main__":
    measures: dict[str, Callable[[], None]] = {"stft": stft, "wait": wait, "memory": memory}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=measures)
    measures[parser.parse_args().what]()
