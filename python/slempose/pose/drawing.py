"""Poses drawn over their picture."""

from collections.abc import Generator, Iterable

import cv2
import numpy as np
from numpy.typing import NDArray

from slempose.io.images import ImageLike, Rgb, read_image
from slempose.io.video import Frame, VideoWriter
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
_SURE = 0.5
_SUBPIXEL_BITS = 4


def draw_poses(image: ImageLike, poses: Poses) -> Rgb:
    """A copy of the picture with limbs, joints and track ids on it.

    The subject's left is orange and the right blue. A joint whose confidence is below one half is hollow.
    """
    canvas = read_image(image).copy()
    for subject, box in enumerate(poses.boxes):
        stroke = int(np.clip((box[2] - box[0]) / 22, 1, min(canvas.shape[:2]) / 50 + 1))
        for name, ends in zip(poses.limb_names, poses.limbs[subject], strict=True):
            if np.isfinite(ends).all():
                for colour, width in ((_OUTLINE, stroke + 2), (limb_colour(name), stroke)):
                    cv2.line(
                        canvas, _fixed(ends[0]), _fixed(ends[1]), colour, width, cv2.LINE_AA, _SUBPIXEL_BITS
                    )
        joints = zip(poses.names, poses.keypoints[subject], poses.confidence[subject], strict=True)
        for name, point, confidence in joints:
            if np.isfinite(point).all():
                _disc(canvas, point, stroke + 2, _OUTLINE)
                _disc(canvas, point, stroke + 1, limb_colour(name))
                if confidence < _SURE:
                    _disc(canvas, point, 0.6 * (stroke + 1), _OUTLINE)
        if poses.track_ids is not None:
            _label(canvas, str(poses.track_ids[subject]), (box[:2] + box[2:]) / 2, stroke)
    return canvas


def limb_colour(name: str) -> Colour:
    return _COLOURS.get(name) or _COLOURS.get(name.partition("_")[0], _MIDDLE)


def _fixed(point: NDArray[np.float64]) -> list[int]:
    return np.rint(point.clip(-1e6, 1e6) * (1 << _SUBPIXEL_BITS)).astype(int).tolist()


def _disc(canvas: Rgb, centre: NDArray[np.float64], radius: float, colour: Colour) -> None:
    fixed_radius = round(radius * (1 << _SUBPIXEL_BITS))
    cv2.circle(canvas, _fixed(centre), fixed_radius, colour, cv2.FILLED, cv2.LINE_AA, _SUBPIXEL_BITS)


def _label(canvas: Rgb, text: str, centre: NDArray[np.float64], stroke: int) -> None:
    font, scale = cv2.FONT_HERSHEY_SIMPLEX, 0.3 + 0.1 * stroke
    (width, height), _ = cv2.getTextSize(text, font, scale, 1)
    x, y = round(centre[0] - width / 2), round(centre[1] + height / 2)
    cv2.rectangle(canvas, (x - 3, y - height - 3), (x + width + 3, y + 3), _OUTLINE, cv2.FILLED)
    cv2.putText(canvas, text, (x, y), font, scale, (255, 255, 255), 1, cv2.LINE_AA)


def draw_video(
    results: Iterable[Poses], frames: Iterable[Frame], writer: VideoWriter
) -> Generator[Poses, None, None]:
    """Passes the results on, having drawn each on its frame. Closing this finishes the video."""
    with writer:
        for poses, frame in zip(results, frames, strict=False):
            writer.write(draw_poses(frame.image, poses))
            yield poses
