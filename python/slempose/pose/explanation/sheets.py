"""Sheets of captioned tiles, with a key below them."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from slempose.io.images import Rgb

Colour = Sequence[int]
Key = Sequence[tuple[Sequence[Colour], str]]
"""Lines of a swatch, which may be a ramp of many colours or none, and what it means."""

WHITE = (255, 255, 255)
RAMP: Rgb = cv2.applyColorMap(np.arange(256, dtype=np.uint8)[None], cv2.COLORMAP_VIRIDIS)[0, :, ::-1]
_FONT, _SCALE, _LINE, _MARGIN, _SWATCH = cv2.FONT_HERSHEY_SIMPLEX, 0.42, 17, 6, 60


def coloured(shares: NDArray[np.floating]) -> Rgb:
    """Values from 0 to 1, on RAMP."""
    return RAMP[np.rint(255 * shares.clip(0, 1)).astype(int)]


def sheet_of(tiles: Sequence[Rgb], captions: Sequence[str], columns: int, key: Key = ()) -> Rgb:
    """Tiles of one size, row by row, each below its caption of one or more lines."""
    band = _LINE * max(caption.count("\n") + 1 for caption in captions) + _MARGIN
    height, width = tiles[0].shape[0] + band, tiles[0].shape[1]
    columns = min(columns, len(tiles))
    bottom = -(-len(tiles) // columns) * height
    needed = [cv2.getTextSize(text, _FONT, _SCALE, 1)[0][0] + _SWATCH + 3 * _MARGIN for _, text in key]
    shape = (bottom + len(key) * _LINE + 2 * _MARGIN * bool(key), max([columns * width, *needed]), 3)
    sheet = np.zeros(shape, np.uint8)
    for number, (tile, caption) in enumerate(zip(tiles, captions, strict=True)):
        top, left = number // columns * height, number % columns * width
        sheet[top + band : top + height, left : left + width] = tile
        for row, line in enumerate(caption.split("\n"), 1):
            _write(sheet[:, left : left + width], line, _MARGIN, top + row * _LINE)
    for row, (colours, text) in enumerate(key, 1):
        base = bottom + _MARGIN + row * _LINE
        if len(colours):
            swatch = np.asarray(colours)[np.arange(_SWATCH) * len(colours) // _SWATCH]
            sheet[base - 11 : base, _MARGIN : _MARGIN + _SWATCH] = swatch
        _write(sheet, text, _SWATCH + 2 * _MARGIN, base)
    return sheet


def _write(canvas: Rgb, text: str, x: int, y: int) -> None:
    cv2.putText(canvas, text, (x, y), _FONT, _SCALE, WHITE, 1, cv2.LINE_AA)
