"""Poses drawn over their picture."""

import cv2
import numpy as np
from numpy.typing import NDArray

from slempose.io.images import ImageLike, Rgb, read_image
from slempose.pose.angles import AngleJoints, chosen_angles
from slempose.pose.poses import Poses

Colour = tuple[int, int, int]

# Okabe and Ito's palette, which the colour-blind can tell apart.
_COLOURS: dict[str, Colour] = {
    "left_upper_arm": (213, 94, 0),
    "left": (230, 159, 0),
    "right_upper_arm": (0, 114, 178),
    "right": (86, 180, 233),
}
_MIDDLE: Colour = (0, 158, 115)
_OUTLINE: Colour = (0, 0, 0)
_WHITE: Colour = (255, 255, 255)
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_SURE = 0.5
_SUBPIXEL_BITS = 4


def draw_poses(image: ImageLike, poses: Poses, *, angles: bool | AngleJoints = False) -> Rgb:
    """A copy of the picture with limbs, joints and track ids on it, and if wanted, angles in degrees.

    The subject's left is orange and the right blue. A joint that is probably not visible is left out, with
    its limbs, and one whose confidence is below one half is hollow. `angles` is True for the usual ones,
    or names some as `Poses.angles` takes them.
    """
    canvas = read_image(image).copy()
    wanted = chosen_angles({} if angles is True else angles, poses.names) if angles else {}
    degrees = poses.angles(wanted) if wanted else {}
    for subject, (box, extent) in enumerate(zip(poses.boxes, poses.extents, strict=True)):
        stroke = int(np.clip((extent[2:] - extent[:2]).max() / 90, 1, min(canvas.shape[:2]) / 50 + 1))
        _draw_subject(canvas, poses.select(subject), stroke)
        for name, values in degrees.items():
            if np.isfinite(values[subject]):
                vertex = poses.keypoints[subject, poses.names.index(wanted[name][1])]
                _label(
                    canvas,
                    f"{values[subject]:.0f}",
                    vertex - np.array([0, 5 * stroke + 8]),
                    stroke,
                    limb_colour(name),
                )
        if poses.track_ids is not None:
            _label(canvas, str(poses.track_ids[subject]), (box[:2] + box[2:]) / 2, stroke)
    return canvas


def add_caption(canvas: Rgb, text: str) -> None:
    """Write a line in the top left corner."""
    scale = max(0.35, min(canvas.shape[:2]) / 900)
    _text(canvas, text, (3, 3), scale, _WHITE)


def _draw_subject(canvas: Rgb, pose: Poses, stroke: int) -> None:
    points = pose.keypoints[0]
    shown = pose.seen[0]
    for name, ends in zip(pose.limb_names, pose.limbs[0], strict=True):
        if np.isfinite(ends).all() and not (ends[:, None] == points[~shown]).all(axis=-1).any():
            for colour, width in ((_OUTLINE, stroke + 2), (limb_colour(name), stroke)):
                cv2.line(canvas, _fixed(ends[0]), _fixed(ends[1]), colour, width, cv2.LINE_AA, _SUBPIXEL_BITS)
    for joint in np.flatnonzero(shown):
        _disc(canvas, points[joint], stroke + 2, _OUTLINE)
        _disc(canvas, points[joint], stroke + 1, limb_colour(pose.names[joint]))
        if pose.confidence[0, joint] < _SURE:
            _disc(canvas, points[joint], 0.6 * (stroke + 1), _OUTLINE)


def limb_colour(name: str) -> Colour:
    return _COLOURS.get(name) or _COLOURS.get(name.partition("_")[0], _MIDDLE)


def _fixed(point: NDArray[np.float64]) -> list[int]:
    return np.rint(point.clip(-1e6, 1e6) * (1 << _SUBPIXEL_BITS)).astype(int).tolist()


def _disc(canvas: Rgb, centre: NDArray[np.float64], radius: float, colour: Colour) -> None:
    fixed_radius = round(radius * (1 << _SUBPIXEL_BITS))
    cv2.circle(canvas, _fixed(centre), fixed_radius, colour, cv2.FILLED, cv2.LINE_AA, _SUBPIXEL_BITS)


def _label(canvas: Rgb, text: str, centre: NDArray[np.float64], stroke: int, colour: Colour = _WHITE) -> None:
    scale = 0.3 + 0.1 * stroke
    size, _ = cv2.getTextSize(text, _FONT, scale, 1)
    x, y = np.rint(centre.clip(-1e6, 1e6) - np.divide(size, 2)).astype(int).tolist()
    _text(canvas, text, (x, y), scale, colour)


def _text(canvas: Rgb, text: str, corner: tuple[int, int], scale: float, colour: Colour) -> None:
    (width, height), _ = cv2.getTextSize(text, _FONT, scale, 1)
    x, y = corner
    cv2.rectangle(canvas, (x - 3, y - 3), (x + width + 3, y + height + 3), _OUTLINE, cv2.FILLED)
    cv2.putText(canvas, text, (x, y + height), _FONT, scale, colour, 1, cv2.LINE_AA)
