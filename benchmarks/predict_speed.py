"""Times `jaxfd predict` with the five methods at their default sizes. Run it on an idle machine.

python benchmarks/predict_speed.py start     # a 10-second file, beside importing JAX and Flax
python benchmarks/predict_speed.py batch     # windows a second, beside the eager PyTorch twins
python benchmarks/predict_speed.py memory    # an hour at 48 kHz

The first use trains each model briefly and keeps it in --runs, which takes some minutes.
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # PyTorch shares the GPU.

import numpy as np
import soundfile

import jaxfd
from jaxfd.data.front_end import FrontEnd
from jaxfd.data.windows import Grid

JAXFD = [sys.executable, "-c", "import sys, jaxfd.cli; sys.exit(jaxfd.cli.main())"]
BRIEF = {"data.simulated.specimens": 3, "train.steps": 2, "data.feed": "device"}
METHODS = {
    "isonet": BRIEF,
    "ssgnet": BRIEF | {"data.simulated.seconds": 1.5},
    "dann": {"data.simulated.seconds": 5, "train.steps": 2},
    "sovmd": BRIEF,
    "wisard": BRIEF | {"data.simulated.seconds": 1.5, "features.name": "arma"},  # The slowest set.
}
NETWORKS = ("isonet", "ssgnet", "dann")


def trained(runs: Path, name: str) -> Path:
    if not (runs / name / "results.json").exists():
        flags = [f"--config.{key}={value}" for key, value in METHODS[name].items()]
        run([*JAXFD, "train", f"--config={name}", f"--workdir={runs / name}", *flags])
    return runs / name


def run(command: Sequence[object]) -> int:
    """Runs a command, and returns its peak memory in bytes."""
    process = subprocess.Popen([*map(str, command)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {command}")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def medians(sides: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Returns each side's seconds, over rounds in which they alternate, after one to warm up."""

    def seconds(side: Callable[[], object]) -> float:
        started = time.perf_counter()
        side()
        return time.perf_counter() - started

    timings = [{name: seconds(side) for name, side in sides.items()} for _ in range(1 + rounds)]
    return {name: statistics.median(one[name] for one in timings[1:]) for name in sides}


def noise(samples: int) -> np.ndarray:
    return 0.1 * np.random.default_rng(0).standard_normal(samples, np.float32)


def start(runs: Mapping[str, Path], folder: Path, rounds: int) -> None:
    sides = {
        "import jax, flax.linen": partial(run, [sys.executable, "-c", "import jax, flax.linen"])
    }
    for name, path in runs.items():
        for rate in (round(jaxfd.load(path).rate), 48_000):
            soundfile.write(file := folder / f"{rate}.wav", noise(10 * rate), rate)
            sides[f"{name}, {rate} Hz"] = partial(run, [*JAXFD, "predict", path, file])
    timings = medians(sides, rounds)
    for name, seconds in timings.items():
        print(f"{name:24} {seconds:6.2f} s  {seconds / timings['import jax, flax.linen']:5.2f}x")


def twin(name: str, model: "jaxfd.Model") -> Callable[[np.ndarray, int], np.ndarray]:
    """Returns a function from a network's finished inputs and a batch size to probabilities."""
    import torch
    import torch_dann
    import torch_isonet
    import torch_ssgnet

    state = torch_ssgnet.state_dict_from_flax(model.params["network"])
    sizes = model.channels, len(model.classes)
    if name == "isonet":  # With its kernels folded, as ours are.
        network = torch_isonet.ISONet(*sizes, plain=True)
        for layer, place in (("conv", 0), ("norm", 1)):
            state = {
                re.sub(rf"{layer}(\d)", rf"blocks.\1.{place}", key): one
                for key, one in state.items()
            }
    elif name == "ssgnet":
        shape = FrontEnd.from_config(model.config).shape(model.window)[:2]
        network = torch_ssgnet.SSGNet(*sizes, shape, model.config.model.bands)
        network.to(memory_format=torch.channels_last)
    else:
        network = torch_dann.Encoder(*sizes)
    network.load_state_dict(state, strict=False)
    network.to(torch_isonet.DEVICE).eval()

    @torch.inference_mode()
    def probabilities(inputs: np.ndarray, size: int) -> np.ndarray:
        batches = torch.from_numpy(inputs).to(torch_isonet.DEVICE).movedim(-1, 1).split(size)
        logits = torch.cat([network(one)[0] if name == "dann" else network(one) for one in batches])
        return (float(model.judge["sharpness"]) * logits).softmax(1).cpu().numpy()

    return probabilities


