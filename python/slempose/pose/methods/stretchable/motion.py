"""What moves: optical flow around a subject, less the camera's motion."""

from dataclasses import dataclass

import cv2
import numpy as np

from slempose.io.images import Rgb
from slempose.pose.cascade.channels import Plane
from slempose.pose.limbs.grid import FRAMING, SIDE, Array
from slempose.pose.temporal import Moment

_PIXELS_PER_CELL = 2
_SIZE = (_PIXELS_PER_CELL * SIDE, _PIXELS_PER_CELL * SIDE)
_Y, _X = np.indices((SIDE, SIDE))
_OFF_SUBJECT = (np.abs(_X - SIDE / 2) > 20) | (_Y > 60)


@dataclass(frozen=True, eq=False)
class Motion:
    """Maps on the grid, in cells per frame. All are zero for a frame without neighbours."""

    flow: Plane
    """(80, 80, 2): to the following frame."""
    figure: Plane
    """The speed against the camera's, averaged over both neighbours."""
    edges: Plane
    """The gradient of `figure`."""

    @classmethod
    def of(cls, moment: Moment, box: Array) -> "Motion":
        def grey(image: Rgb) -> np.ndarray:
            return cv2.cvtColor(FRAMING.crop(image, box, _SIZE).image, cv2.COLOR_RGB2GRAY)

        # The neighbours are cut by this frame's box, so that the box's own motion does not enter.
        own, flow, speeds = grey(moment.image), np.zeros((SIDE, SIDE, 2), np.float32), []
        in_picture = cv2.resize(own, (SIDE, SIDE), interpolation=cv2.INTER_AREA) > 0
        solver = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
        for neighbour in (moment.previous, moment.following):
            if neighbour is not None:
                found = solver.calc(own, grey(neighbour), None) / _PIXELS_PER_CELL
                flow = cv2.resize(np.nan_to_num(found), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
                speeds.append(np.linalg.norm(flow - _camera_motion(flow, in_picture), axis=2) * in_picture)
        figure = np.mean(speeds, axis=0) if speeds else np.zeros((SIDE, SIDE), np.float32)
        slopes = (cv2.Sobel(figure, -1, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
        return cls(flow * (moment.following is not None), figure, np.hypot(*slopes))


def _camera_motion(flow: Plane, in_picture: np.ndarray) -> Plane:
    """The median of the slower three quarters of what is not the subject."""
    vectors = flow[in_picture & _OFF_SUBJECT]
    if not len(vectors):
        vectors = flow.reshape(-1, 2)
    speeds = np.linalg.norm(vectors, axis=1)
    return np.median(vectors[speeds <= np.quantile(speeds, 0.75)], axis=0)
