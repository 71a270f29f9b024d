"""Angles as CSV for a spreadsheet: a row for each frame and subject, and a column for each angle."""

import math
from collections.abc import Mapping
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from slempose.io.text import csv_bytes, spreadsheet_text
from slempose.pose.poses import Poses


class AngleTable:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.has_rows = False

    def add(self, poses: Poses, angles: Mapping[str, NDArray[np.float64]]) -> None:
        """An angle that is NaN leaves its cell blank."""
        header = ["source", "frame", "time", "track_id", *map(spreadsheet_text, angles)]
        rows: list[list[object]] = [] if self.has_rows else [[*header]]
        for track_id, *degrees in zip(poses.ids(), *angles.values(), strict=True):
            cells = (None if math.isnan(each) else round(float(each), 1) for each in degrees)
            rows.append([spreadsheet_text(poses.source or ""), poses.frame, poses.time, track_id, *cells])
        self._file.write(csv_bytes(rows))
        self.has_rows = True
