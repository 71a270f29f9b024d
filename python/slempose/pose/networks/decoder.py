"""All of a network model but its network: how it frames a subject, and turns maps into a pose."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from slempose.io.archive import State, Stored
from slempose.pose.boxes import TORSO_ASPECT, Boxes, to_torso, torso_boxes
from slempose.pose.calibration import TOLERANCE
from slempose.pose.estimates import Estimate
from slempose.pose.heatmaps.springs import Springs
from slempose.pose.networks.framings import FRAMINGS, Framing
from slempose.pose.networks.observations import Observation
from slempose.pose.skeleton import Skeleton

_SUREST = 1e-4
_IN_SIGHT = 0.25
_TORSO_SIZE = 1.75  # from a shoulder to the opposite hip, in torso widths
# Lengths in torso widths: a little above FLIC's means, so that they decide only where the trunk cannot.
_SHOULDER_SPAN, _NECK_TO_NOSE = 1.3, 0.75


@dataclass(frozen=True, eq=False)
class Decoder:
    skeleton: Skeleton
    framing: Framing
    springs: Springs
    people: bool
    """True if users' boxes frame torsos."""

    def estimate(self, seen: Observation) -> Estimate:
        torso = self._torso(seen)
        certainty = _certainty(seen, torso)
        cues = [certainty] if seen.visibility is None else [certainty, seen.visible]
        return Estimate(
            seen.keypoints,
            logit(np.column_stack(cues).clip(_SUREST, 1 - _SUREST)),
            trust=seen.presence,
            visible=None if seen.visibility is None else seen.visible,
            extent=seen.extent,
            box=torso,
            presence=self.framing.presence(seen),
            next_box=self.framing.next_box(seen),
        )

    def certainty(self, seen: Observation) -> NDArray[np.float64]:
        """The share of each joint's map that is near enough to count as right."""
        return _certainty(seen, self._torso(seen))

    def _torso(self, seen: Observation) -> Boxes | None:
        """For a whole person, a box like FLIC's: its top between the shoulders, and as long as the trunk."""
        if not (self.people and self.framing.box_kind == "subject"):
            return None
        points, visible = (seen.keypoints @ (1, 1j)).tolist(), seen.visible.tolist()
        shoulders, hips, nose = (
            [points[row] for row in rows] if any(visible[row] >= _IN_SIGHT for row in rows) else []
            for rows in self._trunk_rows
        )
        if not shoulders:
            return to_torso(self.framing.next_box(seen), "person")
        neck = sum(shoulders) / len(shoulders)
        lengths = [abs(shoulders[0] - shoulders[-1]) / _SHOULDER_SPAN, seen.window.side / 20]
        if hips:
            lengths.append(abs(sum(hips) / len(hips) - neck) / TORSO_ASPECT)
        elif nose:
            lengths.append(abs(nose[0] - neck) / _NECK_TO_NOSE)
        return torso_boxes(neck.real, neck.imag, max(lengths))

    @cached_property
    def _trunk_rows(self) -> list[list[int]]:
        """Of the shoulders, of the hips and of the nose."""
        return [
            [row for row, name in enumerate(self.skeleton.names) if name.endswith(kind)]
            for kind in ("shoulder", "hip", "nose")
        ]

    def state(self) -> State:
        return {
            "skeleton": self.skeleton.state(),
            "kind": self.framing.name,
            "framing": self.framing.state(),
            "springs": self.springs.state(),
            "people": self.people,
        }

    @classmethod
    def from_state(cls, stored: Stored) -> Self:
        skeleton, kind = Skeleton.from_state(stored.section("skeleton")), stored.value("kind", str)
        stored.check(len(skeleton.names) > 1, "its skeleton has one joint")
        stored.check(kind in FRAMINGS, "its framing is unknown")
        return cls(
            skeleton,
            FRAMINGS[kind].from_state(stored.section("framing"), len(skeleton.names)),
            Springs.from_state(stored.section("springs"), skeleton.parents),
            kind == "torso" or ("people" in stored and stored.value("people", bool)),
        )


def _certainty(seen: Observation, torso: Boxes | None) -> NDArray[np.float64]:
    if torso is None:
        return seen.certainty
    # The window frames what is in view, so a close-up has a larger torso, and a larger tolerance.
    cells = _TORSO_SIZE * (torso[2] - torso[0]) * seen.pose.maps.chances.shape[-1] / seen.window.side
    return seen.pose.maps.mass_near(seen.pose.points, max(TOLERANCE * cells, 1))
