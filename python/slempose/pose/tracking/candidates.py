"""The subjects that a frame may hold: those followed from a neighbouring frame, and those located anew."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from slempose._core.tracking import best_matching
from slempose.io.images import Rgb
from slempose.pose.boxes import ModelBoxKind, overlaps, squared
from slempose.pose.estimates import Estimate, confidence_of
from slempose.pose.locators import Detections, Locator
from slempose.pose.model import PoseModel
from slempose.pose.temporal import Moment, TemporalModel
from slempose.pose.tracking.motion import Box, ScaledFrame, appearance_in, flowed, in_view
from slempose.pose.tracking.tracks import Signature, distances

_LEAST_PRESENCE = 0.25  # Less than the model asks of a newcomer, so that a track outlasts a bad frame.
_LIKELY = 0.5  # the presence of a newcomer
LEAST_SURENESS = 0.25  # of a pose that is not of a thing in which the network half sees somebody
_SURE = 0.45  # a pose that needs no backing by the locator
_SAME_POSE = 0.08  # subject sizes between two estimates of one subject
_SAME_PLACE, _SAME_BOX = 0.3, 0.6  # overlaps: of two boxes on one subject, and of two that cannot be on two
_STILL_FITS = 0.8  # the overlap of the last box with the one that is wanted now
_LOCATOR_SHARE = 0.5  # of the way from the flow's box to the locator's


@dataclass(frozen=True, kw_only=True, eq=False)
class Candidate:
    signature: Signature
    led_by: int | None = None
    """The track that was followed to it."""
    located: bool = False
    """Whether the locator found it in this frame."""
    estimate: Estimate | None = None
    """If the model has already looked at it, and with it a temporal model's observation."""
    observation: Any = None


@dataclass(eq=False)
class _Proposed(Locator):
    detections: Detections
    box_kind: ModelBoxKind = "subject"
    is_final: bool = False

    def locate(self, image: Rgb) -> Detections:
        return self.detections


