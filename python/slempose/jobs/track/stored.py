"""Earlier results for a video, in place of tracking it again."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from slempose.errors import InputError
from slempose.export import stream_poses
from slempose.io.video import Video
from slempose.pose.poses import Poses
from slempose.pose.tracking.clip import TrackOptions
from slempose.pose.training.skeleton_learning import mirror_pairs


def stored_poses(path: Path, video: Video, options: TrackOptions, *, retime: bool) -> Iterator[Poses]:
    """Those of the chosen frames. What the format does not keep, such as times, comes from the video."""
    source = _source_for(path, str(video.name))
    frames = video.frames(start=options.start, stop=options.stop, step=options.step)
    frame, last = next(frames, None), -1
    for poses in stream_poses(path):
        if poses.source != source:
            continue
        if poses.frame is None or poses.frame <= last:
            raise InputError(f"{path} does not hold the frames of a video in their order")
        last = poses.frame
        while frame and frame.number < poses.frame:
            frame = next(frames, None)
        if frame is None:
            if options.stop is None and (options.start, options.step) == (0, 1):
                raise InputError(f"{path} has poses for frame {poses.frame}, but {video.name} ends before it")
            return
        size = frame.image.shape[1], frame.image.shape[0]
        if frame.number == poses.frame:
            if poses.image_size not in (None, size):
                raise InputError(f"{path} is of frames of {poses.image_size}, but {video.name} has {size}")
            time = frame.time if retime or poses.time is None else poses.time
            yield replace(
                poses,
                source=video.name,
                time=time,
                image_size=size,
                track_ids=np.array(poses.ids(), np.int64),
            )


def _source_for(path: Path, name: str) -> str | None:
    """What the file calls the video, which may have been moved or renamed since."""
    sources = {poses.source for poses in stream_poses(path)}
    namesakes = {source for source in sources if source and Path(source).name == Path(name).name}
    for fitting in ({name} & sources, namesakes, sources):
        if len(fitting) == 1:
            return fitting.pop()
    raise InputError(
        f"{path} holds the poses of {len(sources)} videos, and no single one is named like {name}"
    )


def with_sides_swapped(poses: Poses) -> Poses:
    """Left becomes right, as is needed for a video from a mirror."""
    joints, limbs = _mirror_order(poses.names), _mirror_order(poses.limb_names)
    if joints == sorted(joints):
        raise InputError(f"there are no sides to swap among the joints {', '.join(poses.names)}")
    return replace(
        poses,
        keypoints=poses.keypoints[:, joints],
        confidence=poses.confidence[:, joints],
        visible=poses.visible[:, joints],
        limbs=poses.limbs[:, limbs],
    )


def _mirror_order(names: tuple[str, ...]) -> list[int]:
    twins = {name: twin for pair in mirror_pairs(names) for name, twin in (pair, pair[::-1])}
    return [names.index(twins.get(name, name)) for name in names]
