"""How much one file may hold. Readers check what a header promises before they unpack it."""

import zipfile

from jaxfd.data.readers.channel import Unreadable

MAX_BYTES = 4 * 2**30  # On disk, and again once unpacked.
MAX_SAMPLES = 500_000_000  # Over all channels: 2.7 hours of one at 51.2 kHz.
MAX_CHANNELS = 1024  # Of one table or array.
MAX_CELLS = 50_000_000  # Of a workbook, where each becomes a Python object.


def check_bytes(count: int) -> None:
    if count > MAX_BYTES:
        raise Unreadable(
            f"holds {count / 2**30:,.1f} GiB, past the limit of {MAX_BYTES / 2**30:g} GiB; split it"
        )


def check_count(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise Unreadable(f"holds {count:,} {what}, past the limit of {limit:,}; split it")


def check_samples(count: int) -> None:
    check_count(count, MAX_SAMPLES, "samples")


def check_archive(archive: zipfile.ZipFile) -> None:
    check_bytes(sum(member.file_size for member in archive.infolist()))
