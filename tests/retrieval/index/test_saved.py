"""Indexes that earlier versions wrote open, and give the hits that they gave then."""

import json
import shutil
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
