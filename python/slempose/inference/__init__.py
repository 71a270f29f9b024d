"""Exact inference on trees, for any scores. Higher is better, and -inf forbids a state."""
