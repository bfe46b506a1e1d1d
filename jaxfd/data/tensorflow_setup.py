"""Imports TensorFlow and TFDS so that they stay quiet, off the GPU and off the network."""

import contextlib
import functools
import importlib
import os
from typing import Any

from jaxfd.errors import UserError


@functools.cache
def import_tensorflow() -> Any:
    """Returns the `tensorflow` module, for tf.data on the CPU."""
    if os.environ.get("TF_CPP_MIN_LOG_LEVEL", "1") == "1":  # Importing JAX sets it to 1.
        os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    # oneDNN announces itself whatever the log level, and tf.data has no use for it.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    os.environ.setdefault("NO_GCE_CHECK", "true")  # Or it asks a metadata server for credentials.
    tf = _import("tensorflow", "tensorflow-cpu")
    # Too late if the caller's own TensorFlow code has run, and then the GPU is theirs to give.
    with contextlib.suppress(RuntimeError):
        tf.config.set_visible_devices([], "GPU")
    return tf


@functools.cache
def import_tfds() -> Any:
    """Returns the `tensorflow_datasets` module, with its cloud lookups off."""
    import_tensorflow()  # Before TFDS does so itself.
    tfds = _import("tensorflow_datasets", "tensorflow-datasets")
    tfds.core.utils.gcs_utils._is_gcs_disabled = True
    # The index of community sets is on Cloud Storage too, and ignores that flag.
    visibility = tfds.core.visibility
    visibility.set_availables([visibility.DatasetType.TFDS_PUBLIC])
    return tfds


def _import(module: str, package: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UserError(f"This needs {package} ({error}). Run: pip install {package}") from error
