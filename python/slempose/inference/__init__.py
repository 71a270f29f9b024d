"""Exact inference on trees, for any scores. Higher is better, and -inf forbids a state."""

from slempose.inference.alternatives import k_best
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
from slempose.inference.pruning import CascadeResult, PrunedLevel, cascade, prune
from slempose.inference.tree import NoAllowedPoseError

__all__ = [
    "CascadeResult",
    "Edge",
    "EnsembleResult",
    "GridResult",
    "ListResult",
    "NoAllowedPoseError",
    "PrunedLevel",
    "SumProductResult",
    "TimeTree",
    "TransformResult",
    "cascade",
    "cover_with_trees",
    "decode_ensemble",
    "distance_transform",
    "k_best",
    "max_product",
    "max_product_on_lists",
    "prune",
    "sum_product",
]
