"""Which clips a run has, and where the results of each go."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from slempose.errors import InputError
from slempose.export import exporter_for
from slempose.io.outputs import is_stream
from slempose.io.video import is_video, public_name
from slempose.jobs.job import Job, distinct
from slempose.jobs.track.settings import Outputs, VideoSource


@dataclass(frozen=True)
class Clip:
    source: VideoSource
    poses: Path | None
    drawing: Path | None
    checkpoint: Path | None

    def __str__(self) -> str:
        return public_name(self.source)


def find_videos(sources: Sequence[VideoSource]) -> list[VideoSource]:
    """With each folder replaced by its own videos."""
    found: list[VideoSource] = []
    for source in sources:
        if not (isinstance(source, Path) and source.is_dir()):
            found.append(source)
        elif inside := sorted(path for path in source.glob("[!.]*") if is_video(path)):
            found += inside
        else:
            raise InputError(f"{source} holds no videos; if its images are the frames of one, add --frames")
    return list(dict.fromkeys(found))


def plan(job: Job, sources: Sequence[VideoSource], outputs: Outputs) -> list[Clip]:
    """Every output is checked now, before any work."""
    several = len(sources) > 1
    if several and outputs.drawing and not is_folder(outputs.drawing):
        raise InputError("with several videos, --draw must be a folder")
    if several and outputs.plot:
        raise InputError("--plot shows one video; with several, use --angles")
    for path, needed in ((outputs.angles, ".csv"), (outputs.plot, ".png")):
        if path and path.suffix.lower() != needed and not is_stream(path):
            raise InputError(f"cannot write {path}: its name must end in {needed}")
    ending = ""
    if outputs.poses:
        exporter = exporter_for(
            outputs.poses, outputs.file_format or ("jsonl" if is_folder(outputs.poses) else None)
        )
        if several and exporter.holds_one_video and not is_folder(outputs.poses):
            raise InputError(f"{outputs.poses} can hold one video; with several, --out must be a folder")
        ending = exporter.ending
    poses, drawings = (
        _files(job, sources, outputs.poses, ending),
        _files(job, sources, outputs.drawing, ".mp4"),
    )
    shared = job.output(outputs.angles), job.output(outputs.plot)
    clips = []
    for number, (source, *own) in enumerate(zip(sources, poses, drawings, strict=True)):
        beside = next((path for path in (*own, *shared) if path and not is_stream(path)), None)
        clips.append(Clip(source, own[0], own[1], job.checkpoint(beside, number)))
    return clips


def is_folder(path: Path) -> bool:
    """A new path without an ending is taken for one."""
    return path.is_dir() or not (path.suffix or path.exists())


def _files(job: Job, sources: Sequence[VideoSource], path: Path | None, ending: str) -> list[Path | None]:
    if path is None or not is_folder(path):
        return [job.output(path)] * len(sources)
    stems = (source.absolute().stem if isinstance(source, Path) else "live" for source in sources)
    files = list(distinct(path / f"{stem}{ending}" for stem in stems))
    job.output_folder(path, files)
    return [*files]