class CandidateFinder:
    """Follows by the model's own poses, which must then give the next box, or else by optical flow."""

    def __init__(self, model: PoseModel, *, by_pose: bool) -> None:
        self._model = model
        self.by_pose = by_pose
        self.mirror_order = model.skeleton.mirror_order if self.by_pose else [0]

    def follow(self, before: ScaledFrame, view: ScaledFrame, leads: dict[int, Signature]) -> list[Candidate]:
        """Where each track's subject is in `view`. The model looks at a lead's box; flow starts from it."""
        if self.by_pose:
            places = [
                Candidate(signature=_held_still(lead), led_by=track_id) for track_id, lead in leads.items()
            ]
            return self._examined(view, places)
        return [
            Candidate(signature=signature_at(self._model, view, box, lead.presence), led_by=track_id)
            for track_id, lead in leads.items()
            if (box := flowed(before, view, lead.box)) is not None and in_view(box, view.frame.image)
        ]

    def search(
        self, view: ScaledFrame, followed: Sequence[Candidate], hints: Iterable[Signature]
    ) -> list[Candidate]:
        """`followed`, and whoever else the locator finds, or the model sees at `hints`."""
        proposed = (self._model.locator if self.by_pose else self._model).locate(view.frame.image)
        found = self._checked(view, proposed, followed) if self.by_pose else proposed
        new = [
            Candidate(signature=signature_at(self._model, view, box, float(score)), located=True)
            for box, score in zip(found.boxes, found.scores, strict=True)
            if in_view(box, view.frame.image)
        ]
        least = _SAME_BOX if self.by_pose else _SAME_PLACE
        claims = best_matching(overlaps(_boxes(followed), _boxes(new)) - least)
        known = [
            each if claim < 0 else self._confirmed(each, new[claim].signature)
            for each, claim in zip(followed, claims, strict=True)
        ]
        new = [each for position, each in enumerate(new) if position not in claims]
        if not self.by_pose:
            return self.distinct(known + new)
        hinted = self._examined(view, [Candidate(signature=hint) for hint in hints])
        returned = [each for each in hinted if each.signature.sureness >= _SURE]
        return self.distinct(known + self._examined(view, new) + returned) or self._moving(view, proposed)

    def distinct(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """One for each subject. When one passes behind another, both are followed to the one in front."""
        kept: list[Candidate] = []
        for each in sorted(candidates, key=lambda each: (each.led_by is None, -each.signature.sureness)):
            if (twin := self.same_as(each, kept)) is None:
                kept.append(each)
            else:
                kept[twin] = replace(kept[twin], located=kept[twin].located or each.located)
        return kept

    def same_as(self, candidate: Candidate, others: Sequence[Candidate]) -> int | None:
        """The position among `others` of one that is the same subject."""
        if not others:
            return None
        if self.by_pose:
            signatures = [each.signature for each in others]
            margins = _SAME_POSE - distances(signatures, [candidate.signature], self.mirror_order)
        else:
            margins = overlaps(_boxes(others), _boxes([candidate])) - _SAME_BOX
        return int(margins.argmax()) if margins.max() > 0 else None

    def _checked(self, view: ScaledFrame, proposed: Detections, followed: Sequence[Candidate]) -> Detections:
        """A network checks its locator's boxes by a pose each, which is spared where a sure pose is known."""
        model, (boxes, scores) = self._model, proposed
        sure = [each for each in followed if each.signature.sureness >= _SURE]
        new = best_matching(overlaps(boxes, _boxes(sure)) - _SAME_BOX) < 0
        unchecked = _Proposed(Detections(boxes[new], scores[new]), model.input_kind, model.locator.is_final)
        checked = model.with_locator(unchecked).locate(view.frame.image)
        return Detections(np.vstack([boxes[~new], checked.boxes]), np.r_[scores[~new], checked.scores])

    def _moving(self, view: ScaledFrame, proposed: Detections) -> list[Candidate]:
        """The locator's best box, if it moves. That makes up for joints in doubt, as in a person's back."""
        best = [
            Candidate(signature=signature_at(self._model, view, box, 1.0), located=True)
            for box in proposed.boxes[:1]
            if view.moves_by_itself(box)
        ]
        return [
            each
            for each in self._examined(view, best)
            if each.signature.presence >= _LIKELY and each.signature.sureness >= LEAST_SURENESS
        ]

    def _confirmed(self, followed: Candidate, located: Signature) -> Candidate:
        if self.by_pose:
            return replace(followed, located=True)
        box = followed.signature.box + _LOCATOR_SHARE * (located.box - followed.signature.box)
        return replace(followed, signature=replace(located, box=box), located=True)

    def _examined(self, view: ScaledFrame, places: Sequence[Candidate]) -> list[Candidate]:
        """The places at which the model sees a subject, each with its pose and the box that fits it."""
        model, image = self._model, view.frame.image
        places = [each for each in places if in_view(each.signature.box, image)]
        if not places:
            return []
        boxes = _boxes(places)
        if isinstance(model, TemporalModel):
            observations = model.observe_all(Moment(None, image, None), boxes)
            estimates = [model.decode([each])[0] for each in observations]
        else:
            observations, estimates = [None] * len(boxes), model.estimate_all(image, boxes)
        seen = []
        for row, estimate in enumerate(estimates):
            presence, box = estimate.presence or 0.0, estimate.next_box
            if presence >= _LEAST_PRESENCE and box is not None:
                visible = 1.0 if estimate.visible is None else estimate.visible
                signature = Signature(
                    box=box,
                    looked_in=boxes[row],
                    points=estimate.keypoints,
                    weights=confidence_of(model, estimate) * visible + 1e-3,
                    size=model.locator.scale(box),
                    appearance=appearance_in(image, boxes[row] if estimate.box is None else estimate.box),
                    presence=presence,
                )
                seen.append(
                    replace(
                        places[row], signature=signature, estimate=estimate, observation=observations[row]
                    )
                )
        return seen


def signature_at(model: PoseModel, view: ScaledFrame, box: Box, presence: float) -> Signature:
    """Of a subject whose pose is not known."""
    return Signature(
        box=box,
        looked_in=box,
        points=(box[None, :2] + box[2:]) / 2,
        weights=np.ones(1),
        size=model.locator.scale(box),
        appearance=appearance_in(view.frame.image, box),
        presence=presence,
    )


def _held_still(lead: Signature) -> Signature:
    """A network's joints jitter as its window moves, so the last box is used for as long as it fits."""
    last, wanted = squared(lead.looked_in), squared(lead.box)
    return replace(lead, box=lead.looked_in) if overlaps(last[None], wanted[None]) > _STILL_FITS else lead


def _boxes(candidates: Sequence[Candidate]) -> Box:
    return np.reshape([each.signature.box for each in candidates], (-1, 4))
