"""Each labelled subject, cut out once with its surroundings."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from slempose.errors import InputError
from slempose.io.images import Rgb
from slempose.pose.boxes import Boxes, overlaps
from slempose.pose.crop import Points
from slempose.pose.examples import Example, Scene
from slempose.pose.locators import Locator
from slempose.pose.networks.framings import ExtentFraming
from slempose.pose.networks.windows import Window
from slempose.pose.skeleton import Skeleton
from slempose.pose.training.subjects import extent_of, look_at

_REACH = 0.95  # of a sample from its subject's middle, in the subject's longer sides
_DETAIL = 1.3  # pixels kept for each of a view, so that a close view is still sharp
_JPEG_QUALITY = 95
_ALARMS_PER_PICTURE = 6
_CLEAR = 0.02  # overlap with any subject


@dataclass(frozen=True)
class Packed:
    """A picture kept as JPEG, so that tens of thousands fit in memory."""

    jpeg: bytes

    @classmethod
    def of(cls, image: Rgb) -> Self:
        return cls(
            cv2.imencode(".jpg", image[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].tobytes()
        )

    def pixels(self) -> Rgb:
        decoded = cv2.imdecode(np.frombuffer(self.jpeg, np.uint8), cv2.IMREAD_COLOR)
        return np.asarray(cv2.cvtColor(np.asarray(decoded), cv2.COLOR_BGR2RGB), np.uint8)


@dataclass(frozen=True, kw_only=True, eq=False)
class Sample:
    """Positions are in its own pixels."""

    picture: Packed
    extent: Boxes
    points: Points
    """(joints, 2), NaN where not labelled."""
    visible: NDArray[np.float64]
    """(joints,): 1 or 0, and NaN where the labels do not tell."""
    knows_sides: bool = True
    knows_extent: bool = True
    present: bool = True
    """False for a place that shows no subject."""

    @classmethod
    def cut(cls, image: Rgb, extent: Boxes, points: Points, size: int, **labels: object) -> Self:
        """With enough detail for views of `size` pixels."""
        limit, side = np.array(image.shape[1::-1]), (extent[2:] - extent[:2]).max()
        middle = (extent[:2] + extent[2:]) / 2
        low = np.clip(middle - _REACH * side, 0, limit - 1).astype(int)
        high = np.clip(middle + _REACH * side, low + 1, limit).astype(int)
        kept = np.maximum(1, np.round(min(1.0, _DETAIL * size / side) * (high - low))).astype(int)
        region = cv2.resize(
            image[low[1] : high[1], low[0] : high[0]], kept.tolist(), None, 0, 0, cv2.INTER_AREA
        )
        moved = (np.vstack([extent.reshape(2, 2), points]) - low + 0.5) * kept / (high - low) - 0.5
        return cls(picture=Packed.of(region), extent=moved[:2].ravel(), points=moved[2:], **labels)  # type: ignore[arg-type]


def cut_samples(
    examples: Sequence[Example], sources: Sequence[int], skeleton: Skeleton, size: int, *, people: bool
) -> list[Sample]:
    """One for each example. `sources` tells which data set each is from."""
    names = skeleton.names
    points = np.array([each.own_points(names) for each in examples])
    visible = _visibility(examples, points, np.asarray(sources), names)

    def cut(row: int, image: Rgb) -> Sample:
        example, limit = examples[row], image.shape[1::-1]
        inside = ((points[row] > -1) & (points[row] < limit)).all(axis=1)
        if not inside.any():
            extent = f"{limit[0]} x {limit[1]}"
            raise InputError(f"{example.image}: all labels of a subject lie outside its {extent} pixels")
        return Sample.cut(
            image,
            (extent_of(example, people=people).reshape(2, 2).clip(-0.5, np.subtract(limit, 0.5))).ravel(),
            points[row],
            size,
            visible=np.where(inside | np.isnan(points[row, :, 0]), visible[row], 0),
            knows_sides=not people or example.true_sides is not None,
            knows_extent=not people or example.extent is not None,
        )

    return look_at(examples, cut, "reading pictures")


def empty_samples(scenes: Sequence[Scene], locator: Locator, joints: int, size: int) -> list[Sample]:
    """Places that show no subject: the locator's false alarms, and one at random in each picture."""

    def cut(row: int, image: Rgb) -> list[Sample]:
        subjects, random, limit = (
            scenes[row].extents,
            np.random.default_rng(row),
            np.array(image.shape[1::-1]),
        )
        sides = (
            np.minimum(limit, subjects[0, 2:] - subjects[0, :2])
            if len(subjects)
            else limit * random.uniform(0.15, 1)
        )
        corner = random.uniform(0, limit - sides)
        boxes = np.vstack([locator.locate(image).boxes[:_ALARMS_PER_PICTURE], [*corner, *corner + sides]])
        windows = np.array([Window.around(box, ExtentFraming().margin).square for box in boxes])
        labels = {"visible": np.zeros(joints), "knows_extent": False, "present": False}
        clear = (overlaps(windows, subjects) < _CLEAR).all(axis=1) & (boxes[:, 2:] - boxes[:, :2] > 3).all(
            axis=1
        )
        return [Sample.cut(image, box, np.full((joints, 2), np.nan), size, **labels) for box in boxes[clear]]

    return [each for cuts in look_at(scenes, cut, "finding empty places") for each in cuts]


def chances(examples: Sequence[Example], sources: Sequence[int]) -> NDArray[np.float64]:
    """Examples of one origin are alike, so a clip and a data set count as the square roots of their sizes."""
    lengths: Counter[object] = Counter((e.group, e.track_id) for e in examples if e.track_id is not None)
    weights = np.array([lengths.get((each.group, each.track_id), 1) ** -0.5 for each in examples])
    weights /= np.sqrt(np.bincount(sources, weights)[list(sources)])
    return weights / weights.sum()


def _visibility(
    examples: Sequence[Example], points: Points, sources: NDArray[np.int64], names: Sequence[str]
) -> NDArray[np.float64]:
    """A joint without a label is unseen, unless its data set never labels it.

    A data set that marks no joint as unseen, as FLIC, has guessed those. Beside others it is not believed.
    """
    labelled = ~np.isnan(points[..., 0])
    visible = (
        np.array([[name not in each.hidden for name in names] for each in examples], np.float64) * labelled
    )
    guessing = np.zeros(len(examples), bool)
    for source in np.unique(sources):
        rows = sources == source
        visible[np.ix_(rows, ~labelled[rows].any(axis=0))] = np.nan
        guessing[rows] = np.nanmean(visible[rows]) > 0.99
    if not guessing.all():
        visible[guessing] = np.nan
    return visible
