"""Exact inference on trees, for any scores. Higher is better, and -inf forbids a state."""

from slempose.inference.dense import (
    BestPose,
    Edge,
    Marginals,
    Transform,
    distance_transform,
    max_product,
    sum_product,
)
from slempose.inference.tree import NoAllowedPoseError

__all__ = [
    "BestPose",
    "Edge",
    "Marginals",
    "NoAllowedPoseError",
    "Transform",
    "distance_transform",
    "max_product",
    "sum_product",
]
