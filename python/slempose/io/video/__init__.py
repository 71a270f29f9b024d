"""The one place where video enters and leaves. PyAV does the work, and is imported only when it is needed."""

from slempose.io.video.names import frame_files, is_live, is_video, public_name
from slempose.io.video.reader import Frame, Position, Video, check_range
from slempose.io.video.writer import VideoWriter

__all__ = [
    "Frame",
    "Position",
    "Video",
    "VideoWriter",
    "check_range",
    "frame_files",
    "is_live",
    "is_video",
    "public_name",
]
