"""What a method says of one subject, and how such estimates become `Poses`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from slempose.pose.boxes import Boxes, ModelBoxKind, bounds, to_subject
from slempose.pose.calibration import Calibration
from slempose.pose.poses import Poses
from slempose.pose.skeleton import Skeleton


@dataclass(frozen=True)
class Estimate:
    """One subject, in the picture's pixels. A method leaves as None what it cannot tell."""

    keypoints: NDArray[np.float64]  # (joints, 2)
    evidence: NDArray[np.float64]
    """(joints, cues): finite numbers that say how sure the method is. Calibration weighs them."""
    limbs: NDArray[np.float64] | None = None
    """(limbs, 2, 2) in the order of `limb_names`; by default, the lines between the joints."""
    trust: float = 1.0
    """Scales the confidence, for what calibration never meets, such as a blank picture."""
    visible: NDArray[np.float64] | None = None
    """(joints,): the chance that each can be seen."""
    extent: Boxes | None = None
    """The box around the whole subject."""
    box: Boxes | None = None
    """The box to report, if it is not the one that was looked in."""
    presence: float | None = None
    """The chance that a subject is there at all."""
    next_box: Boxes | None = None
    """Where to look for it again."""


class Estimator(Protocol):
    skeleton: Skeleton
    limb_names: tuple[str, ...]
    input_kind: ModelBoxKind
    calibration: Calibration | None


def assemble(
    model: Estimator,
    estimates: Sequence[Estimate],
    boxes: Boxes,
    presence: NDArray[np.float64],
    image_size: tuple[int, int] | None,
) -> Poses:
    names, pairs = model.skeleton.names, list(zip(estimates, boxes, strict=True))
    keypoints = np.reshape([each.keypoints for each in estimates], (-1, len(names), 2)).astype(float)
    confidence = np.reshape([confidence_of(model, each) for each in estimates], (-1, len(names)))
    seen = [np.ones(len(names)) if each.visible is None else each.visible for each in estimates]
    visible = np.reshape(seen, (-1, len(names)))
    # Legs that are out of view say nothing against a portrait.
    weights = visible + 1e-9
    scores = presence * (confidence * weights).sum(axis=1) / weights.sum(axis=1)
    extents = np.reshape([_extent(model, each, box) for each, box in pairs], (-1, 2, 2))
    if image_size:
        limit = np.subtract(image_size, 0.5)
        visible = visible * ((keypoints >= -0.5) & (keypoints <= limit)).all(axis=2)
        extents = extents.clip(-0.5, limit)
    return Poses(
        keypoints=keypoints,
        confidence=confidence,
        visible=visible,
        limbs=np.reshape(
            [_limbs(model, each) for each in estimates], (-1, len(model.limb_names), 2, 2)
        ).astype(float),
        scores=scores,
        boxes=np.reshape([box if each.box is None else each.box for each, box in pairs], (-1, 4)),
        extents=extents.reshape(-1, 4),
        names=names,
        limb_names=model.limb_names,
        links=tuple(model.skeleton.limbs.values()),
        image_size=image_size,
    )


def confidence_of(model: Estimator, estimate: Estimate) -> NDArray[np.float64]:
    if model.calibration is None:
        return np.zeros(len(estimate.keypoints))
    return estimate.trust * model.calibration.confidence(estimate.evidence)


def _extent(model: Estimator, estimate: Estimate, box: Boxes) -> Boxes:
    if estimate.extent is not None:
        return estimate.extent
    return bounds(np.vstack([to_subject(box, model.input_kind).reshape(2, 2), estimate.keypoints]))


def _limbs(model: Estimator, estimate: Estimate) -> NDArray[np.float64]:
    if estimate.limbs is not None:
        return estimate.limbs
    skeleton = model.skeleton
    return estimate.keypoints[
        [[*map(skeleton.names.index, skeleton.limbs[limb])] for limb in model.limb_names]
    ]
