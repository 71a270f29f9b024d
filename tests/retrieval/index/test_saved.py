"""Indexes that earlier versions wrote open, and give the hits that they gave then."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import slempose as sp

SAVED = Path(__file__).with_name("saved")
SEARCHES = [
    pytest.param(record.parent, search, id=f"{record.parent.name}/{search['index']}")
    for record in sorted(SAVED.glob("version-*/hits.jsonl"))
    for search in map(json.loads, record.read_text("utf-8").splitlines())
]


@pytest.mark.parametrize(("folder", "search"), SEARCHES)
def test_a_saved_index_gives_the_same_hits(folder, search, tmp_path, monkeypatch):
    if search["index"] == "shortlist.index":
        pytest.importorskip("faiss")
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "copy"))
    index = sp.Index.open(search["index"])
    hits = index.search(**search["query"], k=5)
    # Another CPU or OpenCV describes a picture a little differently.
    tolerance = 0.02 if "image" in search["query"] else 1e-4
    assert {hit.id: hit.score for hit in hits} == pytest.approx(dict(search["hits"]), abs=tolerance)
    index.verify()


@pytest.fixture
def released(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(SAVED / "version-1", tmp_path / "copy"))
    return sp.Index.open("folder.index")


def test_reading_version_1_changes_nothing_and_knows_dates(released):
    before = Path("folder.index/index.sqlite").read_bytes()
    assert [hit.id for hit in released.search(id="b.jpg", until="2019-05-12")] == ["2019/italy/a.jpg"]
    assert (released["gone.jpg"].stale, released["b.jpg"].stale, released["b.jpg"].file.width) == (
        "missing",
        None,
        160,
    )
    assert released.info().folders == [Path("photos").resolve()]
    assert Path("folder.index/index.sqlite").read_bytes() == before


def test_the_first_writer_upgrades_version_1_under_a_reader(released):
    hits = released.search(id="b.jpg")
    assert sp.update_index("photos", "folder.index") == sp.Changes(unchanged=3, missing=1)
    assert released.search(id="b.jpg") == hits
    Path("photos/c.jpg").rename("photos/d.jpg")
    assert sp.update_index("photos", "folder.index", prune=True, local_features=True) == sp.Changes(
        moved=1, unchanged=2, pruned=1
    )
    assert released.snapshot().columns["local_features"].any(axis=1).tolist() == [True, True, False, True]
    released.verify()


def test_a_vector_file_of_version_1_is_known_after_its_move(released):
    pytest.importorskip("faiss")
    with closing(sqlite3.connect("shortlist.index/index.sqlite")) as database:
        (modified,) = database.execute("SELECT modified FROM sources").fetchone()
    os.utime("rows.npy", ns=(modified, modified))  # Git keeps no times.
    assert sp.update_index("rows.npy", "shortlist.index").updated == 399
    assert sp.update_index("rows.npy", "shortlist.index") == sp.Changes(unchanged=400)


def test_saved_local_features_still_find_a_detail(tmp_path):
    index = sp.Index.open(shutil.copytree(SAVED / "version-2", tmp_path / "copy") / "local.index")
    best, *others = index.search(index["2019/cat.jpg"].path, box=[30, 20, 150, 110])
    assert (best.id, best.match_box) == ("2019/cat.jpg", pytest.approx((30, 20, 150, 110), abs=3))
    assert ([hit.verified for hit in others], index.info().excluded) == ([False, False], ["*.gif"])
    index.verify()
