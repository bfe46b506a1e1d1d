"""Where a public set's files are."""

import os
from pathlib import Path

from ml_collections import ConfigDict

from jaxfd.errors import UserError


def public_folder(config: ConfigDict) -> Path:
    """Returns `data.dir`, or else `$JAXFD_DATA/<data.name>`. `config` is the `data` section."""
    root = os.environ.get("JAXFD_DATA")
    if not config.dir and not root:
        raise UserError(
            f"Say where the {config.name} files are: pass --config.data.dir=FOLDER, or set "
            f"JAXFD_DATA to a folder that holds {config.name}/."
        )
    folder = Path(config.dir or f"{root}/{config.name}").expanduser()
    if not folder.is_dir():
        raise UserError(f"The {config.name} files should be in {folder}, but that is no folder.")
    return folder
