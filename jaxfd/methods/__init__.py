"""Each method's `fit` and `predict`."""
