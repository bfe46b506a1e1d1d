import os
from pathlib import Path

import hypothesis
import jax
import pytest
import submitit  # noqa: F401  Imported later, its logging set-up would close a captured stderr.

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, database=None
)
hypothesis.settings.load_profile("seeded")
jax.config.update("jax_default_matmul_precision", "highest")  # A GPU would round to TF32.


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Keeps compiled programs and scratch files out of the user's cache, for subprocesses too."""
    folder = str(tmp_path_factory.mktemp("compiled"))
    os.environ["JAX_COMPILATION_CACHE_DIR"] = os.environ["XDG_CACHE_HOME"] = folder
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.1"
    jax.config.update("jax_compilation_cache_dir", folder)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("JAXFD_DATA"):
        pytest.skip("needs real recordings in $JAXFD_DATA")
    return Path(os.environ["JAXFD_DATA"])
