"""Feature vectors for TensorBoard's projector."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from jaxfd.errors import printable
from jaxfd.storage.files import replacing

_CONFIG = b"""embeddings {
  tensor_name: "test features"
  tensor_path: "features.tsv"
  metadata_path: "windows.tsv"
}
"""


def write_embedding(
    folder: Path, features: np.ndarray, columns: Mapping[str, Sequence[str]]
) -> None:
    """Saves features, [n, size], with two or more columns of text that describe each row."""
    with replacing(folder / "features.tsv") as file:
        np.savetxt(file, features, "%.4g", "\t")
    with replacing(folder / "windows.tsv") as file:
        rows = [columns.keys(), *zip(*columns.values(), strict=True)]
        file.write("".join("\t".join(map(printable, row)) + "\n" for row in rows).encode())
    with replacing(folder / "projector_config.pbtxt") as file:
        file.write(_CONFIG)
