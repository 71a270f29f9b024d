"""Stages, feedback, filters and browsing."""

import json
import os
from dataclasses import replace
from datetime import date, datetime

import numpy as np
import pytest

import slempose as sp
from slempose.retrieval.rows import unit_rows
from slempose.search import Candidates
from slempose.search.query import UNLIKE_WEIGHT
from tests.retrieval.index.pictures import Thumbnails, picture, write_picture

TAKEN = {
    "2019/italy/a.jpg": "2019:05:01 00:00:00",
    "2019/italy/rome/b.jpg": "2019:06:01 23:59:59",
    "2019/italy 2/c.jpg": "2019:06:02 00:00:00",
    "été_%/d.jpg": "0000:00:00 00:00:00",
    "e.jpg": None,
}
A, B, C, D, E = TAKEN


def ids_of(hits):
    return [hit.id for hit in hits]


@pytest.fixture(scope="module")
def album(tmp_path_factory):
    folder = tmp_path_factory.mktemp("album")
    for seed, (name, taken) in enumerate(TAKEN.items()):
        copied = datetime(2021, 3, 1 + seed).timestamp()
        os.utime(write_picture(folder / "photos" / name, seed, taken), (copied, copied))
    return sp.Index.create(folder / "index", images=folder / "photos", descriptor=Thumbnails())


def test_a_new_reranker_touches_no_other_file(path, vectors):
    def prefer_late_rows(query, found):
        boxes = np.tile([1.0, 2, 3, 4], (len(found), 1))
        return Candidates(found.rows, found.rows / len(query.snapshot), boxes)

    index = sp.Index.create(path, vectors=vectors)
    hits = index.search(id=0, k=3, stages=index.stages.with_reranker(prefer_late_rows, depth=20))
    assert ids_of(hits) == sorted(ids_of(index.search(id=0, k=20)), reverse=True)[:3]
    assert (hits[0].verified, hits[0].match_box) == (True, (1, 2, 3, 4))


def test_candidates_and_filters_can_be_exchanged(path, vectors):
    def first_allowed(query):
        rows = np.flatnonzero(query.allowed)[: query.k]
        return Candidates(rows, query.score(rows))

    index = sp.Index.create(path, vectors=vectors)
    stages = replace(
        index.stages, candidates=first_allowed, filters=(lambda snapshot: snapshot.keys % 2 == 0,)
    )
    found = {hit.id: hit.score for hit in index.search(id=2, k=3, stages=stages)}
    assert found == pytest.approx(
        {row: unit_rows(vectors[row]) @ unit_rows(vectors[2]) for row in (0, 4, 6)}, abs=1e-5
    )


@pytest.mark.parametrize("kernel", ["linear", "poly", "gaussian"])
@pytest.mark.parametrize("own", [{}, {"id": 0}, {"vector": 0}])
def test_feedback_is_the_machine_of_the_mean_positive(path, vectors, kernel, own):
    slem, rows = sp.Slem(kernel=kernel).fit(vectors[30:]), vectors[:30]
    index = sp.Index.create(path, vectors=rows, slem=slem)
    positives, weights = [0, 1, 2] if own else [1, 2], np.zeros(30)
    weights[positives], weights[[3, 4]] = 1 / len(positives), -UNLIKE_WEIGHT / 2
    similarity = slem.similarity(rows, rows)
    expected = weights @ similarity / np.sqrt(weights @ similarity @ weights)
    hits = index.search(**{"vector": rows[0]} if "vector" in own else own, like=[1, 2], unlike=[3, 4], k=30)
    others = [row for row in range(30) if row not in (1, 2, 3, 4, own.get("id"))]
    assert {hit.id: hit.score for hit in hits} == pytest.approx(
        {row: expected[row] for row in others}, abs=2e-4
    )


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"within": "2019/italy"}, [A, B]),
        ({"within": "./2019/"}, [A, B, C]),
        ({"within": "e\u0301te\u0301_%"}, [D]),
        ({"within": "2019/ital"}, []),
        ({"since": "2019-05-01", "until": "2019-06-01"}, [A, B]),
        ({"since": date(2019, 5, 2), "until": "2019/6"}, [B, C]),
        ({"until": 2019}, [A, B, C]),
        ({"until": datetime(2019, 6, 1, 12)}, [A]),
        ({"since": "20210305"}, [E]),
        ({"since": "may 2019", "until": "June 1st, 2019"}, [A, B]),
        ({"since": "31.05.2019", "until": "6/2019"}, [B, C]),
        ({"since": "5/31/2019", "until": "1-Jun-2019"}, [B]),
        ({"since": "2019:06:01 23:59:59", "until": "2019-06-01T23:59"}, [B]),
        ({"since": "2020", "within": "été_%"}, [D]),
        ({"min_score": 0.9}, [C]),
    ],
)
def test_filters(album, filters, expected):
    assert sorted(ids_of(album.search(picture(2), **filters))) == sorted(expected)
    vectors = Thumbnails().query(picture(2), None, False)
    assert ids_of(album.search_many(vectors, **filters)[0]) == ids_of(album.search(picture(2), **filters))


def test_filters_come_before_the_best_are_chosen_and_take_paths(album, monkeypatch):
    monkeypatch.chdir(album.path.parent)
    assert ids_of(album.search(picture(4), k=1, within=album.path.parent / "photos/2019/italy/rome")) == [B]
    assert len(album.search(picture(4), within="photos")) == 5


def test_all_are_flags_too(slempose, album):
    flags = "--like", A, "--like", E, "--unlike", D, "--within", 2019, "--since", "2019-06", "--until", 2019
    found = json.loads(slempose("search", album.path, *flags, "--min-score", -1, "--json").out)["hits"]
    assert [hit["id"] for hit in found] == ids_of(album.search(like=[A, E], unlike=D, within="2019"))
    assert {hit["date"] for hit in found} == {"2019-06-01T23:59:59", "2019-06-02T00:00:00"}
    assert "no entries within 2018" in slempose("search", album.path, "--id", A, "--within", 2018).err


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"like": [A, "nobody"]}, "no entry 'nobody'"),
        ({"like": A, "unlike": [A]}, "in both"),
        ({"unlike": A}, "exactly one"),
        ({"id": A, "since": "01/05/2019"}, "year first"),
        ({"id": A, "until": "2019-02-30"}, "until must be a date"),
        ({"id": A, "since": "2020", "until": "2019-12"}, "later than"),
        ({"id": A, "min_score": float("nan")}, "min_score"),
    ],
)
def test_a_bad_query_is_named(album, query, message):
    with pytest.raises(sp.InputError, match=message):
        album.search(**query)


def test_a_region_of_an_entry_is_a_query(album):
    expected = album.search(album[A].path, box=[0, 0, 80, 60])
    assert album.search(id=A, box=[0, 0, 80, 60]) == [hit for hit in expected if hit.id != A]


def test_browsing_gives_pages_folders_and_files(album):
    page = album.browse(order="newest", start=1, count=2)
    assert (ids_of(page.entries), page.total, page.folders) == ([D, C], 5, {"2019": 3, "été_%": 1})
    assert album.browse(within="2019", until="2019-06-01").folders == {"2019/italy": 2}
    file = album[A].file
    assert (file.size, file.date, file.width, file.height) == (
        file.path.stat().st_size,
        datetime(2019, 5, 1),
        160,
        120,
    )


def test_a_build_tells_its_progress(path, photos):
    seen = []
    sp.update_index(photos, path, descriptor=Thumbnails(), on_progress=lambda *counts: seen.append(counts))
    assert seen == [(done, 4) for done in range(5)]