def batch(runs: Mapping[str, Path], folder: Path, rounds: int) -> None:
    """Our side also checks, cuts and scales the samples, and computes the STFT and the novelty."""
    for name in (name for name in runs if name in NETWORKS):
        model, count = jaxfd.load(runs[name]), 1024 if name == "dann" else 256
        hop = Grid.from_config(model.config.data).hop
        samples = noise(model.window + (count - 1) * hop)
        windows = np.lib.stride_tricks.sliding_window_view(samples, model.window)[::hop, :, None]
        front_end, theirs = FrontEnd.from_config(model.config), twin(name, model)
        inputs = np.array(front_end(model.params["front_end"], windows))
        ours = model.predict(samples).timeline.probabilities
        np.testing.assert_allclose(ours, theirs(inputs, 16), atol=1e-3)
        sides = {f"PyTorch, batches of {n}": partial(theirs, inputs, n) for n in (8, 32)}
        timings = medians({"jaxfd": partial(model.predict, samples)} | sides, rounds)
        for side, seconds in timings.items():
            speed = f"{count / seconds:8,.0f} windows a second"
            print(f"{name:7} {side:24} {speed}  {seconds / timings['jaxfd']:5.2f}x", flush=True)


def write_hour(path: Path) -> None:
    """Writes a minute at a time, since a child's peak memory starts from its parent's."""
    minute, rate = noise(60 * 48_000), 48_000
    if path.suffix == ".npy":
        header = {"descr": "<f4", "fortran_order": False, "shape": (60 * len(minute),)}
        with path.open("wb") as file:
            np.lib.format.write_array_header_1_0(file, header)
            file.writelines([minute.data] * 60)
    elif path.suffix == ".h5":
        import h5py

        with h5py.File(path, "w") as file:
            dataset = file.create_dataset("vibration", (60 * len(minute),), "f4", chunks=True)
            for first in range(0, len(dataset), len(minute)):
                dataset[first : first + len(minute)] = minute
    else:
        with soundfile.SoundFile(path, "w", rate, 1) as file:
            for _ in range(60):
                file.write(minute)


def memory(runs: Mapping[str, Path], folder: Path, rounds: int) -> None:
    for suffix in (".wav", ".flac", ".npy", ".h5"):
        write_hour(file := folder / f"hour{suffix}")
        for name, path in runs.items():
            started = time.perf_counter()
            peak = run([*JAXFD, "predict", path, file, "--rate=48000"])
            seconds = time.perf_counter() - started
            print(f"{name:7} {suffix:5} {peak / 1e6:5.0f} MB {seconds:6.1f} s", flush=True)
        file.unlink()


def main() -> None:
    benchmarks = {"start": start, "batch": batch, "memory": memory}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=benchmarks)
    parser.add_argument("methods", nargs="*", help="default: all, but only dann for memory")
    parser.add_argument("--runs", type=Path, default=Path("runs/predict_speed"))
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    names = arguments.methods or (["dann"] if arguments.what == "memory" else METHODS)
    runs = {name: trained(arguments.runs, name) for name in names}
    with tempfile.TemporaryDirectory() as folder:
        benchmarks[arguments.what](runs, Path(folder), arguments.rounds)


if __name__ == "__main__":
    main()
