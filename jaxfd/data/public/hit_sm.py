"""The bearing recordings of the Sensing and Measurement Laboratory, Harbin."""

from pathlib import Path
from urllib.parse import quote

import numpy as np
from ml_collections import ConfigDict

from jaxfd.data.public import checksums
from jaxfd.data.public.description import PublicSet, RemoteFile
from jaxfd.data.public.lazy import Lazy
from jaxfd.data.public.locations import find_files, note_missing, public_folder
from jaxfd.data.public.matlab import load_variables
from jaxfd.data.public.sensors import choose_sensors
from jaxfd.dsp.orders import BEARING_6205
from jaxfd.errors import UserError
from jaxfd.types import Recording, Source

_RATE = 51_200.0  # No file states it.
_CLASSES = ("Normal", "IR2", "IR5", "IR8", "OR2", "OR5", "OR8")  # Race, and the arc in degrees.
_FILES = {f"{label}_{rpm}.mat": (label, rpm) for label in _CLASSES for rpm in (600, 900, 1200)}
_NOTE = "The healthy files are 50 to 350 times quieter than the rest, so level alone tells them."

_SUBFOLDER = "SpectraQuest MFS dataset"
_URL = (
    "https://raw.githubusercontent.com/hitwzc/Bearing-datasets/"
    f"12e46cd1b4a40f396c2bd6e245be5bafe18b1989/{quote(_SUBFOLDER)}"
)


def load(config: ConfigDict) -> Source:
    """Opens the set. `config` is the `data` section."""
    channels = choose_sensors(config.channels, ("vertical",))
    folder = public_folder(config)
    paths = find_files(folder, _FILES)
    notes = note_missing(folder, {name: label for name, (label, _) in _FILES.items()}, paths)
    recordings = Lazy(lambda: (_read(name, path, channels) for name, path in paths.items()))
    return Source(_CLASSES, recordings, notes=(*notes, _NOTE))


def _read(name: str, path: Path, channels: list[int]) -> Recording:
    # The variables' names follow no rule, but each file has just one.
    variables = load_variables(path)
    values = [np.asarray(value) for value in variables.values()]
    if len(values) != 1 or values[0].ndim != 1 or values[0].dtype.kind not in "fiu":
        found = ", ".join(f"{key} {np.shape(value)}" for key, value in variables.items())
        raise UserError(f"{path} should hold one vector of numbers, but holds {found or 'none'}.")
    label, rpm = _FILES[name]
    return Recording(
        name=name,
        signal=values[0].astype(np.float32)[:, None].take(channels, axis=1),
        rate=_RATE,
        label=label,
        specimen=label,
        condition=str(rpm),
        rpm=float(rpm),
        orders=BEARING_6205,
    )


SET = PublicSet(
    title="Harbin Institute of Technology (HIT-SM): bearings with race faults of three sizes",
    terms="No licence is stated; the authors let anyone use it to classify bearing faults.",
    citation=(
        "Wang, Huang, Chen, Jiang and Peng (2022), Multisource cross-domain fault diagnosis of "
        "rolling bearing based on subdomain adaptation network, Measurement Science and "
        "Technology 33(10), 105109, doi:10.1088/1361-6501/ac7941."
    ),
    homepage="https://github.com/hitwzc/Bearing-datasets",
    open=load,
    files=tuple(
        RemoteFile(f"{_SUBFOLDER}/{name}", f"{_URL}/{name}", *checksums.HIT_SM[name])
        for name in _FILES
    ),
)
