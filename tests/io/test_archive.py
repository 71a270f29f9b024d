import io
import json
import zipfile

import numpy as np
import pytest

from slempose import FormatError
from slempose.io.archive import Stored, read_archive, write_archive

STATE = {"name": "é", "rate": 2, "layers": [{"weights": np.arange(6.0).reshape(2, 3).T}], "unset": None}


@pytest.fixture
def path(tmp_path):
    write_archive(tmp_path / "a.model", "thing", STATE)
    return tmp_path / "a.model"


def rewrite(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {each: archive.read(each) for each in archive.namelist()}
    members[name] = change(members[name])
    with zipfile.ZipFile(path, "w") as archive:
        for each, content in members.items():
            archive.writestr(each, content)


def test_a_state_comes_back_and_always_gives_the_same_bytes(path, tmp_path):
    stored = read_archive(path, "thing")
    assert (stored.value("name", str), stored.value("rate", float), "unset" in stored) == ("é", 2.0, False)
    weights = stored.sections("layers")[0].array("weights", (3, None))
    np.testing.assert_array_equal(weights, STATE["layers"][0]["weights"])
    write_archive(tmp_path / "b.model", "thing", STATE)
    assert (tmp_path / "b.model").read_bytes() == path.read_bytes()


def test_other_kinds_and_later_versions_are_named(path):
    with pytest.raises(FormatError, match="holds a thing, not a gadget"):
        read_archive(path, "gadget")
    rewrite(path, "header.json", lambda text: json.dumps(json.loads(text) | {"version": 99}))
    with pytest.raises(FormatError, match="version 99: upgrade"):
        read_archive(path, "thing")


def pickled_array(_):
    buffer = io.BytesIO()
    np.save(buffer, np.array([print], object))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("0.npy", pickled_array),
        ("0.npy", lambda content: content.replace(b"(3, 2), }" + b" " * 12, b"(3000000000000, 2), }")),
        ("0.npy", lambda content: content[:-8]),
        ("header.json", lambda _: b"[" * 100_000),
        ("header.json", lambda content: content.replace(b"0.npy", b"1.npy")),
    ],
)
def test_crafted_members_are_refused(path, name, change):
    rewrite(path, name, change)
    with pytest.raises(FormatError, match=r"a\.model is damaged"):
        read_archive(path, "thing")


def test_any_damaged_byte_is_refused_or_harmless(path):
    whole = path.read_bytes()
    for place in range(len(whole)):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            weights = read_archive(path, "thing").sections("layers")[0].array("weights", (3, 2))
        except FormatError:
            continue
        np.testing.assert_array_equal(weights, STATE["layers"][0]["weights"])


@pytest.mark.parametrize(
    ("array", "dtype", "problem"),
    [
        (np.zeros(3), np.float32, "shape"),
        (np.zeros(2), np.int32, "type"),
        (np.array([0, 1e300]), np.float32, "infinity"),
        (np.array([0, 2**40]), np.int32, "range"),
        ([0, 0], np.float32, "missing"),
    ],
)
def test_arrays_are_checked(array, dtype, problem):
    with pytest.raises(FormatError, match=f"'part.values'.*{problem}"):
        Stored({"part": {"values": array}}).section("part").array("values", (2,), dtype)
