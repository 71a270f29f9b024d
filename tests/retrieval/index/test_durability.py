import json
import resource
import shutil
import subprocess
import sys
import threading
import warnings
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import slempose as sp
from slempose.search.store.snapshot import Snapshot
from slempose.search.store.sources import Entry


def test_killed_writers_lose_nothing_committed(path):
    command = [sys.executable, Path(__file__).with_name("kills.py"), path, "15"]
    report = subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=300)
    assert json.loads(report.stdout)["kills"] == 15


@contextmanager
def files_limited_to(size):
    """Writes past this size fail part of the way, as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("width", [2, 64], ids=["catalogue is larger", "vectors are larger"])
def test_a_full_disk_leaves_the_last_commit(path, tmp_path, rng, width):
    old, new = rng.normal(size=(2, 300, width))
    sp.Index.create(path, vectors=old)
    outcomes = set()
    for size in [0, 3000, *range(20_000, 180_000, 26_000)]:
        index = sp.Index.open(shutil.copytree(path, tmp_path / str(size)))
        try:
            with files_limited_to(size), warnings.catch_warnings(action="ignore"):
                index.add(vectors=new, ids=range(300))
            expected = new
        except OSError as error:
            assert str(size) in error.filename
            expected = old
        outcomes.add(expected is new)
        index = sp.Index.open(index.path)
        index.verify()
        assert len(index) == 300
        assert {hit.id: hit.score for hit in index.search(vector=expected[7], k=300)}[7] == pytest.approx(1)
        assert index.add(vectors=new[:1]).added == 1
    assert outcomes == {True, False}


def test_a_create_that_runs_out_of_room_can_be_repeated(path, vectors):
    for size in (0, 2000, 20_000):
        with files_limited_to(size), pytest.raises(OSError, match="large"):
            sp.Index.create(path, vectors=vectors)
    assert len(sp.Index.create(path, vectors=vectors)) == 60


def test_readers_see_no_staged_rows_and_a_second_writer_is_told(path, vectors):
    index = sp.Index.create(path, vectors=vectors[:5])
    with index._writing() as writer:
        writer.stage(writer.encoder.encode(vectors[[9]]), [Entry("staged")])
        other = sp.Index.open(path, wait=0.05)
        assert "staged" not in other
        assert len(other.search(vector=vectors[9])) == 5
        with pytest.raises(TimeoutError, match="another writer"):
            other.remove(0)
        waiting = threading.Thread(target=sp.Index.open(path).remove, args=[0])
        waiting.start()
        writer.commit()
    waiting.join()
    assert other.ids == [1, 2, 3, 4, "staged"]


def test_a_search_that_is_overtaken_again_and_again_loses_no_hit(path, vectors, monkeypatch):
    index, hits, rounds = sp.Index.create(path, vectors=vectors), Snapshot.entries, iter(range(5))

    def overtaken(snapshot, *ranking):
        if next(rounds, None) is not None:
            index.add(vectors=vectors, ids=range(60))
            index.compact()
        return hits(snapshot, *ranking)

    expected = index.search(vector=vectors[0])
    monkeypatch.setattr(Snapshot, "entries", overtaken)
    assert index.search(vector=vectors[0]) == expected


def test_readers_see_whole_commits_while_a_writer_replaces_and_compacts(path):
    def generation(number):
        return np.tile([np.cos(number / 20), np.sin(number / 20)], (80, 1))

    def write():
        for number in range(1, 16):
            sp.Index.open(path).add(vectors=generation(number), ids=range(80))

    index, writer = sp.Index.create(path, vectors=generation(0)), threading.Thread(target=write)
    writer.start()
    while writer.is_alive():
        hits = index.search(vector=[1, 0], k=500)
        assert [hit.id for hit in hits] == list(range(80))
        assert len({hit.score for hit in hits}) == 1
    assert index.search(vector=[1, 0])[0].score == pytest.approx(np.cos(15 / 20))
