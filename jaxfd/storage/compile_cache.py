"""Keeps compiled programs between commands, and few of them in memory."""

import jax
import platformdirs

_MOST_PROGRAMS = 24  # A network needs four, which take some 25 MB together.


def enable_compile_cache() -> None:
    """Uses the user's cache folder, unless JAX already has one."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        folder = platformdirs.user_cache_path("jaxfd") / "compiled"
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


def limit_programs_in_memory() -> None:
    """Forgets all compiled programs once they are many. JAX alone would keep every `pmap`."""
    if len(jax.local_devices()[0].client.live_executables()) > _MOST_PROGRAMS:
        jax.clear_caches()
