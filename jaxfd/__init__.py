"""Fault diagnosis of rotating machines from vibration and sound, in JAX."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxfd.errors import UserError
    from jaxfd.inference.estimator import FaultClassifier
    from jaxfd.inference.model import Model, load
    from jaxfd.inference.verdicts import Verdict

__all__ = ["FaultClassifier", "Model", "UserError", "Verdict", "load"]

# Imported on first use, so that commands which need no JAX load none.
_MODULES = {
    "FaultClassifier": "inference.estimator",
    "Model": "inference.model",
    "UserError": "errors",
    "Verdict": "inference.verdicts",
    "load": "inference.model",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
