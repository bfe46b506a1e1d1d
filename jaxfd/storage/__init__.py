"""The run folder and everything saved in it."""
