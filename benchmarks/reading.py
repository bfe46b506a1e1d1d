"""Times reading against the bare library call: python benchmarks/reading.py [SUFFIX ...]

Each format gets a generated file of four channels, with a time column where that is usual.
`read_channels` is compared with the library call alone. `read` of one channel is compared with
that call and the conversion to float32 which any user of it would need. The calls alternate.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import lvm_read
import nptdms
import numpy as np
import pandas as pd
import pyuff
import scipy.io
import soundfile

from jaxfd.data.readers import read, read_channels

RATE = 25_600
NAMES = ["a", "b", "c", "d"]


class Format(NamedTuple):
    rows: int
    write: Callable[[Path, pd.DataFrame], object]
    library: str
    load: Callable[[Path], Any]
    first: Callable[[Any], Any] = lambda loaded: loaded["a"]


def arrays(frame: pd.DataFrame) -> dict[str, Any]:
    return {name: frame[name].to_numpy() for name in NAMES} | {"fs": RATE}


def write_hdf5(path: Path, frame: pd.DataFrame) -> None:
    with h5py.File(path, "w") as file:
        file.update(arrays(frame))


def load_hdf5(path: Path) -> dict[str, np.ndarray]:
    with h5py.File(path) as file:
        return {name: dataset[()] for name, dataset in file.items()}


def write_tdms(path: Path, frame: pd.DataFrame) -> None:
    timing = {"wf_increment": 1 / RATE}
    with nptdms.TdmsWriter(path) as writer:
        for start in range(0, len(frame), RATE):
            second = arrays(frame[start : start + RATE])
            writer.write_segment([nptdms.ChannelObject("g", n, second[n], timing) for n in NAMES])


def write_lvm(path: Path, frame: pd.DataFrame) -> None:
    header = "LabVIEW Measurement\t\nSeparator\tTab\nX_Columns\tOne\n\t\nChannels\t4\t\t\t\t\n"
    header += "Delta_X" + f"\t{1 / RATE}" * 4 + "\t\nX_Value\ta\tb\tc\td\tComment"
    np.savetxt(path, frame, "%.6f", "\t", header=header, comments="")


def write_uff(path: Path, frame: pd.DataFrame) -> None:
    common = {"type": 58, "func_type": 1, "abscissa_spacing": 1, "x": frame["time"].to_numpy()}
    common |= dict.fromkeys(["rsp_node", "rsp_dir", "ref_node", "ref_dir"], 1)
    common |= {"binary": 0, "orddenom_spec_data_type": 0}
    pyuff.UFF(str(path)).write_sets([common | {"data": frame[n].to_numpy()} for n in NAMES], "add")


AUDIO = Format(
    4_000_000,
    lambda path, frame: soundfile.write(path, frame[NAMES], RATE),
    "soundfile.read",
    partial(soundfile.read, dtype="float32"),
    lambda loaded: loaded[0][:, 0],
)
FORMATS = {
    "csv": Format(
        1_000_000,
        lambda path, frame: np.savetxt(
            path, frame, "%.6f", ",", header="time,a,b,c,d", comments=""
        ),
        "pandas.read_csv",
        pd.read_csv,
    ),
    "xlsx": Format(
        50_000,
        lambda path, frame: frame.to_excel(path, index=False),
        "pandas.read_excel, calamine",
        partial(pd.read_excel, engine="calamine"),
    ),
    "mat": Format(
        4_000_000,
        lambda path, frame: scipy.io.savemat(path, arrays(frame)),
        "scipy.io.loadmat",
        scipy.io.loadmat,
    ),
    "wav": AUDIO,
    "flac": AUDIO,
    "npy": Format(
        4_000_000,
        lambda path, frame: np.save(path, np.ascontiguousarray(frame)),
        "numpy.load",
        np.load,
        lambda loaded: loaded[:, 1],
    ),
    "npz": Format(
        4_000_000,
        lambda path, frame: np.savez(path, **arrays(frame)),
        "numpy.load",
        lambda path: dict(np.load(path)),
    ),
    "h5": Format(4_000_000, write_hdf5, "h5py.File", load_hdf5),
    "parquet": Format(
        4_000_000,
        lambda path, frame: frame.to_parquet(path),
        "pandas.read_parquet",
        pd.read_parquet,
    ),
    "tdms": Format(
        4_000_000,
        write_tdms,
        "nptdms.TdmsFile.read",
        nptdms.TdmsFile.read,
        lambda loaded: loaded["g"]["a"][:],
    ),
    "lvm": Format(
        200_000,
        write_lvm,
        "lvm_read.read",
        partial(lvm_read.read, read_from_pickle=False, dump_file=False),
        lambda loaded: loaded[0]["data"][:, 1],
    ),
    "uff": Format(
        200_000,
        write_uff,
        "pyuff.UFF.read_sets",
        lambda path: pyuff.UFF(str(path)).read_sets(),
        lambda loaded: loaded[0]["data"],
    ),
}


def measure(path: Path, form: Format, repeats: int, clock: Callable[[], float]) -> list[float]:
    """Median seconds of: the library, `read_channels`, the library with conversion, `read`."""
    rng = np.random.default_rng(0)
    signals = {name: rng.normal(0, 0.1, form.rows) for name in NAMES}
    form.write(path, pd.DataFrame({"time": np.arange(form.rows) / RATE} | signals))
    calls = [
        lambda: form.load(path),
        lambda: read_channels(path),
        lambda: np.ascontiguousarray(form.first(form.load(path)), np.float32),
        lambda: read(path, channels=[0]),
    ]
    seconds: list[list[float]] = [[] for _ in calls]
    for _ in range(repeats + 1):
        for call, taken in zip(calls, seconds, strict=True):
            start = clock()
            call()
            taken.append(clock() - start)
    return [statistics.median(taken[1:]) for taken in seconds]  # The first round warms up.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suffixes", nargs="*", metavar="SUFFIX", help=", ".join(FORMATS))
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is busy")
    arguments = parser.parse_args()
    clock = time.process_time if arguments.cpu_time else time.perf_counter

    print("| Format | MB | Library call | Seconds | `read_channels` | `read` |")
    print("|---|---|---|---|---|---|")
    for suffix in arguments.suffixes or FORMATS:
        with tempfile.TemporaryDirectory() as folder:
            path, form = Path(folder) / f"signal.{suffix}", FORMATS[suffix]
            bare, channels, converted, chosen = measure(path, form, arguments.repeats, clock)
            print(
                f"| {suffix} | {path.stat().st_size / 1e6:.0f} | {form.library} | {bare:.3f} "
                f"| {channels / bare:.2f}x | {chosen / converted:.2f}x |",
                flush=True,
            )


if __name__ == "__main__":
    main()
