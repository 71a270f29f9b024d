"""What HOG leaves out: whether a pixel has the colour of skin, of this face, or of these clothes."""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from slempose.io.images import Rgb
from slempose.pose.arms.gist import Grid
from slempose.pose.arms.halves import MIRROR, Floats
from slempose.pose.crop import CropRegion, linear_weights
from slempose.pose.methods.llps.samples import LabelledCrop

Planes = NDArray[np.float32]

CUES = ("skin", "face colour", "clothes colour", "background colour", "detail", "brightness", "outside")
COLOUR_BINS = (12, 24, 24)  # Y, Cr, Cb
_CHROMA_STEP = 3.5
_FRAMING = CropRegion(half_width=3.0, above=2.0, below=4.0)
_SIDE = 96
_XS = (np.arange(_SIDE) + 0.5) / _SIDE * 2 * _FRAMING.half_width - _FRAMING.half_width
_YS = (np.arange(_SIDE) + 0.5) / _SIDE * (_FRAMING.above + _FRAMING.below) - _FRAMING.above
_SKIN_SAMPLE = 1500


def _blob(x: float, y: float, half_width: float, half_height: float) -> Floats:
    return np.outer(
        np.exp(-(((_YS - y) / half_height) ** 4)), np.exp(-(((_XS - x) / half_width) ** 4))
    ).ravel()


_FACE, _CLOTHES = _blob(0, -0.55, 0.3, 0.3), _blob(0, 0.65, 0.5, 0.55)
_BACKGROUND = (1 - _blob(0, 1.6, 1.4, 2.2)) ** 2 * (1 - _blob(0, -0.6, 0.6, 0.7)) * _blob(0, 0.9, 2.4, 2.6)
_LUMA_BINS = np.sqrt(np.arange(256) / 256) * COLOUR_BINS[0]
_CHROMA_BINS = ((np.arange(256) - 128) / _CHROMA_STEP + COLOUR_BINS[1] / 2 + 0.5).clip(0, COLOUR_BINS[1] - 1)
_BIN_TABLE = np.dstack([_LUMA_BINS, _CHROMA_BINS, _CHROMA_BINS]).astype(np.uint8)
_LUMA_BLUR, _CHROMA_BLUR = (gaussian_filter1d(np.eye(n, dtype=np.float32), 0.7) for n in COLOUR_BINS[:2])


def learn_skin(people: Sequence[LabelledCrop]) -> Planes:
    """For each colour bin, the odds that it shows a face or a hand, as a share from 0 to 1."""
    skin, anything = np.zeros((2, *COLOUR_BINS), np.float32)
    for person in people[:: 1 + len(people) // _SKIN_SAMPLE]:
        crop = _FRAMING.crop(person.image, person.true_box, (_SIDE, _SIDE))
        bins, inside = _colour_bins(crop.image)[0], _inside(person.image, crop.to_source)
        nose, _, elbow, wrist = (person.halves * MIRROR).transpose(1, 0, 2)
        spots = [nose[0], *(wrist + 0.2 * (wrist - elbow))]
        skin += _histogram(bins, inside * sum(_blob(x, y, 0.1, 0.1) for x, y in spots))
        anything += _histogram(bins, inside)
    return _share(skin / skin.sum().clip(1), anything / anything.sum().clip(1))


def cue_planes(image: Rgb, box: Floats, skin_table: Planes, turn: float) -> Planes:
    """(cues, side, side) around the box, each about zero on average."""
    crop = _FRAMING.crop(image, box, (_SIDE, _SIDE), turn=turn)
    (bins, luma), inside = _colour_bins(crop.image), _inside(image, crop.to_source)
    skin = skin_table.ravel()[bins]
    anything = _histogram(bins, inside)
    face, clothes, background = (
        _share(_histogram(bins, inside * weights), anything).ravel()[bins]
        for weights in (_FACE * (skin + 0.05), _CLOTHES, _BACKGROUND)
    )
    edges = cv2.convertScaleAbs(cv2.Laplacian(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.CV_16S), alpha=2)
    detail = _FRAMING.crop(edges[..., None], box, (_SIDE, _SIDE), turn=turn).image
    detail = np.log(np.atleast_3d(detail)[..., 0].ravel() + np.float32(2)) / 4
    brightness = np.log(luma + np.float32(16)) / 3
    planes = np.stack([skin, face, clothes, 1.5 * background, detail, brightness, inside], dtype=np.float32)
    planes[:-1] -= (planes[:-1] @ inside / (inside.sum() + 1))[:, None]
    planes[:-1] *= inside
    planes[-1] = (1 - inside) / 3
    return planes.reshape(-1, _SIDE, _SIDE)


def cues_on_cells(planes: Planes, grid: Grid, scale: float) -> Planes:
    """(rows, cols, cues): the means over the cells of `grid`, about a box `scale` times as wide."""
    down, across = _cell_weights(grid, scale)
    return (down @ planes @ across.T).transpose(1, 2, 0)


@cache
def _cell_weights(grid: Grid, scale: float) -> tuple[Planes, Planes]:
    def along(pixels: Floats, count: int, origin: float) -> Planes:
        weights = linear_weights(np.arange(count), pixels / (grid.cell * scale) + origin)
        return (weights / weights.sum(axis=1, keepdims=True).clip(1)).astype(np.float32)

    return along(_YS, grid.shape[0], grid.origin[1]), along(_XS, grid.shape[1], grid.origin[0])


def _colour_bins(image: Rgb) -> tuple[NDArray[np.intp], NDArray[np.uint8]]:
    """Each pixel's bin, and its brightness."""
    colours = cv2.cvtColor(image, cv2.COLOR_RGB2YCrCb)
    luma, red, blue = cv2.LUT(colours, _BIN_TABLE).reshape(-1, 3).T
    return (luma.astype(np.intp) * COLOUR_BINS[1] + red) * COLOUR_BINS[2] + blue, colours[..., 0].ravel()


def _inside(image: Rgb, to_source: Floats) -> Planes:
    """1 for each pixel of the crop that shows the picture, and otherwise 0."""
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    mask = cv2.warpAffine(np.ones(image.shape[:2], np.uint8), to_source, (_SIDE, _SIDE), flags=flags)
    return mask.ravel().astype(np.float32)


def _histogram(bins: NDArray[np.intp], weights: NDArray[np.floating]) -> Planes:
    counts = np.bincount(bins, weights, np.prod(COLOUR_BINS)).astype(np.float32) / np.float32(
        weights.sum() + 1e-3
    )
    counts = (_LUMA_BLUR @ counts.reshape(COLOUR_BINS[0], -1)).reshape(COLOUR_BINS)
    return _CHROMA_BLUR @ counts @ _CHROMA_BLUR.T


def _share(part: Planes, whole: Planes) -> Planes:
    return np.divide(part, part + 2 * whole + 1e-6, dtype=np.float32)
