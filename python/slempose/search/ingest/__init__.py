"""Turning pictures, videos and vectors into an index's entries."""
