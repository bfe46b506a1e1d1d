"""Flax layers and the array functions under them."""
