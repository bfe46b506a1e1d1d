"""Scores, and the audit of what a split shares."""
