"""The public data sets: one file describes each, and the registry lists them."""
