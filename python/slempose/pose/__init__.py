"""Pose estimation: what all methods share here, and one module per method in `methods`."""
