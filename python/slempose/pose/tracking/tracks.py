"""Tracks, and matching them with what is found in a frame."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from slempose._core.tracking import best_matching, pose_distances
from slempose.pose.tracking.motion import Box

# Lengths are in subject sizes.
_REACH, _REACH_PER_SECOND = 0.5, 1.0  # between where a subject is expected and found
_SAME_APPEARANCE, _OTHER_APPEARANCE = 0.8, 0.6
_APPEARANCE_WEIGHT = 2.0  # the distance that is as bad as no likeness at all
_HIDDEN_HANDICAP = 0.05
_MATCH_GAIN = 100.0  # so that as many tracks as can be are matched
_APPEARANCE_SECONDS, _VELOCITY_SECONDS, _COASTING_SECONDS = 1.0, 0.15, 1.0


@dataclass(frozen=True, kw_only=True, eq=False)
class Signature:
    """What tells one subject from another."""

    box: Box
    looked_in: Box
    """The box in which the model saw it."""
    points: NDArray[np.float64]
    """The joints, or the box's centre if the pose is estimated later."""
    weights: NDArray[np.float64]
    size: float
    appearance: NDArray[np.float64]
    presence: float

    @property
    def sureness(self) -> float:
        """The mean weight of the surest third of the joints, since the others may be out of view."""
        return float(np.sort(self.weights)[2 * len(self.weights) // 3 :].mean())

    def resembles(self, other: "Signature") -> bool:
        return bool(self.appearance @ other.appearance > _SAME_APPEARANCE)

    def shifted(self, shift: NDArray[np.float64]) -> Self:
        return replace(self, box=(self.box.reshape(2, 2) + shift).ravel(), points=self.points + shift)


@dataclass(frozen=True, kw_only=True, eq=False)
class Track:
    """A subject as last seen, at `time`."""

    id: int
    time: float
    signature: Signature
    velocity: NDArray[np.float64]
    """In pixels a second."""
    credit: int
    """Earned when the locator finds the subject, and spent when it does not."""

    def expected(self, time: float) -> Signature:
        """A hidden subject is taken to slow down."""
        return self.signature.shifted(
            self.velocity * _COASTING_SECONDS * _share(time - self.time, _COASTING_SECONDS)
        )

    def continued(self, found: Signature, time: float, credit: int) -> Self:
        last, seconds = self.signature, time - self.time
        speed = (found.box - last.box).reshape(2, 2).mean(axis=0) / seconds
        colours = last.appearance + _share(seconds, _APPEARANCE_SECONDS) * (
            found.appearance - last.appearance
        )
        return replace(
            self,
            time=time,
            signature=replace(found, appearance=colours / np.linalg.norm(colours)),
            velocity=self.velocity + _share(seconds, _VELOCITY_SECONDS) * (speed - self.velocity),
            credit=credit,
        )


@dataclass(frozen=True)
class TrackerState:
    """All that is remembered from one frame to the next, but for the frame itself."""

    tracks: tuple[Track, ...] = ()
    next_id: int = 0

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict`, with lists for arrays."""

        def fields(entry: dict[str, Any], **others: Any) -> dict[str, Any]:
            arrays = {key: np.array(value, float) for key, value in entry.items() if type(value) is list}
            return entry | arrays | others

        tracks = (
            Track(**fields(each, signature=Signature(**fields(each["signature"]))))
            for each in plain["tracks"]
        )
        return cls(tuple(tracks), int(plain["next_id"]))


def _share(seconds: float, time_constant: float) -> float:
    return -math.expm1(-seconds / time_constant)


def distances(
    first: Sequence[Signature], second: Sequence[Signature], mirror_order: Sequence[int]
) -> NDArray[np.float64]:
    """Between the poses of each pair, in sizes of the first."""
    if not first or not second:
        return np.empty((len(first), len(second)))
    arrays = (
        np.array([getattr(each, name) for each in side])
        for side in (first, second)
        for name in ("points", "weights")
    )
    return pose_distances(*arrays, mirror_order) / [[each.size] for each in first]  # type: ignore[call-arg]


def match(
    tracks: Sequence[Track],
    found: Sequence[Signature],
    led_by: Sequence[int | None],
    time: float,
    mirror_order: Sequence[int],
    *,
    anywhere: bool = False,
) -> dict[int, int]:
    """For track ids, a position in `found`, at the least total of distance and unlikeness.

    `led_by` has, for each found, the track that was followed to it from the frame before.
    """
    if not tracks or not found:
        return {}
    gaps = distances([track.expected(time) for track in tracks], found, mirror_order)
    likeness = np.inner([track.signature.appearance for track in tracks], [each.appearance for each in found])
    unseen = np.array([[time - track.time] for track in tracks])
    reach = _REACH + _REACH_PER_SECOND * unseen
    followed = np.array([[track.id == leader for leader in led_by] for track in tracks])
    # A subject who was followed may have changed with the light; any other must look the same.
    allowed = np.where(followed, likeness > _OTHER_APPEARANCE, (gaps < reach) & (likeness > _SAME_APPEARANCE))
    costs = (
        gaps.clip(max=_MATCH_GAIN / 2)
        + _APPEARANCE_WEIGHT * (1 - likeness)
        + _HIDDEN_HANDICAP * (unseen > unseen.min())
    )
    columns = best_matching((_MATCH_GAIN - costs) * (allowed | anywhere))
    return {track.id: int(column) for track, column in zip(tracks, columns, strict=True) if column >= 0}
