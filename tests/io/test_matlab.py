import numpy as np
import pytest
import scipy.io
import scipy.sparse

from slempose import FormatError
from slempose.io.matlab import matlab_variables, read_matlab

VARIABLES = {
    "cube": np.arange(24, dtype=np.float32).reshape(2, 3, 4),
    "row": np.array([[1, -2, 3]], np.int16),
    "scalar": 2.5,
    "empty": np.zeros((0, 3)),
    "text": "été",
    "lines": np.array(["abc", "def"]),
    "cells": np.array([["one", np.eye(2)], [3, "four"]], object),
    "records": np.array([("a", np.ones(3)), ("b", 7)], [("name", object), ("values", object)]),
    "record": {"inner": {"x": 1.0}},
}


def assert_same(ours, theirs):
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    assert (ours.shape, ours.dtype.names) == (theirs.shape, theirs.dtype.names)
    for name in ours.dtype.names or ():
        assert_same(ours[name], theirs[name])
    if ours.dtype == object:
        for pair in zip(ours.flat, theirs.flat, strict=True):
            assert_same(*pair)
    elif not ours.dtype.names and ours.size:
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("compressed", [False, True])
def test_agrees_with_scipy(tmp_path, compressed):
    others = {"sparse": scipy.sparse.eye(2).tocsc(), "complex": 1j}
    scipy.io.savemat(path := tmp_path / "a.mat", others | VARIABLES, do_compression=compressed)
    theirs = scipy.io.loadmat(path, squeeze_me=True)
    for name in VARIABLES:
        assert_same(read_matlab(path, name), theirs[name])
    assert [name for name, value in matlab_variables(path) if value is None] == list(others)
    with pytest.raises(FormatError, match="no variable 'absent'"):
        read_matlab(path, "absent")


@pytest.mark.parametrize("name", ["buffy/groundtruth_Buffy_v2.1.mat", "pascal/groundtruth_PASCAL.mat"])
def test_agrees_with_scipy_on_files_from_matlab(data, name):
    assert_same(
        read_matlab(data / name, "examples"), scipy.io.loadmat(data / name, squeeze_me=True)["examples"]
    )


def test_any_damaged_byte_gives_values_or_a_format_error(tmp_path, rng):
    scipy.io.savemat(path := tmp_path / "a.mat", VARIABLES)
    sound, refused = path.read_bytes(), 0
    for at in range(124, len(sound)):
        path.write_bytes(sound[:at] + rng.bytes(1) + sound[at + 1 :])
        try:
            list(matlab_variables(path))
        except FormatError:
            refused += 1
    assert 0 < refused < len(sound) - 124


def test_a_repeated_field_is_named_as_scipy_names_it(tmp_path):
    scipy.io.savemat(path := tmp_path / "a.mat", {"record": {"aaa": 1, "bbb": 2}})
    path.write_bytes(path.read_bytes().replace(b"bbb", b"aaa"))
    assert_same(read_matlab(path, "record"), scipy.io.loadmat(path, squeeze_me=True)["record"])
