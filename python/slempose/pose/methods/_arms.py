"""Moved to `pose/arms/halves.py`."""

from slempose.pose.arms.halves import in_box

__all__ = ["in_box"]
