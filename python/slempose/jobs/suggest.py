"""Picking the frames of videos that are most worth labelling, into a DeepLabCut project's folders."""

import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import yaml
from numpy.typing import NDArray
from PIL import Image

from slempose.datasets.pose.reading import read_yaml
from slempose.errors import InputError, needing_extra
from slempose.export import write_poses
from slempose.export.deeplabcut import DeepLabCutHdf5
from slempose.io.outputs import writing
from slempose.io.video import Frame, Video
from slempose.jobs.job import Job, OnError, distinct
from slempose.pose.model import PoseModel
from slempose.pose.poses import Poses
from slempose.runtime import map_parallel, progress

MAX_FRAMES = 1000

_CANDIDATES = 2000  # frames of a video that are looked at, evenly spread
_THUMBNAIL = (48, 48)
_DOUBTED = 4  # times as many frames as are wanted; the varied ones among them are taken
_FRAME_NAME = re.compile(r"img(\d+)")


@dataclass(frozen=True)
class Suggestion:
    video: Path
    folder: Path
    frames: list[int]
    guesses: Path | None
    """The model-labelled table of these frames."""


class _MachineLabels(DeepLabCutHdf5):
    single_layout_for_pictures = True


class _Candidate(NamedTuple):
    number: int
    thumbnail: NDArray[np.float32]
    poses: Poses | None


def suggest_frames(
    videos: Sequence[Path],
    project: Path,
    *,
    count: int = 20,
    model: PoseModel | None = None,
    joints: Sequence[str] = (),
    on_error: OnError | None = None,
) -> list[Suggestion]:
    """Add `count` frames of each video to `project/labeled-data/`. No file there is ever replaced.

    The frames are unlike each other and those already there. With a model they are among those that it
    doubts most, and come with its guesses. A new project gets a `config.yaml` with the joints.
    """
    if not 1 <= count <= MAX_FRAMES:
        raise InputError(f"the count of frames must be from 1 to {MAX_FRAMES}, not {count}")
    if model:
        _check_model(model, project / "config.yaml")
    folders = dict(
        zip(videos, distinct(project / "labeled-data" / each.stem for each in videos), strict=True)
    )
    suggestions: list[Suggestion] = []
    with Job(inputs=videos, on_error=on_error) as job:
        suggestions += job.each(videos, lambda video: [_suggest(job, video, folders[video], count, model)])
        if (names := model.skeleton.names if model else joints) and not (project / "config.yaml").exists():
            _write_config(project, names, suggestions)
    return suggestions


def _suggest(job: Job, video: Path, folder: Path, count: int, model: PoseModel | None) -> Suggestion:
    present = {int(name[1]) for path in folder.glob("img*") if (name := _FRAME_NAME.fullmatch(path.stem))}
    step = 1 + (Video(video).frame_count or 0) // _CANDIDATES

    def describe(frame: Frame) -> _Candidate:
        grey = cv2.resize(
            cv2.cvtColor(frame.image, cv2.COLOR_RGB2GRAY), _THUMBNAIL, None, 0, 0, cv2.INTER_AREA
        )
        poses = model.predict(frame.image) if model and frame.number not in present else None
        return _Candidate(frame.number, grey.ravel().astype(np.float32), poses)

    frames = (each for each in Video(video).frames() if each.number % step == 0 or each.number in present)
    seen = list(progress(map_parallel(describe, frames), video.name))
    fresh = [each for each in seen if each.number not in present]
    if not fresh:
        raise InputError(f"{video} has no frame that is not yet in {folder}")
    usual = int(np.median([len(each.poses) for each in fresh if each.poses is not None] or 0))
    if model:
        fresh = sorted(fresh, key=lambda each: _sureness(each.poses, usual))[: _DOUBTED * count]
    chosen = {
        each.number: each for each in _varied(fresh, [each for each in seen if each.number in present], count)
    }

    job.output_folder(folder)
    paths = {number: folder / f"img{number:0{len(str(seen[-1].number))}}.png" for number in sorted(chosen)}
    for frame in Video(video).frames(start=min(paths), stop=max(paths) + 1):
        if frame.number in paths:
            with writing(paths[frame.number]) as file:  # Not marked as ours, so that nothing replaces it.
                Image.fromarray(frame.image).save(file, "PNG")
    guesses = [(path, poses) for number, path in paths.items() if (poses := chosen[number].poses) is not None]
    return Suggestion(video, folder, list(paths), _write_guesses(folder, guesses, usual) if model else None)


def _sureness(poses: Poses | None, usual: int) -> float:
    """That of the worst subject. A frame with more or fewer subjects than usual is the most doubtful."""
    return float(poses.scores.min(initial=1)) if poses is not None and len(poses) == max(usual, 1) else 0.0


def _varied(candidates: Sequence[_Candidate], present: Sequence[_Candidate], count: int) -> list[_Candidate]:
    """Each is the farthest from all that were taken before it."""
    rows = np.array([each.thumbnail for each in candidates])
    distances, chosen = np.full(len(rows), np.inf), []
    for each in present:
        distances = np.minimum(distances, np.abs(rows - each.thumbnail).sum(axis=1))
    for _ in range(min(count, len(rows))):
        chosen.append(best := int(distances.argmax()))
        distances = np.minimum(distances, np.abs(rows - rows[best]).sum(axis=1))
        distances[best] = -1
    return [candidates[row] for row in chosen]


def _write_guesses(folder: Path, guesses: Iterable[tuple[Path, Poses]], subjects: int) -> Path:
    """Under the name that DeepLabCut gives a model's labels, which its tools offer for correction."""
    names = (folder / f"machinelabels-iter{number}.h5" for number in itertools.count())
    path = next(name for name in names if not name.exists())
    results = (
        replace(
            poses.select(np.arange(len(poses)) < max(subjects, 1)),
            source=picture.relative_to(folder.parents[1]).as_posix(),
        )
        for picture, poses in guesses
    )
    write_poses(path, results, file_format=_MachineLabels)
    return path


def _check_model(model: PoseModel, config: Path) -> None:
    with needing_extra("animals", "writing a model's guesses"):
        import tables  # noqa: F401
    settings = read_yaml(config) if config.is_file() else {}
    listed = settings.get("multianimalbodyparts") or settings.get("bodyparts")
    if isinstance(listed, list) and not set(model.skeleton.names) <= set(map(str, listed)):
        theirs = ", ".join(model.skeleton.names)
        raise InputError(f"the model is for another skeleton than {config}: its joints are {theirs}")


def _write_config(project: Path, joints: Sequence[str], suggestions: Sequence[Suggestion]) -> None:
    """What the labelling tools read of it."""
    settings = {
        "Task": project.absolute().name,
        "scorer": "labeller",
        "project_path": str(project.absolute()),
        "video_sets": {str(each.video.absolute()): {} for each in suggestions},
        "multianimalproject": False,
        "bodyparts": list(joints),
        "skeleton": [],
        **{"dotsize": 6, "pcutoff": 0.6, "colormap": "rainbow"},
    }
    with writing(project / "config.yaml") as file:
        yaml.safe_dump(settings, file, encoding="utf-8", allow_unicode=True, sort_keys=False)
