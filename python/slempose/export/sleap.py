"""SLEAP's `.slp`, through sleap-io, which holds all frames in memory."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from slempose.errors import InputError
from slempose.export.exporter import Exporter, is_of_video
from slempose.export.restoring import limbs_of, restore_poses, track_ids, track_name
from slempose.io.sleap import import_sleap_io, load_project
from slempose.io.video import frame_files
from slempose.pose.poses import Poses


class Sleap(Exporter):
    ending = ".slp"

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        self._sleap = import_sleap_io("writing SLEAP's .slp")
        self._skeleton: Any = None
        self._videos: dict[str | None, Any] = {}
        self._tracks: dict[int, Any] = {}
        self._frames: list[Any] = []

    def add(self, poses: Poses) -> None:
        if self._skeleton is None:
            self._skeleton = self._sleap.Skeleton([*poses.names], [*poses.links])
        if tuple(self._skeleton.node_names) != poses.names:
            raise InputError("a SLEAP file takes the results of one skeleton, and these have several")
        if poses.source not in self._videos:
            self._videos[poses.source] = self._video(poses.source)
        # Results of arrays have no source, and count as the frames of one.
        frame = poses.frame if poses.frame is not None else 0 if poses.source else len(self._frames)
        instances = [self._instance(poses, subject) for subject in range(len(poses))]
        self._frames.append(self._sleap.LabeledFrame(self._videos[poses.source], frame, instances))

    def finish(self) -> None:
        project = self._sleap.Labels(
            self._frames,
            videos=[*self._videos.values()],
            skeletons=[] if self._skeleton is None else [self._skeleton],
            tracks=[track for _, track in sorted(self._tracks.items())],
        )
        with tempfile.TemporaryDirectory() as folder:  # sleap-io takes only a name.
            path = Path(folder, f"poses{self.ending}")
            self._sleap.save_slp(project, str(path), verbose=False)
            with path.open("rb") as saved:
                shutil.copyfileobj(saved, self.file)

    @classmethod
    def recognises(cls, start: bytes) -> bool:
        return start.startswith(b"\x89HDF")

    @classmethod
    def read(cls, path: Path) -> Iterator[Poses]:
        project = load_project(path)
        ids = track_ids([track.name for track in project.tracks])
        for labelled in project.labeled_frames:
            (skeleton,) = project.skeletons
            # A prediction that someone has corrected is kept beside the correction.
            instances = [*labelled.user_instances, *labelled.unused_predictions]
            name = labelled.video.filename
            source = (
                name if isinstance(name, str) else str(Path(name[0]).parent) if name[1:] else name[0]
            ) or None
            frame = int(labelled.frame_idx)
            yield restore_poses(
                [_joints(each) for each in instances],
                skeleton.node_names,
                limbs_of(skeleton.node_names, skeleton.edge_names),
                ids=[
                    ids[each.track.name] if each.track else len(ids) + i for i, each in enumerate(instances)
                ],
                scores=[getattr(each, "score", 1) for each in instances],
                source=source,
                frame=frame if frame or is_of_video(source, frame) else None,
            )

    def _video(self, source: str | None) -> Any:
        """By its whole path, so that SLEAP finds it from any folder."""
        name: str | list[str] = source or ""
        if source and Path(source).is_dir():
            name = [str(file.absolute()) for file in frame_files(source)]
        elif source and Path(source).exists():
            name = str(Path(source).absolute())
        return self._sleap.Video(name, open_backend=False)

    def _instance(self, poses: Poses, subject: int) -> Any:
        track = None
        if poses.track_ids is not None:
            identity = int(poses.track_ids[subject])
            track = self._tracks.setdefault(identity, self._sleap.Track(track_name(identity)))
        instance = self._sleap.PredictedInstance.empty(self._skeleton, float(poses.scores[subject]), track)
        instance.points["xy"] = poses.keypoints[subject]
        instance.points["score"] = poses.confidence[subject]
        instance.points["visible"] = poses.seen[subject]
        return instance


def _joints(instance: Any) -> Any:
    points = instance.points
    confidence = points["score"] if "score" in points.dtype.names else np.ones(len(points))
    return np.column_stack([points["xy"], confidence, points["visible"]])
