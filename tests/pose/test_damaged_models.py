"""A well-formed file with wrong contents is refused, or gives some pose. It never crashes the interpreter."""

import os
import warnings

import numpy as np
import pytest

import slempose as sp
from slempose.io.archive import read_archive, write_archive
from slempose.pose.model import ARCHIVE_KIND
from slempose.pose.registry import BUNDLED_FOLDER, bundled_models
from tests.figures import draw_person

ROUNDS = int(os.environ.get("SLEMPOSE_FUZZ_ROUNDS", 12))
IMAGE, BOX, _ = draw_person(np.random.default_rng(0))
VALUES = [None, -1, 0, 3, 2**31, 2**70, 1e-30, 1e30, "", "x", [], [[0]], {}]


def places(node):
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(value, dict | list):
            yield from places(value)


def damaged(value, random):
    if not isinstance(value, np.ndarray) or value.ndim == 0 or value.size == 0:
        return VALUES[random.integers(len(VALUES))]
    axis, way = random.integers(value.ndim), random.integers(8)
    if way < 3:
        return value.take(
            np.arange([0, value.shape[axis] - 1, value.shape[axis] + 1][way]), axis, mode="wrap"
        )
    limits = np.finfo(value.dtype) if value.dtype.kind == "f" else np.iinfo(value.dtype.str.replace("b", "u"))
    changed = value.copy()
    changed.flat[random.integers(value.size, size=1 + value.size // 3)] = [
        *(limits.min, limits.max, 0),
        *(min(int(value.max()) + 1, limits.max), min(10_000, limits.max)),
    ][way - 3]
    return changed


@pytest.mark.parametrize("name", bundled_models())
def test_wrong_contents_never_crash(name, tmp_path, rng):
    state = read_archive(BUNDLED_FOLDER / f"{name}.model", ARCHIVE_KIND)._state
    everywhere = list(places(state))
    arrays = [(node, key) for node, key in everywhere if isinstance(node[key], np.ndarray)]
    refused = 0
    for number in range(ROUNDS):
        among = arrays if number % 3 else everywhere
        node, key = among[rng.integers(len(among))]
        original, node[key] = node[key], damaged(node[key], rng)
        write_archive(tmp_path / "damaged.model", ARCHIVE_KIND, state, compress=False)
        node[key] = original
        try:
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                assert len(sp.load_model(tmp_path / "damaged.model").predict(IMAGE, boxes=[BOX])) == 1
        except (ValueError, OSError, sp.MissingExtraError):
            refused += 1
    assert refused
