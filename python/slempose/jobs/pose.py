"""Poses for many files at once: on all threads, in order, and past the files that fail."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from numpy.typing import ArrayLike

from slempose.cluster import Cluster, spread
from slempose.errors import FormatError, InputError
from slempose.io.atomic import PathLike
from slempose.io.images import count_pages, find_images, read_image, write_image
from slempose.jobs.job import distinct
from slempose.pose.boxes import BoxKind
from slempose.pose.drawing import draw_poses
from slempose.pose.model import PoseModel
from slempose.pose.poses import Poses
from slempose.pose.registry import load_model
from slempose.runtime import map_parallel, progress

_OVERLAY_SUFFIXES = (".jpg", ".jpeg", ".png")
_FILES_PER_TASK = 4


class _Job(NamedTuple):
    source: Path
    overlay: Path | None


@dataclasses.dataclass(frozen=True)
class _Estimating:
    """What threads or a cluster's workers do with each file."""

    model: PoseModel
    boxes: ArrayLike | None
    box_kind: BoxKind | None

    def __call__(self, job: _Job) -> list[Poses] | Exception:
        try:
            pages = count_pages(job.source)
            return [self._predict(job, page if pages > 1 else None) for page in range(pages)]
        except (FormatError, OSError) as error:
            return error
        except InputError as error:
            return InputError(f"{job.source}: {error}")

    def _predict(self, job: _Job, page: int | None) -> Poses:
        image = read_image(job.source, page=page)
        poses = self.model.predict(image, boxes=self.boxes, box_kind=self.box_kind)
        if job.overlay:
            job.overlay.parent.mkdir(parents=True, exist_ok=True)
            target = job.overlay if page is None else job.overlay.with_stem(f"{job.overlay.stem}-page{page}")
            write_image(target, draw_poses(image, poses))
        return dataclasses.replace(poses, frame=page)


def predict_files(
    paths: PathLike | Iterable[PathLike],
    *,
    model: PoseModel | PathLike | None = None,
    boxes: ArrayLike | None = None,
    box_kind: BoxKind | None = None,
    draw: PathLike | None = None,
    on_error: Callable[[Path, Exception], None] | None = None,
    client: Cluster = None,
) -> Iterator[Poses]:
    """One result per picture among `paths`, which may be folders. A TIFF's pages are its frames.

    Args:
        boxes: the same boxes for every picture; by default the model finds the subjects.
        draw: a folder for overlays, which mirrors the folders that were given.
        on_error: is told of each file that fails, and the rest go on. By default the error is raised.
        client: a Dask client or a scheduler's address, whose workers then take the files.
    """
    model = model if isinstance(model, PoseModel) else load_model(model)
    jobs = _jobs([paths] if isinstance(paths, str | os.PathLike) else paths, draw)
    attempt = _Estimating(model, boxes, box_kind)
    if client is not None:
        # Workers have working folders of their own.
        sent = (_Job(job.source.absolute(), job.overlay and job.overlay.absolute()) for job in jobs)
        outcomes = spread(attempt, sent, client, chunk=_FILES_PER_TASK)
    else:
        # A lone picture gets all threads inside the kernels instead.
        outcomes = map_parallel(attempt, jobs) if len(jobs) > 1 else map(attempt, jobs)
    for job, outcome in zip(jobs, progress(outcomes, "estimating", len(jobs)), strict=True):
        if not isinstance(outcome, Exception):
            yield from (dataclasses.replace(poses, source=str(job.source)) for poses in outcome)
        elif on_error:
            on_error(job.source, outcome)
        else:
            raise outcome


def _jobs(paths: Iterable[PathLike], draw: PathLike | None) -> list[_Job]:
    names: dict[Path, Path] = {}
    roots = [Path(path) for path in paths]
    for root in roots:
        if not root.is_dir():
            names[root] = Path(root.name)
            continue
        found = find_images(root)
        if draw is not None and root.resolve() in Path(draw).resolve().parents:
            # An earlier run's overlays are no input.
            earlier = root / Path(draw).resolve().relative_to(root.resolve())
            found = [path for path in found if not path.is_relative_to(earlier)]
        names |= {path: path.relative_to(root) for path in found}
    if not names:
        raise InputError(f"there are no images in {', '.join(map(str, roots))}")
    if draw is None:
        return [_Job(source, None) for source in names]
    Path(draw).mkdir(parents=True, exist_ok=True)
    overlays = [Path(draw, name) for name in distinct(map(_overlay_name, names.values()))]
    if clashes := {path.resolve() for path in overlays} & {path.resolve() for path in names}:
        raise InputError(f"an overlay would replace {min(clashes)}: draw into another folder")
    return [_Job(*pair) for pair in zip(names, overlays, strict=True)]


def _overlay_name(name: Path) -> Path:
    return name if name.suffix.lower() in _OVERLAY_SUFFIXES else Path(f"{name}.jpg")
