"""Exact inference on trees, for any scores. Higher is better, and -inf forbids a state."""

from slempose.inference.dense import (
    GridResult,
    SumProductResult,
    TransformResult,
    distance_transform,
    max_product,
    sum_product,
)
from slempose.inference.ensemble import EnsembleResult, TimeTree, cover_with_trees, decode_ensemble
from slempose.inference.grid_model import Edge
from slempose.inference.lists import ListResult, max_product_on_lists
from slempose.inference.tree import NoAllowedPoseError

__all__ = [
    "Edge",
    "EnsembleResult",
    "GridResult",
    "ListResult",
    "NoAllowedPoseError",
    "SumProductResult",
    "TimeTree",
    "TransformResult",
    "cover_with_trees",
    "decode_ensemble",
    "distance_transform",
    "max_product",
    "max_product_on_lists",
    "sum_product",
]
