"""Poses through video.

    frames -> Follower (ids and boxes, frame by frame) -> Tracker: a causal filter
                                                       -> track: decoding and smoothing with look-ahead

Nothing here knows a skeleton or what a box encloses, so people and animals take one path.
"""

from slempose.pose.tracking.clip import track
from slempose.pose.tracking.exchanges import Exchange, likely_exchanges
from slempose.pose.tracking.following import MAX_DETECT_EVERY
from slempose.pose.tracking.live import Tracker
from slempose.pose.tracking.look_ahead import MAX_SMOOTH

__all__ = ["MAX_DETECT_EVERY", "MAX_SMOOTH", "Exchange", "Tracker", "likely_exchanges", "track"]
