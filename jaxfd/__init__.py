"""Fault diagnosis of rotating machines from vibration and sound, in JAX."""
