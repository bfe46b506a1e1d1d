"""WAV and FLAC, through soundfile. Full scale is 1."""

import re
from functools import partial
from pathlib import Path

import soundfile

from jaxfd.data.readers.channel import Channel, Unreadable
from jaxfd.data.readers.limits import check_samples
from jaxfd.data.readers.mapped import BLOCK, is_large, spooled

_STREAMED = (0x7FFFF000, 0x7FFFFFFF, 0xFFFFFFFF)  # Sizes written to a pipe, meaning "unknown".


def read_channels(path: Path, mapped: bool = False) -> list[Channel]:
    with path.open("rb") as raw, soundfile.SoundFile(raw.fileno(), closefd=False) as file:
        check_samples(file.frames * file.channels)
        dtype = "float64" if file.subtype in ("PCM_32", "DOUBLE") else "float32"
        read = partial(file.read, dtype=dtype, always_2d=True)
        if mapped and is_large(file.frames * file.channels):
            step = BLOCK // file.channels
            samples = spooled(read(step) for _ in range(0, file.frames, step))
        else:
            samples = read(file.frames)
        if len(samples) < file.frames or _is_cut_off(file.extra_info):
            raise Unreadable("is cut off: it holds fewer samples than its header says")
        return [Channel(None, column, float(file.samplerate)) for column in samples.T]


def _is_cut_off(log: str) -> bool:
    """libsndfile shortens a WAV's sizes to what is there, and says so only in its log."""
    sizes = re.findall(
        r"^\s*(?:data|riff|Riff size) : (\d+) \(should be (\d+)\)", log, re.MULTILINE
    )
    return any(int(said) > int(held) and int(said) not in _STREAMED for said, held in sizes)
