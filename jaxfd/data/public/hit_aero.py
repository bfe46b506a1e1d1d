"""The inter-shaft bearing of an aero-engine, recorded at Harbin Institute of Technology.

A file is an array [segments, 8, time]. Six rows are sensors; the seventh begins with the speeds
of the two rotors, and the eighth with the label.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict

from jaxfd.data.public import checksums
from jaxfd.data.public.description import PublicSet, RemoteFile
from jaxfd.data.public.lazy import Lazy
from jaxfd.data.public.locations import find_files, note_missing, public_folder
from jaxfd.data.public.sensors import choose_sensors
from jaxfd.errors import UserError
from jaxfd.types import Recording, Source


class _File(NamedTuple):
    label: str
    specimen: str  # With the fault's depth and length in mm.
    drive_id: str


_RATE = 25_000.0
_CLASSES = ("normal", "inner", "outer")  # In the order of the files' own numbers.
_SENSORS = ("displacement1", "displacement2", "casing1", "casing2", "casing3", "casing4")
_SPEED_ROW, _LABEL_ROW = 6, 7
# Nothing says that the healthy files are two bearings, so they count as one.
_FILES = {
    "data1.npy": _File("normal", "normal", "1yRVSYhwcbOBtDmrbS6YUBBj4tQV0SwdU"),
    "data2.npy": _File("normal", "normal", "1RtRVXidVqFivwSnAfApY29XRFwaZVl_A"),
    "data3.npy": _File("inner", "inner_0.5x0.5", "1AilZKGz-Ia9d9JJL6ie-LG4bQJF0T_Wc"),
    "data4.npy": _File("inner", "inner_0.5x1.0", "18B_3N7qVFgjENJgT0LrSsd8zs4fFWszU"),
    "data5.npy": _File("outer", "outer_0.5x0.5", "1Qzk7o93iY-FPd7qp08yvi_EZPrq8kxxM"),
}
_NOTE = "The makers scaled each acquisition to [-1, 1], so levels are not physical."
_URL = "https://drive.usercontent.google.com/download?id={}&export=download&confirm=t"


def load(config: ConfigDict) -> Source:
    """Opens the set. `config` is the `data` section."""
    rows = choose_sensors(config.channels, _SENSORS, usual=_SENSORS.index("casing1"))
    folder = public_folder(config)
    paths = find_files(folder, _FILES)
    notes = note_missing(folder, {name: file.label for name, file in _FILES.items()}, paths)
    return Source(_CLASSES, Lazy(lambda: _recordings(paths, rows)), notes=(*notes, _NOTE))


def _recordings(paths: Mapping[str, Path], rows: list[int]) -> Iterator[Recording]:
    """Yields segments by class and then by speed, so that a fold holds neighbouring speeds."""
    segments = sorted(
        (_CLASSES.index(_FILES[name].label), speeds, name, index)
        for name, path in paths.items()
        for index, speeds in enumerate(_speeds(path, _FILES[name].label))
    )
    samples_before: Counter[str] = Counter()
    for _, (low, high), name, index in segments:
        signal = np.ascontiguousarray(_map(paths[name])[index, rows].T, dtype=np.float32)
        condition = f"{low:g}-{high:g}"
        # A file's segments at one pair of speeds were cut from one acquisition.
        acquisition = f"{name}@{condition}"
        # Both races turn, so there is no one shaft speed to give, and no orders of it.
        yield Recording(
            name=acquisition,
            signal=signal,
            rate=_RATE,
            label=_FILES[name].label,
            specimen=_FILES[name].specimen,
            condition=condition,
            start=samples_before[acquisition],
        )
        samples_before[acquisition] += len(signal)


def _speeds(path: Path, label: str) -> list[list[float]]:
    """Returns each segment's low- and high-pressure rotor speeds, having checked its label."""
    array, expected = _map(path), _CLASSES.index(label)
    if wrong := [found for found in array[:, _LABEL_ROW, 0] if found != expected]:
        raise UserError(
            f"{path} should be labelled {expected} ({label}), but has the label {wrong[0]:g}."
        )
    return array[:, _SPEED_ROW, :2].tolist()


def _map(path: Path) -> np.ndarray:
    """Maps a file, [segments, 8, time]. A map that is dropped after each segment holds no pages."""
    try:
        array = np.lib.format.open_memmap(path, mode="r")  # Refuses pickled objects.
    except ValueError as error:
        raise UserError(f"{path} is not a whole NPY file ({error}); fetch it again.") from error
    shaped = array.ndim == 3 and len(array) > 0 and array.shape[1] == 8 and array.shape[2] > 1
    if not shaped or array.dtype.kind != "f":
        raise UserError(
            f"{path} should hold floats of shape (segments, 8, 20480), but holds {array.dtype} "
            f"of shape {array.shape}."
        )
    return array


SET = PublicSet(
    title="Harbin Institute of Technology: the inter-shaft bearing of an aero-engine",
    terms="No licence is stated; the authors ask to be cited.",
    citation=(
        "Hou, Yi, Jin, Gui, Sui, Zhang and Chen (2023), Inter-shaft bearing fault diagnosis based "
        "on aero-engine system: a benchmarking dataset study, Journal of Dynamics, Monitoring and "
        "Diagnostics 2(4), 228-242, doi:10.37965/jdmd.2023.314."
    ),
    homepage="https://github.com/HouLeiHIT/HIT-dataset",
    open=load,
    files=tuple(
        RemoteFile(name, _URL.format(file.drive_id), *checksums.HIT_AERO[name])
        for name, file in _FILES.items()
    ),
    variants={"casing1": {}, "all_sensors": {"channels": ",".join(_SENSORS)}},
)
