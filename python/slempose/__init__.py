"""Find people's poses in pictures and video, and find pictures by example, on an ordinary CPU."""

from importlib.metadata import version

from slempose.errors import FormatError, InputError, MissingExtraError, SlemposeWarning
from slempose.io.images import read_image
from slempose.pose.model import PoseModel
from slempose.pose.poses import Poses
from slempose.pose.registry import load_model
from slempose.pose.skeleton import Skeleton
from slempose.runtime import get_num_threads, set_num_threads

__version__ = version("slempose")

__all__ = [
    "FormatError",
    "InputError",
    "MissingExtraError",
    "PoseModel",
    "Poses",
    "Skeleton",
    "SlemposeWarning",
    "get_num_threads",
    "load_model",
    "read_image",
    "set_num_threads",
]
