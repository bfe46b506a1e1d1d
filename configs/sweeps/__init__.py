"""Sweeps: each file stands for the runs of one table."""
