"""Networks from scaled windows to logits and features."""
