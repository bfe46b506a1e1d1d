"""A SpectraQuest gearbox, healthy and with a broken tooth."""

from pathlib import Path

from ml_collections import ConfigDict

from jaxfd.data.public.description import PublicSet
from jaxfd.data.public.lazy import Lazy
from jaxfd.data.public.locations import find_files, note_missing, public_folder
from jaxfd.data.public.sensors import choose_sensors
from jaxfd.data.readers import read
from jaxfd.types import Recording, Source

_INFERRED_RATE = 12_800.0  # It puts the shaft line at 29.7 Hz.
_NOMINAL_RPM = 1800.0  # The 30 Hz of the files' names.
_CLASSES = ("Healthy", "BrokenTooth")
_SENSORS = ("a1", "a2", "a3", "a4")
_FILES = {
    f"{label[0].lower()}30hz{load}.csv": (label, load)  # The load is in percent.
    for label in _CLASSES
    for load in range(0, 100, 10)
}
_LEVEL_NOTE = "The level of a1 alone separates the two classes."
_RATE_NOTE = (
    f"The rate is not published; {_INFERRED_RATE:,.0f} Hz is inferred from the shaft line. "
    "data.rate sets another."
)


def load(config: ConfigDict) -> Source:
    """Opens the set. `config` is the `data` section."""
    sensors = [_SENSORS[index] for index in choose_sensors(config.channels, _SENSORS)]
    rate = config.rate or _INFERRED_RATE
    folder = public_folder(config)
    paths = find_files(folder, _FILES)
    notes = note_missing(folder, {name: label for name, (label, _) in _FILES.items()}, paths)
    notes += (_LEVEL_NOTE,) if config.rate else (_RATE_NOTE, _LEVEL_NOTE)
    recordings = Lazy(lambda: (_read(name, path, sensors, rate) for name, path in paths.items()))
    return Source(_CLASSES, recordings, notes=notes)


def _read(name: str, path: Path, sensors: list[str], rate: float) -> Recording:
    label, load = _FILES[name]
    signal = read(path, rate=rate, channels=sensors).signal
    return Recording(
        name, signal, rate, label, specimen=label, condition=str(load), rpm=_NOMINAL_RPM
    )


SET = PublicSet(
    title="A SpectraQuest gearbox, healthy and with a broken tooth, at ten loads",
    terms="The makers' terms are unverified; Nuvoton's copy is in an Apache-2.0 repository.",
    citation=(
        "Gearbox Fault Diagnosis data, on Kaggle as brjapon/gearbox-fault-diagnosis, and "
        "republished by Nuvoton."
    ),
    homepage="https://github.com/OpenNuvoton/ML_Gearbox_Fault_Diagnosis",
    open=load,
    instructions=(
        "Take h30hz<load>.csv and b30hz<load>.csv from the data folder of "
        "https://github.com/OpenNuvoton/ML_Gearbox_Fault_Diagnosis, or from "
        "brjapon/gearbox-fault-diagnosis on Kaggle."
    ),
    variants={"a1": {}, "all_sensors": {"channels": ",".join(_SENSORS)}},
)
