"""The features of joints, limbs, left-right pairs and steps in time: a byte for each candidate or pair.

The right arm is described as a mirrored left one, so both sides share their weights.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from slempose._core import joint_pairs as _kernels
from slempose.pose.cascade.channels import Plane
from slempose.pose.cascade.colour import nearest_colours
from slempose.pose.limbs import grid
from slempose.pose.limbs.grid import ANGLES
from slempose.pose.methods.stretchable import hands
from slempose.pose.methods.stretchable.candidates import NODES, from_lattice
from slempose.pose.methods.stretchable.cues import Bytes, FrameCues

KINDS = ("shoulder", "elbow", "wrist")
JOINTS = tuple(f"{side}_{kind}" for side in ("left", "right") for kind in KINDS)
LIMB_EDGES = [(0, 1), (1, 2), (3, 4), (4, 5)]
SIDE_EDGES = [(0, 3), (1, 4), (2, 5)]
EDGES = LIMB_EDGES + SIDE_EDGES
PLACES = 10
"""The position grid's side."""

_JOINT = ("skin", "motion edges", "clothing", "figure", "figure contrast", "detector", "cascade", "place")
_LIMB = (
    "length",
    "angle",
    "detector",
    "hand",
    "contours",
    "moving contours",
    "figure contrast",
    "skin",
    "colour",
)
FACTORS = {
    "shoulder": _JOINT,
    "elbow": _JOINT,
    "wrist": (*_JOINT, "skin hand", "motion hand"),
    "upper arm": _LIMB,
    "forearm": _LIMB,
    **{f"{kind}s": ("side gap", "distance", "colour") for kind in KINDS},
    **{f"{kind} step": ("distance", "flow error", "colour tracking") for kind in KINDS},
}
"""The features of each kind of factor."""
JOINT_FACTORS = 2 * KINDS
EDGE_FACTORS = (*2 * ("upper arm", "forearm"), *(f"{kind}s" for kind in KINDS))
"""For EDGES."""
STEP_FACTORS = tuple(f"{kind} step" for kind in JOINT_FACTORS)

_REACH_NODES = 13
_DISTANCE_SCALE = 40.0
_MIRRORED_ANGLES = (-np.arange(256) % ANGLES).astype(np.uint8)


@dataclass(frozen=True, eq=False)
class FrameFeatures:
    joints: Sequence[Bytes]
    """(features, candidates)"""
    edges: Sequence[Bytes]
    """(features, candidates, candidates)"""

    @classmethod
    def of(cls, frame: FrameCues, hand_filters: Plane) -> "FrameFeatures":
        histograms = [frame.histograms(joint) for joint in range(len(JOINTS))]
        edges = [
            *(_limb(frame, *edge) for edge in LIMB_EDGES),
            *(_sides(frame, *edge) for edge in SIDE_EDGES),
        ]
        for number, (first, second) in enumerate(EDGES):
            colour = _kernels.histogram_distances(histograms[first], histograms[second])[None]
            edges[number] = np.concatenate([edges[number], colour])
        return cls([_joint(frame, joint, hand_filters) for joint in range(len(JOINTS))], edges)


def step_features(frame: FrameCues, following: FrameCues) -> list[Bytes]:
    """By joint, (features, candidates, the following frame's candidates)."""
    labels = nearest_colours(following.colours, frame.palette)
    here, there = grid.placement(frame.box), grid.placement(following.box)
    steps = []
    for joint, (nodes, next_nodes) in enumerate(zip(frame.nodes, following.nodes, strict=True)):
        starts, ends = from_lattice(nodes), from_lattice(next_nodes)
        carried = there.from_image(here.to_image(starts + frame.flow[nodes[:, 1], nodes[:, 0]]))
        distances = (_kernels.point_distances(points, ends, _DISTANCE_SCALE) for points in (starts, carried))
        changed = _kernels.patch_differences(
            frame.patches(joint, frame.labels), following.patches(joint, labels)
        )
        steps.append(np.stack([*distances, changed]))
    return steps


def _is_right(joint: int) -> bool:
    return joint >= len(KINDS)


def _joint(frame: FrameCues, joint: int, hand_filters: Plane) -> Bytes:
    x, y = frame.nodes[joint].T
    column = NODES - 1 - x if _is_right(joint) else x
    place = y * PLACES // NODES * PLACES + column * PLACES // NODES
    features = [
        *frame.joint_maps[:, y, x],
        frame.detected[joint].max(axis=1),
        frame.beliefs[joint, y, x],
        place,
    ]
    if JOINT_FACTORS[joint] == "wrist":
        features += [
            *(127 + 250 * hands.respond(hand_filters, frame.joint_maps[:2], frame.nodes[joint])).clip(0, 254)
        ]
    return np.array(features, np.uint8)


def _limb(frame: FrameCues, start: int, end: int) -> Bytes:
    ends = [
        (frame.nodes[joint], frame.detected[joint], frame.near_contours[*frame.nodes[joint].T[::-1]])
        for joint in (start, end)
    ]
    features = _kernels.limb_features(ends[0], ends[1], frame.line_maps, _REACH_NODES)
    if _is_right(start):
        _MIRRORED_ANGLES.take(features[1], out=features[1])
    if JOINT_FACTORS[end] != "wrist":
        features[_LIMB.index("hand")] = 0
    return features


def _sides(frame: FrameCues, left: int, right: int) -> Bytes:
    lefts, rights = frame.nodes[left], frame.nodes[right]
    gaps = np.subtract.outer((3 * lefts[:, 0] + 127).astype(np.uint8), (3 * rights[:, 0]).astype(np.uint8))
    return np.stack(
        [gaps, _kernels.point_distances(from_lattice(lefts), from_lattice(rights), _DISTANCE_SCALE)]
    )
