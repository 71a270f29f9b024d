"""One reader per format of labelled data, all giving the same few record types."""

from slempose.datasets.pose import read_pose_dataset
from slempose.datasets.retrieval import read_retrieval_dataset

__all__ = ["read_pose_dataset", "read_retrieval_dataset"]
