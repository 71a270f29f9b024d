"""Poses for many files at once: on all threads, in order, and past the files that fail."""

import logging
import os
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from slempose.cluster import Cluster, spread
from slempose.errors import FormatError, InputError
from slempose.export import write_poses
from slempose.io.atomic import PathLike
from slempose.io.images import find_images, picture_info, read_image, write_image
from slempose.io.outputs import is_ours, is_stream
from slempose.jobs.explain import draw_explanations, labels_by_picture
from slempose.jobs.job import Job, OnError, distinct
from slempose.pose.boxes import BoxKind
from slempose.pose.drawing import draw_poses
from slempose.pose.examples import Example
from slempose.pose.model import PoseModel
from slempose.pose.poses import Poses
from slempose.pose.registry import load_model
from slempose.runtime import map_parallel, progress

_OVERLAY_SUFFIXES = (".jpg", ".jpeg", ".png")
_FILES_PER_TASK = 4
_NOTABLE_KINDS = ("raw files", "videos", "broken links")  # what a user may have expected results for


@dataclass
class PoseSummary:
    first: list[Poses] = field(default_factory=list)
    """As many results as were to be kept."""
    pictures: int = 0
    empty_pictures: int = 0
    subjects: int = 0
    failed: int = 0


def pose_files(
    paths: Sequence[PathLike],
    *,
    model: PathLike | None = None,
    locator: PathLike | None = None,
    out: PathLike | None = None,
    file_format: str | None = None,
    ids_from: PathLike | None = None,
    keep: int | None = None,
    on_error: OnError | None = None,
    **options: Any,
) -> PoseSummary:
    """`predict_files` into `write_poses`, as one job. The summary holds the first `keep` results."""
    summary = PoseSummary()

    def results(job: Job) -> Iterator[Poses]:
        for poses in predict_files(paths, model=load_models(model, locator), on_error=job.fail, **options):
            summary.pictures += 1
            summary.empty_pictures += len(poses) == 0
            summary.subjects += len(poses)
            if keep is None or len(summary.first) < keep:
                summary.first.append(poses)
            yield poses
        if not summary.pictures:
            job.give_up()

    with Job(inputs=[*paths, model, locator, ids_from, options.get("labels")], on_error=on_error) as job:
        if out is None:
            deque(results(job), maxlen=0)
        else:
            write_poses(job.output(out), results(job), file_format=file_format, ids_from=ids_from)
    summary.failed = len(job.failed)
    return summary


def load_models(model: PathLike | None, locator: PathLike | None) -> PoseModel:
    """The model, finding its subjects as the model `locator` does if that is given."""
    loaded = load_model(model)
    return loaded if locator is None else loaded.with_locator(load_model(locator))


