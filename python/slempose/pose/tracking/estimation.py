"""From sightings to poses: frame by frame or by a temporal model, and then smoothed."""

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
from slempose.pose.tracking.sightings import Sighting
from slempose.pose.tracking.windows import Revision, Run, Step
from slempose.runtime import map_parallel

_SMOOTHING_BLOCK = 16


class Estimation:
    def __init__(self, model: PoseModel, source: str | None, *, start: int, step: int, smooth: int) -> None:
        self._model, self._source, self._start, self._stride = model, source, start, step
        self._temporal = model if isinstance(model, TemporalModel) and model.context_frames else None
        self._revisions = []
        if temporal := self._temporal:
            decode = functools.partial(_decoded, temporal)
            self._revisions.append(Revision(decode, temporal.block_frames, temporal.context_frames))
        if smooth:
            steady = functools.partial(_smoothed, smooth)
            self._revisions.append(Revision(steady, max(_SMOOTHING_BLOCK, 4 * smooth), 2 * smooth))

    @property
    def reach(self) -> int:
        """The number of earlier frames that a frame's result can depend on."""
        return sum(revision.length + revision.margin + 1 for revision in self._revisions)

    def __call__(self, sightings: Iterable[Sighting]) -> Iterator[Step]:
        if self._temporal:
            steps = map_parallel(functools.partial(self._observe, self._temporal), _moments(sightings))
        else:
            steps = map_parallel(self._estimate, sightings)
        for revision in self._revisions:
            steps = revision(steps)
        return steps

    def _estimate(self, sighting: Sighting) -> Step:
        estimates = [self._model.estimate(sighting.frame.image, box) for box in sighting.boxes]
        return self._step(sighting, self._model.assemble(estimates, sighting.boxes, sighting.presence))

    def _observe(self, model: TemporalModel[Any], seen: tuple[Sighting, Moment]) -> Step:
        sighting, moment = seen
        nobody = model.assemble([], np.empty((0, 4)), np.empty(0))
        blank: dict[str, Any] = {
            name: np.full((len(sighting.boxes), *getattr(nobody, name).shape[1:]), np.nan)
            for name in ("keypoints", "confidence", "limbs")
        }
        step = self._step(sighting, replace(nobody, boxes=sighting.boxes, scores=sighting.presence, **blank))
        return replace(step, observations=[model.observe(moment, box) for box in sighting.boxes])

    def _step(self, sighting: Sighting, poses: Poses) -> Step:
        frame = sighting.frame
        poses = replace(
            poses,
            image_size=(frame.image.shape[1], frame.image.shape[0]),
            source=self._source,
            frame=frame.number,
            time=frame.time,
            track_ids=np.array(sighting.identities, np.int64),
        )
        return Step((frame.number - self._start) // self._stride, poses, sighting.starts_scene, sighting.cast)


def _moments(sightings: Iterable[Sighting]) -> Iterator[tuple[Sighting, Moment]]:
    previous = None
    for current, following in itertools.pairwise(itertools.chain(sightings, [None])):
        assert current is not None
        after = None if following is None or following.starts_scene else following.frame.image
        yield current, Moment(None if current.starts_scene else previous, current.frame.image, after)
        previous = current.frame.image


def _column(run: Run, name: str) -> NDArray[np.float64]:
    return np.array([getattr(step.poses, name)[row] for step, row in run])


def _decoded(model: TemporalModel[Any], run: Run) -> dict[str, NDArray[np.float64]]:
    estimates = model.decode([step.observations[row] for step, row in run])
    poses = model.assemble(estimates, _column(run, "boxes"), _column(run, "scores"))
    return {name: getattr(poses, name) for name in ("keypoints", "confidence", "limbs", "scores")}


def _smoothed(radius: int, run: Run) -> dict[str, NDArray[np.float64]]:
    return {name: steadied(_column(run, name), radius) for name in ("keypoints", "limbs")}
