"""DeepLabCut's table of predictions, as CSV or HDF5: a row for each frame, three columns for each joint."""

import itertools
import math
import pickle
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from slempose.errors import InputError, needing_extra
from slempose.export.exporter import Exporter, is_of_video
from slempose.export.restoring import limbs_of, restore_poses, track_ids, track_name
from slempose.io.deeplabcut import read_table
from slempose.io.text import csv_bytes, from_spreadsheet_text, spreadsheet_text
from slempose.pose.poses import Poses

_COORDS = ("x", "y", "likelihood")
_KEY = "df_with_missing"
_HDF5 = b"\x89HDF"
_ROWS_PER_CHUNK = 4096
_MOST_APPENDABLE_COLUMNS = 900  # pandas keeps their names in one attribute, which HDF5 holds to 64 kB

_Row = tuple[int | str, NDArray[np.float64]]


class DeepLabCutCsv(Exporter):
    """The columns depend on all tracks, so the frames wait in a temporary file until the last has come."""

    ending = ".dlc.csv"
    holds_one_video = True
    single_layout_for_pictures = False
    """Labelling tools want it, but `movement` reads that layout only with frames' numbers."""

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        self._waiting = tempfile.TemporaryFile()  # noqa: SIM115
        self._ids: set[int] = set()
        self._last: Poses | None = None
        self._is_video = False

    def add(self, poses: Poses) -> None:
        if self._last is not None:
            _check_follows(poses, self._last)
        self._ids.update(poses.ids())
        self._last, self._is_video = poses, is_of_video(poses.source, poses.frame)
        page = "" if poses.frame is None else f"@{poses.frame}"
        picture = re.sub("^#", "./#", poses.source or "")  # Or else its row would pass for a comment.
        index = poses.frame if self._is_video else picture + page
        # As in DeepLabCut's own files, a joint that is not seen keeps its place, and is unlikely.
        likelihood = np.where(poses.seen, poses.confidence, 0)
        joints = np.dstack([poses.keypoints.round(2), likelihood.round(3)])
        self._waiting.write(pickle.dumps((index, poses.ids(), joints)))

    def finish(self) -> None:
        levels = self._levels()
        columns = zip(*itertools.product(*levels.values()), strict=True)
        for level, cells in zip(levels, columns, strict=True):
            self.file.write(csv_bytes([[level, *map(spreadsheet_text, cells)]]))
        for index, values in self._rows():
            numbers = [None if math.isnan(value) else value for value in values.tolist()]
            self.file.write(csv_bytes([[spreadsheet_text(str(index)), *numbers]]))

    def close(self) -> None:
        self._waiting.close()

    @classmethod
    def recognises(cls, start: bytes) -> bool:
        return not start.startswith(_HDF5) and start.lower().lstrip(b'"').startswith(b"scorer")

    @classmethod
    def read(cls, path: Path) -> Iterator[Poses]:
        columns, lines = read_table(path)
        names = [*map(from_spreadsheet_text, columns)]
        ids, limbs = (
            track_ids([*dict.fromkeys(name for line in lines for name in line.poses)]),
            limbs_of(names),
        )
        for line in lines:
            picture, _, number = line.name.rpartition("@")
            source, frame = (picture, int(number)) if number.isdecimal() else (line.name, None)
            joints = [[*each.get(name, [None] * 3), None] for each in line.poses.values() for name in columns]
            values = np.array(joints, float).reshape(-1, 4)
            values[values[:, 2] == 0, 3] = 0
            yield restore_poses(
                values,
                names,
                limbs,
                ids=[ids[name] for name in line.poses],
                source=from_spreadsheet_text(source) or None,
                frame=frame,
            )

    def _levels(self) -> dict[str, list[str]]:
        """One subject in a video gets the single-animal layout, which more programs read."""
        if self._last is None:
            raise InputError("there are no results, and a DeepLabCut table needs their joints for its header")
        is_single = self._ids <= {0} and (self._is_video or self.single_layout_for_pictures)
        individuals = {} if is_single else {"individuals": [*map(track_name, sorted(self._ids or {0}))]}
        return {"scorer": ["slempose"], **individuals, "bodyparts": [*self._last.names], "coords": [*_COORDS]}

    def _rows(self) -> Iterator[_Row]:
        """Programs take a row's position for its frame, so those that were passed over get empty rows."""
        places = {identity: place for place, identity in enumerate(sorted(self._ids or {0}))}
        end, frame = self._waiting.tell(), 0
        self._waiting.seek(0)
        while self._waiting.tell() < end:
            index, ids, joints = pickle.load(self._waiting)
            values = np.full((len(places), *joints.shape[1:]), np.nan)
            if not isinstance(index, str):
                yield from ((skipped, values.flatten()) for skipped in range(frame, index))
                frame = index + 1
            values[[places[identity] for identity in ids]] = joints
            yield index, values.ravel()


class DeepLabCutHdf5(DeepLabCutCsv):
    ending = ".h5"

    def __init__(self, file: BinaryIO) -> None:
        with needing_extra("animals", "writing DeepLabCut's .h5"):
            import pandas  # noqa: F401
            import tables  # noqa: F401
        super().__init__(file)

    def finish(self) -> None:
        import pandas

        levels, rows = self._levels(), self._rows()
        columns = pandas.MultiIndex.from_product([*levels.values()], names=[*levels])

        def table(some: list[_Row]) -> Any:
            return pandas.DataFrame([row for _, row in some], [index for index, _ in some], columns, float)

        with tempfile.NamedTemporaryFile(suffix=self.ending) as named:  # PyTables takes only a name.
            with pandas.HDFStore(named.name, "w") as store:
                if self._is_video and len(columns) <= _MOST_APPENDABLE_COLUMNS:
                    while chunk := [*itertools.islice(rows, _ROWS_PER_CHUNK)]:
                        store.append(_KEY, table(chunk), index=False)
                else:
                    store.put(_KEY, table([*rows]), track_times=False)
            shutil.copyfileobj(named, self.file)

    @classmethod
    def recognises(cls, start: bytes) -> bool:
        return start.startswith(_HDF5)


def _check_follows(poses: Poses, last: Poses) -> None:
    if poses.names != last.names:
        raise InputError("a DeepLabCut table takes the results of one skeleton, and these have several")
    is_video = [is_of_video(each.source, each.frame) for each in (poses, last)]
    is_later = poses.source == last.source and (poses.frame or 0) > (last.frame or 0)
    if any(is_video) and not (all(is_video) and is_later):
        raise InputError("a DeepLabCut table takes one video's frames, in order: write a file for each video")
