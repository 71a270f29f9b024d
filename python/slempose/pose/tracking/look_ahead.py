"""From tracked frames to poses, revised in the light of the frames on both sides."""

import functools
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slempose.pose.model import PoseModel
from slempose.pose.poses import Poses
from slempose.pose.smoothing import steadied
from slempose.pose.temporal import Moment, TemporalModel
from slempose.pose.tracking.following import TrackedFrame, check_count
from slempose.pose.tracking.steadying import TwinGroups, reordered, sizes_of
from slempose.pose.tracking.windows import Revision, Run, Step
from slempose.runtime import map_parallel

MAX_SMOOTH = 100
_SMOOTHING_BLOCK = 16
_JOINT_ARRAYS = ("keypoints", "confidence", "visible", "limbs", "extents")


class LookAhead:
    """`step` is the distance between the numbers of the frames that it gets."""

    def __init__(self, model: PoseModel, *, step: int, smooth: int) -> None:
        check_count("smooth", smooth, 0, MAX_SMOOTH)
        self._model, self._stride = model, step
        self._temporal = model if isinstance(model, TemporalModel) and model.context_frames else None
        self._revisions = []
        if temporal := self._temporal:
            decode = functools.partial(_decoded, temporal, TwinGroups(model))
            self._revisions.append(Revision(decode, temporal.block_frames, temporal.context_frames))
        if smooth:
            self._revisions.append(_smoothing(smooth))

    @property
    def reach(self) -> int:
        """The number of earlier frames that a frame's result can depend on."""
        return sum(revision.length + revision.margin + 1 for revision in self._revisions)

    def __call__(self, frames: Iterable[TrackedFrame]) -> Iterator[Step]:
        if self._temporal:
            steps = map_parallel(functools.partial(self._observe, self._temporal), _moments(frames))
        else:
            steps = map_parallel(self._estimate, frames)
        for revision in self._revisions:
            steps = revision(steps)
        return steps

    def _estimate(self, tracked: TrackedFrame) -> Step:
        return self._step(tracked, tracked.poses(self._model, tracked.estimates(self._model)))

    def _observe(self, model: TemporalModel[Any], seen: tuple[TrackedFrame, Moment]) -> Step:
        tracked, moment = seen
        found = list(tracked.subjects.values())
        nobody = replace(tracked, subjects={}).poses(model, [])
        blanks: dict[str, Any] = {
            name: np.full((len(found), *getattr(nobody, name).shape[1:]), np.nan) for name in _JOINT_ARRAYS
        }
        poses = replace(
            nobody,
            boxes=np.reshape([each.signature.box for each in found], (-1, 4)),
            scores=np.array([each.signature.presence for each in found]),
            track_ids=np.array(list(tracked.subjects), np.int64),
            **blanks,
        )
        observations = [
            each.observation if each.estimate else model.observe(moment, each.signature.box) for each in found
        ]
        return replace(self._step(tracked, poses), observations=observations)

    def _step(self, tracked: TrackedFrame, poses: Poses) -> Step:
        view = tracked.view
        return Step(view.frame.number // self._stride, poses, view.starts_scene, tracked.state)


def smoothed(results: Iterable[Poses], smooth: int) -> Iterator[Poses]:
    """One clip's finished results, steadied over `smooth` frames each way."""
    check_count("smooth", smooth, 1, MAX_SMOOTH)
    steps = (Step(position, poses, False, None) for position, poses in enumerate(results))
    return (step.poses for step in _smoothing(smooth)(steps))


def _smoothing(radius: int) -> Revision:
    def steady(run: Run) -> dict[str, NDArray[np.float64]]:
        return {name: steadied(_column(run, name), radius) for name in ("keypoints", "limbs")}

    return Revision(steady, max(_SMOOTHING_BLOCK, 4 * radius), 2 * radius)


def _moments(frames: Iterable[TrackedFrame]) -> Iterator[tuple[TrackedFrame, Moment]]:
    previous = None
    for current, following in itertools.pairwise(itertools.chain(frames, [None])):
        assert current is not None
        view = current.view
        after = None if following is None or following.view.starts_scene else following.view.frame.image
        yield current, Moment(None if view.starts_scene else previous, view.frame.image, after)
        previous = view.frame.image


def _column(run: Run, name: str) -> NDArray[np.float64]:
    return np.array([getattr(step.poses, name)[row] for step, row in run])


def _decoded(model: TemporalModel[Any], sides: TwinGroups, run: Run) -> dict[str, NDArray[np.float64]]:
    estimates = model.decode([step.observations[row] for step, row in run])
    boxes, presence = _column(run, "boxes"), _column(run, "scores")
    size = run[0][0].poses.image_size
    poses = model.assemble(estimates, boxes, presence, size)
    orders = sides.orders(poses.keypoints, poses.confidence, np.median(sizes_of(poses)))
    if (orders != np.arange(len(poses.names))).any():
        poses = model.assemble(list(map(reordered, estimates, orders)), boxes, presence, size)
    return {name: getattr(poses, name) for name in (*_JOINT_ARRAYS, "boxes", "scores")}
