"""Keeping one subject steady: its sides from frame to frame, and its joints without look-ahead."""

import math
from collections import deque
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from slempose._core.tracking import FILTER_COLUMNS, exchanged_sides, filter_joints
from slempose.pose.boxes import Boxes
from slempose.pose.estimates import Estimate
from slempose.pose.model import PoseModel
from slempose.pose.poses import Poses

# Lengths are in subject sizes. These were chosen on JHMDB's training clips.
_NOISE = {"measurement": 0.015, "acceleration": 0.35, "outlier": 1.4, "leap": 0.3}
_FREE_STEP, _EXCHANGE_COST = 0.1, 0.01
_SIDE_FRAMES, _BOX_SECONDS = 15, 0.15


def sizes_of(poses: Poses) -> NDArray[np.float64]:
    """The longer side of each subject's extent."""
    return np.fmax((poses.extents[:, 2:] - poses.extents[:, :2]).max(axis=1), 1)


class TwinGroups:
    """A model's twin joints, in groups that it confuses together, such as the arms or the legs."""

    def __init__(self, model: PoseModel) -> None:
        skeleton = model.skeleton
        pairs = skeleton.mirror_pairs if model.own_sides else ()  # The others go by the side of the picture.
        self._count = len(skeleton.names)
        twins = dict(
            sorted((skeleton.names.index(left), skeleton.names.index(right)) for left, right in pairs)
        )
        # A group is a chain of twins that goes on through each joint's first child: shoulder, elbow, wrist.
        first_child = {skeleton.parents[joint]: joint for joint in reversed(twins)}
        heads = set(twins) - {child for parent, child in first_child.items() if parent in twins}
        self._groups = []
        for head in sorted(heads):
            chain = [head]
            while chain[-1] in first_child:
                chain.append(first_child[chain[-1]])
            self._groups.append((chain, [twins[joint] for joint in chain]))

    def orders(
        self, keypoints: NDArray[np.float64], confidence: NDArray[np.float64], size: float
    ) -> NDArray[np.intp]:
        """(frames, joints): for consecutive frames, the order of joints under which no side flickers."""
        orders = np.tile(np.arange(self._count), (len(keypoints), 1))
        for left, right in self._groups:
            spans = (keypoints[:, left] - keypoints[:, right]) / size
            weights = np.sqrt(confidence[:, left] * confidence[:, right])
            exchanged = exchanged_sides(spans, weights, _FREE_STEP, _EXCHANGE_COST)
            orders[np.flatnonzero(exchanged)[:, None], left + right] = right + left
        return orders


def reordered(estimate: Estimate, order: NDArray[np.intp]) -> Estimate:
    visible = None if estimate.visible is None else estimate.visible[order]
    return replace(
        estimate, keypoints=estimate.keypoints[order], evidence=estimate.evidence[order], visible=visible
    )


class LiveFilter:
    """Steadies one subject through consecutive frames, each as it comes."""

    def __init__(self, sides: TwinGroups) -> None:
        self._sides = sides
        self._recent: deque[tuple[NDArray[np.float64], NDArray[np.float64]]] = deque(maxlen=_SIDE_FRAMES)
        self._states: NDArray[np.float64] | None = None
        self._order: NDArray[np.intp] | None = None
        self._box_sides: NDArray[np.float64] | None = None

    def update(
        self, estimate: Estimate, confidence: NDArray[np.float64], size: float, seconds: float
    ) -> Estimate:
        if estimate.limbs is not None:
            return self._with_limbs(estimate, estimate.limbs, confidence, size, seconds)
        self._recent.append((estimate.keypoints, confidence))
        keypoints, confidences = map(np.array, zip(*self._recent, strict=True))
        orders = self._sides.orders(keypoints, confidences, size)
        if self._states is not None and self._order is not None:
            # If the last frame's sides now look wrong, the joints change names rather than slide across.
            self._states = self._states[self._order][orders[-2]]
        self._order = order = orders[-1]
        points = self._filtered(estimate.keypoints[order], confidence[order], size, seconds)
        box = None if estimate.box is None else self._steady_box(estimate.box, seconds)
        return replace(reordered(estimate, order), keypoints=points, box=box)

    def _steady_box(self, box: Boxes, seconds: float) -> Boxes:
        """A torso's size leaps as the hips come and go. The middle of its top, at the neck, is sure."""
        sides = box[2:] - box[:2]
        if self._box_sides is not None:
            sides += math.exp(-seconds / _BOX_SECONDS) * (self._box_sides - sides)
        self._box_sides, left = sides, (box[0] + box[2] - sides[0]) / 2
        return np.array([left, box[1], left + sides[0], box[1] + sides[1]])

    def _with_limbs(
        self,
        estimate: Estimate,
        limbs: NDArray[np.float64],
        confidence: NDArray[np.float64],
        size: float,
        seconds: float,
    ) -> Estimate:
        points = np.vstack([estimate.keypoints, *limbs])
        steady = self._filtered(points, np.full(len(points), confidence.mean()), size, seconds)
        return replace(
            estimate,
            keypoints=steady[: len(confidence)],
            limbs=steady[len(confidence) :].reshape(limbs.shape),
        )

    def _filtered(
        self, points: NDArray[np.float64], confidence: NDArray[np.float64], size: float, seconds: float
    ) -> NDArray[np.float64]:
        if self._states is None:
            self._states = np.full((len(points), FILTER_COLUMNS), np.nan)
        filter_joints(self._states, points, confidence, seconds, size, **_NOISE)
        return self._states[:, :2].copy()
