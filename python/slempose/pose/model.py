"""The contract that every pose method keeps: predict, save, load and train alike."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slempose.errors import InputError
from slempose.io.archive import State, Stored, write_archive
from slempose.io.atomic import PathLike
from slempose.io.boxes import check_boxes
from slempose.io.images import ImageLike, Rgb, read_image
from slempose.pose.boxes import BoxKind, ModelBoxKind, to_torso
from slempose.pose.calibration import Calibration
from slempose.pose.examples import Example
from slempose.pose.locators.hog.detector import bundled_detector
from slempose.pose.pictures import Picture, pictures_of
from slempose.pose.poses import Poses
from slempose.pose.skeleton import ARM_LIMBS, UPPER_BODY, Skeleton
from slempose.pose.training.run import TrainingRun
from slempose.runtime import map_parallel, progress

ARCHIVE_KIND = "pose model"


@dataclass(frozen=True)
class Estimate:
    """One subject, in the picture's pixels."""

    keypoints: NDArray[np.float64]  # (joints, 2)
    evidence: NDArray[np.float64]
    """(joints, cues): finite numbers that say how sure the method is. Calibration weighs them."""
    limbs: NDArray[np.float64] | None = None
    """(limbs, 2, 2) in the order of `limb_names`; by default, the lines between the joints."""
    visibility: float = 1.0
    """Scales the confidence, for what calibration never meets, such as a blank picture."""


@dataclass(frozen=True, kw_only=True)
class NoOptions:
    pass


