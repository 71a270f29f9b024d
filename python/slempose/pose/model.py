"""The contract that every pose method keeps, and the pipeline from a picture to its poses."""

import copy
import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slempose.errors import InputError
from slempose.io.archive import State, Stored, write_archive
from slempose.io.atomic import PathLike
from slempose.io.boxes import check_boxes
from slempose.io.images import ImageLike, Rgb, read_image
from slempose.pose.boxes import Boxes, BoxKind, ModelBoxKind, convert_boxes
from slempose.pose.calibration import Calibration
from slempose.pose.estimates import Estimate, assemble
from slempose.pose.examples import Example
from slempose.pose.explanation import Explanation, Workings
from slempose.pose.locators import Detections, Locator
from slempose.pose.locators.hog.detector import bundled_detector
from slempose.pose.poses import Poses
from slempose.pose.skeleton import ARM_LIMBS, UPPER_BODY, Skeleton
from slempose.pose.training.options import MethodOptions
from slempose.pose.training.run import TrainingRun

ARCHIVE_KIND = "pose model"


class PoseModel(ABC):
    """A trained pose estimator; get one from `load_model` or `train`. Safe to share between threads.

    A method implements `estimate`, `fit`, `state` and `from_state`.
    """

    method: ClassVar[str]
    options_class: ClassVar[type] = MethodOptions
    """`slempose train` makes a flag of each of its fields."""
    needs_negatives: ClassVar[bool] = False
    takes_negatives: ClassVar[bool] = False
    """True if negatives help, but are not needed."""
    any_skeleton: ClassVar[bool] = False
    """True if it learns the data set's own joints, whatever they are."""

    limb_names: tuple[str, ...] = tuple(ARM_LIMBS)
    skeleton: Skeleton = UPPER_BODY
    box_kind: ModelBoxKind = "torso"
    """What users' boxes frame, unless they say."""
    input_kind: ModelBoxKind = "torso"
    """What the boxes of `estimate`, and of its locator, frame."""
    own_sides: bool = False
    """True if left is the subject's own left, also for one who faces away."""
    gives_next_box: bool = False
    """True if its estimates tell whether a subject is there, and where to look for it next."""
    calibration: Calibration | None = None

    @abstractmethod
    def estimate(self, image: Rgb, box: Boxes) -> Estimate:
        """The pose of the subject in one checked box."""

    @classmethod
    @abstractmethod
    def fit(
        cls, training: Sequence[Example], validation: Sequence[Example], options: Any, run: TrainingRun
    ) -> Self:
        """Train. Unless the result has a calibration, it is then calibrated on `validation`."""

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

        Without `boxes`, the model's locator finds the subjects, and the result is sorted by score.
        With them, there is one pose per row of x1, y1, x2, y2, in their order. `box_kind` says what they
        frame: "torso" (the default: about a shoulder span wide, from the shoulders down), "upper_body"
        (head and shoulders) or "person". A model whose `box_kind` is "subject" takes only boxes around
        whole subjects.
        """
        return self._predict(image, boxes, box_kind)[0]

    def explain(
        self, image: ImageLike, *, boxes: ArrayLike | None = None, box_kind: BoxKind | None = None
    ) -> list[Explanation]:
        """As `predict`, with what the method computed on its way to each subject's pose."""
        poses, pixels, own = self._predict(image, boxes, box_kind)
        return [
            Explanation.of(pixels, poses.select(i), self.workings(pixels, box), own_sides=self.own_sides)
            for i, box in enumerate(own)
        ]

    def _predict(
        self, image: ImageLike, boxes: ArrayLike | None, box_kind: BoxKind | None
    ) -> tuple[Poses, Rgb, Boxes]:
        pixels = read_image(image)
        size = pixels.shape[1], pixels.shape[0]
        given = check_boxes([] if boxes is None else boxes, pixels.shape)
        own = self.own_boxes(given, box_kind)  # An unknown kind is an error even if it is not used.
        if boxes is None:
            (own, scores), estimates = self.find(pixels)
            poses = self.assemble(estimates, own, scores, size)
            order = np.argsort(-poses.scores, kind="stable")
            poses, own = poses.select(order), own[order]
        else:
            poses = self.assemble(self.estimate_all(pixels, own), own, np.ones(len(own)), size)
            poses = replace(poses, boxes=convert_boxes(given, box_kind or self.box_kind, self.box_kind))
        source = os.fspath(image) if isinstance(image, str | os.PathLike) else None
        return replace(poses, source=source), pixels, own

    @cached_property
    def locator(self) -> Locator:
        """What finds its subjects. A newly trained classical model takes the HOG detector."""
        return bundled_detector()

    def with_locator(self, locator: "Locator | PoseModel") -> Self:
        """A copy that finds its subjects with another locator, or as another model does."""
        changed = copy.copy(self)
        found = locator.as_locator() if isinstance(locator, PoseModel) else locator
        changed.locator = found.giving(self.input_kind)
        return changed

    def as_locator(self) -> Locator:
        """The whole of its way of finding subjects, for another model to use."""
        return self.locator

    def locate(self, image: Rgb) -> Detections:
        """The subjects that `predict` would estimate."""
        return self.locator.locate(image)

    def find(self, image: Rgb) -> tuple[Detections, list[Estimate]]:
        found = self.locate(image)
        return found, self.estimate_all(image, found.boxes)

    def estimate_all(self, image: Rgb, boxes: Boxes) -> list[Estimate]:
        return [self.estimate(image, box) for box in boxes]

    def workings(self, image: Rgb, box: Boxes) -> Workings:
        """What `estimate` computes on its way."""
        return Workings()

    def own_boxes(self, boxes: Boxes, kind: str | None) -> Boxes:
        """Boxes of a user's kind as those that `estimate` takes."""
        if self.box_kind == "subject" and kind not in (None, "person", "subject"):
            raise InputError(f"this model takes a box around the whole subject, not one of kind {kind!r}")
        return convert_boxes(boxes, kind or self.box_kind, self.input_kind)

    def assemble(
        self,
        estimates: Sequence[Estimate],
        boxes: Boxes,
        presence: NDArray[np.float64],
        image_size: tuple[int, int] | None = None,
    ) -> Poses:
        """Calibrated poses from the estimates in `boxes`, which hold subjects with chances `presence`."""
        return assemble(self, estimates, boxes, presence, image_size)

    def fit_calibration(self, evidence: NDArray[np.float64], errors: NDArray[np.float64]) -> Calibration:
        return Calibration.fit(evidence, errors)

    def save(self, path: PathLike) -> None:
        """Write the model, with its locator, to one file, which `load_model` reads."""
        write_archive(path, ARCHIVE_KIND, self.archived())

    def archived(self) -> State:
        return {
            "method": self.method,
            "skeleton": self.skeleton.state(),
            "box_kind": self.box_kind,
            "locator": self.locator.archived(),
            "calibration": self.calibration and self.calibration.state(),
            "parameters": self.state(),
        }
