"""The sound of an air compressor in eight states, from IIT Kanpur."""

from pathlib import Path

from ml_collections import ConfigDict

from jaxfd.data.public.description import PublicSet
from jaxfd.data.public.lazy import Lazy
from jaxfd.data.public.locations import find_files, note_missing, public_folder
from jaxfd.data.public.sensors import choose_sensors
from jaxfd.data.readers import read
from jaxfd.types import Recording, Source

_CLASSES = ("Healthy", "Bearing", "Flywheel", "LIV", "LOV", "NRV", "Piston", "Riderbelt")
# In the order taken: neighbouring readings may be alike, so they belong in one fold.
_LABELS = {
    f"{label}/preprocess_Reading{number}.wav": label
    for label in _CLASSES
    for number in range(1, 226)
}
_NOTE = "All readings come from one compressor, so the score says nothing about another."


def load(config: ConfigDict) -> Source:
    """Opens the set. `config` is the `data` section."""
    channels = choose_sensors(config.channels, ("microphone",))
    folder = public_folder(config)
    paths = find_files(folder, _LABELS)
    notes = note_missing(folder, _LABELS, paths)
    recordings = Lazy(lambda: (_read(name, path, channels) for name, path in paths.items()))
    return Source(_CLASSES, recordings, notes=(*notes, _NOTE))


def _read(name: str, path: Path, channels: list[int]) -> Recording:
    sound = read(path, channels=channels)
    return Recording(name, sound.signal, sound.rate, _LABELS[name], specimen="compressor")


SET = PublicSet(
    title="IIT Kanpur: the sound of an air compressor, healthy and with seven faults",
    terms="BSD-like: any use must cite the paper, and copies must keep the licence.",
    citation=(
        "Nishchal K. Verma, R. K. Sevakula, S. Dixit and A. Salour, Intelligent Condition Based "
        "Monitoring using Acoustic Signals for Air Compressors, IEEE Transactions on Reliability, "
        "vol. 65, no. 1, pp. 291-309, 2016."
    ),
    homepage="https://www.iitk.ac.in/idea/datasets/",
    open=load,
    instructions=(
        "Get the readings from https://www.iitk.ac.in/idea/datasets/ or from a copy, and lay "
        "them out as WAV files, <class>/preprocess_Reading<N>.wav, with the classes "
        f"{', '.join(_CLASSES)}."
    ),
)
