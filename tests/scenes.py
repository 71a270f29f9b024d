"""Generated pictures for retrieval tests: each scene is a few shapes, and its views are shifted crops."""

import cv2
import numpy as np

from slempose.io.images import write_image


def scene(number, view=0):
    random = np.random.default_rng(number)
    canvas = np.full((140, 180, 3), random.integers(0, 256, 3), np.uint8)
    for _ in range(25):
        corners = random.integers(0, (180, 140)) + random.integers(-30, 30, (3, 2))
        cv2.fillPoly(canvas, [corners.astype(np.int32)], random.integers(0, 256, 3).tolist(), cv2.LINE_AA)
    return canvas[5 * view : 5 * view + 120, 5 * view : 5 * view + 160].copy()


def write_scenes(folder, names):
    """`names` maps a file's path below the folder to its scene and view."""
    for name, (number, view) in names.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_image(folder / name, scene(number, view))
    return folder
