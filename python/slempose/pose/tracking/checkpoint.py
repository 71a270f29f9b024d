"""The checkpoint of a run: a line of JSON for its settings, then one for each finished frame."""

import io
import itertools
import json
import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from slempose.errors import FormatError, SlemposeWarning
from slempose.io.atomic import NamedFile, PathLike
from slempose.pose.poses import Poses
from slempose.pose.tracking.tracks import TrackerState
from slempose.pose.tracking.windows import Step

_SIGNATURE = b'{"slempose track checkpoint": '
_VERSION, _END = b"2, ", b'"complete"\n'


class Checkpoint:
    """Call `replay`, then `extend` with the steps that follow `restart`."""

    def __init__(self, path: PathLike, settings: dict[str, Any], margin: int) -> None:
        self._path = Path(path)
        self._header = _SIGNATURE + _VERSION + json.dumps(settings).encode()[1:] + b"\n"
        self._margin = margin
        self._sound_bytes = 0
        self._last_frame = -1
        self.is_complete = False
        self.restart: tuple[int, TrackerState] | None = None
        """A frame far enough back for the first new frame to have its whole window, and its state."""

    def replay(self) -> Iterator[Poses]:
        if not self._path.exists():
            return
        with self._path.open("rb") as file:
            if (header := file.readline()) != self._header:
                self._report_other_run(header)
                return
            self._sound_bytes = len(header)
            recent: deque[tuple[int, TrackerState | None]] = deque(maxlen=self._margin + 1)
            for line in file:
                self.is_complete = line == _END
                if (parsed := _parse(line)) is None:  # the end, or a line cut short by a kill or a full disk
                    return
                poses, self._last_frame, state = parsed
                self._sound_bytes += len(line)
                recent.append((self._last_frame, state))
                if len(recent) == recent.maxlen and (oldest := recent[0][1]):
                    self.restart = recent[0][0], oldest
                yield poses

    def extend(self, steps: Iterable[Step]) -> Iterator[Poses]:
        new = (step for step in steps if (step.poses.frame or 0) > self._last_frame)
        if (first := next(new, None)) is None:  # A run that fails at once leaves no file, and spoils none.
            return
        with io.BufferedWriter(NamedFile(self._path, "a", self._path)) as file:
            file.truncate(self._sound_bytes)
            file.write(b"" if self._sound_bytes else self._header)
            for step in itertools.chain([first], new):
                file.write(_line(step))
                file.flush()
                yield step.poses
            file.write(_END)

    def _report_other_run(self, header: bytes) -> None:
        if not _SIGNATURE.startswith(header[: len(_SIGNATURE)]):
            raise FormatError(f"{self._path} is not a checkpoint of slempose's tracker")
        message = f"{self._path} is from another video, model, release or settings; starting afresh"
        warnings.warn(message, SlemposeWarning, stacklevel=2)


def _line(step: Step) -> bytes:
    entry = {"poses": vars(step.poses), "state": step.state and asdict(step.state)}
    return json.dumps(entry, default=lambda array: array.tolist()).encode() + b"\n"


def _parse(line: bytes) -> tuple[Poses, int, TrackerState | None] | None:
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
            "visible": (joints,),
            "extents": (4,),
            "limbs": (limbs, 2, 2),
            "scores": (),
            "boxes": (4,),
        }
        fields |= {
            key: np.array(fields[key], np.float64).reshape(count, *shape) for key, shape in shapes.items()
        }
        fields["track_ids"] = np.array(fields["track_ids"], np.int64).reshape(count)
        parsed = (
            Poses(**fields),
            int(fields["frame"]),
            entry["state"] and TrackerState.from_plain(entry["state"]),
        )
    except (AttributeError, KeyError, OverflowError, RecursionError, TypeError, ValueError):
        return None
    return parsed if line.endswith(b"\n") else None
