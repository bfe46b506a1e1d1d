"""Writes a JAX function in the format of `jax.export`, and runs one."""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import jax
import numpy as np


def serialise(function: Callable, windows: Any, metadata: Mapping[str, Any]) -> bytes:
    """Lowers a function from `windows`, a shape with a symbolic batch, to named arrays.

    The format has no field for metadata, so the function's name holds it, as JSON.
    """
    platforms = sorted({"cpu", "cuda", jax.export.default_export_platform()})
    exported = jax.export.export(jax.jit(function), platforms=platforms)(windows)
    return bytes(replace(exported, fun_name=json.dumps(metadata)).serialize())


def runner(content: bytes) -> Callable[[np.ndarray], dict[str, np.ndarray]]:
    """Opens a file's content as its users will."""
    return jax.jit(jax.export.deserialize(bytearray(content)).call)
