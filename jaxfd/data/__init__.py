"""From files to recordings, splits, windows and batches."""
