"""Find people's poses in pictures and video, and find pictures by example, on an ordinary CPU."""

from importlib.metadata import version

from slempose import inference, learning
from slempose.datasets import read_pose_dataset, read_retrieval_dataset
from slempose.datasets.retrieval import RetrievalDataset
from slempose.errors import FormatError, InputError, MissingExtraError, SlemposeWarning
from slempose.evaluation.pose import evaluate_pose
from slempose.evaluation.pose.plots import plot_pose
from slempose.evaluation.pose.result import Measured, PoseResult
from slempose.evaluation.pose.statistics import count_labels, plot_dataset
from slempose.evaluation.pose.whole_body import WholeBody
from slempose.evaluation.retrieval import (
    DistractorResult,
    RetrievalResult,
    RetrievalScore,
    Tuning,
    altered_copies,
    evaluate_distractors,
    evaluate_retrieval,
    mean_average_precision,
    plot_retrieval,
    tune_slem,
)
from slempose.export import Exporter, read_poses, write_poses
from slempose.io.images import read_image
from slempose.io.vectors import Vectors, read_vectors
from slempose.jobs.pose import predict_files
from slempose.jobs.train import train
from slempose.pose.drawing import draw_poses
from slempose.pose.examples import Example, Labelling, PoseDataset
from slempose.pose.explanation import Explanation
from slempose.pose.heatmaps import DecodedPoses, decode_heat_map_clip, decode_heat_maps
from slempose.pose.limbs.survivors import CascadeLevel
from slempose.pose.locators import Detections, Locator
from slempose.pose.model import PoseModel
from slempose.pose.poses import Poses
from slempose.pose.registry import bundled_models, load_model
from slempose.pose.skeleton import Skeleton
from slempose.pose.tracking import Tracker, likely_exchanges, track
from slempose.retrieval.baselines import ExemplarSvm, Whitening
from slempose.retrieval.descriptors import (
    Descriptor,
    Region,
    describe_images,
    fit_descriptor,
    load_descriptor,
)
from slempose.retrieval.slem import Slem
from slempose.runtime import get_num_threads, set_num_threads
from slempose.search import Changes, Hit, Index, fit_slem, update_index
from slempose.search.sheet import contact_sheet

__version__ = version("slempose")

__all__ = [
    "CascadeLevel",
    "Changes",
    "DecodedPoses",
    "Descriptor",
    "Detections",
    "DistractorResult",
    "Example",
    "ExemplarSvm",
    "Explanation",
    "Exporter",
    "FormatError",
    "Hit",
    "Index",
    "InputError",
    "Labelling",
    "Locator",
    "Measured",
    "MissingExtraError",
    "PoseDataset",
    "PoseModel",
    "PoseResult",
    "Poses",
    "Region",
    "RetrievalDataset",
    "RetrievalResult",
    "RetrievalScore",
    "Skeleton",
    "Slem",
    "SlemposeWarning",
    "Tracker",
    "Tuning",
    "Vectors",
    "Whitening",
    "WholeBody",
    "altered_copies",
    "bundled_models",
    "contact_sheet",
    "count_labels",
    "decode_heat_map_clip",
    "decode_heat_maps",
    "describe_images",
    "draw_poses",
    "evaluate_distractors",
    "evaluate_pose",
    "evaluate_retrieval",
    "fit_descriptor",
    "fit_slem",
    "get_num_threads",
    "inference",
    "learning",
    "likely_exchanges",
    "load_descriptor",
    "load_model",
    "mean_average_precision",
    "plot_dataset",
    "plot_pose",
    "plot_retrieval",
    "predict_files",
    "read_image",
    "read_pose_dataset",
    "read_poses",
    "read_retrieval_dataset",
    "read_vectors",
    "set_num_threads",
    "track",
    "train",
    "tune_slem",
    "update_index",
    "write_poses",
]
