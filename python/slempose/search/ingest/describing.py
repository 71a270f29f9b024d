"""Describing one picture or video, on a thread or on a cluster's worker."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slempose.errors import InputError
from slempose.io.images import ImageLike, Rgb, picture_info, read_image
from slempose.io.video import Video, is_video
from slempose.retrieval.local import LocalCoder
from slempose.runtime import map_parallel
from slempose.search.describer import Describer
from slempose.search.files import digest_of
from slempose.search.store.sources import Entry, Source


@dataclass(frozen=True, eq=False)
class Task:
    """A picture or video to describe, and then what came of it."""

    source: Source
    image: ImageLike | None
    known: bool = False
    """Whether the index has an earlier version of it."""
    vectors: NDArray[np.float32] | None = None
    features: tuple[NDArray[np.uint8], ...] = ()
    entries: tuple[Entry, ...] = ()
    error: Exception | None = None


@dataclass(frozen=True)
class Describing:
    """The function that is applied to each task."""

    describer: Describer
    local: LocalCoder | None = None
    frames_in_parallel: bool = False

    def __call__(self, task: Task) -> Task:
        source, features, entries = task.source, [], []
        vectors = [np.empty((0, self.describer.dimensions), np.float32)]
        try:
            if isinstance(task.image, Path) and source.root is not None:
                source = source.with_details(task.image)._replace(
                    digest=source.digest or digest_of(task.image)
                )
            for number, time, (rows, boxes, local) in self._pictures(task.image, source.step or 1):
                vectors.append(rows)
                features += local
                entries += [_entry(source, number, time, i, boxes) for i in range(len(rows))]
        except (OSError, InputError) as error:
            return replace(task, error=error)
        return Task(source, None, task.known, np.concatenate(vectors), tuple(features), tuple(entries))

    def _pictures(self, image: Any, step: int) -> Iterable[tuple[int | None, float | None, Any]]:
        if not is_video(image):
            count = picture_info(image).pages if isinstance(image, Path) else 1
            pages = range(count) if count > 1 else [None]
            return [(page, None, self._describe(read_image(image, page=page))) for page in pages]
        apply: Any = map_parallel if self.frames_in_parallel else map
        return apply(
            lambda frame: (frame.number, frame.time, self._describe(frame.image)),
            Video(image).frames(step=step),
        )

    def _describe(self, image: Rgb) -> tuple[Any, ...]:
        local = [] if self.local is None else [self.local.encode(image)]
        return *self.describer.entries(image), local


def _entry(source: Source, frame: int | None, time: float | None, position: int, boxes: Any) -> Entry:
    suffix = ("" if frame is None else f"@{frame}") + ("" if boxes is None else f"#{position}")
    box = None if boxes is None else tuple(boxes[position].tolist())
    return Entry(source.entry_id(suffix), source.id, frame, time, box)
