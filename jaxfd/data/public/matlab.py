"""Opens the public sets' MAT files, whose variables each set then picks by its own rule."""

from pathlib import Path
from typing import Any

import scipy.io

from jaxfd.errors import UserError


def load_variables(path: Path) -> dict[str, Any]:
    """Returns a file's variables by name. Vectors are [n], and structs are dictionaries."""
    try:
        variables = scipy.io.loadmat(path, simplify_cells=True)
    except Exception as error:  # SciPy raises many kinds of error on a damaged file.
        raise UserError(f"{path} is not a whole MAT file ({error}); fetch it again.") from error
    return {name: value for name, value in variables.items() if not name.startswith("__")}
