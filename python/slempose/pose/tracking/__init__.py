"""Poses through a video, as a stream: frames, sightings, estimates, then revision in windows."""

import hashlib
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from slempose.errors import InputError
from slempose.io.atomic import PathLike
from slempose.io.images import ImageLike
from slempose.io.video import Video, frame_files
from slempose.pose.boxes import BoxKind
from slempose.pose.model import PoseModel
from slempose.pose.poses import Poses
from slempose.pose.registry import load_model
from slempose.pose.tracking.cast import Cast
from slempose.pose.tracking.estimation import Estimation
from slempose.pose.tracking.journal import Journal
from slempose.pose.tracking.sightings import GivenBoxes, found_sightings, lone_sightings
from slempose.pose.tracking.windows import Step

MAX_SMOOTH, MAX_DETECT_EVERY = 100, 250
_DETECTION_SECONDS, _DEFAULT_MOST_FRAMES = 0.4, 15


def track(
    video: PathLike | Iterable[ImageLike],
    *,
    model: PoseModel | PathLike | None = None,
    boxes: Any = None,
    box_kind: BoxKind | None = None,
    start: int = 0,
    stop: int | None = None,
    step: int = 1,
    smooth: int = 0,
    max_subjects: int | None = None,
    detect_every: int | None = None,
    fps: float | None = None,
    checkpoint: PathLike | None = None,
) -> Iterator[Poses]:
    """The poses in each frame of a video file, a folder of frames or a sequence of images.

    Frames with nobody in them give empty results. Memory does not grow with the video's length.

    Args:
        boxes: (subjects, 4) for all frames, or one such array per source frame, in place of the
            detector. A row's position is its track id, and a row of NaN is an absent subject.
        start, stop, step: the source frames to use, as in `range`.
        smooth: steady the joints over this many frames each way; 0 leaves them as estimated.
        max_subjects: never use more ids than this, even across cuts; whoever returns gets one back.
        detect_every: frames between runs of the detector; by default 0.4 seconds' worth.
        fps: times the frames of a folder or a sequence; by default 25.
        checkpoint: a file that records progress. The same call then replays it, and goes on from there.
    """
    _check_count("smooth", smooth, 0, MAX_SMOOTH)
    _check_count("max_subjects", max_subjects, 1, 10_000)
    _check_count("detect_every", detect_every, 1, MAX_DETECT_EVERY)
    source = Video(video, fps=fps)
    source.frames(start=start, stop=stop, step=step)  # A bad range fails now, not at the first frame.
    estimator = model if isinstance(model, PoseModel) else load_model(model)
    estimator.own_boxes(np.empty((0, 4)), box_kind)  # So does an unknown kind.
    given = None if boxes is None else GivenBoxes(boxes, lambda rows: estimator.own_boxes(rows, box_kind))
    if given and source.name and source.frame_count:
        given.warn_if_miscounted(source.frame_count, slice(start, stop, step))
    every = detect_every or int(
        np.clip(round(_DETECTION_SECONDS * source.fps / step), 1, _DEFAULT_MOST_FRAMES)
    )
    estimation = Estimation(estimator, source.name, start=start, step=step, smooth=smooth)

    def steps(first: int, cast: Cast | None) -> Iterator[Step]:
        frames = source.frames(start=first, stop=stop, step=step)
        if given:
            return estimation(given.sightings(frames, cast))
        if estimator.box_kind == "subject":
            return estimation(lone_sightings(frames, estimator, cast))
        return estimation(found_sightings(frames, estimator, cast, every=every, max_subjects=max_subjects))

    if checkpoint is None:
        return (each.poses for each in steps(start, None))
    settings = {
        "inputs": _fingerprint(source, estimator, given),
        "options": repr((start, stop, step, smooth, max_subjects, every, source.fps, box_kind)),
    }
    return _resumed(Journal(checkpoint, settings, estimation.reach), steps, start)


def _check_count(name: str, value: int | None, least: int, most: int) -> None:
    if value is not None and not (hasattr(value, "__index__") and least <= value <= most):
        raise InputError(f"{name} must be a whole number from {least} to {most}, not {value!r}")


def _resumed(
    journal: Journal, steps: Callable[[int, Cast | None], Iterator[Step]], start: int
) -> Iterator[Poses]:
    yield from journal.replay()
    yield from journal.extend(steps(*journal.restart or (start, None)))


def _fingerprint(source: Video, model: PoseModel, given: GivenBoxes | None) -> str:
    if source.name is None:
        raise InputError("a checkpoint needs a video file or a folder, not frames in memory")
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model"))
        digest = hashlib.sha256(Path(folder, "model").read_bytes())
    for path in frame_files(source.name) if Path(source.name).is_dir() else [Path(source.name)]:
        digest.update(ascii((str(path), path.stat().st_size, path.stat().st_mtime_ns)).encode())
    for array in given.arrays if given else []:
        digest.update(array.tobytes() + b"\n")
    return digest.hexdigest()
