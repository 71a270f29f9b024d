"""Find people's poses in pictures and video, and find pictures by example, on an ordinary CPU."""

from importlib.metadata import version

from slempose import inference
from slempose.datasets import read_pose_dataset
from slempose.errors import FormatError, InputError, MissingExtraError, SlemposeWarning
from slempose.evaluation.pose import evaluate_pose
from slempose.io.images import read_image
from slempose.pose.model import PoseModel
from slempose.pose.poses import Poses
from slempose.pose.registry import load_model
from slempose.pose.skeleton import Skeleton
from slempose.retrieval.slem import Slem
from slempose.runtime import get_num_threads, set_num_threads
from slempose.training import train

__version__ = version("slempose")

__all__ = [
    "FormatError",
    "InputError",
    "MissingExtraError",
    "PoseModel",
    "Poses",
    "Skeleton",
    "Slem",
    "SlemposeWarning",
    "evaluate_pose",
    "get_num_threads",
    "inference",
    "load_model",
    "read_image",
    "read_pose_dataset",
    "set_num_threads",
    "train",
]
