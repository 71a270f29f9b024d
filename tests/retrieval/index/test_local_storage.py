"""Local features are stored with their entries, and their inverted file follows every edit."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import slempose as sp
from slempose import Changes
from slempose.retrieval.local import BLOCK_ROWS, invert, load_local_coder
from slempose.search.store.sources import Entry
from tests.retrieval.index.pictures import IDS, Thumbnails, picture


def stored(index, name):
    snapshot = index.snapshot()
    return snapshot.columns["local_features"][snapshot.row_of(name)]


def encoded(seed):
    return load_local_coder().encode(picture(seed))


def test_they_are_the_default_only_where_pictures_come_first(tmp_path, vectors):
    def made(name, *, first, **settings):
        index = sp.Index.create(tmp_path / name, **settings)
        index.add(**first, ids=["a"])
        return index.info().local_features, index.info().precision

    assert made("pictures", first={"images": picture(0)}) == (True, "float16")
    assert made("without", first={"images": picture(0)}, local_features=False) == (False, "float32")
    assert made("vectors", first={"vectors": vectors[:1]}) == (False, "float32")
    with pytest.raises(sp.InputError, match="not of vectors"):
        sp.Index.open(tmp_path / "vectors").add_local_features()


def test_one_command_adds_them_and_an_absent_file_gets_them_later(slempose, index, photos, tmp_path):
    index.remove("b.PNG")
    (photos / "b.PNG").unlink()
    away = (photos / "a.png").rename(tmp_path / "a.png")
    assert "1 entries have no local features" in slempose("index", photos, index.path, "--local-features").err
    np.testing.assert_array_equal(stored(index, IDS[3]), encoded(3))
    assert not stored(index, "a.png").any()
    away.rename(photos / "back.png")
    shutil.copy(photos / IDS[3], photos / "copy.png")
    assert index.add(photos) == Changes(added=1, updated=1, unchanged=2)
    np.testing.assert_array_equal(
        [stored(index, "back.png"), stored(index, "copy.png")], [encoded(0), encoded(3)]
    )
    assert len(index) == 4
    index.verify()


def test_the_inverted_file_follows_adds_failures_and_compaction(path, rng):
    index = sp.Index.create(path, descriptor=Thumbnails(), local_features=True)
    index.add(vectors=rng.normal(size=(BLOCK_ROWS - 1, 48)))
    assert len(index.snapshot().columns["local_postings"]) == 0
    with pytest.raises(KeyboardInterrupt), index._writing() as writer:
        writer.stage(writer.encoder.encode(np.ones((5, 48))), [Entry(f"lost {i}") for i in range(5)])
        writer.commit(removed=map(_interrupt, [0]))
    index.add([picture(0), picture(1)], ids=["a", "b"])
    before = index.snapshot().columns
    index.remove(0)
    index.compact()
    for columns in (before, index.snapshot().columns):
        np.testing.assert_array_equal(
            columns["local_postings"], [invert(columns["local_features"][:BLOCK_ROWS])]
        )
    assert not np.array_equal(before["local_postings"], index.snapshot().columns["local_postings"])
    index.verify()


def test_a_kill_at_any_step_of_their_writing_loses_nothing(tmp_path):
    command = [sys.executable, "-m", "tests.retrieval.index.kills_at_steps", tmp_path]
    ran = subprocess.run(
        command, cwd=Path(__file__).parents[3], check=True, stdout=subprocess.PIPE, timeout=600
    )
    assert min(json.loads(ran.stdout).values()) >= 3


def _interrupt(_):
    raise KeyboardInterrupt
