"""Where a public set's files are, and which of them are missing."""

import filecmp
import glob
import os
from collections.abc import Collection, Mapping
from pathlib import Path

from ml_collections import ConfigDict

from jaxfd.errors import UserError

_MOST_NAMED = 80  # Missing files; enough for all of any set but the compressor.


def default_folder(name: str) -> Path | None:
    """Returns `$JAXFD_DATA/<name>`, which need not exist, or None without that variable."""
    root = os.environ.get("JAXFD_DATA")
    return Path(root, name).expanduser() if root else None


def public_folder(config: ConfigDict) -> Path:
    """Returns `data.dir`, or else `$JAXFD_DATA/<data.name>`. `config` is the `data` section."""
    folder = Path(config.dir).expanduser() if config.dir else default_folder(config.name)
    if folder is None:
        raise UserError(
            f"Say where the {config.name} files are: pass --config.data.dir=FOLDER, or set "
            f"JAXFD_DATA to a folder that holds {config.name}/."
        )
    if not folder.is_dir():
        raise UserError(f"The {config.name} files should be in {folder}, but that is no folder.")
    return folder


def find_files(folder: Path, names: Collection[str]) -> dict[str, Path]:
    """Finds files at any depth and in any case, since archives unpack into subfolders.

    Args:
        folder: Where to look.
        names: Each is a file's name, alone or behind its parent's, as in `Healthy/1.wav`.

    Returns:
        The paths of those that exist, by name and in the order of `names`.
    """
    wanted = {name.lower(): name for name in names}
    found: dict[str, Path] = {}
    for relative in sorted(glob.iglob("**", root_dir=folder, recursive=True)):
        path = folder / relative
        name = wanted.get(path.name.lower()) or wanted.get("/".join(path.parts[-2:]).lower())
        if name and not filecmp.cmp(found.setdefault(name, path), path):
            raise UserError(f"{found[name]} and {path} differ. Move one of them out of {folder}.")
    return {name: found[name] for name in names if name in found}


def note_missing(
    folder: Path, labels: Mapping[str, str], present: Collection[str]
) -> tuple[str, ...]:
    """Returns a note on missing files, if any. Raises if a whole class is missing.

    Args:
        folder: Where the files were looked for.
        labels: The class of every file of the set, by name.
        present: The names of those found.
    """
    absent = [name for name in labels if name not in present]
    missing = ", ".join(absent)
    if len(absent) > _MOST_NAMED:
        missing = f"{', '.join(absent[:3])} and {len(absent) - 3} more, of {len(labels)}"
    covered = {label for name, label in labels.items() if name in present}
    if empty := [label for label in dict.fromkeys(labels.values()) if label not in covered]:
        raise UserError(f"{folder} has no file of class {', '.join(empty)}. Missing: {missing}.")
    return (f"Missing files: {missing}.",) if absent else ()
