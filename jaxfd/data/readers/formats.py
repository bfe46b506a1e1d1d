"""Hands a file to the reader of its format, and turns any failure into one message."""

import importlib
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from types import ModuleType

from jaxfd.data.readers.channel import Channel, Unreadable
from jaxfd.data.readers.limits import check_bytes, check_samples
from jaxfd.errors import UserError, printable

# Suffix: the format's name and its module, which is imported on first use along with its library.
_FORMATS = {
    ".csv": ("CSV", "text"),
    ".tsv": ("TSV", "text"),
    ".txt": ("text", "text"),
    ".xlsx": ("xlsx", "excel"),
    ".mat": ("MAT", "matlab"),
    ".wav": ("WAV", "audio"),
    ".flac": ("FLAC", "audio"),
    ".npy": ("NPY", "numpy_files"),
    ".npz": ("NPZ", "numpy_files"),
    ".h5": ("HDF5", "hdf5"),
    ".hdf5": ("HDF5", "hdf5"),
    ".parquet": ("Parquet", "parquet"),
    ".tdms": ("TDMS", "tdms"),
    ".lvm": ("LVM", "lvm"),
    ".uff": ("UFF", "uff"),
    ".unv": ("UFF", "uff"),
}
_MAPPING = ("audio", "numpy_files", "hdf5", "matlab")
SUFFIXES = tuple(_FORMATS)
TABLE_SUFFIXES = tuple(key for key, (_, module) in _FORMATS.items() if module in ("text", "excel"))


def read_channels(path: str | PathLike[str], *, mapped: bool = False) -> list[Channel]:
    """Returns every signal in a file, at least one. Time and index columns are no signals.

    With `mapped`, large arrays stay on disk where the format allows, for `Columns` to read.
    """
    with _reader(Path(path), SUFFIXES) as reader:
        options = {"mapped": mapped} if _FORMATS[Path(path).suffix.lower()][1] in _MAPPING else {}
        channels: list[Channel] = reader.read_channels(Path(path), **options)
        channels = [channel for channel in channels if len(channel.samples)]
        if not channels:
            raise Unreadable("holds no signal")
        check_samples(sum(len(channel.samples) for channel in channels))
        return channels


def read_cells(path: str | PathLike[str]) -> list[list[str]]:
    """Returns the rows of a text table, or of a workbook's first sheet that has any.

    Cells are stripped of surrounding space, and empty rows are dropped. Rows can differ in length.
    """
    with _reader(Path(path), TABLE_SUFFIXES) as reader:
        return [row for row in reader.read_cells(Path(path)) if any(row)]


@contextmanager
def _reader(path: Path, suffixes: tuple[str, ...]) -> Iterator[ModuleType]:
    try:
        _check_file(path, suffixes)
        name, module = _FORMATS[path.suffix.lower()]
        reader = importlib.import_module(f"{__package__}.{module}")
        try:
            yield reader
        except (Unreadable, ImportError):
            raise
        except MemoryError as error:
            raise Unreadable("is damaged, or too large for this machine's memory") from error
        except Exception as error:  # The libraries raise every kind of error on a bad file.
            detail = " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__
            raise Unreadable(f"is damaged, cut off or not in {name} format ({detail})") from error
    except Unreadable as error:
        raise UserError(printable(f"{path} {error}.")) from error


def _check_file(path: Path, suffixes: tuple[str, ...]) -> None:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise Unreadable("is a folder, not a file" if path.is_dir() else "is no regular file")
        path.open("rb").close()
    except FileNotFoundError as error:
        raise Unreadable("does not exist") from error
    except OSError as error:
        raise Unreadable(f"cannot be opened ({error.strerror})") from error
    if path.suffix.lower() not in suffixes:
        raise Unreadable(f"has none of the suffixes that can be read: {', '.join(suffixes)}")
    if not status.st_size:
        raise Unreadable("is empty")
    check_bytes(status.st_size)
