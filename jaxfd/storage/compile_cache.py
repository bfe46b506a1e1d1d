"""Keeps compiled programs between commands."""

import jax
import platformdirs


def enable_compile_cache() -> None:
    """Uses the user's cache folder, unless JAX already has one."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        folder = platformdirs.user_cache_path("jaxfd") / "compiled"
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
