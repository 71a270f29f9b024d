"""Dense RootSIFT and VLAD beside VLFeat at the same settings, from a decoded Holidays picture."""

import ctypes as c

import cv2
import numpy as np

import slempose as sp
from slempose.io.images import find_images
from slempose.retrieval.descriptors.base import resize, size_for_area
from slempose.retrieval.rows import unit_rows

_FLOAT = 1


class DenseSiftFilter(c.Structure):
    """The start of VlDsiftFilter, whose accessors are inline and so not in the library."""

    _fields_ = (
        ("geometry", c.c_int * 13),
        ("flat_window", c.c_int),
        ("window_size", c.c_double),
        ("count", c.c_int),
        ("length", c.c_int),
        ("frames", c.c_void_p),
        ("descriptors", c.POINTER(c.c_float)),
    )


def address(array):
    return c.c_void_p(array.ctypes.data)


class VlFeat:
    """In its fast form, with a flat window and filters that are reused.

    The steps that VLFeat lacks run in NumPy, and assignment is one matrix product, which beats its k-d tree.
    It is spared the normalisation of residuals.
    """

    def __init__(self, library, vlad):
        library.vl_dsift_new_basic.restype = c.POINTER(DenseSiftFilter)
        self.library, self.vlad, self.filters = library, vlad, {}

    def root_sift(self, image):
        sift = self.vlad._sift
        size = size_for_area(image.shape, sift.area)
        grey = resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32), size) / np.float32(255)
        scales = []
        for side in sift.bins:
            if (size, side) not in self.filters:
                self.filters[size, side] = self.library.vl_dsift_new_basic(*size, sift.step, side)
            state = self.filters[size, side].contents
            state.flat_window = 1
            smooth = cv2.GaussianBlur(grey, (0, 0), side / 6)
            self.library.vl_dsift_process(c.byref(state), address(smooth))
            scales.append(np.ctypeslib.as_array(state.descriptors, (state.count, 128)))
        rows = np.concatenate(scales)
        rows /= rows.sum(axis=1, keepdims=True) + np.float32(1e-12)
        return np.sqrt(rows, out=rows)

    def describe(self, image):
        rows, centres = self.root_sift(image), self.vlad._centres
        nearest = (rows @ centres.T - (centres**2).sum(axis=1) / 2).argmax(axis=1)
        assignments, sums = np.eye(len(centres), dtype=np.float32)[nearest], np.empty_like(centres)
        sizes = [c.c_uint64(size) for size in (128, len(centres), len(rows))]
        self.library.vl_vlad_encode(
            address(sums),
            _FLOAT,
            address(centres),
            *sizes[:2],
            address(rows),
            sizes[2],
            address(assignments),
            0,
        )
        rotated = (self.vlad._bases @ sums[..., None]).ravel()
        return unit_rows(np.sign(rotated) * np.sqrt(np.abs(rotated)))


def test_vlad(compare, expect, data, vlfeat):
    images = [sp.read_image(path) for path in find_images(data / "holidays")[::50]]
    vlad = sp.load_descriptor("vlad")
    peer = VlFeat(vlfeat, vlad)
    agreement = (vlad._sift.extract(images[0])[0] * peer.root_sift(images[0])).sum(axis=1)
    expect(
        "between our local descriptors and VLFeat's",
        np.median(agreement),
        "median cosine",
        near=1,
        within=1e-4,
    )
    peers = {f"VLFeat on {len(images)} pictures": lambda: [*map(peer.describe, images)]}
    compare(lambda: [*map(vlad.describe, images)], peers, at_least=2)