class PoseModel(ABC):
    """A trained pose estimator; get one from `load_model` or `train`. Safe to share between threads."""

    method: ClassVar[str]
    limb_names: tuple[str, ...] = tuple(ARM_LIMBS)
    skeleton: Skeleton = UPPER_BODY
    box_kind: ModelBoxKind = "torso"

    options_class: ClassVar[type] = NoOptions
    """A dataclass of int, float, bool and str fields; `slempose train` makes a flag of each."""
    needs_negatives: ClassVar[bool] = False
    takes_negatives: ClassVar[bool] = False
    """True if negatives help, but are not needed."""
    any_skeleton: ClassVar[bool] = False
    """True if it learns the data set's own joints, whatever they are."""
    calibration: Calibration | None = None

    @abstractmethod
    def estimate(self, image: Rgb, box: NDArray[np.float64]) -> Estimate:
        """The pose of the subject in one checked box."""

    @classmethod
    @abstractmethod
    def fit(
        cls, training: Sequence[Example], validation: Sequence[Example], options: Any, run: TrainingRun
    ) -> Self:
        """Train. Unless this calls `_calibrate` itself, the result is then calibrated on `validation`."""

    @abstractmethod
    def state(self) -> State:
        """The method's own parameters."""

    @classmethod
    @abstractmethod
    def from_state(cls, stored: Stored) -> Self:
        """The inverse of `state`; checks every shape and index."""

    def predict(
        self, image: ImageLike, *, boxes: ArrayLike | None = None, box_kind: BoxKind | None = None
    ) -> Poses:
        """Estimate the pose of every subject in a path, an RGB array or a PIL image.

        Without `boxes`, the bundled detector finds the people, and the result is sorted by score.
        With them, there is one pose per row of x1, y1, x2, y2, in their order. `box_kind` says what they
        frame: "torso" (the default: about a shoulder span wide, from the shoulders down), "upper_body"
        (head and shoulders) or "person".

        A model whose `box_kind` is "subject" takes boxes around whole subjects. It has no detector, and
        without boxes finds one subject per picture.
        """
        pixels = read_image(image)
        if boxes is None:
            self.own_boxes(np.empty((0, 4)), box_kind)  # An unknown kind is an error even if it is not used.
            found, presence = self.locate(pixels)
        else:
            found = self.own_boxes(check_boxes(boxes, pixels.shape), box_kind)
            presence = np.ones(len(found))
        poses = self.assemble([self.estimate(pixels, box) for box in found], found, presence)
        if boxes is None:
            poses = poses.select(np.argsort(-poses.scores, kind="stable"))
        source = os.fspath(image) if isinstance(image, str | os.PathLike) else None
        return replace(poses, source=source, image_size=(pixels.shape[1], pixels.shape[0]))

    def save(self, path: PathLike) -> None:
        """Write the model to one file, which `load_model` reads."""
        write_archive(path, ARCHIVE_KIND, self.archived())

    def archived(self) -> State:
        return {
            "method": self.method,
            "skeleton": self.skeleton.state(),
            "box_kind": self.box_kind,
            "locator": self._locator,
            "calibration": self.calibration and self.calibration.state(),
            "parameters": self.state(),
        }

    @classmethod
    def _restore(cls, stored: Stored) -> Self:
        model = cls.from_state(stored.section("parameters"))
        stored.check(
            Skeleton.from_state(stored.section("skeleton")) == model.skeleton,
            "its skeleton is not its method's",
        )
        stored.check(stored.value("box_kind", str) == model.box_kind, "its kind of box is not its method's")
        stored.check(stored.value("locator", str) == model._locator, "its locator is unknown")
        if "calibration" in stored:
            model.calibration = Calibration.from_state(
                stored.section("calibration"), len(model.skeleton.names)
            )
        return model

    @property
    def _locator(self) -> str:
        return "whole-picture" if self.box_kind == "subject" else "upper-body-detector"

    def own_boxes(self, boxes: NDArray[np.float64], kind: str | None) -> NDArray[np.float64]:
        """Boxes of a user's kind as those of the model's."""
        if self.box_kind != "subject":
            return to_torso(boxes, kind or self.box_kind)
        if kind not in (None, "person", "subject"):
            raise InputError(f"this model takes a box around the whole subject, not one of kind {kind!r}")
        return boxes

    def boxes_of(self, examples: Sequence[Example]) -> list[NDArray[np.float64]] | None:
        """The data set's boxes of the model's kind; None if the model is to find each picture's one subject.

        Where subjects share a picture, or only some have a box, the labels' bounds stand in.
        """
        if self.box_kind != "subject":
            return [example.box for example in examples]
        alone = len({(example.image, example.frame) for example in examples}) == len(examples)
        if alone and all(example.extent is None for example in examples):
            return None
        return [example.outline() for example in examples]

    def locate(self, image: Rgb) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The boxes of the subjects in a picture, best first, and a score in [0, 1] for each."""
        return bundled_detector().detect(image)

    def estimate_examples(self, examples: Sequence[Example]) -> list[Estimate]:
        boxes = self.boxes_of(examples)

        def estimate(picture: Picture) -> dict[int, Estimate]:
            image = picture.read()
            return {
                row: self.estimate(image, boxes[row] if boxes else self.locate(image)[0][0])
                for row in picture.rows
            }

        estimates: dict[int, Estimate] = {}
        for found in progress(map_parallel(estimate, pictures_of(examples)), "validating"):
            estimates |= found
        return [estimates[row] for row in range(len(examples))]

    def _measure(
        self, examples: Sequence[Example], estimates: Sequence[Estimate] | None = None
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Evidence (examples, joints, cues), and errors (examples, joints) in subject sizes."""
        estimates = estimates or self.estimate_examples(examples)
        truth = np.array([example.points(self.skeleton.names) for example in examples])
        sizes = np.array([example.size(self.skeleton.size_joints) or np.nan for example in examples])
        if np.isnan(sizes).all():  # as with people whose hips are not labelled
            sizes = np.array([example.size(None) for example in examples])
        misses = np.linalg.norm(np.array([each.keypoints for each in estimates]) - truth, axis=2)
        return np.array([each.evidence for each in estimates]), misses / sizes[:, None]

    def _calibrate(
        self, held_out: Sequence[Example], estimates: Sequence[Estimate] | None = None
    ) -> NDArray[np.float64]:
        """Fit the confidences on examples that the model has not learnt from; returns their errors."""
        evidence, errors = self._measure(held_out, estimates)
        self.calibration = self.fit_calibration(evidence, errors)
        return errors

    def fit_calibration(self, evidence: NDArray[np.float64], errors: NDArray[np.float64]) -> Calibration:
        return Calibration.fit(evidence, errors)

    def assemble(
        self,
        estimates: Sequence[Estimate],
        boxes: NDArray[np.float64],
        presence: NDArray[np.float64],
    ) -> Poses:
        names = self.skeleton.names
        confidence = np.array([self._confidence(each) for each in estimates]).reshape(-1, len(names))
        return Poses(
            keypoints=np.array([each.keypoints for each in estimates], float).reshape(-1, len(names), 2),
            confidence=confidence,
            limbs=np.array([self._limbs(each) for each in estimates], float).reshape(
                -1, len(self.limb_names), 2, 2
            ),
            scores=presence * confidence.mean(axis=1),
            boxes=boxes,
            names=names,
            limb_names=self.limb_names,
            links=tuple(self.skeleton.limbs.values()),
        )

    def _confidence(self, estimate: Estimate) -> NDArray[np.float64]:
        if self.calibration is None:
            return np.zeros(len(estimate.keypoints))
        return estimate.visibility * self.calibration.confidence(estimate.evidence)

    def _limbs(self, estimate: Estimate) -> NDArray[np.float64]:
        if estimate.limbs is not None:
            return estimate.limbs
        ends = [
            [self.skeleton.names.index(joint) for joint in self.skeleton.limbs[limb]]
            for limb in self.limb_names
        ]
        return estimate.keypoints[ends]
