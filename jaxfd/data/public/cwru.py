"""The Case Western Reserve University bearing recordings, from the original .mat files."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict

from jaxfd.data.public import checksums
from jaxfd.data.public.description import PublicSet, RemoteFile
from jaxfd.data.public.lazy import Lazy
from jaxfd.data.public.locations import note_missing, public_folder
from jaxfd.data.public.matlab import load_variables
from jaxfd.data.public.sensors import split_channels
from jaxfd.dsp.orders import BEARING_6203, BEARING_6205
from jaxfd.errors import UserError, check_choice
from jaxfd.types import Recording, Source

_NOMINAL_RPM = (1797, 1772, 1750, 1730)
_SENSOR_AT = {"drive": "DE", "fan": "FE"}
_ORDERS_AT = {"drive": BEARING_6205, "fan": BEARING_6203}

# File numbers at 0, 1, 2 and 3 hp. No file states its rate.
_HEALTHY_RATE, _FAULTY_RATE = 48_000.0, 12_000.0
_HEALTHY = (97, 98, 99, 100)
_FAULTY = {
    "drive": {
        "inner_007": (105, 106, 107, 108),
        "inner_014": (169, 170, 171, 172),
        "inner_021": (209, 210, 211, 212),
        "ball_007": (118, 119, 120, 121),
        "ball_014": (185, 186, 187, 188),
        "ball_021": (222, 223, 224, 225),
        "outer_007": (130, 131, 132, 133),
        "outer_014": (197, 198, 199, 200),
        "outer_021": (234, 235, 236, 237),
    },
    "fan": {
        "inner_007": (278, 279, 280, 281),
        "inner_014": (274, 275, 276, 277),
        "inner_021": (270, 271, 272, 273),
        "ball_007": (282, 283, 284, 285),
        "ball_014": (286, 287, 288, 289),
        "ball_021": (290, 291, 292, 293),
        "outer_007": (294, 295, 296, 297),
        # These two were recorded in the load zone at 0 hp only; the rest are at 3 o'clock.
        "outer_014": (313, 309, 311, 312),
        "outer_021": (315, 316, 317, 318),
    },
}


class _Entry(NamedTuple):
    number: int
    label: str
    specimen: str
    load: int  # hp
    rate: float
    end: str
    sensors: tuple[str, ...]

    @property
    def file(self) -> str:
        return f"{self.number}.mat"


def load(config: ConfigDict) -> Source:
    """Opens the task that `config`, the `data` section, describes. Rates are left as recorded."""
    entries = list(_entries(config))
    folder = public_folder(config)
    paths = {path.name.lower(): path for path in folder.iterdir()}

    notes = note_missing(folder, {entry.file: entry.label for entry in entries}, paths)
    present = [entry for entry in entries if entry.file in paths]
    recordings = Lazy(lambda: (_read(paths[entry.file], entry) for entry in present))
    return Source(tuple(dict.fromkeys(entry.label for entry in entries)), recordings, notes=notes)


def _entries(config: ConfigDict) -> Iterator[_Entry]:
    check_choice("data.cwru.classes", config.cwru.classes, (10, 4))
    check_choice("data.cwru.end", config.cwru.end, (*_FAULTY, "both"))
    chosen = tuple(split_channels(config.channels.upper()))
    for sensor in chosen:
        check_choice("data.channels", sensor, _SENSOR_AT.values())

    ends = tuple(_FAULTY) if config.cwru.end == "both" else (config.cwru.end,)
    # By default each end is heard through its own sensor, and so is the healthy machine.
    for end in ends[:1] if chosen else ends:
        for load, number in enumerate(_HEALTHY):
            sensors = chosen or (_SENSOR_AT[end],)
            yield _Entry(number, "normal", "normal", load, _HEALTHY_RATE, end, sensors)
    for end in ends:
        for fault, numbers in _FAULTY[end].items():
            label = fault if config.cwru.classes == 10 else fault.split("_")[0]
            for load, number in enumerate(numbers):
                sensors = chosen or (_SENSOR_AT[end],)
                yield _Entry(number, label, f"{end}_{fault}", load, _FAULTY_RATE, end, sensors)


def _read(path: Path, entry: _Entry) -> Recording:
    variables = load_variables(path)

    # A file can hold another's variables beside its own, so go by the number.
    prefix = f"X{entry.number:03}"
    names = [f"{prefix}_{sensor}_time" for sensor in entry.sensors]
    if absent := [name for name in names if name not in variables]:
        found = ", ".join(variables)
        raise UserError(f"{path} should hold {', '.join(absent)}, but holds {found}.")
    channels = [np.ravel(variables[name]) for name in names]
    length = min(map(len, channels))

    # Some files store no speed, and 279.mat stores another load's.
    nominal = _NOMINAL_RPM[entry.load]
    stored = float(np.ravel(variables.get(f"{prefix}RPM", nominal))[0])
    return Recording(
        name=entry.file,
        signal=np.stack([channel[:length] for channel in channels], axis=1, dtype=np.float32),
        rate=entry.rate,
        label=entry.label,
        specimen=entry.specimen,
        condition=str(entry.load),
        rpm=stored if abs(stored - nominal) < 15 else nominal,
        orders=_ORDERS_AT[entry.end],
    )


def _remote(number: int) -> RemoteFile:
    name = f"{number}.mat"
    url = f"https://engineering.case.edu/sites/default/files/{name}"
    return RemoteFile(name, url, *checksums.CWRU.get(name, (None, None)))


_NUMBERS = [number for end in _FAULTY.values() for fault in end.values() for number in fault]

SET = PublicSet(
    title="Case Western Reserve University: motor bearings with spark-eroded faults",
    terms="No licence is stated.",
    citation=(
        "Case Western Reserve University Bearing Data Center. Smith and Randall (2015), Rolling "
        "element bearing diagnostics using the Case Western Reserve University data: a benchmark "
        "study, Mechanical Systems and Signal Processing 64-65, 100-131."
    ),
    homepage="https://engineering.case.edu/bearingdatacenter",
    open=load,
    files=tuple(map(_remote, sorted((*_HEALTHY, *_NUMBERS)))),
    variants={
        f"{end}_{classes}": {"cwru.end": end, "cwru.classes": classes}
        for end in (*_FAULTY, "both")
        for classes in (10, 4)
    },
)
