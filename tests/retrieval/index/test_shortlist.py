import sys

import numpy as np
import pytest

import slempose as sp
from slempose.retrieval.rows import unit_rows


@pytest.fixture
def rows(rng):
    pytest.importorskip("faiss")
    return unit_rows(rng.normal(size=(3000, 33)) * np.linspace(0.2, 1, 33) + 0.3)


@pytest.mark.parametrize("kernel", ["linear", "poly"])
def test_it_finds_the_exact_hits_with_their_exact_scores(path, rows, kernel):
    slem = sp.Slem(kernel=kernel, rank=None if kernel == "linear" else 64).fit(rows[-500:])
    index = sp.Index.create(path, vectors=rows[:2100], slem=slem)
    assert index.build_shortlist(queries=rows[2100:2400] if kernel == "poly" else None) > 0.95
    index, queries = sp.Index.open(path), rows[2400:2460]
    shared = 0
    for quick, exact in zip(index.search_many(queries), index.search_many(queries, exact=True), strict=True):
        scores = {hit.id: hit.score for hit in exact}
        shared += sum(hit.score == pytest.approx(scores.get(hit.id), abs=1e-4) for hit in quick)
    assert shared >= 0.95 * 600


def test_it_follows_edits(path, rows):
    index = sp.Index.create(path, vectors=rows[:1500])
    index.build_shortlist()
    nearest = [hit.id for hit in index.search(vector=rows[0], k=450, exact=True)]
    index.remove(nearest)
    hits = index.search(vector=rows[0])
    assert (len(hits), hits[0]) == (10, index.search(vector=rows[0], exact=True)[0])
    index.add(vectors=rows[[0]], ids="new")
    assert index.search(vector=rows[0])[0].id == "new"
    index.compact()
    assert index.search(vector=rows[0])[0].id == "new"
    assert len(index.search(vector=rows[0], k=5000)) == 1051
    index.verify()


def test_without_faiss_the_exact_scan_still_works(path, rows, monkeypatch):
    sp.Index.create(path, vectors=rows[:50]).build_shortlist()
    monkeypatch.setitem(sys.modules, "faiss", None)
    index = sp.Index.open(path)
    with pytest.raises(sp.MissingExtraError, match="ann"):
        index.search(id=0)
    assert index.search(vector=rows[4], exact=True)[0].id == 4
