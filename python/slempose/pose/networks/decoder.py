"""All of a network model but its network: how it frames a subject, and turns maps into a pose."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import logit

from slempose.io.archive import State, Stored
from slempose.pose.boxes import TORSO_ASPECT, Boxes, to_torso, torso_boxes
from slempose.pose.estimates import Estimate
from slempose.pose.heatmaps.springs import Springs
from slempose.pose.networks.framings import FRAMINGS, Framing
from slempose.pose.networks.observations import Observation
from slempose.pose.skeleton import Skeleton

_SUREST = 1e-4
_PLACED = 0.3  # the certainty from which a joint has a say in the torso's box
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
        cues = [seen.certainty] if seen.visibility is None else [seen.certainty, seen.visible]
        reports_torso = self.people and self.framing.box_kind == "subject"
        return Estimate(
            seen.keypoints,
            logit(np.column_stack(cues).clip(_SUREST, 1 - _SUREST)),
            trust=seen.presence,
            visible=None if seen.visibility is None else seen.visible,
            extent=seen.extent,
            box=self._torso(seen) if reports_torso else None,
            presence=self.framing.presence(seen),
            next_box=self.framing.next_box(seen),
        )

    def _torso(self, seen: Observation) -> Boxes:
        """A box like FLIC's: its top between the shoulders, and as long as the trunk."""
        placed = (seen.certainty >= _PLACED) & (seen.visible > 0.1)
        joints = {
            name: point
            for name, point, ok in zip(self.skeleton.names, seen.keypoints, placed, strict=True)
            if ok
        }
        shoulders, hips = (
            [joints[name] for name in joints if name.endswith(kind)] for kind in ("shoulder", "hip")
        )
        if not shoulders:
            return to_torso(self.framing.next_box(seen), "person")
        neck = np.mean(shoulders, axis=0)
        width = max(
            np.linalg.norm(np.mean(hips or [neck], axis=0) - neck) / TORSO_ASPECT,
            np.linalg.norm(shoulders[0] - shoulders[-1]) / _SHOULDER_SPAN,
            0 if hips else np.linalg.norm(joints.get("nose", neck) - neck) / _NECK_TO_NOSE,
            seen.window.side / 20,
        )
        return torso_boxes(*neck, width)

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
