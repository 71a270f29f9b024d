"""Labelled people, cut out and kept in memory while training."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from slempose.io.images import Rgb
from slempose.pose.arms.halves import Floats, box_at, cut_out, labelled_points, to_halves
from slempose.pose.examples import Example
from slempose.pose.skeleton import UPPER_BODY
from slempose.pose.training.subjects import look_at

# FLIC's medians, in widths of its torso boxes.
_TORSO_DIAGONAL, _LONGER_UPPER_ARM = 1.87, 1.06


@dataclass(frozen=True)
class LabelledCrop:
    """A labelled person. Everything is in the pixels of `image`."""

    image: Rgb
    points: Floats
    given_box: Floats
    true_box: Floats
    """Made from the labels: it hangs from between the shoulders, and its width follows the body's size."""
    size: float
    """What errors are divided by."""

    @classmethod
    def of(cls, example: Example, image: Rgb) -> "LabelledCrop":
        points = labelled_points(example)
        upper_arm = np.linalg.norm(points[[1, 4]] - points[[2, 5]], axis=1).max() / _LONGER_UPPER_ARM
        size = example.size(UPPER_BODY.size_joints)
        if not size > 0:
            size = max(upper_arm, 1.0) * _TORSO_DIAGONAL
        given_width = example.box[2] - example.box[0]
        width = np.clip(np.sqrt(upper_arm * size / _TORSO_DIAGONAL), given_width / 3, given_width * 3)
        # Cut by the given box: the edges of a cut made from the labels would give the shoulders away.
        crop, given_box = cut_out(image, example.box)
        true_box = crop.from_image(box_at(points[[1, 4]].mean(axis=0), width).reshape(2, 2)).ravel()
        return cls(crop.image, crop.from_image(points), given_box, true_box, size / crop.to_source[0, 0])

    @property
    def halves(self) -> Floats:
        return to_halves(self.points, self.true_box)


def read_crops(examples: Sequence[Example]) -> list[LabelledCrop]:
    return look_at(examples, lambda row, image: LabelledCrop.of(examples[row], image), "reading pictures")


class AlignedCrop(NamedTuple):
    """A labelled crop, and the box that the aligner finds in it."""

    crop: LabelledCrop
    box: Floats
