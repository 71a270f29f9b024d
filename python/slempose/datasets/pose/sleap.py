"""SLEAP's projects (Pereira et al., Nature Methods 2022), read by sleap-io."""

import hashlib
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from slempose.datasets.pose import geometry
from slempose.datasets.pose.reading import expecting, is_test_name, label_files
from slempose.datasets.pose.records import Annotation, Record, dataset_of
from slempose.datasets.pose.resolver import Resolver
from slempose.errors import FormatError, SlemposeWarning
from slempose.io.atomic import replacing
from slempose.io.cache import cache_folder
from slempose.io.images import read_image
from slempose.io.kinds import IMAGE_SUFFIXES
from slempose.io.sleap import load_project
from slempose.io.video import is_video
from slempose.pose.boxes import bounds
from slempose.pose.examples import PoseDataset, Unjointed

LABEL_FILES = ("[!.]*.slp",)


def read_sleap(path: Path) -> PoseDataset:
    """One project, or a folder of SLEAP's splits, such as train.pkg.slp and val.pkg.slp."""
    files = label_files(path, LABEL_FILES)
    if sum(not is_test_name(file.stem) for file in files) > 1:
        raise FormatError(
            f"{path} holds several SLEAP projects, {', '.join(f.name for f in files)}; name one"
        )
    sides: tuple[list[Record], list[Record]] = [], []
    skeletons = []
    for file in files:
        project = load_project(file)
        skeletons += project.skeletons
        with expecting(file, "a SLEAP project"):
            sides[is_test_name(file.stem)].extend(_records(file, project))
    if not any(record.subjects for side in sides for record in side):
        raise FormatError(f"{path} has no labelled keypoints")
    pairs = tuple(dict.fromkeys(tuple(sorted(pair)) for each in skeletons for pair in each.symmetry_names))
    return dataset_of(
        "SLEAP",
        *sides,
        names=[*dict.fromkeys(name for each in skeletons for name in each.node_names)],
        links=(link for each in skeletons for link in each.edge_names),
        mirror_pairs=pairs or None,
        may_be_people=False,
    )


def _records(path: Path, project: Any) -> list[Record]:
    frames = [each for each in project.labeled_frames if each.user_instances or each.is_negative]
    if guessed := not any(each.user_instances for each in frames):
        frames = [each for each in project.labeled_frames if each.instances]
        message = f"{path} holds only a model's predictions, which are taken as its labels"
        warnings.warn(message, SlemposeWarning, stacklevel=2)
    pictures = _Pictures(path, project.videos)
    records = []
    for frame in frames:
        video = next(number for number, each in enumerate(project.videos) if each is frame.video)
        record = Record(
            origin=f"frame {frame.frame_idx} of video {video + 1} in {path}",
            image=pictures.of(video, int(frame.frame_idx)),
            group=f"{path.name}/{video}",
            frame=int(frame.frame_idx),
        )
        for instance in frame.instances if guessed else frame.user_instances:
            if joints := geometry.labelled(
                dict(zip(instance.skeleton.node_names, instance.numpy(), strict=True))
            ):
                track_id = None if instance.track is None else project.tracks.index(instance.track)
                record.subjects.append(Annotation(joints=joints, track_id=track_id))
        # A prediction that nobody corrected is no label, but there is probably an animal.
        for instance in [] if guessed else frame.unused_predictions:
            if len(points := instance.numpy()[np.isfinite(instance.numpy()).all(axis=1)]):
                record.unjointed.append(Unjointed(bounds(points)))
        records.append(record)
    return records


class _Pictures:
    """A project's "videos" are video files, lists of pictures, or frames inside the project's own file."""

    def __init__(self, path: Path, videos: Sequence[Any]) -> None:
        self._path, self._videos = path, videos
        self._inner_names = [str(video.backend_metadata.get("dataset") or "") for video in videos]
        self._opened: dict[str, Any] = {}
        outer = (video for video, inner in zip(videos, self._inner_names, strict=True) if not inner)
        names = [str(name) for video in outer for name in np.ravel(video.filename)]
        # Projects are moved with their videos, so even a relative path may have lost its folders.
        folders = path.parent, path.parent / "videos", path.parent / "images"
        self._files = Resolver(*folders).find_all(names, all_moved=True)

    def of(self, video: int, frame: int) -> Path:
        name = self._videos[video].filename
        if self._inner_names[video].endswith("/video"):
            return self._unpacked(self._inner_names[video], frame)
        if isinstance(name, list):
            return self._files[name[frame]]
        if not (is_video(Path(name)) or Path(name).suffix.lower() in IMAGE_SUFFIXES):
            raise ValueError(f"{name} is no ordinary video; export a labels package, which holds its frames")
        return self._files[name]

    def _unpacked(self, inner_name: str, frame: int) -> Path:
        """A copy in the cache, named by its pixels, since trainers and plots read pictures from files."""
        if inner_name not in self._opened:
            from sleap_io import Video

            self._opened[inner_name] = Video.from_filename(str(self._path.absolute()), dataset=inner_name)
        pixels = read_image(self._opened[inner_name][frame])
        digest = hashlib.sha256(repr(pixels.shape).encode() + pixels.tobytes()).hexdigest()
        if not (copy := cache_folder() / "frames" / f"{digest[:32]}-{frame}.png").exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            with replacing(copy) as file:
                Image.fromarray(pixels).save(file, "PNG", compress_level=1)
        return copy
