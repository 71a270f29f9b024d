"""Sheets of captioned tiles, on which methods show their workings."""

from collections.abc import Sequence

import cv2
import numpy as np

from slempose.io.images import Rgb


def sheet_of(tiles: Sequence[Rgb], captions: Sequence[str], columns: int) -> Rgb:
    """Tiles of one size, row by row."""
    height, width = tiles[0].shape[:2]
    columns = min(columns, len(tiles))
    sheet = np.zeros((-(-len(tiles) // columns) * height, columns * width, 3), np.uint8)
    for number, (tile, caption) in enumerate(zip(tiles, captions, strict=True)):
        top, left = number // columns * height, number % columns * width
        sheet[top : top + height, left : left + width] = tile
        corner = (left + 6, top + 16)
        cv2.putText(sheet, caption, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.45, (255, 255, 255), 1, cv2.LINE_AA)
    return sheet
