"""The result of estimating poses in one picture."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slempose.pose.angles import AngleJoints, joint_angles

RECORD_FIELDS = ("source", "frame", "time", "track_id", "joint", "x", "y", "confidence", "visible")
_SEEN = 0.5


@dataclass(frozen=True, kw_only=True, eq=False)
class Poses:
    """Every subject of one picture or frame. With nobody in it, the first axes have length 0."""

    keypoints: NDArray[np.float64]
    """(subjects, joints, 2): x, y in pixels of the upright image, from 0; NaN if not estimated."""
    confidence: NDArray[np.float64]
    """(subjects, joints): the chance that the joint is within 20% of the subject's size."""
    visible: NDArray[np.float64]
    """(subjects, joints): the chance that the joint can be seen in the picture."""
    limbs: NDArray[np.float64]
    """(subjects, limbs, 2, 2): sticks, proximal end first. In limb models they need not meet."""
    scores: NDArray[np.float64]
    """(subjects,): the mean confidence of the visible joints, times the locator's score."""
    boxes: NDArray[np.float64]
    """(subjects, 4): x1, y1, x2, y2, of the model's own kind."""
    extents: NDArray[np.float64]
    """(subjects, 4): a box around each whole subject."""
    names: tuple[str, ...]
    """Joint names. "left_wrist" is the subject's own left. Classical models assume a frontal view."""
    limb_names: tuple[str, ...]
    links: tuple[tuple[str, str], ...] = ()
    """The pairs of joints that the model's skeleton joins by a line."""
    image_size: tuple[int, int] | None = None
    """Width and height of the upright picture."""
    source: str | None = None
    frame: int | None = None
    """The frame's number in the source video."""
    time: float | None = None
    """Seconds from the video's start."""
    track_ids: NDArray[np.int64] | None = None

    def __len__(self) -> int:
        return len(self.keypoints)

    @property
    def seen(self) -> NDArray[np.bool_]:
        """(subjects, joints): the joints that are in the picture, and likelier visible than hidden."""
        limit = np.subtract(self.image_size or np.inf, 0.5)
        inside = (self.keypoints >= (-0.5 if self.image_size else -np.inf)) & (self.keypoints <= limit)
        return inside.all(axis=2) & (self.visible >= _SEEN)

    def angles(self, joints: AngleJoints | None = None) -> dict[str, NDArray[np.float64]]:
        """Degrees in the picture's plane for each subject, by name; NaN where an angle cannot be trusted.

        By default at elbows, shoulders, hips and knees. `joints` names others, each by three joints.
        """
        return joint_angles(self.names, self.keypoints, self.confidence, self.visible, joints)

    def select(self, subjects: ArrayLike) -> "Poses":
        """Some of the subjects, by positions or by a mask: `poses.select(poses.scores > 0.5)`."""
        chosen = np.atleast_1d(np.arange(len(self))[np.asarray(subjects) if np.size(subjects) else []])
        arrays = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return replace(self, **{name: value[chosen] for name, value in arrays.items()})  # type: ignore[arg-type]

    def records(self) -> list[dict[str, Any]]:
        """A long table: one dict per subject and joint, with None where a value is missing.

        In a still picture `track_id` is the subject's position in the result.
        """
        rows = []
        chances = np.stack([self.confidence, self.visible], axis=-1)
        for identity, points, pairs in zip(self.ids(), self.keypoints, chances, strict=True):
            for name, point, pair in zip(self.names, points, pairs, strict=True):
                values = (self.source, self.frame, self.time, identity, name, *_plain(point, 2))
                rows.append(dict(zip(RECORD_FIELDS, (*values, *_plain(pair, 3)), strict=True)))
        return rows

    def to_dict(self) -> dict[str, Any]:
        """The whole result as plain values, ready for JSON."""
        subjects = [
            {
                "track_id": identity,
                "score": _plain(self.scores[i], 3),
                "box": _plain(self.boxes[i], 2),
                "extent": _plain(self.extents[i], 2),
                "keypoints": dict(zip(self.names, _plain(self.keypoints[i], 2), strict=True)),
                "confidence": dict(zip(self.names, _plain(self.confidence[i], 3), strict=True)),
                "visible": dict(zip(self.names, _plain(self.visible[i], 3), strict=True)),
                "limbs": dict(zip(self.limb_names, _plain(self.limbs[i], 2), strict=True)),
            }
            for i, identity in enumerate(self.ids())
        ]
        place = {"source": self.source, "frame": self.frame, "time": self.time}
        return place | {"image_size": self.image_size and list(self.image_size), "subjects": subjects}

    def ids(self) -> list[int]:
        return list(range(len(self))) if self.track_ids is None else self.track_ids.tolist()


def _plain(values: Any, digits: int) -> Any:
    if np.ndim(values):
        return [_plain(value, digits) for value in values]
    return round(float(values), digits) if math.isfinite(values) else None