def predict_files(
    paths: PathLike | Iterable[PathLike],
    *,
    model: PoseModel | PathLike | None = None,
    boxes: ArrayLike | None = None,
    box_kind: BoxKind | None = None,
    draw: PathLike | None = None,
    explain: PathLike | None = None,
    labels: PathLike | None = None,
    on_error: Callable[[Path, Exception], None] | None = None,
    client: Cluster = None,
) -> Iterator[Poses]:
    """One result per picture among `paths`, which may be folders. A TIFF's pages are its frames.

    Args:
        boxes: the same boxes for every picture; by default the model finds the subjects.
        draw: a folder for overlays, which mirrors the folders that were given.
        explain: such a folder for pictures of the inside of each prediction.
        labels: a data set whose true poses those pictures show.
        on_error: is told of each file that fails, and the rest go on. By default the error is raised.
        client: a Dask client or a scheduler's address, whose workers then take the files.
    """
    model = load_model(model)
    roots = [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    tasks = _plan(_find_pictures(roots, [draw, explain]), draw, explain, labels)
    attempt = _Estimating(model, boxes, box_kind)
    if client is not None:
        outcomes = spread(attempt, (task.absolute() for task in tasks), client, chunk=_FILES_PER_TASK)
    else:
        # A lone picture gets all threads inside the kernels instead.
        outcomes = map_parallel(attempt, tasks) if len(tasks) > 1 else map(attempt, tasks)
    for task, outcome in zip(tasks, progress(outcomes, "estimating", len(tasks)), strict=True):
        if not isinstance(outcome, Exception):
            yield from (replace(poses, source=str(task.source)) for poses in outcome)
        elif on_error:
            on_error(task.source, outcome)
        else:
            raise outcome


class _Task(NamedTuple):
    source: Path
    overlay: Path | None
    explanation: Path | None
    labelled: Sequence[Example]

    def absolute(self) -> "_Task":
        """For workers, which have working folders of their own."""
        overlay, explanation = (path and path.absolute() for path in (self.overlay, self.explanation))
        return _Task(self.source.absolute(), overlay, explanation, self.labelled)


@dataclass(frozen=True)
class _Estimating:
    """What threads or a cluster's workers do with each file."""

    model: PoseModel
    boxes: ArrayLike | None
    box_kind: BoxKind | None

    def __call__(self, task: _Task) -> list[Poses] | Exception:
        try:
            pages = 1 if is_stream(task.source) else picture_info(task.source).pages  # A pipe opens once.
            return [self._predict(task, page if pages > 1 else None) for page in range(pages)]
        except (FormatError, OSError) as error:
            return error
        except InputError as error:
            return InputError(f"{task.source}: {error}")

    def _predict(self, task: _Task, page: int | None) -> Poses:
        def prepared(path: Path) -> Path:
            path.parent.mkdir(parents=True, exist_ok=True)
            return path if page is None else path.with_stem(f"{path.stem}-page{page}")

        image = read_image(task.source, page=page)
        poses = self.model.predict(image, boxes=self.boxes, box_kind=self.box_kind)
        if task.overlay:
            write_image(prepared(task.overlay), draw_poses(image, poses))
        if task.explanation:
            explanations = self.model.explain(image, boxes=self.boxes, box_kind=self.box_kind)
            draw_explanations(prepared(task.explanation), explanations, task.labelled)
        return replace(poses, frame=page)


def _find_pictures(roots: Sequence[Path], outputs: Iterable[PathLike | None]) -> dict[Path, Path]:
    """Each picture, with its name below the folder that was given."""
    folders = [Path(folder).resolve() for folder in outputs if folder is not None]
    names: dict[Path, Path] = {}
    passed_over: Counter[str] = Counter()
    for root in roots:
        if not root.is_dir():
            names[root] = Path(root.name)
            continue
        inner = [folder for folder in folders if folder not in root.resolve().parents]
        for path in find_images(root, passed_over=lambda _, kind: passed_over.update([kind])):
            # What an earlier run drew is no input, but the user's own pictures beside it are.
            if not (any(path.resolve().is_relative_to(folder) for folder in inner) and is_ours(path)):
                names[path] = path.relative_to(root)
    if notable := [f"{kind} ({passed_over[kind]})" for kind in _NOTABLE_KINDS if passed_over[kind]]:
        logging.getLogger("slempose").info(f"left out: {', '.join(notable)}")
    if not names:
        raise InputError(f"there are no images in {', '.join(map(str, roots))}")
    return names


def _plan(
    pictures: dict[Path, Path], draw: PathLike | None, explain: PathLike | None, labels: PathLike | None
) -> list[_Task]:
    """An overlay that would replace a picture is refused now, before any is drawn."""
    truth = {} if labels is None else labels_by_picture(labels)
    if labels is not None and not any(source.resolve() in truth for source in pictures):
        raise InputError(f"{labels} labels none of these pictures: it knows them by their paths")
    overlays, names = distinct(map(_overlay_name, pictures.values())), distinct(pictures.values())
    tasks = [
        _Task(
            source,
            None if draw is None else Path(draw, overlay),
            None if explain is None else Path(explain, name),
            truth.get(source.resolve(), ()) if truth else (),
        )
        for source, overlay, name in zip(pictures, overlays, names, strict=True)
    ]
    with Job(inputs=pictures) as job:
        if draw is not None:
            job.output_folder(draw, (task.overlay for task in tasks if task.overlay))
        if explain is not None:
            job.output_folder(explain)
    return tasks


def _overlay_name(name: Path) -> Path:
    return name if name.suffix.lower() in _OVERLAY_SUFFIXES else Path(f"{name}.jpg")
