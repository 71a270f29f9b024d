"""The one place where a user's boxes are checked."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slempose.errors import InputError

_MAX_SIDE_IN_IMAGES = 20


def check_boxes(boxes: ArrayLike, image_shape: tuple[int, ...]) -> NDArray[np.float64]:
    """The boxes as an (n, 4) array. Each may reach outside the image, but must touch it."""
    try:
        checked = np.array(boxes, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"boxes must be rows of four numbers, x1, y1, x2, y2 ({error})") from error
    if checked.size == 0 or checked.shape == (4,):
        checked = checked.reshape(-1, 4)
    if checked.ndim != 2 or checked.shape[1] != 4:
        raise InputError(f"boxes must be rows of x1, y1, x2, y2, not an array of shape {checked.shape}")
    height, width = image_shape[:2]
    for x1, y1, x2, y2 in checked:
        box = f"the box {x1:g},{y1:g},{x2:g},{y2:g}"
        if not np.isfinite([x1, y1, x2, y2]).all():
            raise InputError(f"{box} holds NaN or infinity")
        if x2 - x1 < 1 or y2 - y1 < 1:
            raise InputError(
                f"{box} is empty: give its corners as x1,y1,x2,y2 in pixels, not a width and height"
            )
        if x2 <= 0 or y2 <= 0 or x1 >= width or y1 >= height:
            raise InputError(f"{box} lies outside the {width} x {height} image")
        if max(x2 - x1, y2 - y1) > _MAX_SIDE_IN_IMAGES * max(width, height):
            raise InputError(f"{box} is far larger than the {width} x {height} image")
    return checked
