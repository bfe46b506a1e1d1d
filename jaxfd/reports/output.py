"""Writes a report's files, and touches no others."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

import filelock

from jaxfd.errors import UserError
from jaxfd.reports.runs import reading
from jaxfd.storage.files import read_json, replacing, write_json

_LEDGER = ".jaxfd-report.json"  # The checksums that a report's files may have, by name.
_LOCK = ".jaxfd-report.lock"


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """Writes `files` in their order, and removes what an earlier report left over.

    A file counts as a report's only while it is as that report wrote it, so edits are safe too.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(folder / _LOCK):
        ours = _unchanged(folder)
        for path in (folder / name for name in files if name not in ours):
            if path.exists() or path.is_symlink():
                raise UserError(
                    f"{path} was not written by a report, or has been edited since. "
                    "Nothing was changed; move it, or choose another --out."
                )
        new = {name: [_checksum(content)] for name, content in files.items()}
        # If the process is killed, the next report knows each file in its old or its new state.
        either = {name: ours.get(name, []) + new.get(name, []) for name in ours | new}
        write_json(folder / _LEDGER, either)
        for name, content in files.items():
            with replacing(folder / name) as file:
                file.write(content)
        for name in ours.keys() - new:
            (folder / name).unlink()
        write_json(folder / _LEDGER, new)


def _unchanged(folder: Path) -> dict[str, list[str]]:
    """Returns the part of the ledger whose files are still as they were written."""
    ledger = read_json(folder / _LEDGER) if (folder / _LEDGER).exists() else {}
    with reading(folder / _LEDGER):
        return {
            path.name: [checksum]
            for path in folder.iterdir()
            if path.name in ledger and path.is_file() and not path.is_symlink()
            if (checksum := _checksum(path.read_bytes())) in ledger[path.name]
        }


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
