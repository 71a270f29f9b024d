"""Find people's poses in pictures and video, and find pictures by example, on an ordinary CPU."""

from importlib.metadata import version

from slempose import inference
from slempose.datasets import read_pose_dataset, read_retrieval_set
from slempose.errors import FormatError, InputError, MissingExtraError, SlemposeWarning
from slempose.evaluation.pose import evaluate_pose
from slempose.io.images import read_image
from slempose.pose.model import PoseModel
from slempose.pose.poses import Poses
from slempose.pose.registry import load_model
from slempose.pose.skeleton import Skeleton
from slempose.retrieval.descriptors import Descriptor, describe_images, fit_descriptor, load_descriptor
from slempose.retrieval.slem import Slem
from slempose.runtime import get_num_threads, set_num_threads
from slempose.training import train

__version__ = version("slempose")

__all__ = [
    "Descriptor",
    "FormatError",
    "InputError",
    "MissingExtraError",
    "PoseModel",
    "Poses",
    "Skeleton",
    "Slem",
    "SlemposeWarning",
    "describe_images",
    "evaluate_pose",
    "fit_descriptor",
    "get_num_threads",
    "inference",
    "load_descriptor",
    "load_model",
    "read_image",
    "read_pose_dataset",
    "read_retrieval_set",
    "set_num_threads",
    "train",
]
