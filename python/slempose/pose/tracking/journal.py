"""The checkpoint of a run: a line of JSON for its settings, then one for each finished frame."""

import json
import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from slempose.errors import FormatError, SlemposeWarning
from slempose.io.atomic import PathLike
from slempose.pose.poses import Poses
from slempose.pose.tracking.cast import Cast
from slempose.pose.tracking.windows import Step

_SIGNATURE = b'{"slempose track checkpoint": 1, '


class Journal:
    """Call `replay`, then `extend` with the steps that follow `restart`."""

    def __init__(self, path: PathLike, settings: dict[str, Any], margin: int) -> None:
        self._path = Path(path)
        self._header = _SIGNATURE + json.dumps(settings).encode()[1:] + b"\n"
        self._margin = margin
        self._sound_bytes = 0
        self._last_frame = -1
        self.restart: tuple[int, Cast] | None = None
        """A key frame far enough back for the first new frame to have its whole window, and its cast."""

    def replay(self) -> Iterator[Poses]:
        if not self._path.exists():
            return
        with self._path.open("rb") as file:
            if (header := file.readline()) != self._header:
                self._report_other_run(header)
                return
            self._sound_bytes = len(header)
            recent: deque[tuple[int, Cast | None]] = deque(maxlen=self._margin + 1)
            for line in file:
                if (parsed := _parse(line)) is None:  # cut short by a kill or a full disk
                    return
                poses, self._last_frame, cast = parsed
                self._sound_bytes += len(line)
                recent.append((self._last_frame, cast))
                if len(recent) == recent.maxlen and (oldest := recent[0][1]):
                    self.restart = recent[0][0], oldest
                yield poses

    def extend(self, steps: Iterable[Step]) -> Iterator[Poses]:
        with self._path.open("ab") as file:
            file.truncate(self._sound_bytes)
            file.write(b"" if self._sound_bytes else self._header)
            for step in steps:
                if (step.poses.frame or 0) > self._last_frame:
                    file.write(_line(step))
                    file.flush()
                    yield step.poses

    def _report_other_run(self, header: bytes) -> None:
        if not _SIGNATURE.startswith(header[: len(_SIGNATURE)]):
            raise FormatError(f"{self._path} is not a checkpoint of slempose's tracker")
        message = f"{self._path} is from another video, model or settings; starting afresh"
        warnings.warn(message, SlemposeWarning, stacklevel=2)


def _line(step: Step) -> bytes:
    entry = {"poses": vars(step.poses), "cast": step.cast and step.cast.to_plain()}
    return json.dumps(entry, default=lambda array: array.tolist()).encode() + b"\n"


def _parse(line: bytes) -> tuple[Poses, int, Cast | None] | None:
    try:
        entry = json.loads(line)
        fields: dict[str, Any] = {
            key: tuple(value) if isinstance(value, list) else value for key, value in entry["poses"].items()
        }
        fields["links"] = tuple(map(tuple, fields["links"]))
        joints, limbs, count = len(fields["names"]), len(fields["limb_names"]), len(fields["scores"])
        shapes = {
            "keypoints": (joints, 2),
            "confidence": (joints,),
            "limbs": (limbs, 2, 2),
            "scores": (),
            "boxes": (4,),
        }
        fields |= {
            key: np.array(fields[key], np.float64).reshape(count, *shape) for key, shape in shapes.items()
        }
        fields["track_ids"] = np.array(fields["track_ids"], np.int64).reshape(count)
        parsed = Poses(**fields), int(fields["frame"]), entry["cast"] and Cast.from_plain(entry["cast"])
    except (AttributeError, KeyError, OverflowError, RecursionError, TypeError, ValueError):
        return None
    return parsed if line.endswith(b"\n") else None
